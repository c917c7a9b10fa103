// How a row stage is cut up for one call. Only the rows in a tile depend on the number of threads, so the
// order of every sum is the same however the work is shared.
#pragma once

#include <cstdint>

#include <lamina/kokkos/threads/launcher.hpp>
#include <lamina/kokkos/tiles/cache_size.hpp>
#include <lamina/kokkos/tiles/rows/tile_size.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// A tile is some rows, which go through every pass together. Rows are cut into blocks, each summed on its
// own; consecutive blocks make a piece, and pieces are summed in order.
class row_geometry {
 public:
  bool along;       // whether lanes follow a row, rather than hold one row each
  bool prefetches;  // Strided rows would only push one another out of the cache.
  bool streams;
  bool overwrites;  // whether the pass that stores writes where it reads
  int keeper;    // the access of the output whose memory holds the kept values until the last pass, or none
  tiling tiles;  // with columns, single rows, of which a tile takes up to `width`
  std::int64_t width;
  std::int64_t rows_in_series;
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
    const slot_sizes& slots = parts.sizes;
    along = loops.lanes_follow_row();
    tile_size size = along ? size_along_rows(loops, parts, context.room_bytes)
                           : size_across_rows(loops, slots, parts, context.room_bytes);
    cut_blocks(loops, size);
    const std::int64_t most_rows = size.width * size.runs;
    value_bytes = static_cast<int>(whole_vectors(most_rows) * slots.values);
    state_bytes = static_cast<int>(states_for(most_rows) * slots.states);
    kept_bytes = static_cast<int>(kept_points(size) * slots.kept);
    divide_room(context.room_bytes, parts.needs);
    width = size.width = width_for(team.workers, loops, size);
    rows_in_series = loops.across.extent;
    lay_out_slots(parts, most_rows, size);
    tiles.cut(loops.outer, loops.has_columns ? 1 : width, size.runs);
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

  std::int64_t pitch_for(const tile_size& size) const {
    return whole_vectors(along ? size.length : size.width * size.runs);
  }
  std::int64_t kept_points(const tile_size& size) const {
    return pitch_for(size) * (along ? size.width : size.length);
  }

  // Row values and states have room for the most rows that a tile has at any number of threads.
  void lay_out_slots(const row_routines& parts, std::int64_t most_rows, const tile_size& size) {
    const auto rows = static_cast<int>(whole_vectors(most_rows)),
               states = static_cast<int>(states_for(most_rows));
    const auto points = static_cast<int>(kept_points(size));
    int next_value = 0, next_state = 0, next_kept = 0;
    for (int slot = 0; slot < parts.slot_count; ++slot) {
      const row_slot& each = parts.slots[slot];
      const auto take = [&](int& next, int bytes) {
        offsets[slot] = next;
        next += bytes;
      };
      if (each.kind == slot_kind::row_value)
        take(next_value, rows * each.size);
      else if (each.kind == slot_kind::kept)
        take(next_kept, points * each.size);
      else if (each.kind == slot_kind::state)
        take(next_state, states * parts.states[slot]->state_bytes);
    }
    pitch = pitch_for(size);
    kept_bytes = next_kept;
  }

  // Whole rows are kept if they fit, and otherwise one block. A later piece has a second set of states.
  void divide_room(std::int64_t bytes, room_needs needs) {
    row_bytes = value_bytes + (pieces > 1 ? 2 : 1) * state_bytes;
    const bool keeps_rows = all_kept_bytes() <= room_for_slots(bytes) - (along ? 0 : row_bytes);
    kept_room = rounded_up(keeps_rows ? all_kept_bytes() : kept_bytes, cache_line_bytes);
    room = sweeper_room(bytes - least(kept_room + row_bytes, room_for_slots(bytes)), needs, true);
  }

  // Narrow strips of memory defeat the prefetchers, so workers rather take pieces, if those share out evenly.
  bool prefers_pieces(int workers, const row_loops& loops) const {
    return !along && !loops.row_is_nearer && loops.rows / workers < tuning::narrowest_strip &&
           4 * pieces >= 3 * rounded_up(pieces, workers) && state_bytes != 0;
  }

  // Equal tiles, no wider than `size`, and enough of them for all workers.
  std::int64_t width_for(int workers, const row_loops& loops, const tile_size& size) const {
    if (loops.across.extent == 1) return 1;
    std::int64_t most = size.width;
    if (workers > 1 && size.runs == 1 && !prefers_pieces(workers, loops)) {
      const std::int64_t tiles_each = along || loops.row_is_nearer ? 4 : 1;
      most = least(most, greatest(along ? 1 : 64, loops.rows / (tiles_each * workers)));
    }
    return even_part(loops.across.extent, most, along ? 1 : most >= 16 ? 16 : simd::lanes);
  }

  void choose_stores(const stage& step, const call& context, loop inner, const launcher& team) {
    const bool in_place = works_in_place(step, context);
    // Only many rows pay for an allocation.
    const bool allocates =
        team.may_allocate && all_kept_bytes() <= tuning::most_allocated_kept_bytes && tiles.count() >= 16;
    const bool borrows =
        along && !in_place && !step.row.stores_early() && !allocates && is_worth_spilling(team.workers);
    keeper = borrows ? store_to_keep_in(step, context, inner) : none;
    overwrites = in_place || keeper != none || !step.row.columns.empty();
    streams = along && !in_place && keeper == none &&
              outgrows_cache(step, context, step.outer | step.row.indices, tuning::caches_of_streamed_rows);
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
