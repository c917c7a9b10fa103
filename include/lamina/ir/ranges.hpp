#pragma once

#include <cstdint>

#include <lamina/ir/program.hpp>
#include <lamina/support/integers.hpp>

namespace lamina::detail {
inline namespace LAMINA_ISA {

constexpr range hull(range a, range b) { return {least(a.low, b.low), greatest(a.high, b.high)}; }
constexpr range between(std::int64_t a, std::int64_t b) { return {least(a, b), greatest(a, b)}; }

// The least 2^n - 1 that is at least `value`.
constexpr std::int64_t all_ones_over(std::int64_t value) {
  return value == 0 ? 0 : INT64_MAX >> (__builtin_clzll(static_cast<std::uint64_t>(value)) - 1);
}

constexpr range product_range(range a, range b) {
  std::int64_t corners[4] = {};
  if (product_overflows(a.low, b.low, corners[0]) || product_overflows(a.low, b.high, corners[1]) ||
      product_overflows(a.high, b.low, corners[2]) || product_overflows(a.high, b.high, corners[3])) {
    return range_of(type::i64);
  }
  return hull(between(corners[0], corners[1]), between(corners[2], corners[3]));
}

constexpr range quotient_range(range a, range b) {
  if (b.low <= 0 && b.high >= 0) return hull(hull(a, {-a.high, -a.low}), {0, 0});
  return hull(between(floor_divide(a.low, b.low), floor_divide(a.low, b.high)),
              between(floor_divide(a.high, b.low), floor_divide(a.high, b.high)));
}

constexpr range remainder_range(range a, range b) {
  if (b.low > 0 && b.low == b.high && floor_divide(a.low, b.low) == floor_divide(a.high, b.low)) {
    const std::int64_t base = floor_divide(a.low, b.low) * b.low;
    return {a.low - base, a.high - base};
  }
  return {least(0, b.low + 1), greatest(0, b.high - 1)};
}

// Bounds on an integer operation as if nothing wrapped, or all of int64 where none are known.
// In a select, `a` and `b` are the two values.
constexpr range unwrapped_range(op code, range a, range b) {
  constexpr range unknown = range_of(type::i64);
  constexpr range safe{-(std::int64_t{1} << 61), std::int64_t{1} << 61};
  if (!includes(safe, a) || !includes(safe, b)) return unknown;
  const bool known_shift = b.low >= 0 && b.high < 32;
  switch (code) {
    case op::negate: return {-a.high, -a.low};
    case op::abs: return {greatest(0, greatest(a.low, -a.high)), greatest(a.high, -a.low)};
    case op::bit_not: return {~a.high, ~a.low};
    case op::add: return {a.low + b.low, a.high + b.high};
    case op::subtract: return {a.low - b.high, a.high - b.low};
    case op::multiply: return product_range(a, b);
    case op::divide: return quotient_range(a, b);
    case op::remainder: return remainder_range(a, b);
    case op::min: return {least(a.low, b.low), least(a.high, b.high)};
    case op::max: return {greatest(a.low, b.low), greatest(a.high, b.high)};
    case op::select: return hull(a, b);
    case op::bit_and:
      if (a.low < 0 && b.low < 0) return unknown;
      return {0, least(a.low < 0 ? b.high : a.high, b.low < 0 ? a.high : b.high)};
    case op::bit_or:
    case op::bit_xor:
      // The lesser operand changes only low bits, so f ^ 1 stays within an even extent.
      if (a.low < 0 || b.low < 0) return unknown;
      return {0, greatest(a.high, b.high) | all_ones_over(least(a.high, b.high))};
    case op::shift_left:
      return known_shift ? product_range(a, {std::int64_t{1} << b.low, std::int64_t{1} << b.high}) : unknown;
    case op::shift_right:
      if (!known_shift) return hull(a, {0, 0});
      return {least(a.low >> b.low, a.low >> b.high), greatest(a.high >> b.low, a.high >> b.high)};
    case op::convert:
    case op::narrow: return a;
    default: return unknown;
  }
}

// Bounds on an element-wise integer or boolean node; `operand(position)` gives those of its operands.
template <class Operand>
constexpr range range_after(const node& user, Operand&& operand) {
  const bool narrows = user.code == op::narrow || user.code == op::saturate;
  const range whole = range_of(narrows ? user.storage : user.result);
  if (user.result == type::boolean) return whole;
  const int first = user.code == op::select ? 1 : 0;
  const range a = operand(first);
  if (user.code == op::saturate) {
    return {least(greatest(a.low, whole.low), whole.high), greatest(least(a.high, whole.high), whole.low)};
  }
  const range result = unwrapped_range(user.code, a, arity(user.code) > 1 ? operand(first + 1) : range{0, 0});
  return includes(whole, result) ? result : whole;
}

// Whether a node is a varying int64 product of two values that an int32 holds, which takes one instruction.
constexpr bool multiplies_words(const program& code, const node& step) {
  return step.code == op::multiply && step.result == type::i64 && !step.uniform &&
         includes(range_of(type::i32), code.nodes[step.operands[0]].values) &&
         includes(range_of(type::i32), code.nodes[step.operands[1]].values);
}

}  // namespace LAMINA_ISA
}  // namespace lamina::detail
