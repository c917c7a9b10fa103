// A reducer is the running state of a reduction: one or two values, and the rule that merges two states.
// A term is a state too, so the same rule takes in a term, joins lanes and joins the parts of a split row.
#pragma once

#include <cstdint>

#include <lamina/ir/program.hpp>

namespace lamina::detail {

enum class merge_rule : std::uint8_t {
  add,
  multiply,
  greatest,  // NaN if either is
  least,
  // (value, position): the greater value, where NaN beats all; of equal ones, the lesser position.
  first_greatest,
  // (m, s), where s is a sum of exp(x - m): the greater m, with each s scaled by exp(its own m - that).
  rescaled_sum,
};

struct reducer_state {
  merge_rule rule;
  fixed_vector<type, 2> values;
};

// For a sum, a product, a maximum or a minimum.
constexpr merge_rule merge_rule_of(op reduction) {
  if (reduction == op::sum) return merge_rule::add;
  if (reduction == op::prod) return merge_rule::multiply;
  return reduction == op::maximum ? merge_rule::greatest : merge_rule::least;
}

// For a node that is a reduction.
constexpr reducer_state reducer_of(const program& code, int id) {
  const node& each = code.nodes[id];
  const type term = code.nodes[each.operands[0]].result;
  if (each.code == op::argmax) return {merge_rule::first_greatest, {{term, type::i32}, 2}};
  return {merge_rule_of(each.code), {{term}, 1}};
}

// The element-wise operation by which a rule merges its first value.
constexpr op merging_operation(merge_rule rule) {
  if (rule == merge_rule::add) return op::add;
  if (rule == merge_rule::multiply) return op::multiply;
  return rule == merge_rule::least ? op::min : op::max;
}

// Above every position, since an extent that is used as a value fits 31 bits.
inline constexpr std::int32_t no_position = INT32_MAX;

// One value of the state that has taken in no term.
constexpr number empty_value(const reducer_state& state, int value) {
  if (value == 1) return {state.rule == merge_rule::first_greatest ? no_position : 0, 0};
  const bool is_real = is_float(state.values[0]);
  const range whole = range_of(state.values[0]);
  const op merge = merging_operation(state.rule);
  if (merge == op::max) return is_real ? number{0, -__builtin_inf()} : number{whole.low, 0};
  if (merge == op::min) return is_real ? number{0, __builtin_inf()} : number{whole.high, 0};
  return merge == op::add ? number{} : is_real ? number{0, 1} : number{1, 0};
}

// If the node is the sum of exp(e - m), and m is the maximum of e, the two can share one pass under the rule
// rescaled_sum. Returns that maximum, or none.
constexpr int rescaling_maximum(const program& code, int id) {
  const node& sum = code.nodes[id];
  if (sum.code != op::sum || code.nodes[sum.operands[0]].code != op::exp) return none;
  const node& difference = code.nodes[code.nodes[sum.operands[0]].operands[0]];
  if (difference.code != op::subtract) return none;
  const node& peak = code.nodes[difference.operands[1]];
  const bool is_own =
      peak.code == op::maximum && peak.operands[0] == difference.operands[0] && peak.bound == sum.bound;
  return is_own ? difference.operands[1] : none;
}

// The nodes of sum((term - mean) * (term - mean)), where the mean is the sum of the same terms, scaled.
struct deviations {
  int squares = none;
  int term = none;
  int mean = none;
  int sum = none;

  constexpr bool found() const { return squares != none; }
};

// Such squares can be gathered in the pass that finds the mean.
constexpr deviations deviations_of(const program& code, int id) {
  const node& squares = code.nodes[id];
  if (squares.code != op::sum || !is_float(squares.result)) return {};
  const node& square = code.nodes[squares.operands[0]];
  if (square.code != op::multiply || square.operands[0] != square.operands[1]) return {};
  const node& difference = code.nodes[square.operands[0]];
  if (difference.code != op::subtract) return {};
  const node& mean = code.nodes[difference.operands[1]];
  if ((mean.code != op::divide && mean.code != op::multiply) || !code.nodes[mean.operands[1]].uniform)
    return {};
  const node& sum = code.nodes[mean.operands[0]];
  if (sum.code != op::sum || sum.operands[0] != difference.operands[0] || sum.bound != squares.bound)
    return {};
  return {id, difference.operands[0], difference.operands[1], mean.operands[0]};
}

constexpr reducer_state rescaled_sum_of(const program& code, int sum) {
  return {merge_rule::rescaled_sum, {{code.nodes[sum].result, code.nodes[sum].result}, 2}};
}

}  // namespace lamina::detail
