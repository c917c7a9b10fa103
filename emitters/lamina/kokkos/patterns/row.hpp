// The row pattern: reductions over shared indices, whose results feed later passes and the outputs.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lamina/call/partials.hpp>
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

// Of all batches.
inline std::int64_t count_parts(const stage& step, const binding& sizes) {
  return sizes.points(step.row.batch | only(step.row.part));
}

// Who does what in one call. Workers take whole tiles, unless those are too few, and then pieces of each.
struct row_work {
  launcher team;
  row_geometry cuts;
  bool shares_pieces;

  row_work(const row_routines& parts, const stage& step, const call& context, const launcher& threads)
      : team(threads.workers == 1 ? threads : threads.for_cycles(cycles_for(parts, context.sizes))),
        cuts(parts, step, context, team),
        shares_pieces((step.row.columns.empty() ? cuts.tiles.count() : count_parts(step, context.sizes)) <
                          least(team.workers, cuts.pieces) &&
                      cuts.state_bytes != 0) {}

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

// Has `work(row_tile&, task)` done for each task. `reserve` has reserve_bytes for each worker on tiles. If it
// is null, they allocate what they need.
template <class Work>
void share_rows(const row_routines& parts, const row_work& who, const call& context, bool may_allocate,
                std::byte* reserve, std::int64_t task_count, const Work& work) {
  const row_geometry& cuts = who.cuts;
  if (context.script != nullptr && cuts.streams) context.script->abandon();
  const launcher alone;
  const std::int64_t shared_bytes = who.shared_bytes();
  const std::int64_t spilled_bytes = may_allocate && cuts.keeper == none ? who.spilled_bytes() : 0;

  const auto take_tasks = [&](task_queue::reader& tasks, int worker, std::byte* own) {
    const heap_block allocated(reserve == nullptr ? shared_bytes + spilled_bytes : 0);
    std::byte* const spare = reserve == nullptr ? allocated.data() : reserve + worker * who.reserve_bytes();
    row_tile rows(parts, cuts, context, who.shares_pieces ? who.team : alone,
                  {own, shared_bytes == 0 ? nullptr : spare,
                   spilled_bytes == 0 || spare == nullptr ? nullptr : spare + shared_bytes});
    for (std::int64_t task = 0; tasks.next(task);) work(rows, task);
  };
  (who.shares_pieces ? alone : who.team)
      .share_with_memory(task_count, context, cuts.worker_bytes() + cuts.row_bytes, take_tasks);
}

[[gnu::noinline]] inline void run_row(const row_routines& parts, const stage& step, const call& context,
                                      const launcher& threads, std::byte* reserve) {
  const row_work who(parts, step, context, threads);
  const std::int64_t tiles = who.cuts.tiles.count();
  // Taking a task waits for the stores before it, so a task is several tiles where they are many.
  const std::int64_t group = tiles < 64 ? 1 : greatest(1, least(tiles / 32 / who.team.workers, 16));
  share_rows(parts, who, context, threads.may_allocate, reserve, group == 1 ? tiles : divide_up(tiles, group),
             [&](row_tile& rows, std::int64_t task) {
               for (std::int64_t number = task * group; number < least((task + 1) * group, tiles); ++number)
                 rows.visit(number, run_passes);
             });
}

// With columns, a task is a part: consecutive rows, whose number does not depend on the threads.
inline void lay_out_columns(const stage& step, const call& context, binding& sizes) {
  const row_loops loops(step, context);
  const std::int64_t rows = sizes.points(step.outer & ~step.row.batch);
  const std::int64_t length =
      least(greatest(divide_up(loops.rows, tuning::usual_column_parts), tuning::least_rows_in_part),
            tuning::terms_in_a_block);
  const std::int64_t parts = divide_up(rows, length);
  lay_out_partials(context.code, step.row, parts, loops.leader, loops.inner.extent, simd::lanes, sizes);
}

[[gnu::noinline]] inline void run_row_with_columns(const row_routines& parts, const stage& step,
                                                   const call& context, const launcher& threads,
                                                   std::byte* reserve) {
  const row_work who(parts, step, context, threads);
  const row_geometry& cuts = who.cuts;
  const std::int64_t in_batch = context.sizes.points(step.outer & ~step.row.batch);
  const std::int64_t part_count = context.sizes.extents[step.row.part],
                     length = divide_up(in_batch, part_count);
  const auto take_part = [&](row_tile& rows, std::int64_t task) {
    const std::int64_t batch = task / part_count, part = task % part_count;
    const std::int64_t first = batch * in_batch + part * length;
    const std::int64_t end = least(first + length, (batch + 1) * in_batch);
    rows.begin_part(step.row, part, first);
    for (std::int64_t row = first, width = 0; row < end; row += width) {
      width = least(least(cuts.width, end - row), cuts.rows_in_series - row % cuts.rows_in_series);
      rows.visit(row, run_passes, width);
    }
  };
  share_rows(parts, who, context, threads.may_allocate, reserve, count_parts(step, context.sizes), take_part);
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
