// Fills a patch for one tile.
#pragma once

#include <cstdint>

#include <lamina/kokkos/evaluator/sweep.hpp>
#include <lamina/kokkos/tiles/windows/patch.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::windows {

class patch_loader {
 public:
  explicit patch_loader(const patch& made) : made_(made) {}

  [[gnu::noinline]] void copy(const int64_t* origin, const tile_lengths& tile, char* memory) const {
    int64_t subscripts[max_rank];
    for (const int axis : members{made_.tested}) subscripts[axis] = made_.first_subscripts[axis];
    for (const direction& each : made_.directions) {
      if (each.axis != none) subscripts[each.axis] += made_.first_along(each, origin) * each.axis_step;
    }
    // Planes that need no test of their own go into one slab.
    const bool has_planes = made_.directions.size() > 2 && made_.directions[2].axis == none;
    const direction& planes = has_planes ? made_.directions[2] : unit_direction;
    slab job{made_.source_at(origin),
             {count_along(made_.directions[0], tile), 0, 0, made_.directions[0].source_step},
             {count_along(made_.directions[1], tile), 0, 0, made_.directions[1].source_step},
             memory + made_.offset,
             made_.directions[1].pitch,
             count_along(planes, tile),
             planes.source_step,
             planes.pitch,
             made_.fill};
    load_from(made_.directions.size() - 1, has_planes ? 2 : 1, tile, subscripts, job);
  }

  // For a load with computed subscripts. A halo is reached by running its outer index past the tile's end.
  [[gnu::noinline]] void evaluate(const int64_t* origin, const tile_lengths& tile, char* memory,
                                  sweeper& evaluator) const {
    int64_t positions[max_indices]{};
    for (const direction& each : made_.directions) {
      if (each.index != none) positions[each.index] = made_.first_along(each, origin);
    }
    evaluate_from(made_.directions.size() - 1, tile, positions, memory + made_.offset, evaluator);
  }

 private:
  void evaluate_from(int level, const tile_lengths& tile, int64_t* positions, char* target,
                     sweeper& evaluator) const {
    const direction& along = made_.directions[level];
    const int64_t count = count_along(along, tile);
    if (level == 1) {
      const buffer values{target, 1, made_.in_elements(along.pitch), true};
      const loop lanes{made_.directions[0].index, count_along(made_.directions[0], tile)};
      return evaluator.sweep(*made_.read->evaluate, {positions, lanes, {along.index, count}}, &values);
    }
    for (int64_t done = 0; done < count; ++done) {
      evaluate_from(level - 1, tile, positions, target + done * along.pitch, evaluator);
      if (along.index != none) positions[along.index] += done + 1 == count ? -done : 1;
    }
  }

  void clip(slab_side& side, const direction& along, const int64_t* subscripts) const {
    side.first = 0;
    side.end = side.count;
    if (along.axis == none || along.axis_step == 0) return;
    const int64_t start = subscripts[along.axis], last = made_.view->extents[along.axis] - 1;
    const int64_t step = magnitude(along.axis_step);
    const int64_t entry = along.axis_step > 0 ? -start : start - last, leaving = entry + last;
    if (entry > 0) side.first = least(side.count, step == 1 ? entry : divide_up(entry, step));
    if (leaving < (side.count - 1) * step) side.end = greatest(side.first, floor_divide(leaving, step) + 1);
  }

  void find_inside(slab& job, const int64_t* subscripts) const {
    clip(job.lanes, made_.directions[0], subscripts);
    clip(job.lines, made_.directions[1], subscripts);
    for (const int axis : members{made_.tested}) {
      const auto is_clipped = [&](const direction& each) { return each.axis == axis && each.axis_step != 0; };
      const bool is_outside = subscripts[axis] < 0 || subscripts[axis] >= made_.view->extents[axis];
      if (is_outside && !is_clipped(made_.directions[0]) && !is_clipped(made_.directions[1]))
        job.lines.end = 0;
    }
  }

  // Goes through the directions from `place` in, down to those of a slab. Leaves its arguments where they
  // were.
  void load_from(int place, int in_slab, const tile_lengths& tile, int64_t* subscripts, slab& job) const {
    if (place == in_slab) {
      find_inside(job, subscripts);
      return made_.read->copy(job);
    }
    const direction& along = made_.directions[place];
    const auto advance = [&](int64_t steps) {
      job.source += steps * along.source_step;
      job.target += steps * along.pitch;
      if (along.axis != none) subscripts[along.axis] += steps * along.axis_step;
    };
    const int64_t count = count_along(along, tile);
    for (int64_t done = 0; done < count; ++done, advance(1))
      load_from(place - 1, in_slab, tile, subscripts, job);
    advance(-count);
  }

  const patch& made_;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::windows
