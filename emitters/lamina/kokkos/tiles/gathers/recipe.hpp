// What is compiled for a stage that gathers whole rows.
#pragma once

#include <utility>

#include <lamina/kokkos/evaluator/routine.hpp>
#include <lamina/kokkos/tiles/gathers/row_kernel.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::gathers {

struct part_recipe {
  const phase* rows;
  const routine* per_row;  // null if nothing is the same along a row
};

struct recipe {
  gathers::shape shape;
  part_recipe parts[2];
  void (*body)(const row_frame&);
};

template <const plan& Plan, const phase& Rows, int Along>
constexpr part_recipe compile_part() {
  if constexpr (per_row_phase<Plan, Rows, Along>.operands.empty()) {
    return {&Rows, nullptr};
  } else {
    return {&Rows, &routine_of<Plan, per_row_phase<Plan, Rows, Along>>};
  }
}

// Precondition: the stage is a gather.
template <const plan& Plan, int Stage>
inline constexpr recipe recipe_of =
    []<int... Result>(std::integer_sequence<int, Result...>) {
      constexpr shape found = shape_of(Plan.code, Plan.stages[Stage]);
      return recipe{found,
                    {compile_part<Plan, row_phase<Plan, Stage, part::terms>, found.along>(),
                     compile_part<Plan, row_phase<Plan, Stage, part::outputs>, found.along>()},
                    &row_kernel<Plan, Stage, found.along, Result...>::run};
    }(std::make_integer_sequence<
        int, reductions_in_scope(Plan.code, values_of(Plan.stages[Stage].stores)).size()>{});

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::gathers
