#pragma once

// What the forms that stage a work-group's tile in local memory share: finding the tile, dealing its runs out
// to the work-items, and storing it.

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/opencl/tiles/sums.hpp>

namespace lamina::opencl::detail {

LAMINA_COLD inline void place_group_tile(product_printer& out) {
  constexpr int band = 8;
  const tile_shape& shape = out.shape();
  out.declare_sizes_and_tiles();
  out.define("group", "get_group_id(0)");
  out.place_slice("group / (row_tiles * column_tiles)");
  out.line("// Groups go down bands of {} tiles, so that those that run together share lines in the cache.",
           band);
  out.define("tile", "group % (row_tiles * column_tiles)");
  out.define("band_top", format("tile / ({0} * column_tiles) * {0}", band));
  out.define("band_height", format("min(row_tiles - band_top, ({}){})", out.address_type(), band));
  out.define("in_band", "tile - band_top * column_tiles");
  out.define("first_row", format("(band_top + in_band % band_height) * {}", shape.rows));
  out.define("first_column", format("in_band / band_height * {}", shape.columns));
  out.line("const uint item = get_local_id(0);");
}

LAMINA_COLD inline void declare_steps(product_printer& out) {
  const int values = out.variant().step_values();
  out.define("steps", format("(depth_end - depth_begin + {}) / {}", values - 1, values));
}

inline int local_bytes(product_printer& out) {
  return tile_bytes(out.shape(), static_cast<int>(out.operands(0).size()),
                    static_cast<int>(out.operands(1).size()), size_of(out.product_type()));
}

// In each step a work-item brings the same run of several lines of a side.
struct run_share {
  // The lines that the group covers at once.
  int line_stride;
  int lines;
  // Variables: which run of the step, and the first line within the tile.
  std::string run;
  std::string first_line;

  // Neighbouring work-items follow the side's memory.
  LAMINA_COLD run_share(product_printer& out, int side)
      : line_stride(out.shape().group_size / (out.shape().step_words / 4)),
        lines(out.shape().lines(side) / line_stride),
        run(format("{}_run", product_printer::line_name(side))),
        first_line(format("own_{}", product_printer::line_name(side))),
        side_(side) {
    out.line(out.variant().follows_depth(side) ? "const int {0} = item % {2}, {1} = item / {2};"
                                               : "const int {0} = item / {3}, {1} = item % {3};",
             run, first_line, out.shape().step_words / 4, line_stride);
  }

  [[nodiscard]] std::string line_in_tile() const { return format("{} + line * {}", first_line, line_stride); }
  [[nodiscard]] std::string line() const {
    return format("first_{} + {}", product_printer::line_name(side_), line_in_tile());
  }

 private:
  int side_;
};

// Passes the results through local memory, so that the epilogue is one short loop and its stores are
// contiguous, whatever the layout of the registers. `row` and `column` place `u` and `v` within the tile.
LAMINA_COLD inline void store_group_tile(product_printer& out, const register_tile& tile,
                                         const tile_results& results, std::string_view row,
                                         std::string_view column, std::string_view memory) {
  const tile_shape& shape = out.shape();
  const int arrays = static_cast<int>(results.arrays.size());
  const int pitch = shape.columns + (shape.on_matrix_units() ? 8 : 4);
  int slice_rows = shape.rows;
  while (arrays * slice_rows * pitch * results.element_bytes > local_bytes(out)) slice_rows /= 2;
  const auto staged = [&](int array, std::string_view at_row, std::string_view at_column) {
    return format("results[{} * {} + {}]",
                  array == 0 ? std::string(at_row) : format("({} + {})", array * slice_rows, at_row), pitch,
                  at_column);
  };

  out.line("local {0}* const results = (local {0}*){1};", results.element, memory);
  out.line("#pragma unroll 1");
  out.open("for (int slice = 0; slice < {}; ++slice)", shape.rows / slice_rows);
  out.barrier();
  out.repeat("u", tile.rows);
  out.line("const uint tile_row = {};", row);
  out.open("if (tile_row / {} == slice)", slice_rows);
  out.repeat("v", tile.columns);
  for (int array = 0; array < arrays; ++array) {
    out.line("{} = {}[u][v];", staged(array, format("tile_row % {}", slice_rows), column),
             results.arrays[static_cast<std::size_t>(array)]);
  }
  out.close_blocks(3);
  out.barrier();

  const int width = std::min(shape.columns, shape.group_size);
  out.open("for (int across = item % {0}; across < {1}; across += {0})", width, shape.columns);
  open_line(out, 1, "first_column + across");
  for (const store& each : out.step().stores) {
    if (!out.variant().split) out.hoist(each.value);
  }
  out.define("top", format("first_row + slice * {}", slice_rows));
  out.line("const int height = min(rows - top, ({}){});", out.address_type(), slice_rows);
  out.unroll("8");
  out.open("for (int down = item / {}; down < height; down += {})", width, shape.group_size / width);
  out.define("row", "top + down");
  if (!out.variant().split) out.place(out.variant().lines_of(0), "row");
  std::vector<std::string> values;
  values.reserve(results.arrays.size());
  for (int array = 0; array < arrays; ++array) values.push_back(staged(array, "down", "across"));
  store_results(out, values, !out.variant().split);
  out.close_blocks(4);
}

}  // namespace lamina::opencl::detail
