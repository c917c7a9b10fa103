// How the nodes of a factor repeat along the depth of a sum. Weights in a block format come in *periods*:
// each is decoded as the one before it was, from the bytes that follow.
#pragma once

#include <cstdint>
#include <numeric>

#include <lamina/analysis/access_map.hpp>
#include <lamina/ir/arithmetic.hpp>

namespace lamina::detail {

inline constexpr int longest_period = 256;
inline constexpr int max_factor_nodes = 128;

// A position along the depth is outer * span + inner, or that of `inner` alone.
struct depth_indices {
  int outer = none;
  int inner = none;
  int span = 0;

  constexpr index_set all() const { return only(inner) | (outer == none ? 0 : only(outer)); }
  constexpr int along(int index, int position) const {
    return outer == none ? position : (index == outer ? position / span : position % span);
  }
};

// Some nodes with all that they need, in ascending order. Unlike `reachable`, it has every subscript.
struct factor_nodes {
  fixed_vector<std::int16_t, max_factor_nodes> ids{};
  bool fits = true;

  constexpr factor_nodes() = default;
  constexpr factor_nodes(const program& code, node_set wanted) {
    for (int id = wanted.last_before(max_nodes); id >= 0; id = wanted.last_before(id)) {
      const node& each = code.nodes[id];
      for_each_input(code, id, [&](int input) { wanted.insert(input); });
      for (int axis = 0; each.code == op::load && axis < code.accesses[each.symbol].rank; ++axis)
        wanted.insert(code.accesses[each.symbol].axes[axis].value);
    }
    fits = wanted.size() <= max_factor_nodes;
    for (const int id : fits ? wanted : node_set{}) ids.push_back(static_cast<std::int16_t>(id));
  }
};

// What a node does along the depth.
struct rhythm {
  // Whether it is an integer that follows from the position alone.
  bool is_positional;
  // It keeps its value over aligned runs of so many positions; 0 if over all.
  std::int64_t steady;
  // If `weight` is not 0, the node is weight * (position / steady % modulus). A modulus of 0 takes nothing
  // off.
  std::int64_t weight;
  std::int64_t modulus;
};

// A node that is its first operand divided by a literal, or the remainder of that.
struct literal_division {
  std::int64_t divisor = 0;
  bool is_remainder = false;
  int dividend = none;
};

class depth_survey {
 public:
  constexpr depth_survey(const program& code, const node_set& roots, depth_indices depth)
      : code_(code), depth_(depth), nodes_(code, roots) {
    for (const int id : nodes_.ids) rhythms_[id] = rhythm_of(code.nodes[id]);
  }

  constexpr const program& code() const { return code_; }
  constexpr depth_indices depth() const { return depth_; }
  constexpr const factor_nodes& nodes() const { return nodes_; }
  constexpr bool is_positional(int id) const { return rhythms_[id].is_positional; }
  constexpr bool is_steady(int id, int run) const { return rhythms_[id].steady % run == 0; }

  // By how much a positional node grows from one period to the next; `uneven` if that varies.
  static constexpr std::int64_t uneven = INT64_MIN;
  constexpr void find_growth(const factor_nodes& nodes, int period, std::int64_t (&growth)[max_nodes]) const {
    for (const int id : nodes.ids)
      growth[id] = is_positional(id) ? growth_of(code_.nodes[id], period, growth) : 0;
  }

  // Of the positional nodes, over the first period.
  constexpr void find_bounds(const factor_nodes& nodes, int period, range (&bounds)[max_nodes]) const {
    for (const int id : nodes.ids) {
      const node& each = code_.nodes[id];
      if (!is_positional(id)) continue;
      if (each.code == op::index) {
        bounds[id] = {0, depth_.along(each.symbol, period - 1)};
      } else {
        bounds[id] = each.code == op::constant
                         ? each.values
                         : range_after(each, [&](int place) { return bounds[each.operands[place]]; });
      }
    }
  }

  // Precondition: the node is positional, and `value_of(input)` gives its operands at that position.
  template <class Values>
  constexpr std::int64_t value_at(int id, int position, const Values& value_of) const {
    const node& each = code_.nodes.items[id];
    if (each.code == op::constant) return each.constant.integer;
    if (each.code == op::index) return depth_.along(each.symbol, position);
    const auto operand = [&](int place) {
      return number{place < arity(each.code) ? value_of(each.operands[place]) : 0, 0};
    };
    return evaluate(code_, each, operand(0), operand(1), operand(2)).integer;
  }

  constexpr bool changes_at(int id, int position) const {
    return position == 0 || (rhythms_[id].steady != 0 && position % rhythms_[id].steady == 0);
  }

