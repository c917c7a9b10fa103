// Forms that suit only some of a stage's calls, and need no scratch memory. A stage has at most one, which is
// asked first. The stage's other forms take the calls that it declines.
#pragma once

#include <lamina/kokkos/patterns/gather.hpp>
#include <lamina/kokkos/patterns/window.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// All null where a stage has none. Its functions need a stage that has points.
struct shortcut {
  pattern form;
  const char* method;  // for explain
  bool (*is_chosen)(const stage&, const call&);
  launcher (*team)(const stage&, const call&, const launcher&);
  void (*run)(const stage&, const call&, const launcher&);
};

// The three functions are those of the recipe's own namespace.
template <const auto& Recipe>
constexpr shortcut shortcut_for(pattern form, const char* method) {
  return {form, method,
          [](const stage& step, const call& context) { return is_chosen(Recipe, step, context); },
          [](const stage& step, const call& context, const launcher& threads) {
            return team_for(Recipe, step, context, threads);
          },
          [](const stage& step, const call& context, const launcher& threads) {
            run(Recipe, step, context, threads);
          }};
}

template <const plan& Plan, int Stage>
constexpr shortcut compile_shortcut() {
  if constexpr (Plan.stages[Stage].can_run_as(pattern::window)) {
    return shortcut_for<windows::compiled_window<Plan, Stage>::value>(
        pattern::window, "patches, with their borders filled in");
  } else if constexpr (gathers::shape_of(Plan.code, Plan.stages[Stage]).along != none) {
    return shortcut_for<gathers::recipe_of<Plan, Stage>>(pattern::map, "whole rows, fetched ahead");
  } else {
    return {};
  }
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
