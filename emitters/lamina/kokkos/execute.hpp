// Runs a plan's stages in order. Nothing here needs Kokkos.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <lamina/call/bind.hpp>
#include <lamina/kokkos/contraction/stage.hpp>
#include <lamina/kokkos/heap_block.hpp>
#include <lamina/kokkos/map.hpp>
#include <lamina/kokkos/row/stage.hpp>
#include <lamina/kokkos/table_map.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// A call that needs no more scratch memory than this takes it from the stack.
inline constexpr std::int64_t stack_scratch_bytes = 32 << 10;
// What a stage has for its buffers even then.
inline constexpr std::int64_t least_room_bytes = 2 << 10;

struct compiled_stage {
  void (*run)(const call&, const launcher&, std::byte* scratch);
  scratch_need (*scratch)(const call&, int workers);  // null if it needs none
  std::size_t schedule_bytes;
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
    return {&run_contraction<Plan, Stage>, &contraction_scratch<Plan, Stage>,
            contraction::scheduled_problem::bytes_for(contraction::recipe_of<Plan, Stage>)};
  } else {
    return {&run_element_wise<Plan, Stage>, nullptr, 0};
  }
}

// A plan in a form that code which is no template can run.
struct compiled_plan {
  const plan& steps;
  const compiled_stage* stages;
  void (*bind)(const program&, const arguments&, binding&);

  // What an execution keeps: its binding's accesses, and the schedule of a stage that is the only one.
  constexpr std::size_t execution_bytes() const {
    return sizeof(bound_access) * static_cast<std::size_t>(steps.code.accesses.size()) +
           (steps.stages.size() == 1 ? stages[0].schedule_bytes : 0);
  }
};

template <const plan& Plan, class = std::make_integer_sequence<int, Plan.stages.size()>>
struct compiled_stages;

template <const plan& Plan, int... Stage>
struct compiled_stages<Plan, std::integer_sequence<int, Stage...>> {
  static constexpr compiled_stage items[] = {compile_stage<Plan, Stage>()...};
};

template <const plan& Plan>
inline constexpr compiled_plan compiled_of{Plan, compiled_stages<Plan>::items,
                                           binds_plainly(Plan.code) ? &bind_plainly_into : &bind_into};

// A checked call, ready to run.
class execution {
 public:
  // `room` has the layer's execution_bytes. It and the other arguments have to outlive this.
  execution(const compiled_plan& layer, const arguments& values, const launcher& threads, std::byte* room)
      : layer_(layer), values_(values), threads_(threads) {
    const plan& steps = layer.steps;
    sizes_.accesses = reinterpret_cast<bound_access*>(room);
    if (steps.stages.size() == 1)
      scheduled_ = reinterpret_cast<std::byte*>(sizes_.accesses + steps.code.accesses.size());
    layer.bind(steps.code, values, sizes_);
    const call context{steps.code, values, sizes_, nullptr, scheduled_};
    std::int64_t counted_bytes = 0;
    for (int position = 0; position < steps.stages.size(); ++position) {
      if (layer.stages[position].scratch == nullptr || !has_points(position)) continue;
      const scratch_need need = layer.stages[position].scratch(context, threads.workers);
      stage_bytes_ = greatest(stage_bytes_, need.bytes);
      counted_bytes = greatest(counted_bytes, need.bytes - need.uncounted);
    }
    uses_stack_ = sizes_.scratch_bytes + counted_bytes <= stack_scratch_bytes;
  }

  // What a caller has to provide, at any alignment.
  std::int64_t scratch_bytes() const {
    return uses_stack_ ? 0 : sizes_.scratch_bytes + stage_bytes_ + scratch_alignment;
  }

  // Allocates if the scratch memory is too small and the launcher allows it.
  [[gnu::noinline]] void run(std::span<std::byte> scratch) const {
    const char* const name = layer_.steps.code.name;
    const std::int64_t needed = scratch_bytes();
    const bool lacks = scratch.size() < static_cast<std::size_t>(needed);
    if (lacks && !threads_.may_allocate) {
      fail(name, {"this call needs ", needed, " bytes of scratch memory but has ",
                  static_cast<std::int64_t>(scratch.size()), "; scratch_bytes tells how many"});
    }
    const heap_block allocated(lacks ? needed : 0);
    if (lacks && allocated.data() == nullptr)
      fail(name, {"could not allocate ", needed, " bytes of scratch memory"});
    std::byte* temporaries =
        lacks ? allocated.data() : aligned_for_scratch(uses_stack_ ? nullptr : scratch.data());
    if (uses_stack_) temporaries = LAMINA_ON_STACK(std::byte, sizes_.scratch_bytes);
    for (int position = 0; position < layer_.steps.stages.size(); ++position) {
      if (has_points(position)) run_stage(layer_.stages[position], temporaries);
    }
  }

 private:
  bool has_points(int position) const { return sizes_.points(layer_.steps.stages[position].outer) != 0; }

  [[gnu::noinline]] void run_stage(const compiled_stage& step, std::byte* temporaries) const {
    call context{layer_.steps.code, values_, sizes_, temporaries, scheduled_};
    // Whether small temporaries are on the stack depends on the threads, so they always count as if they
    // were.
    if (sizes_.scratch_bytes <= stack_scratch_bytes) context.room_bytes -= sizes_.scratch_bytes;
    std::byte* scratch = temporaries + sizes_.scratch_bytes;
    if (uses_stack_ && step.scratch != nullptr) {
      scratch = LAMINA_ON_STACK(std::byte, stage_bytes_);
      context.room_bytes -= stage_bytes_;
    }
    context.room_bytes = greatest(context.room_bytes, least_room_bytes);
    step.run(context, threads_, scratch);
  }

  const compiled_plan& layer_;
  const arguments& values_;
  const launcher& threads_;
  binding sizes_;
  std::byte* scheduled_ = nullptr;
  std::int64_t stage_bytes_ = 0;
  bool uses_stack_;
};

[[gnu::noinline]] inline void execute(const compiled_plan& layer, const arguments& values,
                                      const launcher& threads, std::span<std::byte> scratch = {}) {
  const float_mode_scope mode;
  execution(layer, values, threads, LAMINA_ON_STACK(std::byte, layer.execution_bytes())).run(scratch);
}

// For a call on the calling thread.
[[gnu::noinline]] inline std::int64_t scratch_bytes(const compiled_plan& layer, const arguments& values) {
  const float_mode_scope mode;
  return execution(layer, values, {}, LAMINA_ON_STACK(std::byte, layer.execution_bytes())).scratch_bytes();
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
