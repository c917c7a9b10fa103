// What a call will take of threads and memory, found without running it.
#pragma once

#include <cstdint>

#include <lamina/kokkos/runtime/choices.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

struct demands {
  int workers = 1;
  std::int64_t row_bytes = 0;  // that rows would otherwise allocate as they run
};

// Precondition: the stage has points.
[[gnu::cold]] inline demands demands_of(const call_choices& chosen, int position, const launcher& threads) {
  const stage& step = chosen.layer().steps.stages[position];
  const auto& [map, row, product, chain, shortcuts] = chosen.layer().stages[position];
  const call context = chosen.context_of(position, nullptr);
  if (const shortcut* const taken = chosen.shortcut_of(position))
    return {taken->team(step, context, threads).workers};
  if (step.kind == pattern::chain) return {chain.scratch(*chain.recipe, context, threads.workers).workers};
  if (chosen.form(position) == pattern::contraction)
    return {product.scratch(*product.recipe, context, threads.workers).workers};
  if (chosen.form(position) == pattern::row) {
    const row_work work(row.bodies.choose(context), step, context, threads);
    return {work.team.workers, work.workers_on_tiles() * work.reserve_bytes()};
  }
  const routine& task = map.bodies.choose(context);
  if (map.has_table && is_worth_a_table(task, step, context))
    return {team_for_table(step, context, threads).workers};
  return {team_for_map(task, step, context, threads).workers};
}

// The most of any stage.
[[gnu::cold]] inline demands demands_of(const call_choices& chosen, const launcher& threads) {
  demands most;
  for (int position = 0; position < chosen.stage_count(); ++position) {
    if (!chosen.has_points(position)) continue;
    const demands own = demands_of(chosen, position, threads);
    most = {static_cast<int>(greatest(most.workers, own.workers)), greatest(most.row_bytes, own.row_bytes)};
  }
  return most;
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
