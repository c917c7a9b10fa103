// All that is decided about a contraction before its first task runs.
#pragma once

#include <cstddef>
#include <new>

#include <lamina/kokkos/patterns/contraction/binding.hpp>
#include <lamina/kokkos/patterns/contraction/prefetching.hpp>
#include <lamina/kokkos/patterns/contraction/scratch.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// It is followed in memory by what its problem points to. Precondition: the stage has points.
struct schedule {
  bound_problem whole;
  product_form form;
  prefetching prefetches;
  task_cuts cuts;
  scratch_layout scratch;

  [[gnu::noinline]] schedule(const recipe& made, const call& context, int workers)
      : whole(made, context, this + 1),
        form(whole),
        prefetches(whole, form),
        cuts(whole, form, prefetches.panels, workers),
        scratch(whole, form, cuts) {}

  static constexpr std::size_t bytes_for(const recipe& made) {
    return sizeof(schedule) + bound_problem::room_bytes(made);
  }
};

// It leaves the schedule in `context.scheduled`, unless that is null.
[[gnu::noinline]] inline scratch_need scratch_for(const recipe& made, const call& context, int workers) {
  std::byte* room = context.scheduled;
  if (room == nullptr) room = LAMINA_ON_STACK(std::byte, schedule::bytes_for(made));
  const schedule& order = *new (room) schedule(made, context, workers);
  const int used = order.cuts.workers;
  return {used * order.scratch.bytes + order.scratch.partial_sum_bytes, used,
          used * order.scratch.fold_total_bytes};
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
