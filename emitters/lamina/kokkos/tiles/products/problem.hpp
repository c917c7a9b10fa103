// A contraction as plain data. A layer adds no code to it but the routines of its expressions.
//
// Its two sides are the plan's rows and columns, and a line is a position along either. The schedule
// decides which side becomes the kernels' right operand.
#pragma once

#include <cstdint>

#include <lamina/analysis/host_values.hpp>
#include <lamina/kokkos/microkernels/widening_kernels.hpp>
#include <lamina/kokkos/tiles/products/evaluation.hpp>
#include <lamina/support/error.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

struct problem;
struct factor_access;
struct byte_operations;

// The lines of a factor that one task reads over some of the depth, at every fold step.
struct factor_block {
  const problem& whole;
  const factor_access& factor;
  const point& origin;
  interval lines;
  interval depth;
};

// Where a factor's elements are for one task: its own memory, a copy of its window, or nowhere.
struct location {
  const char* data;
  int64_t offset;  // of position 0, in elements
  const int64_t* strides;
  int64_t window_strides[max_indices];
};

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
  // Only a file with a padded factor compiles these. The first counts the elements that a block covers. The
  // second copies them, border included, and points `found` at the copy, unless they are more than `room`.
  int64_t (*size_of)(const factor_block&);
  void (*copy)(const factor_block&, int element_bytes, char* target, int64_t room, location& found);

  int64_t innermost_step(loop along) const {
    return stride_along(axes[rank - 1].subscript.coefficients, along);
  }
};

// The panels of a factor: for each of its slices, for each pass over the depth, for all lines.
struct packed_panels {
  const char* data;
  int64_t slice_bytes;
  bool small_bytes;
  std::uint64_t format;  // see packing_site
  // Null unless it is instead a tensor in a block format, interleaved. Turns its view into a row-major
  // copy's.
  status (*use_copy)(tensor_argument& packed) = nullptr;
};

inline bool is_interleaved(const tensor_argument& view) {
  return view.packed != nullptr && static_cast<const packed_panels*>(view.packed)->use_copy != nullptr;
}

// Precondition: it is interleaved.
inline status use_copy(tensor_argument& view) {
  return static_cast<const packed_panels*>(view.packed)->use_copy(view);
}

struct factor_access {
  loop_nest lines;
  loop_nest depth;
  index_set slices;  // the batch and fold indices that it depends on

  const char* data;                    // where it is a plain load: the element at position 0; otherwise null
  const int64_t* strides;              // by index; of an expression, those of its main load, as a hint
  int64_t block_strides[max_indices];  // what `strides` points to for a blocked layout
  int tensor;                          // the argument that `data` or `packed` is of, or none
  const packed_panels* packed;
  bool is_constant;  // whether it was packed, even if only as a copy
  const window* padded;
  const routine* values;             // null for a plain load
  const widening_kernels* widening;  // null unless it is a plain load of 16-bit floats
  // Whether those are contiguous along the depth, so that dots read them where they lie. `strides` then count
  // from `narrow_data`.
  bool has_narrow_lines;
  address narrow_data;

  // A product of bytes takes the offsets (zero points) off after the sum.
  bool is_signed;
  const routine* offsets;  // or null

  bool lies_ready_for_dots() const { return data != nullptr || has_narrow_lines; }
  bool has_narrow_panels() const { return packed != nullptr && widening != nullptr; }
};

struct factor_pair {
  const kernel_set* kernels;
  const byte_operations* bytes;  // null unless the kernels multiply bytes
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
  bool has_windows;     // whether any factor is read through one
  bool has_bytes;       // whether any product multiplies them
  bool spares_scratch;  // as the call does
  factor_pair* products;
  folding folded;
  const routine* epilogue;  // is given the sums, or else the folded value
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
