// A tile of rows, and the operations on one.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lamina/kokkos/threads/launcher.hpp>
#include <lamina/kokkos/tiles/rows/geometry.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// What a thread needs in order to run blocks.
struct row_worker {
  // `memory` has the geometry's worker_bytes.
  row_worker(const call& context, const row_geometry& cuts, std::byte* memory)
      : evaluator(context, cuts.room, memory + cuts.kept_room, cuts.streams ? &past_the_caches : nullptr),
        kept(memory) {}

  sweeper evaluator;
  std::byte* kept;
};

struct row_memory {
  std::byte* own;      // the geometry's worker_bytes and row_bytes
  std::byte* shared;   // its shared_bytes, or null for one worker to do every pass alone
  std::byte* spilled;  // its all_kept_bytes, or null
};

// Some whole rows, with what is known of them so far: a value for each row, and the costly values of each
// element. It moves from one tile of its geometry to another.
class row_tile {
 public:
  // With shared memory, the team's workers share the pieces of each pass.
  row_tile(const row_routines& parts, const row_geometry& cuts, const call& context, const launcher& team,
           const row_memory& memory)
      : parts_(parts),
        cuts_(cuts),
        context_(context),
        team_(team),
        worker_(context, cuts, memory.own),
        room_(memory.own + cuts.worker_bytes()),
        shared_(memory.shared),
        kept_(cuts.all_kept_bytes() <= cuts.kept_room ? worker_.kept : memory.spilled),
        may_record_(team.workers == 1 && cuts.keeper == none && context.script == nullptr) {}

  int passes() const { return parts_.passes; }

  // From here on, the rows merge their terms into this part's columns, which start empty. `first` is the
  // number of its first row.
  void begin_part(const row_pattern& row, std::int64_t part, std::int64_t first) {
    origin_[row.part] = part;
    if (row.batch != 0) {
      cuts_.tiles.locate(first, origin_);
      series_ = none;
    }
    columns_ = row.columns.begin();
    is_recorded_ = false;
    const column* next = columns_;
    for (int slot = 0; slot < parts_.slot_count; ++slot) {
      if (parts_.slots[slot].kind != slot_kind::column) continue;
      const std::int64_t pitch = context_.sizes.accesses[next->partial].strides[row.part];
      const std::int64_t offset = context_.elements_to(next->partial, row.batch | only(row.part), origin_);
      const address start = context_.origin_of((next++)->partial) + offset * parts_.slots[slot].size;
      calls().invoke(parts_.states[slot]->clear, pointer_to<void>(start), pitch / simd::lanes);
    }
  }

  // Moves to a tile, and has `operations(*this)` done to it. They have to be the same each time: of a series
  // of tiles that are alike, the second is recorded, and the rest are replays of it. A `width`
  // overrides the tile's own.
  template <class Operations>
  [[gnu::noinline]] void visit(std::int64_t number, Operations operations, std::int64_t width = 0) {
    const tile before = rows_;
    const int index = before.inner.index;
    const std::int64_t position = index == none ? 0 : origin_[index];
    rows_ = cuts_.tiles.locate(number, origin_);
    if (width != 0) rows_.inner.extent = width;
    const std::int64_t series = cuts_.tiles.series_of(number);
    const bool is_alike = index != none && series == series_ && rows_.inner.extent == before.inner.extent;
    series_ = series;
    is_recorded_ = is_recorded_ && is_alike;
    if (is_recorded_) return worker_.evaluator.replay(origin_[index] - position);
    const bool records = is_alike && may_record_;
    if (records) worker_.evaluator.start_recording(index);
    operations(*this);
    if (records) may_record_ = is_recorded_ = calls().stop();
  }

  // Works out, once for each row, what a pass needs from the results of those before it.
  friend void map(row_tile& rows, int pass) { rows.run_per_row(pass); }
  // Goes along the rows, and leaves the result of each of the pass's reductions as a value for each row.
  friend void reduce_rows(row_tile& rows, int pass) { rows.run_pass(pass); }
  friend void store(row_tile& rows);

 private:
  recorder& calls() { return worker_.evaluator.calls(); }

  int slots_up_to(int pass) const { return parts_.slot_counts[pass]; }
  std::int64_t state_count() const { return cuts_.states_for(rows_.inner.extent * rows_.next.extent); }

  void run_per_row(int pass) {
    if (const routine* const task = parts_.phases[2 * pass]) sweep_rows(*task, pass);
  }

  [[gnu::noinline]] void sweep_rows(const routine& task, int pass) {
    auto* const buffers = LAMINA_ON_STACK(buffer, parts_.slot_count);
    for (int slot = 0, count = slots_up_to(pass); slot < count; ++slot) {
      if (parts_.slots[slot].kind == slot_kind::row_value)
        buffers[slot] = {room_ + cuts_.offsets[slot], 1, 0, true};
    }
    worker_.evaluator.sweep(task, {origin_, rows_.inner, single_step, rows_.next}, buffers);
  }

