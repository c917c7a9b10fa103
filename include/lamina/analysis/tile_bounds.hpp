// Interval arithmetic on a mask, as further nodes of the program. From the least and greatest values that a
// few integers take along a tile's rows or along its keys, they tell whether the tile is empty, or full.
#pragma once

#include <lamina/ir/builder.hpp>

namespace lamina::detail {

// An int32 that moves with the rows or with the keys, but not both. `low` and `high` stand for its bounds in
// a tile, which an emitter finds and gives.
struct bounded_value {
  int value;
  int low;
  int high;
  bool is_along_keys;
};

inline constexpr int max_bounded_values = 6;

struct tile_bounds {
  fixed_vector<bounded_value, max_bounded_values> values;
  int may_hold;             // a boolean node, which is false only if the mask fails throughout the tile
  int must_hold;            // true only if it holds throughout
  bool favours_first_rows;  // whether they seem to have more keys than the last
};

class tile_bounder {
 public:
  constexpr tile_bounder(program_builder& build, index_set rows, index_set keys)
      : build_(build), rows_(rows), keys_(keys) {}

  constexpr tile_bounds of(int mask) {
    const interval truth = bounds(mask);
    found_.must_hold = truth.low;
    found_.may_hold = truth.high;
    found_.favours_first_rows = trend_of(mask) < 0;
    return found_;
  }

 private:
  // Nodes. Of a boolean, whether it holds everywhere, and whether it holds anywhere.
  struct interval {
    int low;
    int high;
  };

  constexpr int boolean(op code, int a, int b = none) { return build_.operation(code, type::boolean, a, b); }
  constexpr int integer(std::int64_t value, type held = type::i32) {
    return build_.constant(held, {value, 0});
  }

  constexpr interval anything(const node& each) {
    if (each.result == type::boolean) return {integer(0, type::boolean), integer(1, type::boolean)};
    return {integer(each.values.low), integer(each.values.high)};
  }

  // Precondition: the node is a boolean or an int32.
  constexpr interval bounds(int id) {
    const node each = build_[id];
    const bool by_row = (each.indices & rows_) != 0, by_key = (each.indices & keys_) != 0;
    if (!by_row && !by_key) return {id, id};
    // A node that is used twice is looked at twice, so the looks are counted.
    if (--looks_left_ < 0) return anything(each);
    const auto [a, b, c] = each.operands;
    if (each.result == type::boolean && each.code == op::bit_not) {
      const interval operand = bounds(a);
      return {boolean(op::bit_not, operand.high), boolean(op::bit_not, operand.low)};
    }
    if (each.result == type::boolean && (each.code == op::bit_and || each.code == op::bit_or)) {
      const interval left = bounds(a), right = bounds(b);
      return {boolean(each.code, left.low, right.low), boolean(each.code, left.high, right.high)};
    }
    if (is_comparison(each.code) && build_[a].result == type::i32) {
      const interval left = bounds(a);
      return compared(each.code, left, bounds(b));
    }
    if (by_row != by_key) return found_.values.full() ? anything(each) : measured(id, by_key);
    return each.result == type::i32 ? computed(each) : anything(each);
  }

  constexpr interval measured(int id, bool is_along_keys) {
    const int value = build_.convert(id, type::i32);
    const auto over_tile = [&](op code) {
      node extreme = program_builder::blank(code, type::i32, value);
      extreme.bound = is_along_keys ? keys_ : rows_;
      return build_.add(extreme);
    };
    const interval span{over_tile(op::minimum), over_tile(op::maximum)};
    bool is_new = true;
    for (const bounded_value& known : found_.values) is_new = is_new && known.value != value;
    if (is_new) found_.values.push_back({value, span.low, span.high, is_along_keys});
    return value == id
               ? span
               : interval{build_.convert(span.low, type::boolean), build_.convert(span.high, type::boolean)};
  }

  constexpr interval compared(op code, interval a, interval b) {
    if (code == op::less || code == op::less_equal)
      return {boolean(code, a.high, b.low), boolean(code, a.low, b.high)};
    const interval below = compared(op::less_equal, a, b), above = compared(op::less_equal, b, a);
    const interval equal{boolean(op::bit_and, below.low, above.low),
                         boolean(op::bit_and, below.high, above.high)};
    return code == op::equal ? equal
                             : interval{boolean(op::bit_not, equal.high), boolean(op::bit_not, equal.low)};
  }

  // What may wrap is worked out in 64 bits, and is unknown if it does.
  constexpr interval computed(const node& each) {
    const op code = each.code;
    if (code != op::add && code != op::subtract && code != op::negate && code != op::abs && code != op::min &&
        code != op::max)
      return anything(each);
    const type held = includes(each.values, range_of(type::i32)) ? type::i64 : type::i32;
    const auto operand = [&](int position) {
      const interval found = bounds(each.operands[position]);
      return interval{build_.convert(found.low, held), build_.convert(found.high, held)};
    };
    const auto apply = [&](op step, int a, int b = none) { return build_.operation(step, held, a, b); };
    const interval a = operand(0);
    interval result{};
    if (arity(code) == 2) {
      const interval b = operand(1);
      const bool turns = code == op::subtract;
      result = {apply(code, a.low, turns ? b.high : b.low), apply(code, a.high, turns ? b.low : b.high)};
    } else {
      result = {apply(op::negate, a.high), apply(op::negate, a.low)};
      if (code == op::abs) {
        const int nearest = apply(op::max, a.low, result.low);
        result = {apply(op::max, nearest, integer(0, held)), apply(op::max, a.high, result.high)};
      }
    }
    return held == type::i32 ? result : unless_wrapped(result);
  }

  constexpr interval unless_wrapped(interval exact) {
    const int from_least = boolean(op::less_equal, integer(INT32_MIN, type::i64), exact.low);
    const int fits =
        boolean(op::bit_and, from_least, boolean(op::less_equal, exact.high, integer(INT32_MAX, type::i64)));
    const auto or_else = [&](int value, std::int64_t limit) {
      const int narrow = build_.convert(value, type::i32);
      return build_.operation(op::select, type::i32, fits, narrow, integer(limit));
    };
    return {or_else(exact.low, INT32_MIN), or_else(exact.high, INT32_MAX)};
  }

  // 1 if the node rises with the rows, -1 if it falls, and 0 if that cannot be told. A condition rises where
  // it comes to hold.
  constexpr int trend_of(int id, int depth = 0) const {
    constexpr int deepest = 6;
    const node& each = build_[id];
    if ((each.indices & rows_) == 0 || depth > deepest) return 0;
    const auto of = [&](int position) { return trend_of(each.operands[position], depth + 1); };
    const auto sign = [](int value) { return (value > 0 ? 1 : 0) - (value < 0 ? 1 : 0); };
    switch (each.code) {
      case op::index: return 1;
      case op::convert: return of(0);
      case op::negate:
      case op::bit_not: return -of(0);
      case op::subtract: return sign(of(0) - of(1));
      case op::less:
      case op::less_equal: return sign(of(1) - of(0));
      case op::add:
      case op::bit_and:
      case op::bit_or: return sign(of(0) + of(1));
      default: return 0;
    }
  }

  program_builder& build_;
  index_set rows_;
  index_set keys_;
  tile_bounds found_{};
  int looks_left_ = 64;
};

}  // namespace lamina::detail
