// Rewrites a sum that needs an earlier reduction along the same keys, so that both fit one pass. Whatever
// does not vary along the keys leaves the sum, and exp(score - anything) becomes an online_weight times a
// factor that leaves it too.
#pragma once

#include <lamina/ir/annotate.hpp>
#include <lamina/ir/rewrite.hpp>
#include <lamina/ir/scores.hpp>

namespace lamina::detail {

// One sum, whose inputs are in the program already.
class sum_separation {
 public:
  constexpr sum_separation(const program& code, program_builder& build, int sum)
      : code_(code), build_(build), sum_(code.nodes[sum]), late_(late_nodes(code, sum)) {}

  // Its value in the new form, or none if it does not separate.
  constexpr int run() {
    if (late_.empty() || !varies(sum_.operands[0])) return none;
    node inner = sum_;
    inner.operands[0] = varying_part(sum_.operands[0]);
    // A float that ends in an integer is multiplied in the order in which it was written.
    if (failed_ || weights_ != 1 || (sum_.strict && outside_.size() > 1)) return none;
    const int total = build_.add(inner);
    int value = total;
    for (node step : outside_) {
      for (int& operand : step.operands) operand = operand == the_sum ? value : operand;
      value = build_.add(step);
    }
    // A select may have left out every term, and then the factors, which need not be finite, do not count.
    return selects_terms_ ? operation(op::select, is_equal(total, 0), total, value) : value;
  }

 private:
  static constexpr int the_sum = -2;

  constexpr bool varies(int id) const { return (code_.nodes[id].indices & sum_.bound) != 0; }
  constexpr int constant(double value) { return build_.constant(sum_.result, {0, value}); }
  constexpr int operation(op code, int a, int b = none, int c = none) {
    return build_.operation(code, sum_.result, a, b, c);
  }
  constexpr int is_equal(int id, double value) {
    return build_.operation(op::equal, type::boolean, id, constant(value));
  }

  constexpr int fail() {
    failed_ = true;
    return sum_.operands[0];
  }

  // Applies a node to the sum, in place of its operand at `position`.
  constexpr int move_outside(node step, int position) {
    const int rest = varying_part(step.operands[position]);
    if (outside_.full()) return fail();
    step.operands[position] = the_sum;
    outside_.push_back(step);
    return rest;
  }

  constexpr int keep_inside(node step, int position) {
    step.operands[position] = varying_part(step.operands[position]);
    return build_.add(step);
  }

  // Precondition: the node varies.
  constexpr int varying_part(int id) {
    if (failed_ || !late_.contains(id)) return id;
    node each = code_.nodes[id];
    const auto [a, b, c] = each.operands;
    if (each.code == op::exp) return weight_for(a);
    if (each.code == op::negate) return move_outside(each, 0);
    if (each.code == op::multiply) {
      if (!varies(a) || !varies(b)) return move_outside(each, varies(a) ? 0 : 1);
      each.operands[0] = varying_part(a);
      return keep_inside(each, 1);
    }
    if (each.code == op::divide && varies(a)) {
      if (!varies(b)) return move_outside(each, 0);
      return late_.contains(b) ? fail() : keep_inside(each, 0);
    }
    if (each.code != op::select) return fail();
    const int kept = is_float_constant(code_.nodes[c], 0) ? 1 : 2;
    if (!is_float_constant(code_.nodes[each.operands[3 - kept]], 0) || !varies(each.operands[kept]))
      return fail();
    if (!varies(a)) return move_outside(each, kept);
    selects_terms_ = true;
    return late_.contains(a) ? fail() : keep_inside(each, kept);
  }

  // Adds each term of an exponent to `score`, or if it is late to `offset`.
  constexpr void sort_terms(int id, bool adds, int& score, int& offset, int depth = 0) {
    constexpr int deepest = 4;
    const node each = code_.nodes[id];
    if (!late_.contains(id) || !varies(id)) {
      int& total = late_.contains(id) ? offset : score;
      const bool is_positive = adds != late_.contains(id);  // The offset is subtracted.
      if (total == none) {
        total = is_positive ? id : operation(op::negate, id);
      } else {
        total = operation(is_positive ? op::add : op::subtract, total, id);
      }
    } else if (depth < deepest &&
               (each.code == op::add || each.code == op::subtract || each.code == op::negate)) {
      sort_terms(each.operands[0], adds != (each.code == op::negate), score, offset, depth + 1);
      if (each.code != op::negate)
        sort_terms(each.operands[1], adds == (each.code == op::add), score, offset, depth + 1);
    } else {
      fail();
    }
  }

  constexpr int weight_for(int exponent) {
    if (++weights_ > 1 || outside_.full()) return fail();
    return operation(op::exp, shifted(exponent, false));
  }

  constexpr int shifted(int exponent, bool is_scaled) {
    if (const int side = scaled_operand(code_, exponent, sum_.bound, late_); side != none) {
      node scaled = code_.nodes[exponent];
      scaled.operands[side] = shifted(scaled.operands[side], true);
      return build_.add(scaled);
    }
    int score = none, offset = none;
    sort_terms(exponent, true, score, offset);
    if (failed_) return exponent;
    node maximum = program_builder::blank(op::maximum, sum_.result, score);
    maximum.bound = sum_.bound;
    maximum.written_as = sum_.written_as;
    const int peak = build_.add(maximum);
    // With a scale of unknown sign, another offset might be what keeps the weights from overflowing.
    if (is_scaled && offset != peak) return fail();
    // For the peak itself the factor is 1, or NaN where that is not finite, as the terms then are.
    const int excess = operation(op::subtract, peak, offset);
    const int factor = offset == peak ? operation(op::add, constant(1), excess) : operation(op::exp, excess);
    outside_.push_back(program_builder::blank(op::multiply, sum_.result, the_sum, factor));
    return operation(op::subtract, score,
                     operation(op::select, is_equal(peak, -__builtin_inf()), constant(0), peak));
  }

  const program& code_;
  program_builder& build_;
  node sum_;
  node_set late_;
  fixed_vector<node, 8> outside_{};  // in the order in which they apply
  int weights_ = 0;
  bool selects_terms_ = false;
  bool failed_ = false;
};

// False if the tables filled up, which leaves the program unusable.
constexpr bool separate_sums(program& code) {
  program_builder build(code);
  int replaced[max_nodes] = {};
  for (int id = 0; id < code.nodes.size(); ++id) replaced[id] = id;
  for (const int id : reachable(code, values_of(code.stores))) {
    const int copy = replaced[id] =
        add_with_inputs(build, code, code.nodes[id], [&](int input) { return replaced[input]; });
    if (build.failed()) return false;
    if (code.nodes[copy].code != op::sum || !is_float(code.nodes[copy].result) || !follows_scores(code, copy))
      continue;
    if (const int separated = sum_separation(code, build, copy).run(); separated != none)
      replaced[id] = separated;
  }
  if (build.failed()) return false;
  for (store& each : code.stores) each.value = replaced[each.value];
  annotate(code);
  return true;
}

}  // namespace lamina::detail
