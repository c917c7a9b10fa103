#pragma once

// From the results at one cell to memory.

#include <cstddef>
#include <string>
#include <vector>

#include <lamina/opencl/tiles/product/sum_tile.hpp>

namespace lamina::opencl::detail {

// An element of each of the arrays that `sum_products` returns.
using cell_results = std::vector<std::string>;

template <class... Positions>
LAMINA_COLD cell_results elements_at(const array_list& arrays, const Positions&... positions) {
  cell_results elements;
  for (const array_variable& each : arrays) elements.push_back(each.at(positions...));
  return elements;
}

// Where a split kernel leaves a product's sums, by part, batch, row and column.
LAMINA_COLD inline array_variable partial_sums(product_printer& out, std::size_t pair) {
  return out.workspace(static_cast<int>(pair), numbered("partial_sums", pair), out.sum_type());
}

LAMINA_COLD inline std::string partial_sum_place(const product_slice& slice, const piece& row,
                                                 const piece& column) {
  const product_sizes& sizes = slice.sizes;
  const std::string matrix =
      format(slice.batch.exists() ? "({} * {} + {})" : "{}", slice.part, sizes.batches, slice.batch);
  return format("({} * {} + {}) * {} + {}", matrix, sizes.lines[0], row, sizes.lines[1], column);
}

// Computes and writes the stage's stores. All its outer indices must be set.
LAMINA_COLD inline void store_epilogue(product_printer& out, const cell_results& results) {
  if (const int fold = out.step().contraction.fold; fold != none) {
    out.set_value(fold, results[0]);
  } else {
    for (std::size_t pair = 0; pair < results.size(); ++pair) give_sum(out, pair, results[pair]);
  }
  out.store_all(out.step().stores);
}

// Sets a side's indices for `store_cell`. A split kernel has no use for them.
LAMINA_COLD inline void place_output_line(product_printer& out, int side, const variable& line) {
  if (!out.variant().split) place_indices(out, out.variant().lines_of(side), line);
}

// The same, in a block that runs only if the line at `position` is inside. The result prints as that line.
LAMINA_COLD inline counter if_line_exists(product_printer& out, const product_sizes& sizes, int side,
                                          const piece& position) {
  const bool is_sorted = side == out.variant().sorted_side;
  const variable line = out.define(line_name(side), is_sorted ? row_in_slot(out, position) : position.str());
  counter inside{out.when(is_sorted ? "{} >= 0" : "{} < {}", line, sizes.lines[side]), line.text};
  place_output_line(out, side, line);
  return inside;
}

LAMINA_COLD inline void store_cell(product_printer& out, const product_slice& slice, const piece& row,
                                   const piece& column, const cell_results& results) {
  if (!out.variant().split) return store_epilogue(out, results);
  const std::string place = partial_sum_place(slice, row, column);
  for (std::size_t pair = 0; pair < results.size(); ++pair)
    out.assign(partial_sums(out, pair).at(place), results[pair]);
}

}  // namespace lamina::opencl::detail
