// Values at a block of the output, such as the sums of its products, and the operations that use them.
#pragma once

#include <lamina/kokkos/tiles/products/evaluation.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

struct value_tile {
  sweeper& evaluator;
  const point& origin;
  stretch lanes;  // the side along which the output is closest to contiguous
  stretch lines;
  // One for each value at a point, in the order in which routines are given them.
  int count = 0;
  buffer arrays[max_products + 1];
  int element_bytes[max_products + 1];

  value_tile(sweeper& by, const point& position, stretch along, stretch across)
      : evaluator(by), origin(position), lanes(along), lines(across) {}

  void add(const buffer& array, int bytes) {
    arrays[count] = array;
    element_bytes[count++] = bytes;
  }
};

// Runs a routine that is given the tile's values, and writes the stage's outputs.
inline void store(const value_tile& values, const routine& epilogue) {
  evaluate_block(values.evaluator, epilogue, values.origin, values.lanes, values.lines, values.arrays,
                 values.element_bytes, values.count);
}

// Runs a routine that is given the tile's values and gives one more, which the tile then has in `result`.
inline void map(value_tile& values, const routine& function, const buffer& result, int element_bytes) {
  values.add(result, element_bytes);
  evaluate_block(values.evaluator, function, values.origin, values.lanes, values.lines, values.arrays,
                 values.element_bytes, values.count);
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
