// Recognises a stage that reads whole rows which computed subscripts pick, and divides it into phases.
#pragma once

#include <lamina/kokkos/evaluator/scopes.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::gathers {

// Each output is over all outer indices, as is each reduction, which runs over `taps` and holds no other.
// Whatever has the index `along` is made of loads that take it as their last subscript, and nowhere else.
struct shape {
  int along = none;
  index_set taps = 0;
};

constexpr bool is_picked_by_a_load(const program& code, const access& place) {
  for (int axis = 0; axis < place.rank; ++axis) {
    if (place.axes[axis].kind != subscript_kind::computed) continue;
    for (const int id : reachable(code, just(place.axes[axis].value))) {
      if (code.nodes[id].code == op::load) return true;
    }
  }
  return false;
}

// As in resizing with channels last. A smaller table, such as one of scales, is not worth a form of its own.
constexpr bool is_moved_whole(const stage& step, const access& place) {
  return step.kind == pattern::map && place.indices == step.outer;
}

// `along` is none if the stage is no gather.
constexpr shape shape_of(const program& code, const stage& step) {
  shape found;
  for (const int each : step.accesses) {
    const access& place = code.accesses[each];
    if (selects_rows(code, place) && (is_picked_by_a_load(code, place) || is_moved_whole(step, place)))
      found.along = code.nodes[place.axes[place.rank - 1].value].symbol;
  }
  if (found.along == none || !has(step.outer, found.along) || has(step.value_indices, found.along)) return {};
  if (step.kind == pattern::contraction && step.contraction.rows != 0) return {};
  for (const detail::store& output : step.stores) {
    if (code.accesses[output.target].indices != step.outer) return {};
  }
  const node_set tops = reductions_in_scope(code, values_of(step.stores));
  for (const int id : tops) {
    const node& each = code.nodes[id];
    const bool is_alike = each.indices == step.outer && (found.taps == 0 || found.taps == each.bound);
    if (!is_alike || !reductions_in_scope(code, body_of(code, id)).empty()) return {};
    found.taps = each.bound;
  }
  return found;
}

// A stage has two parts: the terms of its reductions, and the outputs.
enum class part : std::uint8_t { terms, outputs };

// For the loop body along a row. It is given the loads that have `along`, the reductions' results, and all
// else that does not change along the row, subscripts included.
template <const plan& Plan, int Stage, part Part>
inline constexpr phase row_phase = [] {
  const program& code = Plan.code;
  const stage& step = Plan.stages[Stage];
  const shape found = shape_of(code, step);
  const node_set results = reductions_in_scope(code, values_of(step.stores));
  phase made{.indices = step.outer | (Part == part::terms ? found.taps : 0)};
  if (Part == part::terms) {
    for (const int id : results) made.accumulate(code, id, none);
  } else {
    for (const auto& output : step.stores) made.write(code, output);
  }
  const auto varies = [&](int id) { return has(code.nodes[id].indices, found.along); };
  node_set subscripts{};
  for (const int id :
       reachable(code, made.roots, [&](int each) { return !varies(each) || results.contains(each); })) {
    const node& value = code.nodes[id];
    if (varies(id) && value.code == op::load)
      for_each_input(code, id, [&](int input) { subscripts.insert(input); });
    const bool is_given = varies(id) ? value.code == op::load || results.contains(id) : !value.uniform;
    if (is_given) made.give(id, buffer_type(value), none);
  }
  for (const int id : subscripts) {
    if (!made.leaves.contains(id)) made.give(id, type::i32, none);
  }
  made.finish(code, false);
  return made;
}();

// Whether an operand of a row phase has one value for a whole row.
constexpr bool is_per_row(const program& code, const operand& each, int along) {
  return each.kind == operand_kind::given && !has(code.nodes[each.node].indices, along);
}

// Evaluates those values. Each goes to the buffer that has the number of its operand.
template <const plan& Plan, const phase& Rows, int Along>
inline constexpr phase per_row_phase = [] {
  phase made{.indices = Rows.indices & ~only(Along)};
  for (int position = 0; position < Rows.operands.size(); ++position) {
    const operand& each = Rows.operands[position];
    if (is_per_row(Plan.code, each, Along)) made.want(each.node, each.storage, position);
  }
  made.finish(Plan.code, false);
  return made;
}();

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::gathers
