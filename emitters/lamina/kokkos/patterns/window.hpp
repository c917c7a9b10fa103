// The window pattern: pooling, depthwise convolutions and stencils.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lamina/kokkos/threads/launcher.hpp>
#include <lamina/kokkos/tiles/windows/window_tile.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::windows {

// Whether a call should take this form, and a tile of it fits the stack. Precondition: the stage has points.
[[gnu::noinline]] inline bool is_chosen(const recipe& made, const stage& step, const call& context) {
  // The other side's lines include the batch, which may then not decide the form.
  const contraction_pattern& product = step.contraction;
  const index_set weights = (product.rows & step.window.sliding) != 0 ? product.columns : product.rows;
  if (promises_batch_invariance(step, context) && context.sizes.points(weights) > tuning::small_windows.lines)
    return false;
  return suits_a_window(context.code, step, context.sizes, tuning::small_windows) &&
         geometry(made, step, context, LAMINA_ON_STACK(std::byte, geometry::bytes_for(made))).fits;
}

inline launcher team_for(const recipe& made, const stage& step, const call& context,
                         const launcher& threads) {
  const auto vectors = static_cast<double>(context.sizes.points(step.outer)) / simd::lanes;
  const auto taps = static_cast<double>(context.sizes.points(step.window.taps));
  return threads.for_cycles(vectors * (taps * made.tap_cost / 4 + made.epilogue->work->cost));
}

// Precondition: is_chosen.
[[gnu::noinline]] inline void run(const recipe& made, const stage& step, const call& context,
                                  const launcher& threads) {
  if (context.script != nullptr) context.script->abandon();
  const launcher team = team_for(made, step, context, threads);
  geometry cuts(made, step, context, LAMINA_ON_STACK(std::byte, geometry::bytes_for(made)));
  const int64_t points = context.sizes.points(step.outer);
  cuts.grow(context, team.workers == 1 ? points : points / (tuning::map_tiles_per_worker * team.workers));
  const int64_t entries = cuts.table_bytes() / 4;
  std::int32_t* const tables = LAMINA_ON_STACK(std::int32_t, 2 * entries + cuts.border_bytes() / 4);
  const tap_table taps[] = {
      {made, cuts, step, context, residence::copy, tables},
      {made, cuts, step, context, cuts.may_read_in_place ? residence::tensor : residence::copy,
       tables + entries, cuts.clips_taps ? tables + 2 * entries : nullptr}};
  const int64_t tiles = cuts.tile_count();
  const int64_t group = divide_up(tiles, tuning::window_tasks_per_worker * team.workers);
  const auto work = [&](task_queue::reader& tasks, int, std::byte* memory) {
    window_tile tile(made, cuts, taps, step, context, memory);
    for (int64_t task = 0; tasks.next(task);) {
      tile.start_at(task * group);
      for (int64_t left = least(group, tiles - task * group); left > 0; --left) {
        tile.advance();
        load(tile);
        reduce_taps(tile);
        store(tile);
      }
    }
  };
  team.share_with_memory(divide_up(tiles, group), context, window_tile::bytes_for(made, cuts), work);
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::windows
