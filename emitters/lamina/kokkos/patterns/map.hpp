// The map pattern: element-wise, with broadcasting.
#pragma once

#include <cstddef>

#include <lamina/kokkos/threads/launcher.hpp>
#include <lamina/kokkos/tiles/map_tile.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// Any stage can run this way, with its reductions as serial loops at each point.
template <const plan& Plan, int Stage, bool Unpadded = false>
inline constexpr phase map_phase = [] {
  const index_set outer = Plan.stages[Stage].outer;
  const bool may_turn = Plan.stages[Stage].kind == pattern::map && count_of(outer) > 1;
  phase made{.indices = outer, .unpadded = Unpadded, .may_turn = may_turn};
  for (const auto& output : Plan.stages[Stage].stores) made.write(Plan.code, output);
  made.finish(Plan.code);
  return made;
}();

inline launcher team_for_map(const routine& task, const stage& step, const call& context,
                             const launcher& threads) {
  return threads.workers == 1 ? threads : threads.for_cycles(cycles_for(task, context.sizes, step.outer));
}

[[gnu::noinline]] inline void run_map(const routine& task, const stage& step, const call& context,
                                      const launcher& threads) {
  const launcher team = team_for_map(task, step, context, threads);
  const map_geometry cuts(task, step, context, team.workers);
  const auto work = [&](task_queue::reader& tasks, int, std::byte* memory) {
    sweeper evaluator(context, cuts.room, memory);
    for (map_tile points{evaluator, cuts, context, 0}; tasks.next(points.number);) store(points, task);
  };
  team.share_with_memory(cuts.tiles.count(), context, cuts.room.bytes(), work);
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
