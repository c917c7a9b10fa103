// The two factors from which tiles are loaded, and the memory that those tiles may use.
#pragma once

#include <cstdint>

#include <lamina/kokkos/tiles/products/panels.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// Offsets into a worker's scratch memory.
struct factor_offsets {
  int64_t left, copy_offsets, step_offsets;
  int64_t right, column_offsets, panel_scratch;
  int64_t row_sums, row_zero_points, column_sums, column_zero_points;  // for bytes
  int64_t interleaved, interleaved_bytes, interleaved_rows;
  int64_t depth_offsets, strands, word_offsets, word_strands;
};

// Names the panels that a worker's scratch memory holds, so that its next task need not make them again.
struct panel_cache {
  const factor_access* factor = nullptr;
  int64_t slice = 0;
  int64_t first_column = 0;
  int64_t first_depth = 0;
  bool small_bytes = false;
};

// A task's rows of the left factor, where they are patches that may be interleaved.
struct patch_block {
  const loop_nest* fold = nullptr;  // null unless they may
  interval rows{};
  const char* origin = nullptr;  // what the rows' offsets count from, at the fold's first step
  const int64_t* offsets = nullptr;
  int planes = 0;  // that the copy was last asked for with
  bool is_interleaved = false;
};

// What a thread keeps from one task to the next.
struct worker {
  sweeper evaluator;
  char* scratch;
  const factor_offsets& offsets;
  char* shared = nullptr;
  panel_cache panels{};
  patch_block patches{};

  template <class T = char>
  T* room(int64_t offset) const {
    return reinterpret_cast<T*>(scratch + offset);
  }
};

// One matrix product: a slice of each factor, with the kernels' left and right settled.
struct factors {
  worker& self;
  source left;
  source right;
  const kernel_set& kernels;
  const byte_operations* bytes;  // or null
  const matrix_unit* unit;       // null unless it multiplies them
  bool uses_dots;                // rather than panels
  bool turns_left;               // into rows, although the kernels could read its steps where they lie
  bool widens_panels;            // of 16-bit floats, into scratch memory
  int64_t row_count;
  int64_t column_count;
  int64_t depth_size;
  int64_t pass_depth;   // of all passes but the last
  int64_t right_slice;  // its number among the factor's slices

  byte_conversion left_conversion() const {
    return {left.factor, unit != nullptr ? left.factor.is_signed : kernels.left_is_signed};
  }
  byte_conversion right_conversion() const { return {right.factor, true}; }
};

// A factor's slices are numbered with its last batch or fold index innermost.
inline int64_t slice_at(const factor_access& factor, const point& origin, const int64_t* extents) {
  int64_t slice = 0;
  for (const int index : members{factor.slices}) slice = slice * extents[index] + origin.at[index];
  return slice;
}

struct right_tile;
struct left_tile;
class left_reader;

// What `load` and `multiply` do besides for a product of bytes. Only a file that has one compiles them.
struct byte_operations {
  void (*note_columns)(const right_tile&);
  bool (*interleave)(const right_tile& partner, const patch_block&);
  left_rows (*convert_rows)(const left_reader&, const left_rows& raw, bool stay_in_place);
  void (*take_off_zero_points)(const left_tile&, const right_tile&, const sum_block&);
};

// What one line of a tile takes in scratch memory.
inline int64_t line_bytes_of(const kernel_set& kernels, int64_t depth) {
  return rounded_up(depth * kernels.factor_bytes, cache_line_bytes);
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
