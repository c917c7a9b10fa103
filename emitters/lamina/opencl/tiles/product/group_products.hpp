#pragma once

// The products that four warps run together by wgmma, from local memory and in the background.

#include <cstddef>
#include <string>

#include <lamina/opencl/tiles/product/ring_buffer.hpp>
#include <lamina/opencl/tiles/product/sum_tile.hpp>

namespace lamina::opencl::detail {

// One instruction, which serves so many products if their right tiles follow each other.
class group_product {
 public:
  LAMINA_COLD group_product(product_printer& out, std::size_t first_pair)
      : out_(out),
        instruction_(instruction_for(product_unit::warp_group, out.variant().packing)),
        first_(first_pair) {
    while (first_ + count_ < out.products() && continues(first_ + count_)) ++count_;
  }

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] int slabs() const { return out_.line_bytes() / instruction_.slab_bytes(); }

  LAMINA_COLD void start(const sum_tile& sums, const ring_buffer& buffer, const piece& warp,
                         const counter& slab) const {
    std::string arrays;
    for (std::size_t pair = first_; pair < first_ + count_; ++pair)
      append_item(arrays, ", ", sums[pair].text);
    const std::string left =
        described(0,
                  format("{} + {} / {} * {}", buffer.tile(0, source(0)), warp, instruction_.warps,
                         instruction_.shape.rows * out_.line_bytes()),
                  slab);
    const std::string right = described(1, buffer.tile(1, source(1)), slab);
    out_.line("{}({},\n    {},\n    {});", function(), arrays, left, right);
  }

 private:
  static constexpr int most_columns = 256;

  [[nodiscard]] const operand& source(int side) const { return out_.operand_of(first_, side); }
  [[nodiscard]] int columns() const { return out_.shape().item_columns; }

  [[nodiscard]] bool is_turned(int side, const operand& each) const {
    return out_.variant().is_turned(side, each.position);
  }

  [[nodiscard]] bool continues(std::size_t pair) const {
    const operand& right = out_.operand_of(pair, 1);
    return out_.operand_of(pair, 0).position == source(0).position &&
           right.position == source(1).position + count_ && right.storage == source(1).storage &&
           is_turned(1, right) == is_turned(1, source(1)) &&
           static_cast<int>(count_ + 1) * columns() <= most_columns;
  }

  // From one slab of a side's tile to the next.
  [[nodiscard]] int slab_bytes(int side) const {
    return is_turned(side, source(side)) ? instruction_.shape.depth * out_.line_bytes()
                                         : instruction_.slab_bytes();
  }

  [[nodiscard]] LAMINA_COLD std::string described(int side, const piece& tile, const counter& slab) const {
    return format("{}({} + {} * {})", describe_tile_function(out_.file(), is_turned(side, source(side))),
                  tile, slab, slab_bytes(side));
  }

  [[nodiscard]] LAMINA_COLD std::string function() const {
    return group_product_function(out_.file(), {out_.variant().packing,
                                                source(0).storage,
                                                source(1).storage,
                                                columns(),
                                                count_,
                                                {is_turned(0, source(0)), is_turned(1, source(1))}});
  }

  product_printer& out_;
  const product_instruction& instruction_;
  std::size_t first_;
  std::size_t count_ = 1;
};

// Starts all the products of one step. `warp` counts the warps that multiply.
LAMINA_COLD inline void start_group_products(product_printer& out, const sum_tile& sums,
                                             const ring_buffer& buffer, const piece& warp) {
  write_hopper_ptx(out, "wgmma.fence.sync.aligned");
  {
    const counter slab = out.repeat("slab", group_product(out, 0).slabs());
    for (std::size_t pair = 0; pair < out.products();) {
      const group_product several(out, pair);
      several.start(sums, buffer, warp, slab);
      pair += several.count();
    }
  }
  write_hopper_ptx(out, "wgmma.commit_group.sync.aligned");
}

LAMINA_COLD inline void await_group_sums(product_printer& out, const sum_tile& sums) {
  await_group_products(out, 0);
  out.line("// Keeps the compiler from reading a sum before that wait.");
  const cell_loops cell = each_cell(out, sums.layout());
  for (const array_variable& each : sums.arrays()) pin(out, each.held.element, cell.of(each));
}

}  // namespace lamina::opencl::detail
