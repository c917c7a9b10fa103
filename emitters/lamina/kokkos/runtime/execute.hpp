// Runs a plan's stages in order. Nothing here needs Kokkos.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <lamina/call/bind.hpp>
#include <lamina/call/forms.hpp>
#include <lamina/kokkos/patterns/map.hpp>
#include <lamina/kokkos/patterns/row/stage.hpp>
#include <lamina/kokkos/patterns/table_map.hpp>
#include <lamina/kokkos/runtime/packing.hpp>
#include <lamina/kokkos/threads/heap_block.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// A call that needs no more scratch memory than this takes it from the stack.
inline constexpr std::int64_t stack_scratch_bytes = 32 << 10;
// What a stage has for its buffers even then.
inline constexpr std::int64_t least_room_bytes = 2 << 10;

inline constexpr small_product_limits small_products{.row_lines = 16, .map_terms = 256, .narrow_terms = 24};

struct compiled_stage {
  using run_function = void (*)(const call&, const launcher&, std::byte* scratch);

  run_function forms[3];                              // by pattern; null for those that it cannot run as
  scratch_need (*scratch)(const call&, int workers);  // of its contraction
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
    if (!stays_inside(context.code, context.sizes, each)) return false;
  }
  return true;
}

template <const plan& Plan, int Stage, pattern Form, bool Unpadded = false>
void run_element_wise(const call& context, const launcher& threads, std::byte* scratch) {
  constexpr const stage& step = Plan.stages[Stage];
  // A window with no padding, which is the usual pooling, gets loop bodies with no tests.
  constexpr access_set padded = padded_affine_accesses(Plan.code, step);
  if constexpr (!Unpadded && !padded.empty()) {
    if (stay_inside(padded, context))
      return run_element_wise<Plan, Stage, Form, true>(context, threads, scratch);
  }
  if constexpr (Form == pattern::row) {
    run_row(compiled_row<Plan, Stage, Unpadded>::value, step, context, threads);
  } else if constexpr (maps_bytes(step, map_phase<Plan, Stage, Unpadded>)) {
    run_table_map(routine_of<Plan, map_phase<Plan, Stage, Unpadded>>, step, context, threads);
  } else {
    run_map(routine_of<Plan, map_phase<Plan, Stage, Unpadded>>, step, context, threads);
  }
}

template <const plan& Plan, int Stage>
constexpr compiled_stage compile_stage() {
  constexpr const stage& step = Plan.stages[Stage];
  compiled_stage made{};
  const auto form = [&](pattern which) -> auto& { return made.forms[static_cast<int>(which)]; };
  if constexpr (step.can_run_as(pattern::map))
    form(pattern::map) = &run_element_wise<Plan, Stage, pattern::map>;
  if constexpr (step.can_run_as(pattern::row))
    form(pattern::row) = &run_element_wise<Plan, Stage, pattern::row>;
  if constexpr (step.can_run_as(pattern::contraction)) {
    form(pattern::contraction) = &run_contraction<Plan, Stage>;
    made.scratch = &contraction_scratch<Plan, Stage>;
    made.schedule_bytes = contraction::scheduled_problem::bytes_for(contraction::recipe_of<Plan, Stage>);
  }
  return made;
}

// A plan in a form that code which is no template can run.
struct compiled_plan {
  const plan& steps;
  const compiled_stage* stages;
  const contraction::packing_site* sites;  // for each argument
  void (*bind)(const program&, const arguments&, binding&);
  // Null if the layer has no canonical form.
  const compiled_plan* canonical;
  const char* (*bind_canonical)(const program&, const arguments&, binding&);
  // What an execution keeps: its binding's accesses, and the schedule of a stage that is the only one.
  std::size_t execution_bytes;
};

template <const plan& Plan, class = std::make_integer_sequence<int, Plan.stages.size()>>
struct compiled_stages;

template <const plan& Plan, int... Stage>
struct compiled_stages<Plan, std::integer_sequence<int, Stage...>> {
  static constexpr compiled_stage items[] = {compile_stage<Plan, Stage>()...};
};

template <const plan& Plan>
struct compiled_for {
  static constexpr compiled_plan make() {
    constexpr const auto& stages = compiled_stages<Plan>::items;
    compiled_plan made{Plan,
                       stages,
                       contraction::packing_sites<Plan>.items,
                       binds_plainly(Plan.code) ? &bind_plainly_into : &bind_into,
                       nullptr,
                       nullptr,
                       sizeof(bound_access) * static_cast<std::size_t>(Plan.code.accesses.size()) +
                           (Plan.stages.size() == 1 ? stages[0].schedule_bytes : 0)};
    if constexpr (Plan.has_canonical) {
      const compiled_plan& canonical = compiled_for<*Plan.canonical>::value;
      made.canonical = &canonical;
      made.bind_canonical = &bind_canonical_into;
      if (canonical.execution_bytes > made.execution_bytes) made.execution_bytes = canonical.execution_bytes;
    }
    return made;
  }

  static constexpr compiled_plan value = make();
};

template <const plan& Plan>
inline constexpr const compiled_plan& compiled_of = compiled_for<Plan>::value;

