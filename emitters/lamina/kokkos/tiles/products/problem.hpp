// A contraction as plain data. A layer adds no code to it but the routines of its expressions.
//
// Its two sides are the plan's rows and columns, and a line is a position along either. The schedule
// decides which side becomes the kernels' right operand.
#pragma once

#include <cstdint>

#include <lamina/analysis/host_values.hpp>
#include <lamina/kokkos/microkernels/kernels.hpp>
#include <lamina/kokkos/tiles/walk.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// A padded load whose subscripts are affine.
struct window {
  struct axis {
    int64_t extent;
    int64_t stride;
    affine_form subscript;
  };
  address tensor;
  index_set indices;
  int rank;
  axis axes[max_rank];
  char fill[8];
};

// The panels of a factor: for each of its slices, for each pass over the depth, for all lines.
struct packed_panels {
  const char* data;
  int64_t slice_bytes;
  bool small_bytes;
  std::uint64_t format;  // see packing_site
};

struct factor_access {
  loop_nest lines;
  loop_nest depth;
  index_set slices;  // the batch and fold indices that it depends on

  const char* data;                    // where it is a plain load: the element at position 0; otherwise null
  const int64_t* strides;              // by index; of an expression, those of its main load, as a hint
  int64_t block_strides[max_indices];  // what `strides` points to for a blocked layout
  const packed_panels* packed;
  bool is_constant;  // whether it was packed, even if only as a copy
  const window* padded;
  const routine* values;  // null for a plain load

  // A product of bytes takes the offsets (zero points) off after the sum.
  bool is_signed;
  const routine* offsets;  // or null
};

struct factor_pair {
  const kernel_set* kernels;
  factor_access sides[2];
};

// A reduction around the sums. Its buffers are aligned, and their sizes whole vectors.
struct folding {
  const routine* term;  // is given the sums, and gives the term; null where that is the sum itself
  int element_bytes;    // 0 where nothing is folded
  void (*start)(void* folded, int64_t count);
  void (*include)(void* folded, const void* terms, int64_t count);
  // Moves a block of a float sum to its total, as reducer::carry_to does; null for other reductions.
  void (*carry)(void* total, void* folded, int64_t count);
};

struct problem {
  const int64_t* extents;
  loop_nest batch;
  loop_nest fold;
  loop_nest lines[2];  // as the epilogue walks them
  int64_t batch_size;
  int64_t fold_size;
  int64_t depth_size;
  int64_t line_count[2];
  address output;  // at position 0
  const int64_t* output_strides;
  int output_bytes;  // of an element
  int output_side;   // the one along which the output is closest to contiguous

  int product_count;
  factor_pair* products;
  folding folded;
  const routine* epilogue;  // is given the sums, or else the folded value
};

// A range along a loop nest.
struct stretch {
  const loop_nest& nest;
  interval range;
};

// Runs a routine over lanes x lines, one box at a time. `bytes` has the size of each buffer's elements.
[[gnu::noinline]] inline void evaluate_block(sweeper& evaluator, const routine& work, point position,
                                             stretch lanes, stretch lines, const buffer* buffers,
                                             const int* bytes, int buffer_count) {
  for (run_walker line(lines.nest, lines.range, position); line.more(); line.next()) {
    for (run_walker lane(lanes.nest, lanes.range, position); lane.more(); lane.next()) {
      buffer parts[max_products + 1];
      for (int each = 0; each < buffer_count; ++each) {
        buffer& part = parts[each] = buffers[each];
        const int64_t skipped = lane.done() * part.lane_stride + line.done() * part.depth_stride;
        part.data = static_cast<const char*>(part.data) + skipped * bytes[each];
        part.padded = part.padded && lane.run().extent == lanes.range.count;
      }
      evaluator.sweep(work, {position.at, lane.run(), line.run()}, parts);
    }
  }
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
