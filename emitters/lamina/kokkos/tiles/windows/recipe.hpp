// What is compiled for a window stage: the loop body over its taps, and the one that finishes each point.
#pragma once

#include <utility>

#include <lamina/kokkos/evaluator/routine.hpp>
#include <lamina/kokkos/tiles/windows/patch_copy.hpp>
#include <lamina/kokkos/tiles/windows/tap_kernel.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::windows {

// A load or an index that a loop body finds in a patch.
struct reading {
  int node;
  slab_copier copy;
  // In place of that, for a load with computed subscripts: what evaluates it, and each subscript's
  // affine_core.
  const routine* evaluate = nullptr;
  int cores[max_rank]{};
};

struct recipe {
  // First those under the reductions, in the order of that phase's operands. The rest are the padded loads
  // that the epilogue is given, after the reductions' results.
  const reading* readings;
  int reading_count;
  int tap_reading_count;
  int result_count;
  void (*reduce)(const tap_frame&);  // null in a stencil
  int block_lines;
  int tap_cost;
  const routine* epilogue;
  footprint finishing;  // the epilogue's

  room_needs needs() const {
    room_needs all = epilogue->needs;
    for (int each = 0; each < reading_count; ++each)
      all = readings[each].evaluate == nullptr ? all : all.with(readings[each].evaluate->needs);
    return all;
  }

  int result_bytes(int result) const { return epilogue->work->operands[result].size; }
};

// The nodes that the roots need, down to those that `is_wanted` picks and to reductions.
template <class IsWanted>
constexpr node_set leaves_under(const program& code, const node_set& roots, IsWanted is_wanted) {
  const auto is_leaf = [&](int id) { return is_wanted(code.nodes[id]) || is_reduction(code.nodes[id].code); };
  node_set found{};
  for (const int id : reachable(code, roots, is_leaf)) {
    if (is_wanted(code.nodes[id])) found.insert(id);
  }
  return found;
}

template <const plan& Plan, int Stage>
inline constexpr phase tap_phase = [] {
  const program& code = Plan.code;
  const stage& step = Plan.stages[Stage];
  const node_set results = reductions_in_scope(code, values_of(step.stores));
  node_set terms{};
  for (const int id : results) terms.insert(body_of(code, id));
  phase made{.indices = step.outer | step.window.taps};
  const auto is_read = [](const node& each) { return each.code == op::load || each.code == op::index; };
  for (const int id : leaves_under(code, terms, is_read))
    made.give(id, buffer_type(code.nodes[id]), made.operands.size());
  for (const int id : results) made.accumulate(code, id, made.operands.size());
  made.finish(code, false);
  return made;
}();

template <const plan& Plan, int Stage>
inline constexpr phase epilogue_phase = [] {
  const stage& step = Plan.stages[Stage];
  phase made{.indices = step.outer};
  const auto give_all = [&](const node_set& ids) {
    for (const int id : ids) made.give(id, buffer_type(Plan.code.nodes[id]), made.operands.size());
  };
  give_all(reductions_in_scope(Plan.code, values_of(step.stores)));
  give_all(leaves_under(Plan.code, values_of(step.stores), [](const node& each) {
    return each.code == op::load && Plan.code.accesses[each.symbol].padded();
  }));
  for (const auto& output : step.stores) made.write(Plan.code, output);
  made.finish(Plan.code);
  made.hold_loads_steady(Plan.code);
  return made;
}();

template <const plan& Plan, int Stage>
inline constexpr auto nodes_in_patches = [] {
  node_list found{};
  for (const phase* work : {&tap_phase<Plan, Stage>, &epilogue_phase<Plan, Stage>}) {
    for (const operand& each : work->operands) {
      if (each.kind == operand_kind::given && !is_reduction(Plan.code.nodes[each.node].code))
        found.push_back(each.node);
    }
  }
  return found;
}();

template <const plan& Plan, int Id>
constexpr reading reading_of() {
  if constexpr (Plan.code.nodes[Id].code == op::index) {
    return {Id, &count_slab};
  } else if constexpr (constexpr const access& place = Plan.code.accesses[Plan.code.nodes[Id].symbol];
                       !is_affine(place)) {
    reading found{Id, nullptr, &routine_of<Plan, derived_phase<Plan, Id>>};
    for (int axis = 0; axis < place.rank; ++axis)
      found.cores[axis] = place.evaluates(axis) ? affine_core(Plan.code, place.axes[axis].value) : none;
    return found;
  } else {
    return {Id, &copy_slab<element_of(Plan.code, Plan.code.nodes[Id].symbol)>};
  }
}

constexpr footprint finishing_footprint(const program& code, const stage& step, const phase& epilogue) {
  footprint found =
      footprint_of(code, epilogue.roots, [&](int id) { return is_reduction(code.nodes[id].code); });
  for (const detail::store& output : step.stores) found.accesses.insert(output.target);
  return found;
}

template <const plan& Plan, int Stage,
          class = std::make_integer_sequence<int, nodes_in_patches<Plan, Stage>.size()>>
struct compiled_window;

template <const plan& Plan, int Stage, int... Position>
struct compiled_window<Plan, Stage, std::integer_sequence<int, Position...>> {
  static constexpr reading readings[] = {reading_of<Plan, nodes_in_patches<Plan, Stage>[Position]>()...};

  static constexpr recipe value = [] {
    constexpr const stage& step = Plan.stages[Stage];
    constexpr const phase& taps = tap_phase<Plan, Stage>;
    constexpr const phase& epilogue = epilogue_phase<Plan, Stage>;
    const int results = reductions_in_scope(Plan.code, values_of(step.stores)).size();
    recipe made{readings,
                sizeof...(Position),
                taps.operands.size() - results,
                results,
                nullptr,
                1,
                taps.cost,
                &routine_of<Plan, epilogue_phase<Plan, Stage>>,
                finishing_footprint(Plan.code, step, epilogue)};
    if constexpr (step.window.taps != 0) {
      using body = tap_kernel<Plan, tap_phase<Plan, Stage>, step.window.sliding>;
      made.reduce = &body::run;
      made.block_lines = body::block_lines;
    }
    return made;
  }();
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::windows
