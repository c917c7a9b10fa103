#pragma once

#include <cstddef>
#include <string>

#include <lamina/opencl/tiles/product/multiply.hpp>
#include <lamina/opencl/tiles/product/ring.hpp>

namespace lamina::opencl::detail {

// One slab of a warp's lines of a side, as the matrix units take it: for each operand, a vector for each
// block.
struct fragment_tile {
  // The lines that one load brings.
  static constexpr int block_lines = 16;

  array_list blocks;
};

// A warp's part of its group's tile, and the products that the matrix units add to it.
class warp_tile {
 public:
  // Declares where the warp and its lanes are.
  LAMINA_COLD warp_tile(product_printer& out, const group_tile& group, const product_instruction& instruction)
      : out_(out),
        instruction_(instruction),
        layout_(*instruction.layout),
        lines_{out.shape().item_rows / instruction.warps, out.shape().item_columns} {
    const auto [lane, warp] = out.coordinates("lane", format("{} % {}", group.item(), warp_size), "warp",
                                              format("{} / {}", group.item(), warp_size));
    lane_ = lane;
    warp_ = warp;
    // A warp group spans all the columns.
    const bool stacked = instruction.unit == product_unit::warp_group;
    const int across = out.shape().columns / lines_[1];
    const auto first = out.coordinates(
        "warp_row", format(stacked ? "{0} * {2}" : "{0} / {1} * {2}", warp, across, lines_[0]), "warp_column",
        stacked ? "0" : format("{} % {} * {}", warp, across, lines_[1]));
    for (const int side : {0, 1}) {
      first_line_[side] = side == 0 ? first[0] : first[1];
      cells_.lines[side] = lines_[side] / layout_.lanes[side];
      cells_.line_of[side] =
          position_map{format(layout_.sum_line[side], position_map::argument, lane)}.from(first_line_[side]);
    }
  }

  [[nodiscard]] const variable& warp() const { return warp_; }

  // Within the group's tile.
  [[nodiscard]] const sum_layout& cells() const { return cells_; }

  LAMINA_COLD counter each_slab() const {
    return out_.repeat("slab", out_.line_bytes() / instruction_.slab_bytes());
  }

  // It also adds to the totals of `sums`.
  [[nodiscard]] LAMINA_COLD fragment_tile load(int side, const ring_buffer& buffer, const counter& slab,
                                               const sum_tile& sums) const {
    const int blocks = lines_[side] / fragment_tile::block_lines;
    fragment_tile loaded;
    for (const operand& each : out_.operands(side)) {
      const array_variable fragments =
          out_.declare({fragment_type(each.storage), each.stem + "_fragments", {blocks}});
      loaded.blocks.push_back(fragments);
      {
        const counter block = out_.repeat("block", blocks);
        const std::string address = lane_address(side, each, buffer, block, slab);
        out_.line(
            "{} = {}(\n    {});", fragments.at(block),
            fragment_function(out_.file(), each.storage, out_.line_bytes(), out_.variant().is_turned(side)),
            address);
      }
      if (each.totalled) add_to_totals(side, each, fragments, sums.totals(side, each));
    }
    return loaded;
  }

  // By one warp, from its registers.
  LAMINA_COLD void multiply(const sum_tile& sums, const fragment_tile& left,
                            const fragment_tile& right) const {
    const counter row = each_instruction(0);
    const counter column = each_instruction(1);
    for (std::size_t pair = 0; pair < out_.products(); ++pair) {
      const operand& first = out_.operand_of(pair, 0);
      const operand& second = out_.operand_of(pair, 1);
      out_.line("{}(&{}, &{}, {},\n    {});",
                warp_product_function(out_.file(), instruction_, first.storage, second.storage),
                sums[pair].at(upper(row), upper(column)), sums[pair].at(lower(row), upper(column)),
                left.blocks[first.position].at(row), half_block(right.blocks[second.position], column));
    }
  }

 private:
  // What this lane names when its warp loads a block.
  [[nodiscard]] LAMINA_COLD std::string lane_address(int side, const operand& source,
                                                     const ring_buffer& buffer, const counter& block,
                                                     const counter& slab) const {
    const std::string block_line = format("{} * {}", block, fragment_tile::block_lines);
    if (out_.variant().is_turned(side)) {
      const variable line = out_.constant(type::u32, "line", "{} + {} + {}", first_line_[side], block_line,
                                          format(layout_.turned_line[side], "", lane_));
      return buffer.turned_address(side, source, line, format(layout_.turned_value[side], slab, lane_));
    }
    return buffer.run_address(
        side, source, block_line,
        format("{} + {}", first_line_[side], format(layout_.load_line[side], "", lane_)),
        format(layout_.load_run[side], slab, lane_));
  }

  LAMINA_COLD counter each_instruction(int side) const {
    return side == 0 ? out_.repeat("u", lines_[0] / instruction_.shape.rows)
                     : out_.repeat("v", lines_[1] / instruction_.shape.columns);
  }

  // A lane has two lines of each side of an instruction's sums.
  static std::string upper(const counter& instruction) { return format("2 * {}", instruction); }
  static std::string lower(const counter& instruction) { return format("2 * {} + 1", instruction); }

  // The columns of one instruction: a block has those of two.
  LAMINA_COLD static std::string half_block(const array_variable& fragments, const counter& column) {
    const std::string block = fragments.at(format("{} / 2", column));
    return format("{} % 2 == 0 ? {} : {}", column, format(dialect::lower_half, block),
                  format(dialect::upper_half, block));
  }

  // A product with ones leaves the totals of lines with the lanes that hold those lines' sums.
  LAMINA_COLD void add_to_totals(int side, const operand& source, const array_variable& fragments,
                                 const array_variable& totals) const {
    const std::string product =
        warp_product_function(out_.file(), instruction_, source.storage, source.storage);
    const std::string ones =
        format(dialect::vector_of, c_type(data_type(type::u32, side == 0 ? 2 : 4)), four_ones);
    const counter place = each_instruction(side);
    if (side == 0) {
      out_.line(R"(uint upper[2] = {{0}}, lower[2] = {{1}};
{2}(upper, lower, {3}, {4});
{0} = upper[0];
{1} = lower[0];)",
                totals.at(upper(place)), totals.at(lower(place)), product, fragments.at(place), ones);
    } else {
      const array_variable unused = out_.declare({type::u32, "lower", {2}}, "{0, 0}");
      out_.line("{}(&{}, {}, {},\n    {});", product, totals.at(upper(place)), unused, ones,
                half_block(fragments, place));
    }
  }

  product_printer& out_;
  const product_instruction& instruction_;
  const lane_layout& layout_;
  int lines_[2];
  variable lane_;
  variable warp_;
  variable first_line_[2];
  sum_layout cells_{};
};

}  // namespace lamina::opencl::detail
