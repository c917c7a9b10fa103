// How a row stage is cut up for one call. Only the rows in a tile depend on the number of threads, so the
// order of every sum is the same however the work is shared.
#pragma once

#include <cstdint>

#include <lamina/kokkos/cache_size.hpp>
#include <lamina/kokkos/row/schedule.hpp>
#include <lamina/kokkos/tiling.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// The room on a worker's stack for row values and states, and that for kept values.
inline constexpr int row_room_bytes = 40 << 10;

// A tile is some rows, which go through every pass together. Rows are cut into blocks, each summed on its
// own; consecutive blocks make a piece, and pieces are summed in order.
struct row_geometry {
  bool along;       // whether lanes follow a row, rather than hold one row each
  bool prefetches;  // Strided rows would only push one another out of the cache.
  bool streams;
  bool overwrites;  // whether the last pass writes where it reads
  int keeper;  // the access of the output whose memory holds the kept values until the last pass, or none
  tiling tiles;
  tiling blocks;
  std::int64_t blocks_in_piece;
  std::int64_t pieces;
  std::int64_t pitch;  // of kept values, between a block's lines, in elements
  // Each slot's offset among the row values, the states, or one block's kept values; and their totals.
  int offsets[max_operands];
  int value_bytes;
  int state_bytes;
  int kept_bytes;

  row_geometry(const row_routines& parts, const stage& step, const call& context, int workers) {
    const int leader = widest_access(context.code, step);
    const loop_nest outer = order_loops(step, context.sizes, step.outer, leader);
    const loop_nest row = order_loops(step, context.sizes, step.row, leader);
    const loop across = from_inside(outer, 0);
    const loop inner = from_inside(row, 0);
    const auto distance = [&](loop over) {
      const std::int64_t stride = over.index == none ? 0 : context.sizes.accesses[leader].strides[over.index];
      return stride == 0 ? INT64_MAX : greatest(stride, -stride);
    };
    const std::int64_t rows = context.sizes.points(step.outer);
    const std::int64_t row_points = greatest(1, context.sizes.points(step.row));
    const bool row_is_nearer = distance(inner) <= distance(across);
    along = rows < simd::lanes ? inner.extent > rows
                               : row_is_nearer && inner.extent >= 4 * std::int64_t{simd::lanes};

    int kept_size = 0;
    for (int slot = 0; slot < parts.slot_count; ++slot) {
      if (parts.slots[slot].kind == slot_kind::kept) kept_size += parts.slots[slot].size;
    }
    const std::int64_t block_points = kept_size == 0 ? 16384 : (32 << 10) / kept_size;
    std::int64_t length = 0;  // of a block
    std::int64_t width = 0;   // the rows of a tile
    if (along) {
      length = even_part(inner.extent, least(block_points, 1024 * simd::lanes), 64);
      // Small tiles stay in the first cache from pass to pass, but only pay where most of them are replays.
      const std::int64_t tile_points = least(block_points, rows * row_points >= 128 << 10 ? 4096 : 16384);
      width = greatest(1, least(least(across.extent, 256), tile_points / whole_vectors(row_points)));
    } else {
      width = rows_across(parts, row_points, kept_size, row_is_nearer);
    }
    while (!lay_out_rows(parts, width)) width = along ? width / 2 : whole_vectors(width / 2);

    std::int64_t runs = 1;
    if (!along && across.extent < 64 && 2 * across.extent <= width && can_pack_runs(parts)) {
      runs = least(least(width, 512) / across.extent, from_inside(outer, 1).extent);
    }
    width = least(width, across.extent);
    if (!along) {
      // A block is as many streams through memory as it is long: few, if they are long ones.
      const std::int64_t lanes = whole_vectors(width * runs);
      length = even_part(inner.extent, least(block_points / lanes, greatest(8, least(256, 4096 / lanes))), 1);
    }
    if (workers > 1 && runs == 1) {
      const std::int64_t narrowest = along ? 1 : 64;
      width = least(width, greatest(narrowest, along || row_is_nearer ? rows / (4 * std::int64_t{workers})
                                                                      : rows / workers));
    }
    width = even_part(across.extent, width, along ? 1 : width >= 16 ? 16 : simd::lanes);
    pitch = whole_vectors(along ? length : width * runs);
    prefetches = along || (row_is_nearer && runs == 1);
    tiles.cut(outer, width, runs);
    blocks.cut(row, length, 1);
    lay_out_kept(parts, pitch * (along ? width : length));

    const bool in_place = works_in_place(step, context);
    keeper = along && !in_place && is_worth_spilling(workers) ? store_to_keep_in(step, context, inner) : none;
    overwrites = in_place || keeper != none;
    streams = along && !overwrites && outgrows_cache(step, context);

    blocks_in_piece = along ? 4 : 32;
    while (blocks_in_piece * blocks_in_piece < blocks.count()) blocks_in_piece *= 2;
    pieces = blocks.count() <= blocks_in_piece ? 1 : divide_up(blocks.count(), blocks_in_piece);
  }

