// A map whose computed subscripts move values about within a row: resizing, RoPE and pixel shuffles.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lamina/kokkos/patterns/map.hpp>
#include <lamina/kokkos/tiles/shuffles/shuffle_tile.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::shuffles {

// Whether all lines of a tile are shuffled alike. Precondition: the stage has points.
[[gnu::noinline]] inline bool is_chosen(const recipe& made, const stage& step, const call& context) {
  return context.sizes.points(step.outer) >= tuning::least_shuffled_points &&
         geometry(made, step, context).fits;
}

inline launcher team_for(const recipe& made, const stage& step, const call& context,
                         const launcher& threads) {
  return team_for_map(*made.plain, step, context, threads);
}

// Precondition: is_chosen.
[[gnu::noinline]] inline void run(const recipe& made, const stage& step, const call& context,
                                  const launcher& threads) {
  if (context.script != nullptr) context.script->abandon();
  const launcher team = team_for(made, step, context, threads);
  const geometry cuts(made, step, context);
  const int64_t points = context.sizes.points(step.outer);
  const int64_t share = team.workers == 1 ? points : points / (tuning::map_tiles_per_worker * team.workers);
  const int64_t length = even_part(from_inside(cuts.nest, 0).extent, cuts.longest, simd::lanes);
  const int64_t lines = least(greatest(share / length, tuning::least_shuffled_lines),
                              cuts.longest - tuning::shuffled_lines_ahead);
  const tiling tiles(cuts.nest, length, even_part(from_inside(cuts.nest, 1).extent, lines, 1));
  const auto work = [&](task_queue::reader& tasks, int, std::byte* memory) {
    shuffle_tile tile(made, cuts, step, context, memory);
    for (int64_t number = 0; tasks.next(number);) {
      tile.go_to(tiles, number);
      map(tile);
      store(tile);
    }
  };
  team.share_with_memory(tiles.count(), context, cuts.worker_bytes(), work);
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::shuffles
