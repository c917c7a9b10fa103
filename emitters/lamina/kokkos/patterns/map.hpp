// The map pattern: element-wise, with broadcasting.
#pragma once

#include <cstdint>

#include <lamina/kokkos/threads/launcher.hpp>
#include <lamina/kokkos/tiles/tiling.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// Any stage can run this way, with its reductions as serial loops at each point.
template <const plan& Plan, int Stage, bool Unpadded = false>
inline constexpr phase map_phase = [] {
  phase made{.indices = Plan.stages[Stage].outer, .unpadded = Unpadded};
  for (const store& output : Plan.stages[Stage].stores) made.write(Plan.code, output);
  made.finish(Plan.code);
  return made;
}();

inline loop_nest loops_of_map(const stage& step, const call& context) {
  return order_loops(step, context.sizes, step.outer, step.stores[0].target);
}

// Moves the loop along which an input is contiguous next to the innermost, so that tiles can be transposed.
inline void pair_for_transposing(loop_nest& nest, const stage& step, const binding& sizes) {
  for (const int each : step.accesses) {
    const std::int64_t* const strides = sizes.accesses[each].strides;
    for (int place = 0; place < nest.size() - 2; ++place) {
      if (strides[nest[place].index] != 1 || strides[from_inside(nest, 0).index] == 0) continue;
      const loop contiguous = nest[place];
      nest[place] = nest[nest.size() - 2];
      nest[nest.size() - 2] = contiguous;
      return;
    }
  }
}

// For serial reductions whose innermost outputs are too few to fill a vector, as in a batch of small
// matrices. The lanes follow loop `level`, and a tile is a stretch of it with all the loops inside it.
[[gnu::noinline]] inline void run_map_across(const routine& task, loop_nest nest, int level,
                                             const call& context, const launcher& team) {
  const loop inner = nest.pop_back();
  loop_nest between;
  between.count = 0;
  std::int64_t points = inner.extent;
  for (int place = level + 1; place < nest.size(); ++place)
    points *= between[between.push_back(nest[place])].extent;
  nest.count = level + 1;
  // A tile's operands are read again for each of its outputs, so they should stay in the first cache.
  const tiling tiles(nest, greatest(simd::lanes, 1024 / points & -simd::lanes), 1);
  const tiling lines(between, 1, 1);
  const sweeper_room room(context.room_bytes, task.needs, false);
  team.share(tiles.count(), [&](task_queue::reader& tasks, int) {
    sweeper evaluator(context, room, LAMINA_ON_STACK(std::byte, room.bytes()));
    std::int64_t origin[max_indices]{};
    for (std::int64_t number = 0; tasks.next(number);) {
      const loop lanes = tiles.locate(number, origin).inner;
      for (std::int64_t line = 0; line < lines.count(); ++line) {
        lines.locate(line, origin);
        evaluator.sweep(task, {origin, lanes, inner});
      }
    }
  });
}

// The innermost loop that fills a vector, or else the innermost of all.
inline int level_of_lanes(const loop_nest& nest) {
  for (int level = nest.size() - 1; level >= 0; --level) {
    if (nest[level].extent >= simd::lanes) return level;
  }
  return nest.size() - 1;
}

[[gnu::noinline]] inline void run_map(const routine& task, const stage& step, const call& context,
                                      const launcher& threads) {
  constexpr std::int64_t longest_line = 4096;
  loop_nest nest = loops_of_map(step, context);
  const launcher team = threads.for_cycles(cycles_for(task, context.sizes, step.outer));
  if (const int level = level_of_lanes(nest); task.work->nested != 0 && level != nest.size() - 1)
    return run_map_across(task, nest, level, context, team);
  if (task.work->nested == 0) pair_for_transposing(nest, step, context.sizes);
  const loop inner = from_inside(nest, 0);
  const loop next = from_inside(nest, 1);

  // Tiles are large enough to hide the cost of starting one, and many enough to be shared evenly.
  const std::int64_t points = context.sizes.points(step.outer);
  const std::int64_t share = team.workers == 1 ? points : points / (8 * std::int64_t{team.workers});
  const std::int64_t tile_points = greatest(simd::lanes, least(share, 32 << 10));

  const sweeper_room room(context.room_bytes, task.needs, false);
  const std::int64_t packed_points = room.points(task.needs);
  const bool is_short =
      inner.extent < 3 * std::int64_t{simd::lanes} && inner.extent % simd::lanes != 0 && next.extent > 1;
  const bool packs = is_short && packs_runs(task) && inner.extent <= packed_points;
  const bool turns = is_short && !packs && 2 * inner.extent <= simd::lanes && next.extent > inner.extent;
  const std::int64_t length =
      even_part(inner.extent, next.extent == 1 ? tile_points : least(tile_points, longest_line), 64);
  const std::int64_t lines = (packs ? least(tile_points, packed_points) : tile_points) / length;
  const tiling tiles(nest, length, greatest(lines, 1));

  const bool may_repeat = !works_in_place(step, context);

  team.share(tiles.count(), [&](task_queue::reader& tasks, int) {
    sweeper evaluator(context, room, LAMINA_ON_STACK(std::byte, room.bytes()));
    std::int64_t origin[max_indices]{};
    for (std::int64_t number = 0; tasks.next(number);) {
      const tile part = tiles.locate(number, origin);
      box points_in_tile{origin, turns ? part.next : part.inner};
      (packs ? points_in_tile.runs : points_in_tile.depth) = turns ? part.inner : part.next;
      points_in_tile.may_repeat = may_repeat;
      evaluator.sweep(task, points_in_tile);
    }
  });
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