 private:
  // 0 unless it is a small positive one.
  constexpr std::int64_t literal(int id) const {
    const node& each = code_.nodes[id];
    return each.code == op::constant && includes({1, 1 << 20}, each.values) ? each.constant.integer : 0;
  }

  constexpr literal_division division_in(const node& each) const {
    if (arity(each.code) != 2) return {};
    const int swapped = each.code == op::bit_and && literal(each.operands[0]) != 0 ? 1 : 0;
    const std::int64_t by = literal(each.operands[1 - swapped]);
    const int dividend = each.operands[swapped];
    if (each.code == op::divide || each.code == op::remainder)
      return {by, each.code == op::remainder, dividend};
    if (each.code == op::shift_right && by != 0 && by < 20) return {std::int64_t{1} << by, false, dividend};
    if (each.code == op::bit_and && by != 0 && (by & (by + 1)) == 0) return {by + 1, true, dividend};
    return {};
  }

  // The same for a product with a literal, which is then the `divisor`.
  constexpr literal_division multiple_in(const node& each) const {
    if (each.code == op::shift_left && literal(each.operands[1]) != 0 && literal(each.operands[1]) < 20)
      return {std::int64_t{1} << literal(each.operands[1]), false, each.operands[0]};
    if (each.code != op::multiply) return {};
    const int place = literal(each.operands[0]) != 0 ? 0 : 1;
    return {literal(each.operands[place]), false, each.operands[1 - place]};
  }

  constexpr rhythm rhythm_of(const node& each) const {
    if (each.code == op::index && has(depth_.all(), each.symbol))
      return each.symbol == depth_.outer ? rhythm{true, depth_.span, 1, 0} : rhythm{true, 1, 1, depth_.span};
    rhythm found{(each.code == op::constant || is_elementwise(each.code)) && !is_float(each.result), 0, 0, 0};
    const auto take_in = [&](int input) {
      found.is_positional = found.is_positional && is_positional(input);
      found.steady = std::gcd(found.steady, rhythms_[input].steady);
    };
    for (int place = 0; place < arity(each.code); ++place) take_in(each.operands[place]);
    for (int axis = 0; each.code == op::load && axis < code_.accesses[each.symbol].rank; ++axis)
      take_in(code_.accesses[each.symbol].axes[axis].value);
    return found.is_positional && arity(each.code) == 2 ? counting_rhythm(each, found) : found;
  }

  constexpr rhythm counting_rhythm(const node& each, rhythm otherwise) const {
    constexpr std::int64_t largest = 1 << 20;
    if (const literal_division part = division_in(each); part.divisor != 0) {
      const rhythm& whole = rhythms_[part.dividend];
      if (whole.weight != 1 || whole.modulus % part.divisor != 0 || whole.steady > largest) return otherwise;
      return part.is_remainder ? rhythm{true, whole.steady, 1, part.divisor}
                               : rhythm{true, whole.steady * part.divisor, 1, whole.modulus / part.divisor};
    }
    if (const literal_division times = multiple_in(each);
        times.divisor != 0 && rhythms_[times.dividend].weight == 1)
      return {true, otherwise.steady, times.divisor, rhythms_[times.dividend].modulus};
    // As in g * 32 + j.
    for (int place = 0; each.code == op::add && place < 2; ++place) {
      const rhythm &high = rhythms_[each.operands[place]], &low = rhythms_[each.operands[1 - place]];
      if (low.weight == 1 && low.modulus != 0 && high.weight == low.modulus &&
          high.steady == low.steady * low.modulus)
        return {true, low.steady, 1, low.modulus * high.modulus};
    }
    return otherwise;
  }

  constexpr std::int64_t growth_of(const node& each, int period, const std::int64_t* growth) const {
    if (each.code == op::index) {
      if (depth_.outer != none && period % depth_.span != 0) return uneven;
      return depth_.along(each.symbol, period);
    }
    bool grows = false;
    for (int place = 0; place < arity(each.code); ++place) {
      if (magnitude(greatest(growth[each.operands[place]], -INT32_MAX)) >= INT32_MAX) return uneven;
      grows = grows || growth[each.operands[place]] != 0;
    }
    if (!grows) return 0;
    if (each.code == op::add) return growth[each.operands[0]] + growth[each.operands[1]];
    if (each.code == op::subtract) return growth[each.operands[0]] - growth[each.operands[1]];
    if (const literal_division times = multiple_in(each); times.divisor != 0)
      return growth[times.dividend] * times.divisor;
    const literal_division part = division_in(each);
    if (part.divisor == 0 || growth[part.dividend] % part.divisor != 0) return uneven;
    return part.is_remainder ? 0 : growth[part.dividend] / part.divisor;
  }

  const program& code_;
  depth_indices depth_;
  factor_nodes nodes_;
  rhythm rhythms_[max_nodes] = {};
};

}  // namespace lamina::detail
