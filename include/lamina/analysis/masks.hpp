// A mask is a condition under which alone a point counts: elsewhere the term of every reduction is one that
// changes nothing, such as 0 in a sum or -inf in a maximum.
#pragma once

#include <cstdint>
#include <initializer_list>

#include <lamina/ir/program.hpp>

namespace lamina::detail {

// What is known of a value where a condition fails. Any other value that it meets is taken to be finite.
enum class masked_value : std::uint8_t { unknown, zero, lowest, highest, positive, negative };

constexpr masked_value negated(masked_value value) {
  using enum masked_value;
  if (value == lowest || value == highest) return value == lowest ? highest : lowest;
  if (value == positive || value == negative) return value == positive ? negative : positive;
  return value;
}

constexpr bool is_infinite(masked_value value) {
  return value == masked_value::lowest || value == masked_value::highest;
}

constexpr masked_value masked_constant(const node& constant) {
  using enum masked_value;
  const double value =
      is_float(constant.result) ? constant.constant.real : static_cast<double>(constant.constant.integer);
  if (__builtin_isnan(value)) return unknown;
  if (value == 0) return zero;
  const masked_value size = __builtin_isinf(value) != 0 ? highest : positive;
  return value < 0 ? negated(size) : size;
}

constexpr masked_value masked_result(op code, masked_value a, masked_value b) {
  using enum masked_value;
  const auto scaled = [](masked_value value, masked_value scale) {
    if (value == zero) return is_infinite(scale) ? unknown : zero;
    if (!is_infinite(value) || (scale != positive && scale != negative)) return unknown;
    return scale == positive ? value : negated(value);
  };
  switch (code) {
    case op::convert:
    case op::narrow: return a == zero || is_infinite(a) ? a : unknown;
    case op::negate: return negated(a);
    case op::subtract: return masked_result(op::add, a, negated(b));
    case op::add:
      if (is_infinite(a) || is_infinite(b)) return a == negated(b) ? unknown : is_infinite(a) ? a : b;
      return a == zero && b == zero ? zero : unknown;
    case op::multiply: return scaled(a, b) != unknown ? scaled(a, b) : scaled(b, a);
    case op::divide: return is_infinite(b) && !is_infinite(a) ? zero : b == zero ? unknown : scaled(a, b);
    case op::exp: return a == lowest ? zero : a == highest ? highest : unknown;
    case op::max: return a == lowest || (a == zero && b == zero) ? b : b == lowest ? a : unknown;
    default: return unknown;
  }
}

// The conditions that make up a mask, each with the value that it has where a point counts.
class mask_conditions {
 public:
  struct condition {
    int id;
    bool value;
  };

  fixed_vector<condition, 4> parts{};
  // Uniform nodes by which an infinity is scaled. The mask is one only where they are positive and finite.
  node_set scales{};

  mask_conditions() = default;

  // `is_candidate(id)` says whether a condition can be known before the terms are.
  template <class IsCandidate>
  constexpr mask_conditions(const program& code, const node_set& reductions,
                            const IsCandidate& is_candidate) {
    node_set terms{};
    for (const int id : reductions) terms.insert(code.nodes[id].operands[0]);
    const node_set scope = scope_of(code, terms);
    for (const int user : scope) {
      const node& each = code.nodes[user];
      if (each.code != op::select && each.code != op::convert) continue;
      const int id = each.operands[0];
      if (code.nodes[id].result != type::boolean || is_known(id) || !is_candidate(id)) continue;
      for (const bool value : {true, false}) {
        if (parts.full() || is_known(id) || !all_vanish(code, reductions, scope, {id, !value})) continue;
        parts.push_back({id, value});
        assume(code, id, value);
      }
    }
  }

  constexpr bool is_known(int id) const { return hold_.contains(id) || fail_.contains(id); }
  constexpr bool holds(int id) const { return hold_.contains(id); }

  // The node that has the value of `id` wherever a point counts.
  constexpr int through(const program& code, int id) const {
    while (code.nodes[id].code == op::select && is_known(code.nodes[id].operands[0]))
      id = code.nodes[id].operands[holds(code.nodes[id].operands[0]) ? 1 : 2];
    return id;
  }

 private:
  constexpr void assume(const program& code, int id, bool value) {
    if (is_known(id)) return;
    (value ? hold_ : fail_).insert(id);
    const node& each = code.nodes[id];
    if (each.code == op::bit_not) assume(code, each.operands[0], !value);
    if (each.code != (value ? op::bit_and : op::bit_or)) return;
    assume(code, each.operands[0], value);
    assume(code, each.operands[1], value);
  }

  constexpr bool all_vanish(const program& code, const node_set& reductions, const node_set& scope,
                            condition given) {
    using enum masked_value;
    masked_value values[max_nodes] = {};
    node_set assumed = scales;
    for (const int id : scope) {
      const node& each = code.nodes[id];
      const auto of = [&](int position) {
        return position < arity(each.code) ? values[each.operands[position]] : unknown;
      };
      if (id == given.id) {
        values[id] = given.value ? positive : zero;
      } else if (each.code == op::constant) {
        values[id] = masked_constant(each);
      } else if (each.code == op::select) {
        const node& test = code.nodes[each.operands[0]];
        // As a ReLU takes its first branch at -inf.
        const bool is_lowest = test.code == op::less_equal && values[test.operands[0]] == lowest &&
                               values[test.operands[1]] != unknown;
        values[id] = each.operands[0] == given.id  ? of(given.value ? 1 : 2)
                     : is_lowest || of(1) == of(2) ? of(1)
                                                   : unknown;
      } else if (is_float(each.result)) {
        masked_value operands[] = {of(0), of(1)};
        for (int side = 0; side < 2 && (each.code == op::multiply || each.code == op::divide); ++side) {
          if (operands[side] != unknown || !is_infinite(operands[1 - side]) ||
              !code.nodes[each.operands[side]].uniform)
            continue;
          operands[side] = positive;
          assumed.insert(each.operands[side]);
        }
        values[id] = masked_result(each.code, operands[0], operands[1]);
      }
    }
    for (const int id : reductions) {
      const op code_of_it = code.nodes[id].code;
      const masked_value term = values[code.nodes[id].operands[0]];
      if (!(code_of_it == op::sum && term == zero) && !(code_of_it == op::maximum && term == lowest) &&
          !(code_of_it == op::minimum && term == highest))
        return false;
    }
    scales = assumed;
    return true;
  }

  node_set hold_{};
  node_set fail_{};
};

}  // namespace lamina::detail