  std::int64_t states_for(std::int64_t rows) const {
    return along ? rows : whole_vectors(rows) / simd::lanes;
  }

  std::int64_t all_kept_bytes() const {
    std::int64_t bytes = 0;
    return __builtin_mul_overflow(blocks.count(), kept_bytes, &bytes) ? INT64_MAX : bytes;
  }

  // Past the caches, computing a value again is faster than reading it back.
  bool is_worth_spilling(int workers) const {
    return all_kept_bytes() > row_room_bytes && all_kept_bytes() <= std::int64_t{workers} << 21;
  }

 private:
  // Needs the one kept value to fit an output's elements, and the row to be contiguous there.
  [[gnu::cold]] static int store_to_keep_in(const stage& step, const call& context, loop inner) {
    if (step.kept.size() != 1) return none;
    const int size = size_of(buffer_type(context.code.nodes[step.kept[0].id]));
    for (const store& output : step.stores) {
      const access& place = context.code.accesses[output.target];
      if (place.indices == (step.outer | step.row) &&
          size_of(context.code.tensors[place.tensor].element) == size &&
          context.sizes.accesses[output.target].strides[inner.index] == 1)
        return output.target;
    }
    return none;
  }

  static bool can_pack_runs(const row_routines& parts) {
    for (int position = 0; position < 2 * parts.passes + 2; ++position) {
      if (parts.phases[position] != nullptr && !packs_runs(*parts.phases[position])) return false;
    }
    return true;
  }

  // Whole vectors, and no more than any phase can stage.
  static std::int64_t rows_across(const row_routines& parts, std::int64_t row_points, int kept_size,
                                  bool transposes) {
    std::int64_t width = 2048;
    for (int position = 0; position < 2 * parts.passes + 2; ++position) {
      if (parts.phases[position] != nullptr) width = least(width, parts.phases[position]->work->capacity);
    }
    // A tile that is transposed stays in the first cache. Any other is wide, for the prefetchers' sake.
    if (transposes) width /= row_points;
    if (kept_size != 0) width = least(width, greatest(128, (32 << 10) / kept_size / row_points));
    return greatest(simd::lanes, width & -simd::lanes);
  }

  // Returns whether there is room for the values and two sets of states.
  [[gnu::noinline]] bool lay_out_rows(const row_routines& parts, std::int64_t rows) {
    value_bytes = state_bytes = 0;
    for (int slot = 0; slot < parts.slot_count; ++slot) {
      if (parts.slots[slot].kind == slot_kind::row_value) {
        offsets[slot] = value_bytes;
        value_bytes += static_cast<int>(whole_vectors(rows)) * parts.slots[slot].size;
      } else if (parts.slots[slot].kind == slot_kind::state) {
        offsets[slot] = state_bytes;
        state_bytes += static_cast<int>(states_for(rows)) * parts.states[slot]->state_bytes;
      }
    }
    return value_bytes + 2 * state_bytes <= row_room_bytes;
  }

  void lay_out_kept(const row_routines& parts, std::int64_t points) {
    kept_bytes = 0;
    for (int slot = 0; slot < parts.slot_count; ++slot) {
      if (parts.slots[slot].kind != slot_kind::kept) continue;
      offsets[slot] = kept_bytes;
      kept_bytes += static_cast<int>(points) * parts.slots[slot].size;
    }
  }
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