  [[gnu::noinline]] void run_pass(int pass) {
    if (parts_.phases[2 * pass + 1] == nullptr) return;
    std::byte* const totals = room_ + cuts_.value_bytes;
    std::byte* const shared = shared_;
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
      for (int slot = pass == 0 ? 0 : slots_up_to(pass - 1), end = slots_up_to(pass); slot < end; ++slot) {
        const state_arrays* const arrays = parts_.states[slot];
        if (parts_.slots[slot].kind != slot_kind::state) continue;
        std::byte* const total = totals + cuts_.offsets[slot];
        if (piece != 0) calls().invoke(arrays->merge, total, states + cuts_.offsets[slot], state_count());
        if (piece == cuts_.pieces - 1)
          calls().invoke(arrays->finish, total, state_count(), cuts_.along, room_ + cuts_.offsets[slot + 1]);
      }
    }
  }

  // Without room to keep whole rows, the passes that make the kept values run again on each block.
  bool recomputes() const { return kept_ == nullptr && cuts_.keeper == none; }
  bool runs_again(int earlier) const {
    for (int slot = 0; slot < parts_.slot_count && recomputes(); ++slot) {
      if (parts_.slots[slot].kind == slot_kind::kept && parts_.slots[slot].pass == earlier) return true;
    }
    return false;
  }

  // Precondition: the access is contiguous along the row.
  buffer buffer_in(int access_id, const std::int64_t* origin, int size, bool padded) const {
    const std::int64_t* const strides = context_.sizes.accesses[access_id].strides;
    const index_set indices = context_.code.accesses[access_id].indices;
    const address start =
        context_.origin_of(access_id) + context_.elements_to(access_id, indices, origin) * size;
    return {pointer_to(start), 1, rows_.inner.index == none ? 0 : strides[rows_.inner.index], padded};
  }

  [[gnu::noinline]] void run_piece(row_worker& worker, int pass, std::int64_t piece,
                                   std::byte* states) const {
    const bool along = cuts_.along;
    auto* const buffers = LAMINA_ON_STACK(buffer, parts_.slot_count);
    const int count = slots_up_to(pass);
    int first_moving = count, last_moving = none;
    for (int slot = 0; slot < count; ++slot) {
      const row_slot& each = parts_.slots[slot];
      if (each.kind == slot_kind::row_value) {
        buffers[slot] = {room_ + cuts_.offsets[slot], along ? 0 : 1, along ? 1 : 0, true};
      } else if (each.kind != slot_kind::state) {
        first_moving = slot < first_moving ? slot : first_moving;
        last_moving = slot;
      } else {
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
      const column* next_column = columns_;
      for (int slot = first_moving; slot <= last_moving; ++slot) {
        const row_slot& each = parts_.slots[slot];
        if (each.kind == slot_kind::column)
          buffers[slot] = buffer_in((next_column++)->partial, origin, each.size, true);
        if (each.kind != slot_kind::kept) continue;
        buffers[slot] = cuts_.keeper == none ? buffer{kept + cuts_.offsets[slot], 1, cuts_.pitch, true}
                                             : buffer_in(cuts_.keeper, origin, each.size, false);
      }
      box points{origin, along ? part : rows_.inner, along ? rows_.inner : part, rows_.next, along};
      if (cuts_.prefetches) points.ahead = rows_.inner;
      if (cuts_.keeper != none || columns_ != nullptr) points.output_lead = tuning::output_lead;
      for (int earlier = recomputes() ? 0 : pass; earlier <= pass; ++earlier) {
        points.may_repeat = earlier < parts_.store_pass || !cuts_.overwrites;
        if (earlier == pass || runs_again(earlier))
          worker.evaluator.sweep(*parts_.phases[2 * earlier + 1], points, buffers);
      }
    }
  }

  const row_routines& parts_;
  const row_geometry& cuts_;
  const call& context_;
  const launcher& team_;
  row_worker worker_;
  std::byte* room_;  // for the row values, and then the states
  std::byte* shared_;
  std::byte* kept_;  // every block's kept values, or null
  const column* columns_ = nullptr;
  bool may_record_;
  bool is_recorded_ = false;
  tile rows_{single_step, single_step};
  std::int64_t series_ = 0;
  std::int64_t origin_[max_indices]{};
};

// Writes the outputs: those with one value for each row, and then those with one for each element, unless
// the last reduction has.
inline void store(row_tile& rows) {
  rows.run_per_row(rows.passes());
  rows.run_pass(rows.passes());
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
