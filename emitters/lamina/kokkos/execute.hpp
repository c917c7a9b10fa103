// Runs a plan's stages in order. Nothing here needs Kokkos.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <lamina/kokkos/contraction/stage.hpp>
#include <lamina/kokkos/heap_block.hpp>
#include <lamina/kokkos/map.hpp>
#include <lamina/kokkos/row/stage.hpp>
#include <lamina/kokkos/table_map.hpp>
#include <lamina/program/bind.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// A call that needs no more scratch memory than this takes it from the stack.
inline constexpr std::int64_t stack_scratch_bytes = 32 << 10;

struct compiled_stage {
  void (*run)(const call&, const launcher&, std::byte* scratch);
  std::int64_t (*scratch_bytes)(const call&, int workers);  // null if it needs none
};

constexpr access_set padded_affine_accesses(const program& code, const stage& step) {
  access_set found{};
  for (const int each : step.accesses) {
    if (is_padded_affine(code.accesses[each])) found.insert(each);
  }
  return found;
}

inline bool stay_inside(const access_set& reads, const call& context) {
  for (const int each : reads) {
    if (count_of(context.sizes.accesses[each].inside) != context.code.accesses[each].rank) return false;
  }
  return true;
}

template <const plan& Plan, int Stage, bool Unpadded = false>
void run_element_wise(const call& context, const launcher& threads, std::byte* scratch) {
  constexpr const stage& step = Plan.stages[Stage];
  // A window with no padding, which is the usual pooling, gets loop bodies with no tests.
  constexpr access_set padded = padded_affine_accesses(Plan.code, step);
  if constexpr (!Unpadded && !padded.empty()) {
    if (stay_inside(padded, context)) return run_element_wise<Plan, Stage, true>(context, threads, scratch);
  }
  if constexpr (step.kind == pattern::row) {
    run_row(compiled_row<Plan, Stage, Unpadded>::value, step, context, threads);
  } else if constexpr (maps_bytes(step, map_phase<Plan, Stage, Unpadded>)) {
    run_table_map(routine_of<Plan, map_phase<Plan, Stage, Unpadded>>, step, context, threads);
  } else {
    run_map(routine_of<Plan, map_phase<Plan, Stage, Unpadded>>, step, context, threads);
  }
}

template <const plan& Plan, int Stage>
constexpr compiled_stage compile_stage() {
  if constexpr (Plan.stages[Stage].kind == pattern::contraction) {
    return {&run_contraction<Plan, Stage>, &contraction_scratch_bytes<Plan, Stage>};
  } else {
    return {&run_element_wise<Plan, Stage>, nullptr};
  }
}

template <const plan& Plan, class = std::make_integer_sequence<int, Plan.stages.size()>>
struct compiled_plan;

template <const plan& Plan, int... Stage>
struct compiled_plan<Plan, std::integer_sequence<int, Stage...>> {
  static constexpr compiled_stage stages[] = {compile_stage<Plan, Stage>()...};
};

// A checked call, ready to run.
class execution {
 public:
  [[gnu::noinline]] execution(const plan& steps, const compiled_stage* stages,
                              binding (*bind_call)(const program&, const arguments&), const arguments& values,
                              const launcher& threads)
      : steps_(steps),
        stages_(stages),
        values_(values),
        threads_(threads),
        sizes_(bind_call(steps.code, values)) {
    const call context{steps.code, values, sizes_, nullptr, schedule_room()};
    for (int position = 0; position < steps.stages.size(); ++position) {
      if (stages[position].scratch_bytes == nullptr || !has_points(position)) continue;
      stage_bytes_ = greatest(stage_bytes_, stages[position].scratch_bytes(context, threads.workers));
    }
  }

  // What a caller has to provide, at any alignment.
  std::int64_t scratch_bytes() const {
    const std::int64_t bytes = sizes_.scratch_bytes + stage_bytes_;
    return bytes <= stack_scratch_bytes ? 0 : bytes + scratch_alignment;
  }

  // Allocates if the scratch memory is too small and the launcher allows it.
  [[gnu::noinline]] void run(std::byte* scratch = nullptr, std::size_t size = 0) const {
    const std::int64_t needed = scratch_bytes();
    const bool lacks = size < static_cast<std::size_t>(needed);
    if (lacks && !threads_.may_allocate) {
      fail(steps_.code.name, {"this call needs ", needed, " bytes of scratch memory but has ",
                              static_cast<std::int64_t>(size), "; scratch_bytes tells how many"});
    }
    const heap_block allocated(lacks ? needed : 0);
    if (lacks && allocated.data() == nullptr)
      fail(steps_.code.name, {"could not allocate ", needed, " bytes of scratch memory"});
    std::byte on_stack[stack_scratch_bytes + scratch_alignment];
    std::byte* const memory = aligned_for_scratch(needed == 0 ? on_stack
                                                  : lacks     ? allocated.data()
                                                              : scratch);
    const call context{steps_.code, values_, sizes_, memory, schedule_room()};
    for (int position = 0; position < steps_.stages.size(); ++position) {
      if (has_points(position)) stages_[position].run(context, threads_, memory + sizes_.scratch_bytes);
    }
  }

 private:
  void* schedule_room() const { return steps_.stages.size() == 1 ? scheduled_ : nullptr; }
  bool has_points(int position) const { return sizes_.points(steps_.stages[position].outer) != 0; }

  const plan& steps_;
  const compiled_stage* stages_;
  const arguments& values_;
  const launcher& threads_;
  const binding sizes_;
  std::int64_t stage_bytes_ = 0;
  alignas(contraction::scheduled_problem) mutable std::byte
      scheduled_[sizeof(contraction::scheduled_problem)];
};

// `values` and `threads` have to outlive the result.
template <const plan& Plan>
execution prepare(const arguments& values, const launcher& threads) {
  constexpr auto bind_call = binds_plainly(Plan.code) ? &bind_plain : &detail::bind;
  return execution(Plan, compiled_plan<Plan>::stages, bind_call, values, threads);
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
