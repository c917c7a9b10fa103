// What a contraction fetches while it multiplies: the next rows, the next packed panels, and the lines of the
// output.
#pragma once

#include <lamina/kokkos/patterns/contraction/form.hpp>
#include <lamina/kokkos/tiles/products/left_tile.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

struct prefetching {
  bool left = false;
  bool output = false;
  bool panels = false;

  prefetching(const problem& whole, const product_form& form) {
    if (form.uses_dots || form.row_count() <= most_tile_rows) return;
    // Whole tiles are loaded so fast that fetching ahead only gets in their way.
    if (form.units[0] != nullptr && form.units[0]->loads_whole_tiles) return;
    const int64_t all_rows = whole.batch_size * form.row_count();
    const int64_t cached_factors = tuning::least_prefetched_bytes / form.kernels(0).factor_bytes;
    left = all_rows * whole.depth_size > cached_factors;
    output = (!form.transposes() || whole.depth_size >= tuning::least_depth_to_prefetch_transposed) &&
             whole.folded.element_bytes == 0 &&
             all_rows * form.column_count() > tuning::least_prefetched_bytes / 4;
    panels = form.row_count() <= tuning::most_rows_to_prefetch_panels && form.right(0).packed != nullptr &&
             form.column_count() * whole.depth_size > cached_factors;
  }
};

// A prefetcher has a turn after each.
inline int64_t register_tiles_in(const kernel_set& kernels, int64_t rows, int64_t columns) {
  return divide_up(rows, kernels.tile_rows) * divide_up(columns, kernels.panel_columns());
}

// Spreads the fetching of the next pass's panels, or else the next columns', over `rows` rows of this one.
[[gnu::noinline]] inline void aim_at_next_panels(const right_tile& tile, int64_t rows, lookahead& ahead) {
  const int64_t next_depth = tile.depth.begin + tile.depth.count;
  const bool has_next_pass = next_depth < tile.of.depth_size;
  ahead.panels = packed_block(tile.of, tile.columns.begin + (has_next_pass ? 0 : tile.columns.count),
                              has_next_pass ? next_depth : 0);
  const int64_t round_bytes = steps_per_round * tile.kernels->panel_row_bytes();
  ahead.panel_bytes_per_round =
      least(divide_up(round_bytes, greatest(rows / tile.kernels->tile_rows, 1)), prefetcher::line_bytes);
}

// Rows that are read in place are fetched a tile ahead, and those that are copied a strip ahead. `offset` is
// that of the tile's first row in its tensor.
[[gnu::noinline]] inline void aim_at_next_rows(const left_tile& tile, int64_t offset, int64_t columns,
                                               prefetcher& ahead) {
  const left_reader& reader = tile.reader;
  const source& left = reader.of.left;
  if (reader.plane_bytes() > tuning::longest_prefetched_row_bytes) return;
  const int64_t spacing = stride_along(left.strides, innermost(left.factor.lines)) * left.element_bytes;
  const int64_t distance = tile.is_in_place ? reader.kernels.tile_rows : tile.range.count;
  ahead.aim(address_of(reader.start()) + offset + distance * spacing, reader.depth.count * left.element_bytes,
            spacing, tile.range.count, register_tiles_in(reader.kernels, tile.range.count, columns));
}

// A transposed factor's strip is a short run at each depth, too far from the next for the hardware to find.
[[gnu::noinline]] inline void aim_at_turned_rows(const left_tile& tile, address next, int64_t columns,
                                                 prefetcher& ahead) {
  const source& left = tile.reader.of.left;
  const int64_t spacing = stride_along(left.strides, innermost(left.factor.depth)) * left.element_bytes;
  ahead.aim(next, tile.range.count * left.element_bytes, spacing, tile.reader.depth.count,
            register_tiles_in(tile.reader.kernels, tile.range.count, columns));
}

[[gnu::noinline]] inline void aim_at_output(const problem& whole, const product_form& form,
                                            const point& origin, interval rows, const right_tile& tile,
                                            prefetcher& ahead) {
  const int64_t* strides = whole.output_strides;
  const int along = whole.output_side;
  if (stride_along(strides, innermost(whole.lines[along])) != 1) return;
  point position;
  int64_t offset = offset_of(whole.batch, origin, strides);
  for (int side = 0; side < 2; ++side) {
    seek(whole.lines[side], (side == form.right_side ? tile.columns : rows).begin, position);
    offset += offset_of(whole.lines[side], position, strides);
  }
  const int64_t spacing = stride_along(strides, innermost(whole.lines[1 - along]));
  const int64_t length = form.transposes() ? rows.count : tile.columns.count;
  const int64_t runs = form.transposes() ? tile.columns.count : rows.count;
  ahead.aim(whole.output + offset * whole.output_bytes, length * whole.output_bytes,
            spacing * whole.output_bytes, runs,
            register_tiles_in(*tile.kernels, rows.count, tile.columns.count));
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
