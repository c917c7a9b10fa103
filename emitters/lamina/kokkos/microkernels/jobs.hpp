// What the kernels are given.
//
// A step is one lane of depth: one factor, or a group of narrow ones. A panel holds the right factors of up
// to `tile_vectors` vectors of columns, one step after another.
#pragma once

#include <cstdint>

#include <lamina/kokkos/evaluator/call.hpp>
#include <lamina/kokkos/microkernels/descriptor.hpp>
#include <lamina/kokkos/microkernels/prefetch.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// A tile of one vector needs more rows than the others to hide the latency of the multiply-add.
inline constexpr int most_tile_rows = 8;
inline constexpr int most_dot_columns = 8;
inline constexpr int dot_rows = 3;
inline constexpr int steps_per_round = 4;  // of the unrolled loop

inline constexpr int most_tile_vectors = 4;
inline constexpr int panel_overread_bytes = (most_tile_vectors - 1) * simd::register_bytes;

// Rows of left factors. Offsets are in bytes; the last row's is repeated to fill a whole tile.
struct left_rows {
  const char* base;
  const int64_t* offsets;
  int64_t count;
  int64_t plane_bytes;
  int64_t plane_steps = 0;  // how much further on in the table of steps a plane's offsets are
};

// Has room for whole tiles, so it may be written past the last row and column.
struct sum_block {
  char* base;
  int64_t row_bytes;
  bool accumulate;
};

struct tile_job {
  left_rows left;
  const std::int32_t* step_offsets;  // from the start of a left row, in bytes
  int64_t steps;
  const char* panels;
  int64_t panel_count;
  int64_t panel_bytes;
  sum_block sums;
  lookahead* ahead;
  // A last panel of fewer vectors, which only a single row or a matrix unit takes with the others.
  const char* narrow_panel;
  int64_t narrow_vectors;
  int64_t depth_bytes;  // of a left row; its last step may be short
};

// Takes the place of a descriptor's tiles where a product has enough rows and steps.
struct matrix_unit {
  const char* name;
  bool (*is_usable)();  // in this process
  int tile_rows, tile_steps;
  int fewest_rows, fewest_steps;
  // If so, the left rows have to be equally spaced, and it reads no byte past their depth.
  bool loads_whole_tiles;
  void (*tiles)(const tile_job&);  // on all panels, of which the last may be narrow
  void (*tiles_of_signed_bytes)(const tile_job&);
};

// The register tile of a reduction over pairs. Half of the registers are left for its term.
inline constexpr int pair_tile_rows = simd::register_bytes == 64 ? 8 : 4;
inline constexpr int pair_tile_bytes = 2 * simd::register_bytes;

// A narrow panel is read as if it were whole, up to a register past its end.
struct pair_job {
  const call* context;
  left_rows left;
  int64_t left_step;  // along the depth, in bytes
  int64_t steps;
  const char* panel;
  int64_t panel_row_bytes;
  sum_block sums;
};

// Both factors are contiguous along the depth.
struct dot_job {
  left_rows left;
  const char* right;
  const int64_t* column_offsets;  // in bytes; the last is repeated to a multiple of most_dot_columns
  int64_t columns;
  int64_t depth_bytes;
  std::uint32_t flip;  // the bits of each lane of right bytes to invert
  sum_block sums;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