// A checked call, ready to run.
class execution {
 public:
  // `room` has the layer's execution_bytes. It, `layer`, `values` and `threads` have to outlive this.
  // Where the canonical form needs more than `scratch_limit` bytes, the layer runs as it was written.
  execution(const compiled_plan& layer, const arguments& values, const launcher& threads, std::byte* room,
            std::size_t scratch_limit = SIZE_MAX)
      : layer_(&layer), values_(values), threads_(threads) {
    sizes_.accesses = reinterpret_cast<bound_access*>(room);
    layer.bind(layer.steps.code, values, sizes_);
    if (layer.canonical != nullptr) {
      if (takes_canonical_form(layer) && static_cast<std::size_t>(scratch_bytes()) <= scratch_limit) return;
      layer_ = &layer;
      layer.bind(layer.steps.code, values, sizes_);
    }
    choose_forms();
  }

  // What a caller has to provide, at any alignment.
  std::int64_t scratch_bytes() const {
    return uses_stack_ ? 0 : sizes_.scratch_bytes + stage_bytes_ + scratch_alignment;
  }

  // Allocates if the scratch memory is too small and the launcher allows it.
  [[gnu::noinline]] void run(std::span<std::byte> scratch) const {
    const char* const name = layer_->steps.code.name;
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
    for (int position = 0; position < layer_->steps.stages.size(); ++position) {
      if (has_points(position)) run_stage(position, temporaries);
    }
  }

 private:
  bool has_points(int position) const { return sizes_.points(layer_->steps.stages[position].outer) != 0; }
  bool runs_as_contraction(int position) const { return forms_[position] == pattern::contraction; }

  [[gnu::noinline]] bool takes_canonical_form(const compiled_plan& written) {
    layer_ = written.canonical;
    const program& code = layer_->steps.code;
    if (!contraction::reads_panels_of(code, values_, layer_->sites) ||
        written.bind_canonical(code, values_, sizes_) != nullptr)
      return false;
    choose_forms();
    return true;
  }

  // Picks each stage's form, and finds the scratch memory that they need.
  void choose_forms() {
    const plan& steps = layer_->steps;
    scheduled_ = steps.stages.size() == 1
                     ? reinterpret_cast<std::byte*>(sizes_.accesses + steps.code.accesses.size())
                     : nullptr;
    const call context{steps.code, values_, sizes_, nullptr, scheduled_};
    std::int64_t counted_bytes = 0;
    stage_bytes_ = 0;
    for (int position = 0; position < steps.stages.size(); ++position) {
      const stage& step = steps.stages[position];
      pattern& form = forms_[position] = form_for(step, sizes_, small_products);
      if (form != step.kind && contraction::has_packed_factor(step, context)) form = step.kind;
      if (form != pattern::contraction || !has_points(position)) continue;
      const scratch_need need = layer_->stages[position].scratch(context, threads_.workers);
      stage_bytes_ = greatest(stage_bytes_, need.bytes);
      counted_bytes = greatest(counted_bytes, need.bytes - need.uncounted);
    }
    uses_stack_ = sizes_.scratch_bytes + counted_bytes <= stack_scratch_bytes;
  }

  [[gnu::noinline]] void run_stage(int position, std::byte* temporaries) const {
    const compiled_stage& step = layer_->stages[position];
    call context{layer_->steps.code, values_, sizes_, temporaries, scheduled_};
    // Whether small temporaries are on the stack depends on the threads, so they always count as if they
    // were.
    if (sizes_.scratch_bytes <= stack_scratch_bytes) context.room_bytes -= sizes_.scratch_bytes;
    std::byte* scratch = temporaries + sizes_.scratch_bytes;
    if (uses_stack_ && runs_as_contraction(position)) {
      scratch = LAMINA_ON_STACK(std::byte, stage_bytes_);
      context.room_bytes -= stage_bytes_;
    }
    context.room_bytes = greatest(context.room_bytes, least_room_bytes);
    step.forms[static_cast<int>(forms_[position])](context, threads_, scratch);
  }

  const compiled_plan* layer_;  // in the form that runs
  const arguments& values_;
  const launcher& threads_;
  binding sizes_;
  std::byte* scheduled_ = nullptr;
  std::int64_t stage_bytes_ = 0;
  pattern forms_[max_stages];
  bool uses_stack_ = true;
};

[[gnu::noinline]] inline void execute(const compiled_plan& layer, const arguments& values,
                                      const launcher& threads, std::span<std::byte> scratch = {}) {
  const float_mode_scope mode;
  execution(layer, values, threads, LAMINA_ON_STACK(std::byte, layer.execution_bytes),
            threads.may_allocate ? SIZE_MAX : scratch.size())
      .run(scratch);
}

// For a call on the calling thread.
[[gnu::noinline]] inline std::int64_t scratch_bytes(const compiled_plan& layer, const arguments& values) {
  const float_mode_scope mode;
  return execution(layer, values, {}, LAMINA_ON_STACK(std::byte, layer.execution_bytes)).scratch_bytes();
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
