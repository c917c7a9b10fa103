#pragma once

// What the forms that stage a work-group's tile in local memory share: finding the tile, dealing its runs out
// to the work-items, and storing it.

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include <lamina/opencl/tiles/product/outputs.hpp>
#include <lamina/opencl/tiles/product/run_tile.hpp>

namespace lamina::opencl::detail {

// Declares which row and column of a product's tiles is the one with this number. Numbers go down bands of
// tiles, so that the groups that run together share lines in the cache.
LAMINA_COLD inline std::array<std::string, 2> place_in_bands(product_printer& out, const piece& number,
                                                             const variable& down, const variable& across,
                                                             int band) {
  out.line("// Groups go down bands of {} tiles, so that those that run together share lines in the cache.",
           band);
  const variable tile = out.define("tile", "{} % ({} * {})", number, down, across);
  const variable top = out.define("band_top", "{0} / ({1} * {2}) * {1}", tile, band, across);
  const variable height =
      out.define("band_height", "min({} - {}, ({}){})", down, top, c_type(out.position_type()), band);
  const variable in_band = out.define("in_band", "{} - {} * {}", tile, top, across);
  return {format("({} + {} % {})", top, in_band, height), format("{} / {}", in_band, height)};
}

// The outputs of one work-group.
class group_tile {
 public:
  // Writes the opening of the kernel, in which a group finds its tile.
  LAMINA_COLD explicit group_tile(product_printer& out) : out_(out), shape_(out.shape()), slice_(out) {
    constexpr int band = 8;
    const variable down = slice_.sizes.count_tiles(out, 0);
    const variable across = slice_.sizes.count_tiles(out, 1);
    const variable group = out.define("group", dialect::group_across);
    slice_.place(out, format("{} / ({} * {})", group, down, across));
    const auto [row, column] = place_in_bands(out, group, down, across, band);
    first_line_[0] = out.define("first_row", "{} * {}", row, shape_.rows);
    first_line_[1] = out.define("first_column", "{} * {}", column, shape_.columns);
    if (const int side = out.variant().sorted_side; side != none) {
      const std::string has_rows = place_leading_row(out, out.variant().lines_of(side), first_line_[side]);
      slice_.picked = out.constant(type::i32, "picked", out.value(out.variant().selector));
      summed_end_ = out.define("summed_end", "{} ? {} : 0", has_rows, slice_.depth_end);
    }
    item_ = out.constant(type::u32, "item", dialect::item_in_group);
  }

  [[nodiscard]] const product_slice& slice() const { return slice_; }
  [[nodiscard]] const variable& item() const { return item_; }
  [[nodiscard]] const variable& first_line(int side) const { return first_line_[side]; }

  // From a layout within this tile to one within the outputs.
  [[nodiscard]] LAMINA_COLD sum_layout in_outputs(sum_layout cells) const {
    for (const int side : {0, 1}) cells.line_of[side] = cells.line_of[side].from(first_line_[side]);
    return cells;
  }

  // A *step* is as much of the depth as one buffer in local memory holds.
  [[nodiscard]] LAMINA_COLD variable count_steps() const {
    const int values = out_.variant().step_values();
    return out_.define("steps", "({} - {} + {}) / {}", summed_end_.exists() ? summed_end_ : slice_.depth_end,
                       slice_.depth_begin, values - 1, values);
  }

  // Passes the results through local memory, so that the epilogue is one short loop and its stores are
  // contiguous, whatever the layout of the registers. `cells` places them within the tile, and `memory` is
  // the address of the operands' buffers, which are no longer needed.
  LAMINA_COLD void store(const array_list& results, const sum_layout& cells, const piece& memory) const {
    const data_type element = results[0].held;
    staging staged{
        out_.local_pointer(element, "results", "({}){}", dialect::pointer(dialect::local, element), memory),
        results.size(), shape_.rows, shape_.columns + (shape_.on_matrix_units() ? 8 : 4)};
    while (static_cast<int>(staged.arrays) * staged.rows * staged.pitch * size_of(element.element) >
           out_.staged_bytes())
      staged.rows /= 2;

    out_.line("{} 1", dialect::unroll);
    const counter strip = out_.count(type::i32, "slice", shape_.rows / staged.rows);
    out_.barrier();
    stage_strip(staged, strip, results, cells);
    out_.barrier();
    store_strip(staged, strip);
  }

 private:
  // Local memory for a strip of `rows` rows of each array of results.
  struct staging {
    array_variable memory;
    std::size_t arrays;
    int rows;
    int pitch;

