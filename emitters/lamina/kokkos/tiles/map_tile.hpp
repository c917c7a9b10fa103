// How the points of an element-wise stage are cut into tiles, and the operation on one.
#pragma once

#include <cstdint>

#include <lamina/kokkos/threads/launcher.hpp>
#include <lamina/kokkos/tiles/cache_size.hpp>
#include <lamina/kokkos/tiles/tiling.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

inline loop_nest loops_of_map(const stage& step, const call& context) {
  return order_loops(step, context.sizes, step.outer, step.stores[0].target);
}

// An input that is contiguous along another loop than the innermost, if there is one; or none. That loop is
// moved next to the innermost, so that tiles can be transposed.
[[gnu::noinline]] inline int pair_for_transposing(loop_nest& nest, const routine& task,
                                                  const binding& sizes) {
  for (const operand& each : task.work->operands) {
    if (each.kind != operand_kind::load && each.kind != operand_kind::store) continue;
    const std::int64_t* const strides = sizes.accesses[each.symbol].strides;
    const std::int64_t across = strides[from_inside(nest, 0).index];
    for (int place = 0; place < nest.size() - 1 && across != 0 && across != 1; ++place) {
      if (strides[nest[place].index] != 1) continue;
      const loop contiguous = nest[place];
      for (; place < nest.size() - 2; ++place) nest[place] = nest[place + 1];
      nest[place] = contiguous;
      return each.symbol;
    }
  }
  return none;
}

// The innermost loop that fills a vector, or else the innermost of all.
inline int level_of_lanes(const loop_nest& nest) {
  for (int level = nest.size() - 1; level >= 0; --level) {
    if (nest[level].extent >= simd::lanes) return level;
  }
  return nest.size() - 1;
}

// Where the two innermost loops are both short, as a filter's are, the lanes can then follow a long one.
inline void bring_a_long_loop_inwards(loop_nest& nest) {
  if (nest.size() < 3 || 2 * from_inside(nest, 0).extent > simd::lanes ||
      2 * from_inside(nest, 1).extent > simd::lanes)
    return;
  for (int level = level_of_lanes(nest); level < nest.size() - 2; ++level) {
    const loop longer = nest[level];
    nest[level] = nest[level + 1];
    nest[level + 1] = longer;
  }
}

// How a tile's points are dealt to the lanes of vectors.
enum class lane_use : std::uint8_t {
  along_lines,   // of the innermost loop
  packed_lines,  // several short lines fill a vector
  across_lines,  // the lines are so short that each lane takes one
  // Each lane takes one step of an outer loop, and runs its serial reductions: a batch of small matrices.
  across_reductions,
};

class map_geometry {
 public:
  lane_use use = lane_use::along_lines;
  loop inner;  // the innermost loop that tiles cut
  tiling tiles;
  // For across_reductions, the loops inside that one, all of which a tile takes whole.
  loop innermost = single_step;
  tiling between;
  sweeper_room room;
  bool may_repeat = false;
  bool goes_diagonally = false;
  bool fetches_tiles = false;
  int turned = none;  // the access that tiles transpose

  map_geometry(const routine& task, const stage& step, const call& context, int workers)
      : room(context.room_bytes, task.needs, false) {
    loop_nest nest = loops_of_map(step, context);
    if (task.work->nested == 0) {
      if (nest.size() > 1) turned = pair_for_transposing(nest, task, context.sizes);
    } else if (const int level = level_of_lanes(nest); level != nest.size() - 1) {
      cut_across_reductions(nest, level);
      return;
    }
    if (turned == none || !cut_squares(task, nest, context)) {
      turned = none;
      if (task.work->nested == 0 && !packs_runs(task)) bring_a_long_loop_inwards(nest);
      cut_lines(task, nest, context.sizes.points(step.outer), workers);
    }
    may_repeat = !works_in_place(step, context);
    if (turned == none) return;
    fetches_tiles = least(inner.extent, from_inside(nest, 1).extent) >= simd::lanes &&
                    outgrows_cache(step, context, step.outer, tuning::caches_of_fetched_tiles);
    if (workers == 1) return;
    // Otherwise each worker would read a band of columns.
    const std::int64_t size = size_of(element_of(context.code, turned));
    goes_diagonally =
        context.sizes.accesses[turned].strides[inner.index] * size % tuning::crowded_stride_bytes == 0 &&
        context.sizes.points(step.outer) / workers * size <= tuning::most_cached_map_bytes;
  }

