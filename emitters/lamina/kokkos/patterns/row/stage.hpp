// The row pattern: reductions over shared indices, whose results feed later passes and the outputs.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lamina/kokkos/patterns/row/geometry.hpp>
#include <lamina/kokkos/threads/heap_block.hpp>
#include <lamina/kokkos/threads/launcher.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// What a thread needs in order to run blocks.
struct row_worker {
  // `memory` has the geometry's worker_bytes.
  row_worker(const call& context, const row_geometry& cuts, std::byte* memory)
      : evaluator(context, cuts.room, memory + cuts.kept_room, cuts.streams), kept(memory) {}

  sweeper evaluator;
  std::byte* kept;
};

// Takes tiles through their passes, one tile at a time.
class row_runner {
 public:
  // With a team of several workers, they share the pieces of each pass. `memory` has the geometry's
  // worker_bytes and row_bytes.
  row_runner(const row_routines& parts, const row_geometry& cuts, const call& context, const launcher& team,
             std::byte* memory)
      : parts_(parts),
        cuts_(cuts),
        context_(context),
        team_(team),
        worker_(context, cuts, memory),
        room_(memory + cuts.worker_bytes()),
        shared_(team.workers > 1 ? cuts.pieces * cuts.state_bytes + team.workers * cuts.worker_bytes() : 0),
        spilled_(team.may_allocate && cuts.keeper == none && cuts.is_worth_spilling(team.workers)
                     ? cuts.all_kept_bytes()
                     : 0),
        kept_(cuts.all_kept_bytes() <= cuts.kept_room ? worker_.kept : spilled_.data()),
        may_record_(team.workers == 1 && cuts.keeper == none) {}

  // Of a series of tiles that are alike, the second is recorded, and the rest are replays of it.
  [[gnu::noinline]] void run(std::int64_t number) {
    const tile before = rows_;
    const int index = before.inner.index;
    const std::int64_t position = index == none ? 0 : origin_[index];
    rows_ = cuts_.tiles.locate(number, origin_);
    const std::int64_t series = cuts_.tiles.series_of(number);
    const bool is_alike = index != none && series == series_ && rows_.inner.extent == before.inner.extent;
    series_ = series;
    is_recorded_ = is_recorded_ && is_alike;
    if (is_recorded_) return worker_.evaluator.replay(origin_[index] - position);
    if (is_alike && may_record_) worker_.evaluator.start_recording(index);
    for (int pass = 0; pass <= parts_.passes; ++pass) {
      run_per_row(pass);
      if (parts_.phases[2 * pass + 1] != nullptr) run_pass(pass);
    }
    if (calls().is_on()) may_record_ = is_recorded_ = calls().stop();
  }

 private:
  recorder& calls() { return worker_.evaluator.calls(); }

  std::int64_t state_count() const { return cuts_.states_for(rows_.inner.extent * rows_.next.extent); }

  [[gnu::noinline]] void run_per_row(int pass) {
    const routine* const task = parts_.phases[2 * pass];
    if (task == nullptr) return;
    auto* const buffers = LAMINA_ON_STACK(buffer, parts_.slot_count);
    for (int slot = 0; slot < parts_.slot_count; ++slot) {
      if (parts_.slots[slot].kind == slot_kind::row_value)
        buffers[slot] = {room_ + cuts_.offsets[slot], 1, 0, true};
    }
    worker_.evaluator.sweep(*task, {origin_, rows_.inner, single_step, rows_.next}, buffers);
  }

  void run_pass(int pass) {
    std::byte* const totals = room_ + cuts_.value_bytes;
    std::byte* const shared = shared_.data();
    if (shared != nullptr) {
      team_.share(cuts_.pieces, [&](task_queue::reader& tasks, int number) {
        row_worker worker(context_, cuts_,
                          shared + cuts_.pieces * cuts_.state_bytes + number * cuts_.worker_bytes());
        for (std::int64_t piece = 0; tasks.next(piece);) {
          run_piece(worker, pass, piece, piece == 0 ? totals : shared + piece * cuts_.state_bytes);
        }
      });
    }
    for (std::int64_t piece = 0; piece < cuts_.pieces; ++piece) {
      std::byte* const states = piece == 0          ? totals
                                : shared != nullptr ? shared + piece * cuts_.state_bytes
                                                    : totals + cuts_.state_bytes;
      if (shared == nullptr) run_piece(worker_, pass, piece, states);
      for (int slot = 0; slot < parts_.slot_count; ++slot) {
        const state_arrays* const arrays = parts_.states[slot];
        if (arrays == nullptr || parts_.slots[slot].pass != pass) continue;
        std::byte* const total = totals + cuts_.offsets[slot];
        if (piece != 0) calls().invoke(arrays->merge, total, states + cuts_.offsets[slot], state_count());
        if (piece == cuts_.pieces - 1)
          calls().invoke(arrays->finish, total, state_count(), cuts_.along, room_ + cuts_.offsets[slot + 1]);
      }
    }
  }

  // Without room to keep whole rows, the passes that make the kept values run again on each block.
  bool runs_again(int earlier) const {
    for (int slot = 0; slot < parts_.slot_count && kept_ == nullptr && cuts_.keeper == none; ++slot) {
      if (parts_.slots[slot].kind == slot_kind::kept && parts_.slots[slot].pass == earlier) return true;
    }
    return false;
  }

