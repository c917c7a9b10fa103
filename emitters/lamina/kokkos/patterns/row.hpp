// The row pattern: reductions over shared indices, whose results feed later passes and the outputs.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lamina/kokkos/threads/heap_block.hpp>
#include <lamina/kokkos/tiles/rows/row_tile.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

inline void run_passes(row_tile& rows) {
  for (int pass = 0; pass < rows.passes(); ++pass) {
    map(rows, pass);
    reduce_rows(rows, pass);
  }
  store(rows);
}

// Who does what in one call. Workers take whole tiles, unless those are too few, and then pieces of each.
struct row_work {
  launcher team;
  row_geometry cuts;
  bool shares_pieces;

  row_work(const row_routines& parts, const stage& step, const call& context, const launcher& threads)
      : team(threads.workers == 1 ? threads : threads.for_cycles(cycles_for(parts, context.sizes))),
        cuts(parts, step, context, team),
        shares_pieces(cuts.tiles.count() < least(team.workers, cuts.pieces) && cuts.state_bytes != 0) {}

  int workers_on_tiles() const { return shares_pieces ? 1 : team.workers; }
  int workers_on_pieces() const { return shares_pieces ? team.workers : 1; }

  // What each worker on tiles can use beyond its stack. It can do without either.
  std::int64_t shared_bytes() const { return cuts.shared_bytes(workers_on_pieces()); }
  std::int64_t spilled_bytes() const {
    return cuts.is_worth_spilling(workers_on_pieces()) ? cuts.all_kept_bytes() : 0;
  }
  std::int64_t reserve_bytes() const {
    return rounded_up(shared_bytes() + spilled_bytes(), scratch_alignment);
  }
};

// `reserve` has reserve_bytes for each worker on tiles. If it is null, they allocate what they need.
[[gnu::noinline]] inline void run_row(const row_routines& parts, const stage& step, const call& context,
                                      const launcher& threads, std::byte* reserve) {
  const row_work work(parts, step, context, threads);
  const row_geometry& cuts = work.cuts;
  if (context.script != nullptr && cuts.streams) context.script->abandon();
  const launcher alone;
  const std::int64_t tiles = cuts.tiles.count(), shared_bytes = work.shared_bytes();
  const std::int64_t spilled_bytes = threads.may_allocate && cuts.keeper == none ? work.spilled_bytes() : 0;
  // Taking a task waits for the stores before it, so a task is several tiles where they are many.
  const std::int64_t group = tiles < 64 ? 1 : greatest(1, least(tiles / 32 / work.team.workers, 16));

  const auto take_tiles = [&](task_queue::reader& tasks, int worker, std::byte* own) {
    const heap_block allocated(reserve == nullptr ? shared_bytes + spilled_bytes : 0);
    std::byte* const spare = reserve == nullptr ? allocated.data() : reserve + worker * work.reserve_bytes();
    row_tile rows(parts, cuts, context, work.shares_pieces ? work.team : alone,
                  {own, shared_bytes == 0 ? nullptr : spare,
                   spilled_bytes == 0 || spare == nullptr ? nullptr : spare + shared_bytes});
    for (std::int64_t task = 0; tasks.next(task);) {
      for (std::int64_t number = task * group; number < least((task + 1) * group, tiles); ++number)
        rows.visit(number, run_passes);
    }
  };
  (work.shares_pieces ? alone : work.team)
      .share_with_memory(group == 1 ? tiles : divide_up(tiles, group), context,
                         cuts.worker_bytes() + cuts.row_bytes, take_tiles);
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
