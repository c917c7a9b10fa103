// How a row stage is cut up for one call. Only the rows in a tile depend on the number of threads, so the
// order of every sum is the same however the work is shared.
#pragma once

#include <cstdint>

#include <lamina/kokkos/threads/launcher.hpp>
#include <lamina/kokkos/tiles/rows/cache_size.hpp>
#include <lamina/kokkos/tiles/rows/tile_size.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// A tile is some rows, which go through every pass together. Rows are cut into blocks, each summed on its
// own; consecutive blocks make a piece, and pieces are summed in order.
class row_geometry {
 public:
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
  // A thread's memory: room for kept values, the sweeper's, and that for the row values and states.
  std::int64_t kept_room;
  sweeper_room room;
  std::int64_t row_bytes;

  [[gnu::noinline]] row_geometry(const row_routines& parts, const stage& step, const call& context,
                                 const launcher& team) {
    const row_loops loops(step, context);
    const slot_sizes slots(parts);
    along = loops.lanes_follow_row();
    tile_size size = along ? size_along_rows(loops, slots, context.room_bytes)
                           : size_across_rows(loops, slots, parts, context.room_bytes);
    cut_blocks(loops, size);
    lay_out_slots(parts, size);
    divide_room(context.room_bytes, parts.needs);
    size.width = width_for(team.workers, loops, size);
    lay_out_kept(parts, size);
    tiles.cut(loops.outer, size.width, size.runs);
    prefetches = along || (loops.row_is_nearer && size.runs == 1);
    choose_stores(step, context, loops.inner, team);
  }

  std::int64_t worker_bytes() const { return kept_room + room.bytes(); }

  // Where several workers share a pass: the states of each piece, and then each worker's memory.
  std::int64_t shared_bytes(int workers) const {
    return workers > 1 ? pieces * state_bytes + workers * worker_bytes() : 0;
  }

  std::int64_t states_for(std::int64_t rows) const {
    return along ? rows : whole_vectors(rows) / simd::lanes;
  }

  std::int64_t all_kept_bytes() const {
    std::int64_t bytes = 0;
    return __builtin_mul_overflow(blocks.count(), kept_bytes, &bytes) ? INT64_MAX : bytes;
  }

  bool is_worth_spilling(int workers) const {
    return all_kept_bytes() > kept_room &&
           all_kept_bytes() <= workers * tuning::most_spilled_bytes_per_worker;
  }

 private:
  // A piece has about as many blocks as the row has pieces, which keeps long sums accurate.
  void cut_blocks(const row_loops& loops, const tile_size& size) {
    blocks.cut(loops.row, size.length, 1);
    blocks_in_piece = along ? tuning::least_blocks_in_piece_along : tuning::least_blocks_in_piece_across;
    while (blocks_in_piece * blocks_in_piece < blocks.count()) blocks_in_piece *= 2;
    pieces = blocks.count() <= blocks_in_piece ? 1 : divide_up(blocks.count(), blocks_in_piece);
  }

  void lay_out_slots(const row_routines& parts, const tile_size& size) {
    const std::int64_t rows = size.width * size.runs;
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
    lay_out_kept(parts, size);
  }

  void lay_out_kept(const row_routines& parts, const tile_size& size) {
    pitch = whole_vectors(along ? size.length : size.width * size.runs);
    const std::int64_t points = pitch * (along ? size.width : size.length);
    kept_bytes = 0;
    for (int slot = 0; slot < parts.slot_count; ++slot) {
      if (parts.slots[slot].kind != slot_kind::kept) continue;
      offsets[slot] = kept_bytes;
      kept_bytes += static_cast<int>(points) * parts.slots[slot].size;
    }
  }

  // Whole rows are kept if they fit, and otherwise one block. A later piece has a second set of states.
  void divide_room(std::int64_t bytes, room_needs needs) {
    row_bytes = value_bytes + (pieces > 1 ? 2 : 1) * state_bytes;
    const bool keeps_rows = all_kept_bytes() <= room_for_slots(bytes) - (along ? 0 : row_bytes);
    kept_room = rounded_up(keeps_rows ? all_kept_bytes() : kept_bytes, cache_line_bytes);
    room = sweeper_room(bytes - least(kept_room + row_bytes, room_for_slots(bytes)), needs, true);
  }

  // Equal tiles, no wider than `size`, and enough of them for all workers.
  std::int64_t width_for(int workers, const row_loops& loops, const tile_size& size) const {
    std::int64_t width = size.width;
    if (workers > 1 && size.runs == 1) {
      const std::int64_t tiles_each = along || loops.row_is_nearer ? 4 : 1;
      width = least(width, greatest(along ? 1 : 64, loops.rows / (tiles_each * workers)));
    }
    return even_part(loops.across.extent, width, along ? 1 : width >= 16 ? 16 : simd::lanes);
  }

  void choose_stores(const stage& step, const call& context, loop inner, const launcher& team) {
    const bool in_place = works_in_place(step, context);
    // Only many rows pay for an allocation.
    const bool allocates =
        team.may_allocate && all_kept_bytes() <= tuning::most_allocated_kept_bytes && tiles.count() >= 16;
    const bool borrows = along && !in_place && !allocates && is_worth_spilling(team.workers);
    keeper = borrows ? store_to_keep_in(step, context, inner) : none;
    overwrites = in_place || keeper != none;
    streams = along && !overwrites && outgrows_cache(step, context);
  }

  // Needs the one kept value to fit an output's elements, and the row to be contiguous there.
  [[gnu::cold]] static int store_to_keep_in(const stage& step, const call& context, loop inner) {
    if (step.row.kept.size() != 1) return none;
    const int size = size_of(buffer_type(context.code.nodes[step.row.kept[0].id]));
    for (const detail::store& output : step.stores) {
      const access& place = context.code.accesses[output.target];
      if (place.indices == (step.outer | step.row.indices) &&
          size_of(context.code.tensors[place.tensor].element) == size &&
          context.sizes.accesses[output.target].strides[inner.index] == 1)
        return output.target;
    }
    return none;
  }
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
