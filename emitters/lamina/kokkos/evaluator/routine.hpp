// A phase together with its compiled loop body, in a form that code which is no template can run.
#pragma once

#include <initializer_list>
#include <utility>

#include <lamina/kokkos/evaluator/kernel.hpp>
#include <lamina/kokkos/evaluator/steady_loads.hpp>
#include <lamina/kokkos/evaluator/turning.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// What decides the least room in which some routines can run.
struct room_needs {
  int point_bytes = 1;  // the most of any of their phases
  bool derives = false;

  constexpr room_needs with(room_needs other) const {
    return {point_bytes < other.point_bytes ? other.point_bytes : point_bytes, derives || other.derives};
  }
};

struct routine;
struct derivation;

// Defined with the sweeper.
inline void derive_all(const routine& task, const derivation& where);

struct routine {
  const phase* work;
  void (*body)(const frame&);
  const copiers* movers;  // for each operand
  const routine* derived[max_derived];
  room_needs needs;
  decltype(&derive_all) derive;  // null without derived nodes, so that few files compile it
};

constexpr room_needs needs_of(std::initializer_list<const phase*> phases) {
  room_needs all;
  for (const phase* work : phases) all = all.with({work->point_bytes, work->derived_count != 0});
  return all;
}

template <const phase& Phase, class = std::make_integer_sequence<int, Phase.operands.size()>>
struct copiers_of;

template <const phase& Phase, int... Operand>
struct copiers_of<Phase, std::integer_sequence<int, Operand...>> {
  static constexpr copiers items[] = {
      copiers_for<Phase.operands[Operand].kind, Phase.operands[Operand].size, Phase.may_turn>()...};
};

template <const plan& Plan, int Id>
inline constexpr phase derived_phase = [] {
  phase made{.indices = Plan.code.nodes[Id].indices};
  made.want(Id, buffer_type(Plan.code.nodes[Id]), 0);
  made.finish(Plan.code, false);
  return made;
}();

constexpr int derived_node(const phase& work, int ordinal) {
  for (const operand& each : work.operands) {
    if (each.kind == operand_kind::derived && each.symbol == ordinal) return each.node;
  }
  return none;
}

template <const plan& Plan, const phase& Phase>
constexpr decltype(routine::body) body_of_phase() {
  if constexpr (!Phase.steady.empty()) {
    return [](const frame& loops) { run_with_steady_loads(Phase, &kernel<Plan, Phase>::run, loops); };
  } else {
    return &kernel<Plan, Phase>::run;
  }
}

template <const plan& Plan, const phase& Phase, class = std::make_integer_sequence<int, Phase.derived_count>>
struct compiled;

// The phase needs at least one operand.
template <const plan& Plan, const phase& Phase>
inline constexpr const routine& routine_of = compiled<Plan, Phase>::value;

template <const plan& Plan, const phase& Phase, int... Ordinal>
struct compiled<Plan, Phase, std::integer_sequence<int, Ordinal...>> {
  static constexpr routine value{
      &Phase,
      body_of_phase<Plan, Phase>(),
      copiers_of<Phase>::items,
      {&compiled<Plan, derived_phase<Plan, derived_node(Phase, Ordinal)>>::value...},
      needs_of({&Phase, &derived_phase<Plan, derived_node(Phase, Ordinal)>...}),
      sizeof...(Ordinal) == 0 ? nullptr : &derive_all};
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
