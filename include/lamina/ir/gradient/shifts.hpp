// Finds the maxima that only keep an exponential from overflowing, as a softmax's does. Adding anything to
// one changes no output, so it needs no gradient.
#pragma once

#include <cstdint>

#include <lamina/ir/scores.hpp>

namespace lamina::detail {

// Follows an addition to one node through the program.
class shift_analysis {
 public:
  constexpr shift_analysis(const program& code, int shift) : code_(code), shift_(shift) {
    responses_[shift] = {shifted, 1, 0, false};
    for (int id = shift + 1; id < code.nodes.size(); ++id) responses_[id] = response_of(code.nodes[id]);
  }

  constexpr bool changes_no_output() const {
    for (const store& each : code_.stores) {
      if (!is_kept(code_, each.target) && responses_[each.value].how != same) return false;
    }
    return true;
  }

 private:
  enum kind : std::uint8_t { same, shifted, scaled, unknown };

  // With d added, a node gains `rate` times d, or is multiplied by the exponential of that. The rate may have
  // one node as a further factor or divisor.
  struct response {
    kind how;
    double rate;
    int factor;  // one more than the node, or 0
    bool divides;
  };

  static constexpr response anything{unknown, 0, 0, false};

  static constexpr bool are_comparable(const response& a, const response& b) {
    return a.how == b.how && a.factor == b.factor && a.divides == b.divides;
  }
  static constexpr response reversed(response a) {
    a.rate = -a.rate;
    return a;
  }

  // Of a sum of shifted values, or a product of scaled ones.
  static constexpr response composed(kind how, response a, const response& b) {
    if (a.how == same) return b.how == how ? b : anything;
    if (a.how != how || (b.how != same && !are_comparable(a, b))) return anything;
    a.rate += b.how == same ? 0 : b.rate;
    return a.rate == 0 ? response{} : a;
  }

  // Of one of two values.
  static constexpr response common(const response& a, const response& b) {
    return are_comparable(a, b) && a.rate == b.rate ? a : anything;
  }

  constexpr response stretched(response a, int by, bool divides) const {
    if (responses_[by].how != same || a.factor != 0) return anything;
    return {shifted, a.rate, by + 1, divides};
  }

  constexpr response of_selection(int a, int b) const {
    const auto ignores = [&](int id, kind how) {
      const node& each = code_.nodes[id];
      return how == scaled ? is_float_constant(each, 0)
                           : each.code == op::constant && __builtin_isinf(each.constant.real) != 0;
    };
    if (ignores(a, responses_[b].how)) return responses_[b];
    return ignores(b, responses_[a].how) ? responses_[a] : common(responses_[a], responses_[b]);
  }

  constexpr response of_load(const access& place) const {
    const bool is_affected = (place.padded() && responses_[place.fill].how != same) ||
                             (code_.tensors[place.tensor].use == role::kept &&
                              responses_[first_store_to(code_, place.tensor).value].how != same);
    return is_affected ? anything : response{};
  }

  constexpr response of_reduction(const node& each, const response& body) const {
    const index_set varying =
        code_.nodes[shift_].indices | (body.factor == 0 ? 0 : code_.nodes[body.factor - 1].indices);
    if ((varying & each.bound) != 0 || each.code == op::prod) return anything;
    return each.code == op::maximum || each.code == op::minimum || body.how == scaled ? body : anything;
  }

  constexpr response response_of(const node& each) const {
    // Integers and conditions have no gradient, so for this purpose they stay as they are.
    if (!is_float(each.result)) return {};
    if (each.code == op::load) return of_load(code_.accesses[each.symbol]);
    const auto [left, right, third] = each.operands;
    bool is_affected = false;
    for (int position = 0; position < arity(each.code); ++position)
      is_affected = is_affected || responses_[each.operands[position]].how != same;
    if (!is_affected) return {};
    response a = responses_[left];
    const response b = right == none ? response{} : responses_[right];
    if (is_reduction(each.code)) return of_reduction(each, a);
    switch (each.code) {
      case op::convert:
      case op::narrow: return a;
      case op::negate: return a.how == shifted ? reversed(a) : a;
      case op::add: return a.how == scaled ? common(a, b) : composed(shifted, a, b);
      case op::subtract: return a.how == scaled ? common(a, b) : composed(shifted, a, reversed(b));
      case op::multiply:
        if (b.how == shifted) return stretched(b, left, false);
        return a.how == shifted ? stretched(a, right, false) : composed(scaled, a, b);
      case op::divide: return a.how == shifted ? stretched(a, right, true) : composed(scaled, a, reversed(b));
      case op::exp: a.how = a.how == shifted ? scaled : unknown; return a;
      case op::log: a.how = a.how == scaled ? shifted : unknown; return a;
      case op::select: return of_selection(right, third);
      default: return anything;
    }
  }

  const program& code_;
  int shift_;
  response responses_[max_nodes] = {};
};

// A maximum may first be kept finite, as by max(m, -1e30).
constexpr node_set idle_shifts(const program& code) {
  node_set extremes{}, idle{};
  for (int id = 0; id < code.nodes.size(); ++id) {
    const node& each = code.nodes.items[id];
    if (!is_float(each.result)) continue;
    bool is_extreme = each.code == op::maximum || each.code == op::minimum;
    if (each.code == op::select || each.code == op::max || each.code == op::min)
      for_each_input(code, id, [&](int input) { is_extreme = is_extreme || extremes.contains(input); });
    if (!is_extreme) continue;
    extremes.insert(id);
    if (shift_analysis(code, id).changes_no_output()) idle.insert(id);
  }
  return idle;
}

}  // namespace lamina::detail
