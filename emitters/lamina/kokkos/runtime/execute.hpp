// Runs a plan's stages in order. Nothing here needs Kokkos.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <lamina/kokkos/runtime/choices.hpp>
#include <lamina/kokkos/threads/heap_block.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

struct call_memory {
  std::byte* temporaries;
  std::byte* for_stages = nullptr;  // or null, for them to use the stack
  std::byte* rows = nullptr;        // or null, for them to allocate what they need
  recorder* script = nullptr;
};

// Precondition: the stage has points, and `threads` has the workers for which the choices were made.
[[gnu::noinline]] inline void run_stage(const call_choices& chosen, int position, const launcher& threads,
                                        const call_memory& memory) {
  const stage& step = chosen.layer().steps.stages[position];
  const auto& [map, row, product, chain, shortcuts] = chosen.layer().stages[position];
  call context = chosen.context_of(position, memory.temporaries);
  context.script = memory.script;
  if (const shortcut* const taken = chosen.shortcut_of(position)) {
    context.scratch = memory.for_stages;
    if (taken->scratch != nullptr && context.scratch == nullptr)
      context.scratch = LAMINA_ON_STACK(std::byte, chosen.stage_bytes());
    return taken->run(step, context, threads);
  }
  if (chosen.form(position) == pattern::map)
    return map.run(map.bodies.choose(context), step, context, threads);
  if (chosen.form(position) == pattern::row)
    return row.run(row.bodies.choose(context), step, context, threads, memory.rows);
  if (step.kind == pattern::chain) return chain.run(*chain.recipe, context, threads, memory.for_stages);
  std::byte* scratch = memory.for_stages;
  if (scratch == nullptr) scratch = LAMINA_ON_STACK(std::byte, chosen.stage_bytes());
  product.run(*product.recipe, context, threads, scratch);
}

inline void run_stages(const call_choices& chosen, const launcher& threads, const call_memory& memory) {
  for (int position = 0; position < chosen.stage_count(); ++position) {
    if (chosen.has_points(position)) run_stage(chosen, position, threads, memory);
  }
}

// Allocates if the scratch memory is too small and the launcher allows it.
[[gnu::noinline]] inline status run_in_scratch(const call_choices& chosen, const launcher& threads,
                                               std::span<std::byte> scratch) {
  const program& code = chosen.layer().steps.code;
  const std::int64_t needed = chosen.scratch_bytes();
  const bool lacks = scratch.size() < static_cast<std::size_t>(needed);
  if (lacks && !threads.may_allocate) {
    return failure(code.name, {"this call needs ", needed, " bytes of scratch memory but has ",
                               static_cast<std::int64_t>(scratch.size()), "; scratch_bytes tells how many"});
  }
  const heap_block allocated(lacks ? needed : 0);
  if (lacks && allocated.data() == nullptr) return lack_of_scratch(code, needed);
  std::byte* const start = lacks ? allocated.data() : aligned_for_scratch(scratch.data());
  run_stages(chosen, threads, {start, start + chosen.temporary_bytes()});
  return {};
}

// Takes the scratch memory from the stack where it fits.
[[gnu::noinline]] inline status run_chosen(const call_choices& chosen, const launcher& threads,
                                           std::span<std::byte> scratch) {
  if (!chosen.fits_stack()) return run_in_scratch(chosen, threads, scratch);
  const std::int64_t bytes = chosen.temporary_bytes();
  run_stages(chosen, threads, {bytes == 0 ? nullptr : LAMINA_ON_STACK(std::byte, bytes)});
  return {};
}

[[gnu::noinline]] inline status execute(const compiled_plan& layer, const arguments& values,
                                        const launcher& threads, std::span<std::byte> scratch = {}) {
  const float_mode_scope mode;
  call_choices chosen(layer, values, threads.workers, LAMINA_ON_STACK(std::byte, layer.choices_bytes));
  LAMINA_TRY(chosen.choose(threads.may_allocate ? SIZE_MAX : scratch.size()));
  return run_chosen(chosen, threads, scratch);
}

// For a call on the calling thread.
[[gnu::noinline]] inline status_or<std::size_t> scratch_bytes(const compiled_plan& layer,
                                                              const arguments& values) {
  const float_mode_scope mode;
  call_choices chosen(layer, values, 1, LAMINA_ON_STACK(std::byte, layer.choices_bytes));
  LAMINA_TRY(chosen.choose());
  return static_cast<std::size_t>(chosen.scratch_bytes());
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