  buffer keeper_at(const std::int64_t* origin, int size) const {
    const std::int64_t* const strides = context_.sizes.accesses[cuts_.keeper].strides;
    const index_set indices = context_.code.accesses[cuts_.keeper].indices;
    const address start =
        context_.origin_of(cuts_.keeper) + context_.elements_to(cuts_.keeper, indices, origin) * size;
    return {pointer_to(start), 1, rows_.inner.index == none ? 0 : strides[rows_.inner.index], false};
  }

  [[gnu::noinline]] void run_piece(row_worker& worker, int pass, std::int64_t piece,
                                   std::byte* states) const {
    const bool along = cuts_.along;
    auto* const buffers = LAMINA_ON_STACK(buffer, parts_.slot_count);
    for (int slot = 0; slot < parts_.slot_count; ++slot) {
      const row_slot& each = parts_.slots[slot];
      if (each.kind == slot_kind::row_value) {
        buffers[slot] = {room_ + cuts_.offsets[slot], along ? 0 : 1, along ? 1 : 0, true};
      } else if (each.kind == slot_kind::state) {
        const int bytes = parts_.states[slot]->state_bytes;
        buffers[slot] = {states + cuts_.offsets[slot], along ? 0 : bytes / simd::lanes, along ? bytes : 0,
                         true};
        if (each.pass == pass || runs_again(each.pass))
          worker.evaluator.calls().invoke(parts_.states[slot]->clear, states + cuts_.offsets[slot],
                                          state_count());
      }
    }
    std::int64_t origin[max_indices];
    __builtin_memcpy(origin, origin_, sizeof origin);
    const std::int64_t end = least((piece + 1) * cuts_.blocks_in_piece, cuts_.blocks.count());
    for (std::int64_t block = piece * cuts_.blocks_in_piece; block < end; ++block) {
      const loop part = cuts_.blocks.locate(block, origin).inner;
      const std::byte* const kept = kept_ == nullptr ? worker.kept : kept_ + block * cuts_.kept_bytes;
      for (int slot = 0; slot < parts_.slot_count; ++slot) {
        if (parts_.slots[slot].kind != slot_kind::kept) continue;
        buffers[slot] = cuts_.keeper == none ? buffer{kept + cuts_.offsets[slot], 1, cuts_.pitch, true}
                                             : keeper_at(origin, parts_.slots[slot].size);
      }
      box points{origin, along ? part : rows_.inner, along ? rows_.inner : part, rows_.next, along};
      if (cuts_.prefetches) points.ahead = rows_.inner;
      if (cuts_.keeper != none) points.output_lead = keeper_lead;
      for (int earlier = 0; earlier <= pass; ++earlier) {
        points.may_repeat = earlier < parts_.passes || !cuts_.overwrites;
        if (earlier == pass || runs_again(earlier))
          worker.evaluator.sweep(*parts_.phases[2 * earlier + 1], points, buffers);
      }
    }
  }

  // The lanes by which the fetching of an output's lines leads the pass that keeps values in them.
  static constexpr int keeper_lead = 512;

  const row_routines& parts_;
  const row_geometry& cuts_;
  const call& context_;
  const launcher& team_;
  row_worker worker_;
  std::byte* room_;    // for the row values, and then the states
  heap_block shared_;  // where workers share a pass: the states of each piece, and then each worker's memory
  heap_block spilled_;
  std::byte* kept_;  // every block's kept values, or null
  bool may_record_;
  bool is_recorded_ = false;
  tile rows_{single_step, single_step};
  std::int64_t series_ = 0;
  std::int64_t origin_[max_indices]{};
};

[[gnu::noinline]] inline void run_row(const row_routines& parts, const stage& step, const call& context,
                                      const launcher& threads) {
  double cycles = 0;
  for (int position = 0; position < 2 * parts.passes + 2 && threads.workers > 1; ++position) {
    const routine* const task = parts.phases[position];
    if (task != nullptr) cycles += cycles_for(*task, context.sizes, task->work->indices);
  }
  const launcher team = threads.for_cycles(cycles);
  const row_geometry cuts(parts, step, context, team);
  const launcher alone{.may_allocate = threads.may_allocate};
  const std::int64_t tiles = cuts.tiles.count();
  const bool shares_pieces = tiles < team.workers && tiles < cuts.pieces && cuts.state_bytes != 0;
  // Taking a task waits for the stores before it, so a task is several tiles where they are many.
  const std::int64_t group = greatest(1, least(tiles / (32 * std::int64_t{team.workers}), 16));
  (shares_pieces ? alone : team).share(divide_up(tiles, group), [&](task_queue::reader& tasks, int) {
    row_runner runner(parts, cuts, context, shares_pieces ? team : alone,
                      LAMINA_ON_STACK(std::byte, cuts.worker_bytes() + cuts.row_bytes));
    for (std::int64_t task = 0; tasks.next(task);) {
      for (std::int64_t number = task * group; number < least((task + 1) * group, tiles); ++number)
        runner.run(number);
    }
  });
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
