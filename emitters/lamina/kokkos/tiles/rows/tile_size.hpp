// How large a row stage's tiles and blocks are. That follows from the call's sizes and strides and from its
// room on the stack, never from the number of threads.
#pragma once

#include <cstdint>

#include <lamina/call/partials.hpp>
#include <lamina/kokkos/tiles/rows/phases.hpp>
#include <lamina/kokkos/tiles/tiling.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// A row stage's loops in one call, in the order of its widest access's memory.
struct row_loops {
  loop_nest outer;
  loop_nest row;
  loop across;  // the innermost of each
  loop inner;
  std::int64_t rows;
  std::int64_t row_points;
  int leader;
  bool has_columns;
  std::int64_t least_vectors_along;
  bool row_is_nearer;  // whether a row's elements lie closer together than those of neighbouring rows

  row_loops(const stage& step, const call& context)
      : row_loops(step, context.sizes, leading_access(context.code, step.accesses, context.sizes)) {
    for (const int each : step.accesses) {
      const bool is_whole = context.sizes.points(context.code.accesses[each].indices) == rows * row_points;
      if (is_whole && size_of(element_of(context.code, each)) != 4) least_vectors_along = 1;
    }
  }

  // Otherwise each lane holds one row.
  bool lanes_follow_row() const {
    if (has_columns) return true;
    if (rows < simd::lanes) return inner.extent > rows;
    return row_is_nearer && inner.extent >= least_vectors_along * simd::lanes;
  }

 private:
  row_loops(const stage& step, const binding& sizes, int widest)
      : outer(order_rows(step, sizes, widest)),
        row(order_loops(step, sizes, step.row.indices, widest)),
        across(from_inside(outer, 0)),
        inner(from_inside(row, 0)),
        rows(sizes.points(step.outer)),
        row_points(greatest(1, sizes.points(step.row.indices))),
        leader(widest),
        has_columns(!step.row.columns.empty()),
        least_vectors_along(step.row.passes == 1 ? tuning::least_vectors_along_one_pass
                                                 : tuning::least_vectors_along_row),
        row_is_nearer(strided_distance(sizes, leader, inner.index) <=
                      strided_distance(sizes, leader, across.index)) {}
};

inline double cycles_for(const row_routines& parts, const binding& sizes) {
  double cycles = 0;
  for (int position = 0; position < 2 * parts.passes + 2; ++position) {
    if (const routine* const task = parts.phases[position])
      cycles += cycles_for(*task, sizes, task->work->indices);
  }
  return cycles;
}

struct tile_size {
  std::int64_t width;   // the rows along the innermost outer loop
  std::int64_t runs;    // how many such runs of rows are packed into the lanes
  std::int64_t length;  // of a block, along the row
};

// The most of a stage's room that its slots take. The sweeper has the rest.
constexpr std::int64_t room_for_slots(std::int64_t room) { return room * 7 / 8; }

// How many things of `bytes` each fit, and at least one.
constexpr std::int64_t count_that_fits(std::int64_t room, std::int64_t bytes) {
  return bytes == 0 ? INT32_MAX : greatest(1, room / bytes);
}

// Where lanes follow the row, a tile is a few rows, which stay in the first cache from pass to pass.
inline tile_size size_along_rows(const row_loops& loops, const row_routines& parts, std::int64_t room) {
  const slot_sizes& slots = parts.sizes;
  const bool has_second_pass = parts.passes > 0 && parts.phases[3] != nullptr;
  const std::int64_t block_points =
      least(count_that_fits(room_for_slots(room), slots.kept), tuning::most_vectors_in_block * simd::lanes);
  tile_size size{1, 1, even_part(loops.inner.extent, block_points, 64)};
  if (loops.across.extent == 1) return size;
  const std::int64_t tile_points =
      has_second_pass && loops.rows * loops.row_points >= tuning::least_points_for_small_tiles
          ? tuning::small_row_tile_points
          : tuning::large_row_tile_points;
  const std::int64_t row_points = least(whole_vectors(loops.row_points), tile_points);
  const std::int64_t row_bytes = slots.kept * row_points + slots.values + slots.states;
  size.width = least(least(loops.across.extent, 256),
                     least(tile_points / row_points, count_that_fits(room * 3 / 5, row_bytes)));
  return size;
}

inline bool can_pack_runs(const row_routines& parts) {
  for (int position = 0; position < 2 * parts.passes + 2; ++position) {
    if (parts.phases[position] != nullptr && !packs_runs(*parts.phases[position])) return false;
  }
  return true;
}

// Where each lane holds a row, a tile that is transposed stays in the first cache. Any other is wide, for the
// prefetchers' sake.
inline tile_size size_across_rows(const row_loops& loops, const slot_sizes& slots, const row_routines& parts,
                                  std::int64_t room) {
  const std::int64_t state_sets = loops.row_points > tuning::least_blocks_in_piece_across ? 2 : 1;
  const std::int64_t slot_room = room_for_slots(room);
  const std::int64_t row_bytes = slots.values + state_sets * slots.states / simd::lanes;
  std::int64_t width =
      least(tuning::most_rows_across,
            count_that_fits(slot_room, row_bytes + tuning::shortest_block_across * slots.kept));
  if (loops.row_is_nearer)
    width = least(width,
                  least(tuning::most_rows_across, room * 2 / 3 / parts.needs.point_bytes) / loops.row_points);
  if (slots.kept != 0) {
    width = least(width, greatest(tuning::least_rows_across_for_keeping,
                                  slot_room / (row_bytes + slots.kept * loops.row_points)));
  }
  width = greatest(simd::lanes, width & -simd::lanes);

  tile_size size{least(width, loops.across.extent), 1, 0};
  if (loops.across.extent < 64 && 2 * loops.across.extent <= width && can_pack_runs(parts)) {
    const std::int64_t staged = sweeper_room(room - slot_room, parts.needs, true).points(parts.needs);
    const std::int64_t runs = least(least(width, tuning::most_packed_rows), staged) / loops.across.extent;
    size.runs = least(greatest(runs, 1), from_inside(loops.outer, 1).extent);
  }
  // A block is as many streams through memory as it is long: few, if they are long ones.
  const std::int64_t lanes = whole_vectors(size.width * size.runs);
  const std::int64_t streams = greatest(tuning::shortest_block_across, least(256, 4096 / lanes));
  const std::int64_t kept_levels = count_that_fits(slot_room - lanes * row_bytes, lanes * slots.kept);
  size.length = even_part(loops.inner.extent, least(streams, kept_levels), 1);
  return size;
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
