// A block of the right factor, which stays in the second-level cache while the rows pass by.
#pragma once

#include <lamina/kokkos/tiles/products/factors.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

struct right_tile {
  const factors& of;
  interval columns;
  interval depth;
  const kernel_set* kernels;  // those of the factors, or faster ones that its values allow
  const char* data;           // its panels; or, for dots, what the offsets of its columns count from

  int64_t* column_offsets() const { return of.self.room<int64_t>(of.self.offsets.column_offsets); }
};

// Those that read the factor's panels once it is packed.
inline const kernel_set& packed_kernels(const kernel_set& kernels, const factor_access& factor) {
  return factor.widening != nullptr ? *factor.widening->on_panels : kernels;
}

// Where the packed panels start that have this column and depth as their first.
inline address packed_block(const factors& of, int64_t column, int64_t depth) {
  const packed_panels& packed = *of.right.factor.packed;
  const kernel_set& kernels = packed_kernels(of.kernels, of.right.factor);
  const int64_t pass_bytes =
      vector_columns(kernels, of.column_count) * panel_column_bytes(kernels, of.pass_depth);
  return address_of(packed.data) + of.right_slice * packed.slice_bytes +
         (depth == 0 ? 0 : depth / of.pass_depth * pass_bytes) +
         column * panel_column_bytes(kernels, least(of.pass_depth, of.depth_size - depth));
}

// Dots read the columns where they lie, unless those have to be evaluated.
inline void load_columns(right_tile& tile) {
  const source& from = tile.of.right;
  int64_t* const offsets = tile.column_offsets();
  if (from.factor.has_narrow_lines) {
    constexpr int bytes = widening_kernels::element_bytes;
    int64_t start = tile.depth.begin;
    for (const int index : members{from.factor.slices}) start += from.origin.at[index] * from.strides[index];
    tile.data = pointer_to(from.factor.narrow_data + start * bytes);
    const source narrow{from.evaluator, from.factor, from.origin, bytes, tile.data, from.strides};
    return narrow.list_lines(tile.columns, offsets, most_dot_columns);
  }
  if (from.data != nullptr) from.list_lines(tile.columns, offsets, most_dot_columns);
  if (from.factor.data != nullptr) {
    tile.data = from.data + tile.depth.begin * from.element_bytes;
    return;
  }
  char* const copy = tile.of.self.room(tile.of.self.offsets.right);
  // The extra cache line keeps the lines from sharing a cache set.
  const int64_t pitch = line_bytes_of(*tile.kernels, tile.depth.count) + cache_line_bytes;
  from.copy_lines(tile.columns, tile.depth, copy, pitch, offsets);
  for (int64_t column = 0; column < tile.columns.count + most_dot_columns; ++column)
    offsets[column] = least(column, tile.columns.count - 1) * pitch;
  tile.data = copy;
}

// This and the next return whether the panels are bytes, all of them small.
inline bool make_panels(const right_tile& tile, char* target) {
  const factors& of = tile.of;
  if (!of.widens_panels) {
    return write_panels(of.kernels, of.right, tile.columns, tile.depth, target,
                        of.self.room(of.self.offsets.panel_scratch));
  }
  of.right.factor.widening->widen(pointer_to(packed_block(of, tile.columns.begin, tile.depth.begin)), target,
                                  vector_columns(of.kernels, tile.columns.count) * tile.depth.count);
  return false;
}

inline bool load_panels(right_tile& tile) {
  const factors& of = tile.of;
  if (const packed_panels* packed = of.right.factor.packed; packed != nullptr && !of.widens_panels) {
    tile.kernels = &packed_kernels(of.kernels, of.right.factor);
    tile.data = pointer_to(packed_block(of, tile.columns.begin, tile.depth.begin));
    return packed->small_bytes;
  }
  char* const panels = of.self.room(of.self.offsets.right);
  panel_cache& held = of.self.panels;
  if (held.factor != &of.right.factor || held.slice != of.right_slice ||
      held.first_column != tile.columns.begin || held.first_depth != tile.depth.begin) {
    held = {&of.right.factor, of.right_slice, tile.columns.begin, tile.depth.begin,
            make_panels(tile, panels)};
  }
  tile.data = panels;
  return held.small_bytes;
}

// It lasts until the worker loads another. Precondition: `depth` is one whole pass, and not empty.
[[gnu::noinline]] inline right_tile load(const factors& of, interval columns, interval depth) {
  right_tile tile{of, columns, depth, &of.kernels, nullptr};
  if (of.uses_dots) {
    load_columns(tile);
  } else if (load_panels(tile) && of.kernels.for_small_bytes != nullptr) {
    tile.kernels = of.kernels.for_small_bytes;
  }
  if (of.bytes != nullptr) of.bytes->note_columns(tile);
  return tile;
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
