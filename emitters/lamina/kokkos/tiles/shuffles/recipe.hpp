// What is compiled for a map whose computed subscripts move values about within a row, as resizing, RoPE and
// pixel shuffles do. Such subscripts repeat from line to line, so they are worked out once for a tile.
#pragma once

#include <lamina/kokkos/evaluator/routine.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::shuffles {

inline constexpr int max_loads = 8;

// Those that lack an index are derived, and so are seldom evaluated anyway.
constexpr fixed_vector<int, max_loads> shuffled_loads(const program& code, const stage& step) {
  fixed_vector<int, max_loads> found{};
  if (step.kind != pattern::map || step.value_indices == 0 || count_of(step.outer) < 2) return found;
  for (const int id : scope_of(code, values_of(step.stores))) {
    const node& each = code.nodes[id];
    if (each.code != op::load || each.indices != step.outer || found.full()) continue;
    const access& place = code.accesses[each.symbol];
    if (!place.padded() && place.rank > 0 && place.evaluates(place.rank - 1) && size_of(each.result) == 4)
      found.push_back(id);
  }
  return found;
}

// The indices that a subscript combines with `index` other than by adding.
constexpr index_set coupled_with(const program& code, int subscript, int index) {
  const auto is_linear = [&](const node& each) { return is_linear_step(code, each); };
  index_set found = 0;
  for (const int id :
       reachable(code, just(subscript), [&](int each) { return !is_linear(code.nodes[each]); })) {
    const node& term = code.nodes[id];
    if (!is_linear(term) && has(term.indices, index)) found |= term.indices;
  }
  return found;
}

struct shuffled_load {
  int access;
  int subscripts[max_rank];        // the buffer of each computed one
  index_set coupled[max_indices];  // with each index, in any of those
};

struct recipe {
  fixed_vector<shuffled_load, max_loads> loads;
  int subscript_count;
  const routine* subscripts;
  const routine*
      by_tables;  // is given two buffers for each load: its vectors' shuffles, and its lines' places
  const routine* plain;
  index_set subscript_indices = 0;  // of those that are computed
};

template <const plan& Plan, int Stage>
inline constexpr phase subscripts_phase = [] {
  const program& code = Plan.code;
  phase made{.indices = Plan.stages[Stage].outer};
  for (const int id : shuffled_loads(code, Plan.stages[Stage])) {
    for_each_input(code, id, [&](int subscript) {
      if (!made.roots.contains(subscript)) made.want(subscript, type::i32, made.operands.size());
    });
  }
  made.finish(code, false);
  return made;
}();

template <const plan& Plan, int Stage>
inline constexpr phase tables_phase = [] {
  phase made{.indices = Plan.stages[Stage].outer};
  for (const int id : shuffled_loads(Plan.code, Plan.stages[Stage])) made.shuffle(id, made.operands.size());
  for (const auto& output : Plan.stages[Stage].stores) made.write(Plan.code, output);
  made.finish(Plan.code);
  return made;
}();

constexpr shuffled_load describe_load(const program& code, int id, const phase& subscripts) {
  shuffled_load found{code.nodes[id].symbol, {}, {}};
  const access& place = code.accesses[found.access];
  for (int axis = 0; axis < place.rank; ++axis) {
    if (!place.evaluates(axis)) continue;
    const int subscript = place.axes[axis].value;
    while (subscripts.operands[found.subscripts[axis]].node != subscript) ++found.subscripts[axis];
    for (const int index : members{place.indices})
      found.coupled[index] |= coupled_with(code, subscript, index);
  }
  return found;
}

// `Plain` is the stage's phase as an ordinary map.
template <const plan& Plan, int Stage, const phase& Plain>
inline constexpr recipe recipe_of = [] {
  recipe made{{},
              subscripts_phase<Plan, Stage>.roots.size(),
              &routine_of<Plan, subscripts_phase<Plan, Stage>>,
              &routine_of<Plan, tables_phase<Plan, Stage>>,
              &routine_of<Plan, Plain>};
  for (const int id : shuffled_loads(Plan.code, Plan.stages[Stage]))
    made.loads.push_back(describe_load(Plan.code, id, subscripts_phase<Plan, Stage>));
  for (const int id : subscripts_phase<Plan, Stage>.roots)
    made.subscript_indices |= Plan.code.nodes[id].indices;
  return made;
}();

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::shuffles