    [[nodiscard]] LAMINA_COLD cell_results at(const piece& row, const piece& column) const {
      cell_results elements;
      for (int array = 0; elements.size() < arrays; ++array) {
        elements.push_back(memory.at(format(array == 0 ? "{0} * {1} + {2}" : "({3} + {0}) * {1} + {2}", row,
                                            pitch, column, array * rows)));
      }
      return elements;
    }
  };

  LAMINA_COLD void stage_strip(const staging& staged, const counter& strip, const array_list& results,
                               const sum_layout& cells) const {
    const counter down = out_.repeat("u", cells.lines[0]);
    const variable row = out_.constant(type::u32, "tile_row", cells.line_of[0](down));
    const scope in_strip = out_.when("{} / {} == {}", row, staged.rows, strip);
    const counter across = out_.repeat("v", cells.lines[1]);
    const cell_results targets = staged.at(format("{} % {}", row, staged.rows), cells.line_of[1](across));
    for (std::size_t each = 0; each < results.size(); ++each)
      out_.assign(targets[each], results[each].at(down, across));
  }

  LAMINA_COLD void store_strip(const staging& staged, const counter& strip) const {
    const int width = std::min(shape_.columns, shape_.group_size);
    const counter across =
        out_.count(type::i32, "across", format("{} % {}", item_, width), shape_.columns, width);
    const counter column = if_line_exists(out_, slice_.sizes, 1, format("{} + {}", first_line_[1], across));
    for (const auto& each : out_.step().stores) {
      if (!out_.variant().split) out_.hoist(each.value);
    }
    const variable top = out_.define("top", "{} + {} * {}", first_line_[0], strip, staged.rows);
    const variable height = out_.constant(type::i32, "height", "min({} - {}, ({}){})", slice_.sizes.lines[0],
                                          top, c_type(out_.position_type()), staged.rows);
    out_.unroll_on_gpu(8);
    const counter down =
        out_.count(type::i32, "down", format("{} / {}", item_, width), height, shape_.group_size / width);
    const bool is_sorted = out_.variant().sorted_side == 0;
    const std::string place = format("{} + {}", top, down);
    const variable row = out_.define(line_name(0), is_sorted ? row_in_slot(out_, place) : place);
    const scope is_filled = out_.when(is_sorted ? "{} >= 0" : "", row);
    place_output_line(out_, 0, row);
    store_cell(out_, slice_, row, column, staged.at(down, across));
  }

  product_printer& out_;
  const tile_shape& shape_;
  product_slice slice_;
  variable first_line_[2];
  variable item_;
  variable summed_end_;  // where lines are sorted
};

// What a work-item brings into local memory: in each step, the same run of several lines of a side.
struct run_share {
  int side;
  // The lines that the group covers at once, and how many of them this work-item takes.
  int line_stride;
  int lines;
  // Which run of the step.
  variable run;
  // Within the tile: the first of its lines, and all of them.
  variable first_line;
  position_map line_in_tile;

  // Neighbouring work-items follow the side's memory.
  LAMINA_COLD run_share(product_printer& out, const group_tile& group, int which_side)
      : side(which_side),
        line_stride(out.shape().group_size / out.variant().step_runs()),
        lines(out.shape().lines(side) / line_stride) {
    const bool along = out.variant().follows_depth(side);
    const int period = along ? out.variant().step_runs() : line_stride;
    const std::string inner = format("{} % {}", group.item(), period);
    const std::string outer = format("{} / {}", group.item(), period);
    const auto declared = out.coordinates(format("{}_run", line_name(side)), along ? inner : outer,
                                          format("own_{}", line_name(side)), along ? outer : inner);
    run = declared[0];
    first_line = declared[1];
    line_in_tile = {format("{} + {} * {}", first_line, position_map::argument, line_stride)};
  }

  [[nodiscard]] position_map line_in_outputs(const group_tile& group) const {
    return line_in_tile.from(group.first_line(side));
  }

  // Declares the depth at which the run starts in a step.
  LAMINA_COLD variable place_run(product_printer& out, const group_tile& group, const piece& step) const {
    return out.define("first", "{} + {} * {} + {} * {}", group.slice().depth_begin, step,
                      out.variant().step_values(), run, out.variant().run);
  }

  // Registers for it, not yet declared.
  [[nodiscard]] LAMINA_COLD run_tile registers(product_printer& out, const group_tile& group,
                                               const std::vector<operand>& operands) const {
    return {out, group.slice(), side, operands, lines, line_in_outputs(group)};
  }
};

// A group's tile, and a work-item's share of the loading of each side.
struct group_shares {
  const group_tile& group;
  run_share of[2];

  LAMINA_COLD group_shares(product_printer& out, const group_tile& tile)
      : group(tile), of{{out, tile, 0}, {out, tile, 1}} {}
};

}  // namespace lamina::opencl::detail
