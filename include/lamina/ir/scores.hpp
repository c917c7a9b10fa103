// The terms in which chains are described. A chain is reductions along one index, its keys, whose terms are
// made of scores: the results of inner reductions, one for each key.
#pragma once

#include <lamina/ir/program.hpp>

namespace lamina::detail {

// Whether the node is a reduction along one index of something that holds scores. Reductions that are
// `staged` count as loads.
constexpr bool follows_scores(const program& code, int id, const node_set& staged = {}) {
  const node& each = code.nodes.items[id];
  if (!is_reduction(each.code) || count_of(each.bound) != 1 || staged.contains(id)) return false;
  for (const int inner : reductions_in_scope(code, body_of(code, id))) {
    if (!staged.contains(inner) && (code.nodes[inner].indices & each.bound) != 0) return true;
  }
  return false;
}

// The nodes in the scope of `roots` that are, or are made of, one of `sources`.
constexpr node_set made_of(const program& code, const node_set& roots, const node_set& sources) {
  node_set found{};
  for (const int id : scope_of(code, roots)) {
    if (sources.contains(id)) found.insert(id);
    if (is_reduction(code.nodes[id].code)) continue;
    for_each_input(code, id, [&](int input) {
      if (found.contains(input)) found.insert(id);
    });
  }
  return found;
}

// The parts of a reduction's term that are not known until all the keys have been seen.
constexpr node_set late_nodes(const program& code, int reduction, const node_set& staged = {}) {
  const node_set body = body_of(code, reduction);
  node_set earlier{};
  for (const int id : reductions_in_scope(code, body)) {
    if (code.nodes[id].bound == code.nodes[reduction].bound && follows_scores(code, id, staged))
      earlier.insert(id);
  }
  return made_of(code, body, earlier);
}

constexpr bool is_float_constant(const node& any, double value) {
  return any.code == op::constant && is_float(any.result) && any.constant.real == value;
}

// The operand of a product or quotient that is scaled by one which is neither late nor moves with `keys`; or
// none.
constexpr int scaled_operand(const program& code, int id, index_set keys, const node_set& late) {
  const node& each = code.nodes[id];
  const auto is_scale = [&](int position) {
    return !late.contains(each.operands[position]) &&
           (code.nodes[each.operands[position]].indices & keys) == 0;
  };
  if ((each.code == op::multiply || each.code == op::divide) && is_scale(1)) return 0;
  return each.code == op::multiply && is_scale(0) ? 1 : none;
}

// The nodes of exp(score - shift), perhaps with a scale inside. `peak` is the maximum of the scores, and
// `shift` is that, or 0 in place of -inf. A sum that is linear in such a weight can be taken with the maximum
// so far, and rescaled whenever that moves.
struct online_weight {
  int weight;
  int score;
  int shift;
  int peak;

  constexpr bool found() const { return weight != none; }
};

inline constexpr online_weight no_online_weight{none, none, none, none};

constexpr online_weight online_weight_at(const program& code, int id, index_set keys, const node_set& late) {
  if (code.nodes[id].code != op::exp) return no_online_weight;
  int inner = code.nodes[id].operands[0];
  for (int side = 0; (side = scaled_operand(code, inner, keys, late)) != none;)
    inner = code.nodes[inner].operands[side];
  const node& difference = code.nodes[inner];
  if (difference.code != op::subtract || late.contains(difference.operands[0])) return no_online_weight;
  const node& shift = code.nodes[difference.operands[1]];
  if (shift.code != op::select || !is_float_constant(code.nodes[shift.operands[1]], 0))
    return no_online_weight;
  const node& test = code.nodes[shift.operands[0]];
  const node& peak = code.nodes[shift.operands[2]];
  const bool is_own =
      peak.code == op::maximum && peak.bound == keys && peak.operands[0] == difference.operands[0];
  if (!is_own || test.code != op::equal || test.operands[0] != shift.operands[2] ||
      !is_float_constant(code.nodes[test.operands[1]], -__builtin_inf()))
    return no_online_weight;
  return {id, difference.operands[0], difference.operands[1], shift.operands[2]};
}

}  // namespace lamina::detail
