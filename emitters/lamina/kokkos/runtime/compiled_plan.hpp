// A plan with the code of every form that its stages can take.
#pragma once

#include <cstddef>
#include <utility>

#include <lamina/call/bind.hpp>
#include <lamina/call/forms.hpp>
#include <lamina/kokkos/patterns/chain.hpp>
#include <lamina/kokkos/patterns/contraction.hpp>
#include <lamina/kokkos/patterns/row.hpp>
#include <lamina/kokkos/patterns/table_map.hpp>
#include <lamina/kokkos/runtime/packing.hpp>
#include <lamina/kokkos/runtime/shortcuts.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// The loop bodies of an element-wise form. A window with no padding, which is the usual pooling, gets its
// own, which test no subscript.
template <class Bodies>
struct padding_variants {
  access_set padded;
  const Bodies* tested;
  const Bodies* untested;

  const Bodies& choose(const call& context) const {
    if (tested == untested) return *tested;
    for (const int each : padded) {
      if (!stays_inside(context.code, context.sizes, each)) return *tested;
    }
    return *untested;
  }
};

inline pattern form_of_contraction(const stage& step, const call& context) {
  const pattern by_size = form_for(step, context.sizes, tuning::small_products);
  return by_size != step.kind && contraction::has_packed_factor(step, context) ? step.kind : by_size;
}

// A form that the stage cannot take is all null. Each names the function that runs it, so that a file
// compiles only the patterns that its layers have.
struct compiled_stage {
  struct {
    padding_variants<routine> bodies;
    bool has_table;
    decltype(&run_map) run;
  } map;
  struct {
    padding_variants<row_routines> bodies;
    decltype(&run_row) run;
    decltype(&lay_out_columns) lay_out;  // null without columns
  } row;
  struct {
    const contraction::recipe* recipe;
    decltype(&form_of_contraction) choose_form;
    decltype(&contraction::scratch_for) scratch;
    decltype(&contraction::run<false>) run;
    std::size_t schedule_bytes;
  } product;
  struct {
    const chains::recipe* recipe;
    decltype(&chains::scratch_for) scratch;
    decltype(&chains::run) run;
    decltype(&chains::method_of) method;
  } chain;
  shortcut_list shortcuts;

  // The first that takes the call, or none. A packed factor keeps a contraction in its panels.
  int choose_shortcut(const stage& step, const call& context) const {
    if (shortcuts.empty() || context.sizes.points(step.outer) == 0) return none;
    for (int each = 0; each < shortcuts.size(); ++each) {
      const shortcut& own = shortcuts[each];
      // A window keeps the promise of a packed copy by itself.
      if (step.kind == pattern::contraction && !own.reads_packed &&
          contraction::has_packed_factor(step, context, own.form != pattern::window))
        continue;
      if (own.is_chosen(step, context)) return each;
    }
    return none;
  }
};

constexpr access_set padded_affine_accesses(const program& code, const stage& step) {
  access_set found{};
  for (const int each : step.accesses) {
    if (is_padded_affine(code.accesses[each])) found.insert(each);
  }
  return found;
}

template <const plan& Plan, int Stage>
constexpr compiled_stage compile_stage() {
  constexpr const stage& step = Plan.stages[Stage];
  constexpr access_set padded = padded_affine_accesses(Plan.code, step);
  constexpr bool has_padding = !padded.empty();
  compiled_stage made{};
  if constexpr (step.kind == pattern::chain) {
    made.chain = {&chains::recipe_of<Plan, Stage>, &chains::scratch_for, &chains::run, &chains::method_of};
  } else if constexpr (is_ordered(step.kind)) {
    made.shortcuts.push_back(ordered_shortcut<Plan, Stage>());
  } else {
    made.shortcuts = compile_shortcuts<Plan, Stage>();
  }
  if constexpr (step.can_run_as(pattern::map)) {
    made.map.bodies = {padded, &routine_of<Plan, map_phase<Plan, Stage>>,
                       &routine_of<Plan, map_phase<Plan, Stage, has_padding>>};
    constexpr bool has_table = maps_bytes(step, map_phase<Plan, Stage>);
    made.map.has_table = has_table;
    if constexpr (has_table) {
      made.map.run = &run_table_map;
    } else {
      made.map.run = &run_map;
    }
  }
  if constexpr (step.can_run_as(pattern::row)) {
    made.row.bodies = {padded, &compiled_row<Plan, Stage, false>::value,
                       &compiled_row<Plan, Stage, has_padding>::value};
    if constexpr (step.row.columns.empty()) {
      made.row.run = &run_row;
    } else {
      made.row.run = &run_row_with_columns;
      made.row.lay_out = &lay_out_columns;
    }
  }
  if constexpr (step.kind == pattern::contraction) {
    constexpr const contraction::recipe& recipe = contraction::recipe_of<Plan, Stage>;
    made.product = {&recipe, &form_of_contraction, &contraction::scratch_for,
                    &contraction::run < step.contraction.fold != none >,
                    contraction::schedule::bytes_for(recipe)};
  }
  return made;
}

// A plan in a form that code which is no template can run.
struct compiled_plan {
  const plan& steps;
  const compiled_stage* stages;
  const contraction::packing_site* sites;  // for each argument
  status (*bind)(const program&, const arguments&, binding&);
  // Null if the layer has no such plan.
  const compiled_plan* canonical;
  const compiled_plan* chained;
  const char* (*bind_canonical)(const program&, const arguments&, binding&);
  // What call_choices keeps: its binding's accesses, and the schedule of a stage that is the only one.
  std::size_t choices_bytes;
};

template <const plan& Plan, class = std::make_integer_sequence<int, Plan.stages.size()>>
struct compiled_stages;

template <const plan& Plan, int... Stage>
struct compiled_stages<Plan, std::integer_sequence<int, Stage...>> {
#if defined(__CUDA_ARCH__)  // nvcc reads a file once more for the device, which runs none of this.
  static constexpr compiled_stage items[] = {(static_cast<void>(Stage), compiled_stage{})...};
#else
  static constexpr compiled_stage items[] = {compile_stage<Plan, Stage>()...};
#endif
};

// Calls of attention are so seldom staged that its canonical stages are not worth the time to compile.
constexpr bool is_attention(const plan& written) {
  if (!written.has_chained) return false;
  for (const stage& step : written.chained->stages) {
    if (step.kind == pattern::chain && !step.chain.is_attention()) return false;
  }
  return true;
}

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
                       nullptr,
                       sizeof(bound_access) * static_cast<std::size_t>(Plan.code.accesses.size()) +
                           (Plan.stages.size() == 1 ? stages[0].product.schedule_bytes : 0)};
    const auto make_room_for = [&](const compiled_plan& other) {
      if (other.choices_bytes > made.choices_bytes) made.choices_bytes = other.choices_bytes;
      return &other;
    };
    if constexpr (Plan.has_canonical && !is_attention(Plan))
      made.canonical = make_room_for(compiled_for<*Plan.canonical>::value);
    if constexpr (Plan.has_chained) made.chained = make_room_for(compiled_for<*Plan.chained>::value);
    if constexpr (Plan.has_canonical || Plan.has_chained) made.bind_canonical = &bind_canonical_into;
    return made;
  }

  static constexpr compiled_plan value = make();
};

template <const plan& Plan>
inline constexpr const compiled_plan& compiled_of = compiled_for<Plan>::value;

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
