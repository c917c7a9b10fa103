// The contraction pattern: sums of products, an optional fold around them, and an epilogue.
#pragma once

#include <cstddef>
#include <new>

#include <lamina/kokkos/patterns/contraction/fold.hpp>
#include <lamina/kokkos/patterns/contraction/parts.hpp>
#include <lamina/kokkos/tiles/products/multiply.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// What becomes of a strip once the sums of all products are whole.
using strip_function = void (*)(const task&, interval strip);

// Takes the passes from `first` on that start before `end`. `finish` is null for all products but the last.
[[gnu::noinline]] inline void sum_product(const task& block, int product, int64_t first, int64_t end,
                                          strip_function finish) {
  const factors pair = block.factors_of(product);
  const prefetching& prefetches = block.order.prefetches;
  if (!can_be_recorded(pair)) pair.self.evaluator.calls().abandon();
  for (depth_pass pass = depth_pass::starting_at(pair, first, block.depth); pass.depth.begin < end;
       pass = pass.next_of(pair)) {
    const right_tile right = load(pair, block.columns, pass.depth);
    const left_reader reader(right);
    const bool finishes = pass.is_last() && finish != nullptr;
    lookahead ahead;
    if (prefetches.panels && block.leaves_panels() && pair.right.factor.packed != nullptr)
      aim_at_next_panels(right, block.rows.count, ahead);

    for (interval strip = block.first_strip(); strip.count > 0; strip = block.strip_after(strip)) {
      const int64_t* const offsets = block.row_offsets(product, strip);
      const left_tile left = load(reader, strip, offsets);
      if (prefetches.left && pair.left.has_contiguous_depth())
        aim_at_next_rows(left, offsets[0], block.columns.count, ahead.left);
      if (prefetches.left && pair.turns_left && pair.left.data != nullptr)
        aim_at_turned_rows(left, block.next_turned_strip(product, pair, pass, strip), block.columns.count,
                           ahead.left);
      if (prefetches.output && finishes)
        aim_at_output(block.whole, block.order.form, block.origin(), strip, right, ahead.output);

      const sum_block sums = block.sums_of(product, strip, pass.accumulates());
      multiply(left, right, sums, ahead);
      block.carry_long_sums(pair, pass, strip, sums);
      if (finishes) finish(block, strip);
    }
  }
}

[[gnu::cold]] inline void sum_no_terms(const task& block, strip_function finish) {
  for (interval strip = block.first_strip(); strip.count > 0; strip = block.strip_after(strip)) {
    for (int product = 0; product < block.whole.product_count; ++product) {
      const sum_block sums = block.sums_of(product, strip);
      __builtin_memset(sums.base, 0, strip.count * sums.row_bytes);
    }
    finish(block, strip);
  }
}

inline void sum_products(task& block, strip_function finish) {
  if (block.whole.depth_size == 0) return sum_no_terms(block, finish);
  const int last = block.whole.product_count - 1;
  for (int64_t first = block.depth.begin, end = 0; first < block.depth.begin + block.depth.count;
       first = end) {
    end = block.reach(first);
    for (int product = 0; product <= last; ++product)
      sum_product(block, product, first, end, product == last ? finish : nullptr);
  }
}

inline void store_strip(const task& block, interval strip) {
  store(block.sums_at(strip), *block.whole.epilogue);
}

inline void run_plain_task(task& block) {
  sum_products(block, block.order.form.parts > 1 ? save_part : store_strip);
}

// `number` counts through the strips of each block.
[[gnu::cold]] inline void store_strip_of_parts(const schedule& order, int64_t number, worker& self) {
  const task block(order, number / order.cuts.strips(), self);
  const interval strip =
      block.strip_after({block.rows.begin, number % order.cuts.strips() * order.cuts.strip_rows});
  if (strip.count <= 0) return;
  add_up_parts(block, strip);
  store_strip(block, strip);
}

inline void fold_strip(const task& block, interval strip) {
  const running_fold fold(block);
  const folding& rule = block.whole.folded;
  if (rule.term == nullptr) return fold.include_sums(strip);
  value_tile sums = block.sums_at(strip);
  map(sums, *rule.term, fold.terms(), rule.element_bytes);
  fold.include_terms(strip);
}

inline void run_folded_task(task& block) {
  const running_fold fold(block);
  fold.start();
  for (int64_t step = 0; step < block.whole.fold_size; ++step) {
    block.go_to_fold_step(step);
    sum_products(block, fold_strip);
    fold.end_step(step);
  }
  for (interval strip = block.first_strip(); strip.count > 0; strip = block.strip_after(strip))
    store(fold.results_at(strip), *block.whole.epilogue);
}

// A script holds loads, products and stores, but nothing that is done to the sums between them.
inline bool can_be_recorded(const schedule& order) {
  return order.whole.folded.element_bytes == 0 && order.whole.depth_size > 0 && !order.scratch.has_totals &&
         order.form.parts == 1;
}

// `scratch` has the bytes that scratch_for gave for this call and these workers.
[[gnu::noinline]] inline void run_tasks(const recipe& made, const call& context, launcher threads,
                                        std::byte* scratch, void (*run_task)(task&)) {
  std::byte* scheduled = context.scheduled;
  if (scheduled == nullptr) {
    scheduled = LAMINA_ON_STACK(std::byte, schedule::bytes_for(made));
    new (scheduled) schedule(made, context, threads.workers);
  }
  const schedule& order = *std::launder(reinterpret_cast<const schedule*>(scheduled));
  if (context.script != nullptr && !can_be_recorded(order)) context.script->abandon();
  const sweeper_room room(context.room_bytes, made.needs, false);
  const auto scratch_of = [&](int number) {
    return reinterpret_cast<char*>(scratch) + number * order.scratch.bytes;
  };
  bool adds_up_parts = false;
  const auto work = [&](task_queue::reader& tasks, int number, std::byte* memory) {
    worker self{sweeper(context, room, memory), scratch_of(number), order.scratch.factors,
                scratch_of(order.cuts.workers)};
    for (int64_t next = 0; tasks.next(next);) {
      if (adds_up_parts) {
        store_strip_of_parts(order, next, self);
      } else {
        task block(order, order.cuts.without_bands(next), self);
        run_task(block);
      }
    }
  };
  threads.workers = order.cuts.workers;
  threads.share_with_memory(order.cuts.tasks(), context, room.bytes(), work);
  adds_up_parts = order.form.parts > 1;
  if (adds_up_parts)
    threads.share_with_memory(order.cuts.blocks() * order.cuts.strips(), context, room.bytes(), work);
}

// Only a file that has a fold compiles the code for one.
template <bool HasFold>
void run(const recipe& made, const call& context, const launcher& threads, std::byte* scratch) {
  if constexpr (HasFold) {
    run_tasks(made, context, threads, scratch, &run_folded_task);
  } else {
    run_tasks(made, context, threads, scratch, &run_plain_task);
  }
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
