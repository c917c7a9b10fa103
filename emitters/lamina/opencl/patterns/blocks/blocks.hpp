#pragma once

// The halves of a product with weights in a block format. A file compiles them only for a layer that may have
// one.

#include <memory>
#include <string>

#include <lamina/opencl/patterns/blocks/choose.hpp>
#include <lamina/opencl/patterns/blocks/streamed.hpp>
#include <lamina/opencl/patterns/contraction/contraction.hpp>

namespace lamina::opencl::detail {

struct block_halves {
  // Null if the stage is no such product.
  std::unique_ptr<const block_product> (*find)(const program&, const stage&);
  bool (*choose)(const stage_call&, const block_product&, stage_launch&);
  void (*print)(program_printer&, const stage&, const block_product&, const variant_key&);
};

LAMINA_COLD inline std::unique_ptr<const block_product> find_blocks(const program& code, const stage& step) {
  if (!may_have_blocks(code, step)) return nullptr;
  auto found = std::make_unique<const block_product>(block_finder(code, step).find());
  return found->found() ? std::move(found) : nullptr;
}

inline bool choose_blocks(const stage_call& call, const block_product& product, stage_launch& launch) {
  return block_rules(call, product).choose(launch);
}

LAMINA_COLD inline void print_blocks(program_printer& file, const stage& step, const block_product& product,
                                     const variant_key& key) {
  if (key.holds<block_variant>())
    return print_streamed_blocks(file, step, product, key.load<block_variant>());
  const auto variant = key.load<contraction_variant>();
  if (const int side = variant.sorted_side; side != none) {
    print_row_sorter(file, variant.lines_of(side), variant.selector, variant.shape.lines(side), variant.wide);
    return print_contraction(file, step, key);
  }
  print_with_parts(file, step, variant, [&](product_printer& out) {
    print_pipelined_form(
        out, [&](pipeline& shared, const variable& turn) { decode_in_pipeline(shared, product, turn); });
  });
}

inline constexpr block_halves block_kernels{find_blocks, choose_blocks, print_blocks};

inline constexpr const char* on_sorted_rows = ", with rows sorted by the weights that they pick";

LAMINA_COLD inline std::string method_of(const block_variant& variant, const block_product& product) {
  return format("blocks decoded in registers{}, {} x {} outputs at a time, teams of {}{}",
                product.formats[0].byte_activations != none
                    ? " and multiplied as bytes"
                    : (variant.uses_units() ? " and multiplied by mma" : ""),
                variant.group_rows, variant.columns, variant.lanes, variant.sorts != 0 ? on_sorted_rows : "");
}

}  // namespace lamina::opencl::detail
