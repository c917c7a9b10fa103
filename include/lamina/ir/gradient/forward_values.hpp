// The values of the forward pass, as the gradient uses them. Most are simply recomputed.
#pragma once

#include <lamina/ir/gradient/keeper.hpp>
#include <lamina/ir/gradient/terms.hpp>
#include <lamina/ir/scores.hpp>

namespace lamina::detail {

class forward_values {
 public:
  // `compared` are the maxima and minima that get a gradient, and `idle` those that need none.
  constexpr forward_values(gradient_workspace& build, value_keeper& keeper, term_algebra& terms,
                           const node_set& compared, const node_set& idle)
      : build_(build), keeper_(keeper), terms_(terms), compared_(compared), idle_(idle) {}

  // The results of a chain are kept, since the gradient's own chains run along other indices.
  constexpr int of(int id) {
    if (used_[id] != 0) return used_[id] - 1;
    const bool is_kept = (ends_a_chain(id) || (compared_.contains(id) && slides(id))) && keeper_.can_keep(id);
    const int value = is_kept || compared_.contains(id) ? fused(id) : add(with_operands(id), id);
    used_[id] = (is_kept ? keeper_.keep(value) : value) + 1;
    if (build_[id].code == op::exp && is_below_its_peak(build_[id].operands[0])) terms_.vouch_for(value);
    return used_[id] - 1;
  }

  // The node with the operands that the gradient uses.
  constexpr node with_operands(int id) {
    if (compared_.contains(id)) return build_[fused(id)];
    node copy = build_[id];
    for (int position = 0; position < arity(copy.code); ++position)
      copy.operands[position] = of(copy.operands[position]);
    // Where every score is masked, the weights are then 0 rather than NaN.
    if (subtracts_its_peak(build_[id])) {
      const int is_empty =
          build_.test(op::equal, copy.operands[1], build_.real(copy.result, -__builtin_inf()));
      copy.operands[1] = build_.choose(is_empty, build_.real(copy.result, 0), copy.operands[1]);
    }
    return copy;
  }

 private:
  constexpr int add(const node& copy, int id) {
    if (copy.code != op::load) return arity(copy.code) == 0 ? id : build_.add(copy);
    return add_with_inputs(build_, build_.code(), copy, [&](int input) { return of(input); });
  }

  // With a chain's reductions left in one piece.
  constexpr int fused(int id) {
    if (fused_[id] != 0) return fused_[id] - 1;
    const node each = build_[id];
    int value = id;
    if (compared_.contains(id)) {
      // A value that is computed twice may be rounded in two ways, and then miss its own maximum.
      node copy = each;
      copy.operands[0] = of(each.operands[0]);
      if (!is_repeatable(copy.operands[0]) && keeper_.can_keep(copy.operands[0]))
        copy.operands[0] = keeper_.share(copy.operands[0]);
      value = build_.add(copy);
    } else if (!is_leaf(each.code)) {
      value = add_with_inputs(build_, build_.code(), each, [&](int input) { return fused(input); });
    }
    fused_[id] = value + 1;
    return value;
  }

  constexpr bool is_repeatable(int id) const {
    bool multiplies = false, adds = false;
    for (const int part : scope_of(build_.code(), just(id))) {
      const node& each = build_[part];
      if (!is_float(each.result)) continue;
      if (is_reduction(each.code) || needs_floats(each.code) || each.code == op::divide) return false;
      multiplies = multiplies || each.code == op::multiply;
      adds = adds || each.code == op::add || each.code == op::subtract;
    }
    return !multiplies || !adds;
  }

  constexpr bool ends_a_chain(int id) const {
    const program& code = build_.code();
    if (!is_float(build_[id].result) || is_ordered(build_[id].code) || !follows_scores(code, id))
      return false;
    for (const int inner : reductions_in_scope(code, body_of(code, id))) {
      if (!keeper_.is_small(build_.indices_of(inner))) return true;
    }
    return false;
  }

  // Whether it is over a window. The count of its ties is then a window too, once it is kept.
  constexpr bool slides(int reduction) const {
    const program& code = build_.code();
    for (const int id : scope_of(code, body_of(code, reduction))) {
      for (int axis = 0; build_[id].code == op::load && axis < code.accesses[build_[id].symbol].rank;
           ++axis) {
        const index_set own = build_.indices_of(code.accesses[build_[id].symbol].axes[axis].value);
        if ((own & build_[reduction].bound) != 0 && (own & ~build_[reduction].bound) != 0) return true;
      }
    }
    return false;
  }

  constexpr bool subtracts_its_peak(const node& each) const {
    if (each.code != op::subtract) return false;
    const int peak = each.operands[1];
    return idle_.contains(peak) && build_[peak].code == op::maximum &&
           build_[peak].operands[0] == each.operands[0] && ends_a_chain(peak);
  }

  constexpr bool is_below_its_peak(int exponent) const {
    const node& each = build_[exponent];
    const bool is_scaled =
        (each.code == op::multiply || each.code == op::divide) && build_[each.operands[1]].uniform;
    return subtracts_its_peak(is_scaled ? build_[each.operands[0]] : each);
  }

  gradient_workspace& build_;
  value_keeper& keeper_;
  term_algebra& terms_;
  node_set compared_;
  node_set idle_;
  int used_[max_nodes] = {};  // one more than each, or 0
  int fused_[max_nodes] = {};
};

}  // namespace lamina::detail
