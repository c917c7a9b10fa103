// Takes out of a float sum of products whatever does not vary along it: factors, divisors and signs. What
// stays is then a plain product, however the user grouped it.
//
// Other sums stay as they are written. They would gain little, and a user who scales each term of
// sum((x / m)^2) does so to keep it from overflowing.
#pragma once

#include <lamina/ir/annotate.hpp>
#include <lamina/ir/rewrite.hpp>

namespace lamina::detail {

// Which nodes of a program are plain products once they are opened. It adds nothing to the program.
class sum_survey {
 public:
  constexpr explicit sum_survey(const program& code) : code_(code) {}

  // Whether the node is a sum that hoisting changes into, or keeps as, a product of two different sides.
  constexpr bool is_worth_hoisting(int id) {
    const node& sum = code_.nodes.items[id];
    if (sum.code != op::sum || !is_float(sum.result) || sum.strict) return false;
    found_ = {};
    look_into(sum.operands[0], sum.bound, 0);
    return found_.changes && found_.has_two_sides;
  }

  // A value that is used twice is not opened, unless it is the whole term.
  constexpr bool opens(int id, index_set bound, int depth) {
    constexpr int deepest = 8;
    const node& each = code_.nodes[id];
    const bool is_link =
        each.code == op::multiply || each.code == op::divide || each.code == op::negate || is_plus_zero(id);
    if (!is_link || depth > deepest || !varies(id, bound)) return false;
    if (each.code == op::divide && !varies(each.operands[0], bound)) return false;
    return depth == 0 || !shared().contains(id);
  }

  constexpr bool varies(int id, index_set bound) const { return (code_.nodes[id].indices & bound) != 0; }

  // A sum starts from zero, so adding zero to its term changes no result, not even the sign of a zero.
  constexpr bool is_plus_zero(int id) const {
    const node& each = code_.nodes[id];
    return each.code == op::add && (is_zero(each.operands[0]) || is_zero(each.operands[1]));
  }
  constexpr bool is_zero(int id) const {
    return code_.nodes[id].code == op::constant && code_.nodes[id].constant.real == 0;
  }

 private:
  struct findings {
    bool changes = false;
    bool has_two_sides = false;
    index_set first_side = 0;
  };

  constexpr void look_into(int id, index_set bound, int depth) {
    const node& each = code_.nodes[id];
    if (!varies(id, bound)) {
      found_.changes = true;
    } else if (!opens(id, bound, depth)) {
      found_.has_two_sides =
          found_.has_two_sides || (found_.first_side != 0 && found_.first_side != each.indices);
      found_.first_side = each.indices;
    } else if (each.code == op::divide) {
      found_.changes = found_.changes || depth == 0 || !varies(each.operands[1], bound);
      look_into(each.operands[0], bound, depth + 1);
    } else {
      found_.changes = found_.changes || each.code == op::negate;
      for (int position = 0; position < arity(each.code); ++position)
        look_into(each.operands[position], bound, depth + 1);
    }
  }

  // Worked out on first use, since most layers never ask.
  constexpr const node_set& shared() {
    if (knows_shared_) return shared_;
    node_set once = values_of(code_.stores);
    for (const int user : reachable(code_, values_of(code_.stores))) {
      for_each_input(code_, user, [&](int input) { (once.contains(input) ? shared_ : once).insert(input); });
    }
    knows_shared_ = true;
    return shared_;
  }

  const program& code_;
  findings found_;
  node_set shared_{};
  bool knows_shared_ = false;
};

constexpr node_set sums_worth_hoisting(const program& code) {
  sum_survey survey(code);
  node_set found{};
  for (int id = 0; id < code.nodes.size(); ++id) {
    if (survey.is_worth_hoisting(id)) found.insert(id);
  }
  return found;
}

// Rewrites `code`, a copy of `written`. It then requires each hoisted sum to have a term: an infinite factor
// would make NaN of an empty one.
class hoisting {
 public:
  constexpr hoisting(const program& written, program& code)
      : written_(written), survey_(written), code_(code), build_(code) {}

  // False if the tables filled up, which leaves the program unusable.
  constexpr bool run(const node_set& sums) {
    index_set summed = 0;
    for (int id = 0; id < written_.nodes.size() && !build_.failed(); ++id) {
      const node& each = written_.nodes[id];
      replaced_[id] = sums.contains(id) ? hoist(each)
                                        : add_with_inputs(build_, written_, each,
                                                          [&](int input) { return replaced_[input]; });
      if (sums.contains(id)) summed |= each.bound;
    }
    for (const int index : members{summed}) {
      const int has_terms = build_.operation(op::less, type::boolean, build_.constant(type::i64, {}),
                                             long_extent(build_, code_, index));
      code_.requirements.push_back({has_terms, "a sum has no terms"});
    }
    if (build_.failed()) return false;
    for (store& each : code_.stores) each.value = replaced_[each.value];
    annotate(code_);
    return true;
  }

 private:
  struct outside_step {
    op code;
    int operand;  // none for a sign
  };

  constexpr int hoist(node sum) {
    outside_.count = 0;
    sum.operands[0] = varying_part(sum.operands[0], sum.bound, 0);
    int value = build_.add(sum);
    for (const outside_step& each : outside_)
      value = build_.operation(each.code, sum.result, value, each.operand);
    return value;
  }

  // Precondition: the node varies.
  constexpr int varying_part(int id, index_set bound, int depth) {
    if (outside_.size() + depth >= most_steps || !survey_.opens(id, bound, depth)) return replaced_[id];
    const node& each = written_.nodes[id];
    const auto inside = [&](int position) { return varying_part(each.operands[position], bound, depth + 1); };
    if (each.code == op::add) return inside(survey_.is_zero(each.operands[0]) ? 1 : 0);
    const int fixed = each.code == op::negate ? 1 : survey_.varies(each.operands[0], bound) ? 1 : 0;
    if (each.code == op::negate || !survey_.varies(each.operands[fixed], bound)) {
      const int rest = inside(1 - fixed);
      outside_.push_back({each.code, each.code == op::negate ? none : replaced_[each.operands[fixed]]});
      return rest;
    }
    const int left = inside(0);
    if (each.code == op::divide) return divided(left, replaced_[each.operands[1]]);
    return build_.operation(op::multiply, each.result, left, inside(1));
  }

  // A divisor that varies goes to a factor that has all its indices, so that the term is still a product.
  constexpr int divided(int dividend, int divisor) {
    node whole = build_[dividend];
    for (int position = 0; whole.code == op::multiply && position < 2; ++position) {
      if (!includes(build_[whole.operands[position]].indices, build_[divisor].indices)) continue;
      whole.operands[position] =
          build_.operation(op::divide, whole.result, whole.operands[position], divisor);
      return build_.add(whole);
    }
    return build_.operation(op::divide, whole.result, dividend, divisor);
  }

  static constexpr int most_steps = 32;

  const program& written_;
  sum_survey survey_;
  program& code_;
  program_builder build_;
  int replaced_[max_nodes] = {};
  fixed_vector<outside_step, most_steps> outside_{};
};

}  // namespace lamina::detail
