// A map whose computed subscripts pick whole rows, alone or under a short reduction: embeddings and their
// bags.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lamina/kokkos/threads/launcher.hpp>
#include <lamina/kokkos/tiles/gathers/gather_tile.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::gathers {

// Whether the rows are contiguous and long enough. Precondition: the stage has points.
[[gnu::noinline]] inline bool is_chosen(const recipe& made, const stage& step, const call& context) {
  return geometry(made, step, context).fits;
}

inline launcher team_for(const recipe& made, const stage& step, const call& context,
                         const launcher& threads) {
  const auto vectors = static_cast<double>(context.sizes.points(step.outer)) / simd::lanes;
  const auto taps = static_cast<double>(context.sizes.points(made.shape.taps));
  return threads.for_cycles(vectors * (taps * made.parts[0].rows->cost + made.parts[1].rows->cost));
}

// Precondition: is_chosen.
[[gnu::noinline]] inline void run(const recipe& made, const stage& step, const call& context,
                                  const launcher& threads) {
  if (context.script != nullptr) context.script->abandon();
  const launcher team = team_for(made, step, context, threads);
  const geometry cuts(made, step, context);
  const int64_t points = context.sizes.points(step.outer);
  const int64_t share = team.workers == 1 ? points : points / (tuning::map_tiles_per_worker * team.workers);
  const int64_t length =
      even_part(from_inside(cuts.nest, 0).extent, greatest(share, tuning::longest_map_line), 64);
  const int64_t lines =
      even_part(from_inside(cuts.nest, 1).extent, least(share / length, cuts.most_lines), 1);
  const tiling tiles(cuts.nest, length, lines);
  const auto work = [&](task_queue::reader& tasks, int, std::byte* memory) {
    gather_tile rows(made, cuts, step, context, memory);
    for (int64_t number = 0; tasks.next(number);) {
      rows.go_to(tiles, number);
      map(rows);
      store(rows);
    }
  };
  team.share_with_memory(tiles.count(), context, cuts.worker_bytes(lines), work);
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::gathers