 private:
  // Both loops have to fit the staging buffer together, or the sweeper would take one line at a time.
  [[gnu::noinline]] bool cut_squares(const routine& task, const loop_nest& nest, const call& context) {
    inner = from_inside(nest, 0);
    const loop next = from_inside(nest, 1);
    const bool is_across = 2 * inner.extent <= simd::lanes;
    const loop lanes = is_across ? next : inner, depth = is_across ? inner : next;
    if (lanes.extent < simd::lanes) return false;
    std::int64_t point_bytes = 0, level_bytes = 0;
    for (const operand& each : task.work->operands) {
      if (!each.is_input() && !each.is_output()) continue;
      const std::int64_t stride =
          each.is_access() ? context.sizes.accesses[each.symbol].strides[lanes.index] : -1;
      point_bytes += stride == 0 || stride == 1 ? 0 : each.size;
      level_bytes += stride == 0 ? simd::lanes * each.size : 0;
    }
    const std::int64_t size = size_of(element_of(context.code, turned));
    const std::int64_t levels = even_part(depth.extent, tuning::turned_run_bytes / size, simd::lanes);
    const std::int64_t fitting = (room.staging / levels - level_bytes) / greatest(point_bytes, 1);
    if (fitting < simd::lanes) return false;
    const std::int64_t length = even_part(lanes.extent, fitting, simd::lanes);
    use = is_across ? lane_use::across_lines : lane_use::along_lines;
    tiles.cut(nest, is_across ? levels : length, is_across ? length : levels);
    return true;
  }

  void cut_lines(const routine& task, const loop_nest& nest, std::int64_t points, int workers) {
    inner = from_inside(nest, 0);
    const loop next = from_inside(nest, 1);
    const std::int64_t share = workers == 1 ? points : points / (tuning::map_tiles_per_worker * workers);
    std::int64_t tile_points = greatest(simd::lanes, least(share, tuning::map_tile_points));
    const std::int64_t length = even_part(
        inner.extent, next.extent == 1 ? tile_points : least(tile_points, tuning::longest_map_line), 64);
    if (inner.extent < 3 * std::int64_t{simd::lanes} && inner.extent % simd::lanes != 0 && next.extent > 1) {
      const std::int64_t packed_points = room.points(task.needs);
      if (packs_runs(task) && inner.extent <= packed_points) {
        use = lane_use::packed_lines;
        tile_points = least(tile_points, packed_points);
      } else if (2 * inner.extent <= simd::lanes && next.extent > inner.extent) {
        use = lane_use::across_lines;
      }
    }
    tiles.cut(nest, length, greatest(tile_points / length, 1));
  }

  [[gnu::cold]] void cut_across_reductions(loop_nest& nest, int level) {
    use = lane_use::across_reductions;
    inner = nest[level];
    innermost = nest.pop_back();
    loop_nest middle;
    middle.count = 0;
    std::int64_t points = innermost.extent;
    for (int place = level + 1; place < nest.size(); ++place) {
      middle.push_back(nest[place]);
      points *= nest[place].extent;
    }
    nest.count = level + 1;
    tiles.cut(nest, greatest(simd::lanes, tuning::serial_tile_points / points & -simd::lanes), 1);
    between.cut(middle, 1, 1);
  }
};

// Some points of an element-wise stage. Its values exist only in the registers of the loop body.
struct map_tile {
  sweeper& evaluator;
  const map_geometry& cuts;
  const call& context;
  std::int64_t number;
};

// Asks for all of a tile's memory at once, so that the waits overlap.
[[gnu::noinline]] inline void fetch(const tile& part, const std::int64_t* origin, const phase& work,
                                    const call& context) {
  for (const operand& each : work.operands) {
    if (each.kind != operand_kind::load && each.kind != operand_kind::store) continue;
    const std::int64_t* const strides = context.sizes.accesses[each.symbol].strides;
    const bool is_along = strides[part.inner.index] == 1;
    const loop run = is_along ? part.inner : part.next, lines = is_along ? part.next : part.inner;
    if (strides[run.index] != 1 || strides[lines.index] == 0) continue;
    address start = context.origin_of(each.symbol, each.size) +
                    context.elements_to(each.symbol, work.indices, origin) * each.size;
    const std::int64_t run_bytes = run.extent * each.size, spacing = strides[lines.index] * each.size;
    for (std::int64_t line = 0; line < lines.extent; ++line, start += spacing) {
      for (address place = start & -cache_line_bytes; place < start + run_bytes; place += cache_line_bytes)
        __builtin_prefetch(pointer_to(place), 0, 2);
    }
  }
  asm volatile("");  // g++ drops the calls of a function that only prefetches.
}

// Loads, computes and stores each point, all in one loop body.
inline void store(const map_tile& points, const routine& task) {
  const map_geometry& cuts = points.cuts;
  std::int64_t origin[max_indices]{};
  const tile part =
      cuts.tiles.locate(cuts.goes_diagonally ? cuts.tiles.diagonally(points.number) : points.number, origin);
  if (cuts.fetches_tiles) fetch(part, origin, *task.work, points.context);
  box shape{.origin = origin, .lanes = part.inner, .may_repeat = cuts.may_repeat};
  switch (cuts.use) {
    case lane_use::along_lines: shape.depth = part.next; break;
    case lane_use::packed_lines: shape.runs = part.next; break;
    case lane_use::across_lines:
      shape.lanes = part.next;
      shape.depth = part.inner;
      break;
    case lane_use::across_reductions: shape.depth = cuts.innermost; break;
  }
  for (std::int64_t line = 0; line < cuts.between.count(); ++line) {
    cuts.between.locate(line, origin);
    points.evaluator.sweep(task, shape);
  }
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
