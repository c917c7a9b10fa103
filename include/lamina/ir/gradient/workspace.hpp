// The program into which a gradient is written, with arithmetic that folds what is known.
#pragma once

#include <cstdint>

#include <lamina/ir/gradient/names.hpp>
#include <lamina/ir/rewrite.hpp>
#include <lamina/support/integers.hpp>

namespace lamina::detail {

// In place of a condition, `none` is one that always holds.
class gradient_workspace : public program_builder {
 public:
  constexpr explicit gradient_workspace(program& code) : program_builder(code), code_(code) {
    for (const requirement& each : code.requirements) assume(each.condition);
  }

  constexpr program& code() const { return code_; }
  constexpr index_set indices_of(int id) const { return (*this)[id].indices; }

  constexpr int whole(std::int64_t value) { return constant(type::i32, {value, 0}); }
  constexpr int real(type held, double value) { return constant(held, {0, rounded_to(held, value)}); }
  constexpr int index(int symbol) { return leaf(op::index, type::i32, symbol); }
  constexpr int axis_extent(int tensor, int axis) { return leaf(op::axis_extent, type::i32, tensor, axis); }

  constexpr bool is(int id, double value) const {
    const node& each = (*this)[id];
    if (each.code != op::constant) return false;
    return is_float(each.result) ? each.constant.real == value
                                 : static_cast<double>(each.constant.integer) == value;
  }

  // In the type of the first operand.
  constexpr int apply(op code, int a, int b = none) { return operation(code, (*this)[a].result, a, b); }

  constexpr int plus(int a, int b) { return is(a, 0) ? b : is(b, 0) ? a : folded(op::add, a, b); }
  constexpr int minus(int a, int b) { return is(b, 0) ? a : a == b ? whole(0) : folded(op::subtract, a, b); }
  constexpr int times(int a, int b) { return is(a, 1) ? b : is(b, 1) ? a : folded(op::multiply, a, b); }
  constexpr int quotient(int a, int b) { return is(b, 1) ? a : folded(op::divide, a, b); }
  constexpr int remainder(int a, int b) { return is(b, 1) ? whole(0) : folded(op::remainder, a, b); }
  constexpr int folded(op code, int a, int b = none) {
    const range first = (*this)[a].values, second = b == none ? range{} : (*this)[b].values;
    if ((*this)[a].result != type::i32) return apply(code, a, b);
    const range values = unwrapped_range(code, first, second);
    const bool is_known = values.low == values.high && includes(range_of(type::i32), values);
    return is_known ? whole(values.low) : apply(code, a, b);
  }

  constexpr int test(op code, int a, int b = none) { return operation(code, type::boolean, a, b); }
  constexpr int both(int a, int b) {
    return a == none || a == b ? b : b == none ? a : test(op::bit_and, a, b);
  }
  constexpr int either(int a, int b) {
    if (a == none || b == none || is_opposite(a, b) || is_opposite(b, a)) return none;
    return a == b ? a : test(op::bit_or, a, b);
  }
  constexpr int opposite(int id) {
    return (*this)[id].code == op::bit_not ? (*this)[id].operands[0] : test(op::bit_not, id);
  }

  constexpr int choose(int condition, int a, int b) {
    if (condition == none) return a;
    if ((*this)[condition].code == op::bit_not) return choose(opposite(condition), b, a);
    return operation(op::select, (*this)[a].result, condition, a, b);
  }
  constexpr int zero_unless(int condition, int value) {
    return condition == none ? value : choose(condition, value, constant((*this)[value].result, {}));
  }

  // Whether 0 <= position < extent.
  constexpr int is_within(int position, int extent) {
    const range taken = (*this)[position].values;
    return both(taken.low >= 0 ? none : test(op::less_equal, whole(0), position),
                taken.high < (*this)[extent].values.low ? none : test(op::less, position, extent));
  }
  constexpr int clamped(int position, int tensor, int axis) {
    const int last = minus(axis_extent(tensor, axis), whole(1));
    return apply(op::max, apply(op::min, to_storage(op::saturate, type::i32, position), last), whole(0));
  }

  // By the node's range, or by the layer's requirements.
  constexpr bool is_positive(int id) const {
    for (const int fact : facts_) {
      const node& each = (*this)[fact];
      if (each.operands[1] != id || (*this)[each.operands[0]].code != op::constant) continue;
      if ((each.code == op::less || each.code == op::less_equal) &&
          (*this)[each.operands[0]].values.low >= (each.code == op::less ? 0 : 1))
        return true;
    }
    return (*this)[id].values.low > 0;
  }

  // Whether the index has the extent of the axis in every call that is accepted.
  constexpr bool spans(int symbol, int tensor, int axis) {
    for (const access& place : code_.accesses) {
      if (place.tensor == tensor && !place.padded() && place.axes[axis].kind == subscript_kind::bare &&
          (*this)[place.axes[axis].value].symbol == symbol)
        return true;
    }
    const int own = extent_of(symbol), other = axis_extent(tensor, axis);
    for (const int fact : facts_) {
      const auto [a, b, c] = (*this)[fact].operands;
      if ((*this)[fact].code == op::equal && ((a == own && b == other) || (a == other && b == own)))
        return true;
    }
    return own == other;
  }

  constexpr void require_once(int condition, const char* message) {
    if (condition == none || facts_.contains(condition)) return;
    facts_.insert(condition);
    require(condition, message);
  }

  // One of this extent that is not `taken`. It is new unless an earlier one was added for such a purpose.
  constexpr int index_of_extent(int extent, index_set taken) {
    for (const int symbol : members{added_ & ~taken}) {
      if (code_.indices[symbol].extent == extent) return symbol;
    }
    if (code_.indices.full()) {
      report(mistake_kind::too_large, "16 indices");
      return 0;
    }
    added_ |= only(code_.indices.size());
    return code_.indices.push_back(
        {.name = added_index_names[code_.indices.size()], .extent = extent, .is_derived = true});
  }

  // An index of the same extent that is not `taken`.
  constexpr int twin_of(int symbol, index_set taken) {
    for (const access& place : code_.accesses) {
      for (int axis = 0; axis < place.rank && !place.padded(); ++axis) {
        if (place.axes[axis].kind != subscript_kind::bare) continue;
        const int other = (*this)[place.axes[axis].value].symbol;
        if (!has(taken, other) && other != symbol && spans(symbol, place.tensor, axis)) return other;
      }
    }
    return index_of_extent(extent_of(symbol), taken | only(symbol));
  }

  constexpr bool has_reduction(int id) const { return !reductions_in_scope(code_, just(id)).empty(); }

 private:
  constexpr bool is_opposite(int a, int b) const {
    return (*this)[a].code == op::bit_not && (*this)[a].operands[0] == b;
  }

  constexpr void assume(int condition) {
    facts_.insert(condition);
    if ((*this)[condition].code != op::bit_and) return;
    assume((*this)[condition].operands[0]);
    assume((*this)[condition].operands[1]);
  }

  program& code_;
  node_set facts_{};
  index_set added_ = 0;
};

}  // namespace lamina::detail
