// A descriptor as plain data, with its kernels, so that the code around them is compiled once for all types.
#pragma once

#include <type_traits>
#include <utility>

#include <lamina/kokkos/microkernels/adjacent_lines.hpp>
#include <lamina/kokkos/microkernels/instructions.hpp>
#include <lamina/kokkos/microkernels/interleaving.hpp>
#include <lamina/kokkos/microkernels/kernels.hpp>
#include <lamina/kokkos/microkernels/packing.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

struct kernel_set {
  using tile_kernel = void (*)(const tile_job&);
  using dot_kernel = void (*)(const dot_job&);

  int factor_bytes;
  int step_bytes;        // also those of a sum
  int panel_step_bytes;  // of one column
  int lanes;
  int planes;
  int tile_rows;
  int tile_vectors;
  bool rounds;                           // whether the order of a sum can change it
  tile_kernel tiles[most_tile_vectors];  // by the panel's vectors, less one
  tile_kernel single_row;                // on all panels, of which the last may be narrow
  tile_kernel contiguous_tiles;          // on whole panels
  tile_kernel short_tiles;               // the same with two rows fewer
  dot_kernel single_row_dots;
  dot_kernel dots;
  void (*add)(char* target, const char* source, int64_t bytes);
  void (*pairs)(const pair_job&);  // a reduction over pairs has this kernel alone
  const matrix_unit* unit;         // or null
  void (*adjacent_to_rows)(const adjacent_job&);
  void (*adjacent_to_panels)(const adjacent_job&);

  // For bytes alone.
  bool left_is_signed;
  decltype(&pack_left_bytes<byte_descriptor>) pack_left;
  void (*interleave)(const interleaving_job&);
  decltype(&finish_byte_panel) finish_panel;
  const kernel_set* for_small_bytes;  // or null

  constexpr bool multiplies_bytes() const { return factor_bytes == 1; }
  constexpr bool has_groups() const { return factor_bytes != step_bytes; }
  constexpr int64_t panel_columns() const { return int64_t{tile_vectors} * lanes; }
  // Of one step of a whole panel.
  constexpr int64_t panel_row_bytes() const { return panel_columns() * panel_step_bytes; }
};

inline int64_t steps_of(const kernel_set& kernels, int64_t depth) {
  return kernels.has_groups() ? (depth * kernels.factor_bytes + 3) >> 2 : depth;
}

inline int64_t vector_columns(const kernel_set& kernels, int64_t columns) {
  return (columns + kernels.lanes - 1) & -int64_t{kernels.lanes};
}

template <class Descriptor, bool WithDots>
constexpr kernel_set make_kernel_set();

// Small bytes are only known to be so in panels, so their kernels need no dots.
template <class Descriptor, bool WithDots = true>
inline constexpr kernel_set kernels_for = make_kernel_set<Descriptor, WithDots>();

template <class Descriptor, bool WithDots>
constexpr kernel_set make_kernel_set() {
  using all = kernels_of<Descriptor>;
  constexpr int rows = Descriptor::tile_rows, vectors = Descriptor::tile_vectors;
  static_assert(rows <= most_tile_rows && vectors <= most_tile_vectors);
  kernel_set set{};
  set.step_bytes = sizeof(typename Descriptor::sum);
  set.factor_bytes = set.step_bytes / Descriptor::group;
  set.panel_step_bytes = Descriptor::panel_vector_bytes / Descriptor::lanes;
  set.lanes = Descriptor::lanes;
  set.planes = Descriptor::planes;
  set.tile_rows = rows;
  set.tile_vectors = vectors;
  set.rounds = std::is_floating_point_v<typename Descriptor::sum>;
  [&]<int... Less>(std::integer_sequence<int, Less...>) {
    ((set.tiles[Less] = &all::template tiles<(Less == 0 ? most_tile_rows : rows), Less + 1>), ...);
  }(std::make_integer_sequence<int, vectors - 1>{});
  // Pairs of 16-bit floats are always made contiguous first.
  set.tiles[vectors - 1] = &all::template tiles < rows, vectors, Descriptor::group == 2 > ;
  set.single_row = &all::single_row_of_panels;
  // Narrow panels are only read by few rows.
  constexpr bool is_main = Descriptor::panel_vector_bytes == simd::register_bytes;
  set.contiguous_tiles = &all::template tiles<rows, vectors, is_main>;
  set.short_tiles = &all::template tiles<rows - 2, vectors, is_main>;
  if constexpr (WithDots) {
    set.single_row_dots = &all::template dots<1, most_dot_columns>;
    set.dots = &all::template dots<dot_rows, (Descriptor::planes == 1 ? 4 : 2)>;
    set.add = &all::add;
  }
  set.unit = Descriptor::unit();
  using lines = adjacent_lines<sizeof(typename Descriptor::sum) / Descriptor::group>;
  set.adjacent_to_rows = &lines::to_rows;
  set.adjacent_to_panels = &lines::to_panels;
  if constexpr (Descriptor::group == 4) {
    set.left_is_signed = Descriptor::left_is_signed;
    set.pack_left = &pack_left_bytes<Descriptor>;
    set.interleave = &interleave_bytes<Descriptor>;
    set.finish_panel = &finish_byte_panel;
  }
  if constexpr (!std::is_void_v<typename Descriptor::for_small_bytes>)
    set.for_small_bytes = &kernels_for<typename Descriptor::for_small_bytes, false>;
  return set;
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
