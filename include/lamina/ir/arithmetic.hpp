#pragma once

#include <cmath>
#include <cstdint>

#include <lamina/ir/builder.hpp>
#include <lamina/ir/program.hpp>
#include <lamina/support/isa.hpp>

namespace lamina::detail {
inline namespace LAMINA_ISA {

// The meaning of each element-wise operation, on one value. Those on integers are constant expressions.

constexpr std::int64_t saturated(number value, type from, type to) {
  const range whole = range_of(to);
  if (!is_float(from)) return least(greatest(value.integer, whole.low), whole.high);
  if (__builtin_isnan(value.real)) return 0;
  if (value.real <= static_cast<double>(whole.low)) return whole.low;
  return value.real >= static_cast<double>(whole.high) ? whole.high : static_cast<std::int64_t>(value.real);
}

constexpr number narrowed(number value, type storage) {
  if (storage == type::f16) return {0, half(static_cast<float>(value.real))};
  if (storage == type::bf16) return {0, bfloat16(static_cast<float>(value.real))};
  return is_float(storage) ? value : number{wrapped_to(storage, value.integer), 0};
}

constexpr number with_same_bits(number value, type to) {
  const auto low = static_cast<std::uint16_t>(value.integer);
  if (to == type::f16) return {0, __builtin_bit_cast(half, low)};
  if (to == type::bf16) return {0, __builtin_bit_cast(bfloat16, low)};
  if (to == type::f32) return {0, __builtin_bit_cast(float, static_cast<std::uint32_t>(value.integer))};
  if (to == type::f64) return {0, __builtin_bit_cast(double, value.integer)};
  if (to == type::i64) return {__builtin_bit_cast(std::int64_t, value.real), 0};
  return {__builtin_bit_cast(std::int32_t, static_cast<float>(value.real)), 0};
}

// An element-wise operation other than a conversion, before it is wrapped or rounded to its type. `held` is
// the type of the operands. Rounded to float, this is the correctly rounded result of + - * / and sqrt too.
[[gnu::noinline]] constexpr number apply(op code, type held, number a, number b = {}, number c = {}) {
  const double x = a.real, y = b.real;
  const auto left = static_cast<std::uint64_t>(a.integer), right = static_cast<std::uint64_t>(b.integer);
  const auto count = static_cast<int>(right % (held == type::i64 ? 64 : 32));
  const bool floats = is_float(held);
  const auto real = [](double value) { return number{0, value}; };
  const auto whole = [](auto value) { return number{static_cast<std::int64_t>(value), 0}; };
  LAMINA_BEGIN_EXHAUSTIVE
  switch (code) {
    case op::negate: return floats ? real(-x) : whole(0 - left);
    case op::abs: return floats ? real(std::fabs(x)) : whole(a.integer < 0 ? 0 - left : left);
    case op::add: return floats ? real(x + y) : whole(left + right);
    case op::subtract: return floats ? real(x - y) : whole(left - right);
    case op::multiply: return floats ? real(x * y) : whole(left * right);
    case op::divide:
      if (floats) return real(x / y);
      return b.integer == 0 || b.integer == -1 ? whole(left * right)
                                               : whole(floor_divide(a.integer, b.integer));
    case op::remainder:
      if (b.integer == 0 || b.integer == -1) return whole(0);
      return whole(left - static_cast<std::uint64_t>(floor_divide(a.integer, b.integer)) * right);
    case op::min:
      return floats ? real(x < y || __builtin_isnan(x) ? x : y) : whole(least(a.integer, b.integer));
    case op::max:
      return floats ? real(x > y || __builtin_isnan(x) ? x : y) : whole(greatest(a.integer, b.integer));
    case op::fma:
      if (held == type::f64) return real(std::fma(x, y, c.real));
      return real(__builtin_fmaf(static_cast<float>(x), static_cast<float>(y), static_cast<float>(c.real)));
    case op::floor: return real(std::floor(x));
    case op::ceil: return real(std::ceil(x));
    case op::round: return real(std::round(x));
    case op::rint: return real(std::rint(x));
    case op::sqrt: return real(std::sqrt(x));
    case op::rsqrt: return real(1 / rounded_to(held, std::sqrt(x)));
    case op::exp: return real(std::exp(x));
    case op::expm1: return real(std::expm1(x));
    case op::log: return real(std::log(x));
    case op::log1p: return real(std::log1p(x));
    case op::log2: return real(std::log2(x));
    case op::tanh: return real(std::tanh(x));
    case op::erf: return real(std::erf(x));
    case op::erfc: return real(std::erfc(x));
    case op::sin: return real(std::sin(x));
    case op::cos: return real(std::cos(x));
    case op::tan: return real(std::tan(x));
    case op::asin: return real(std::asin(x));
    case op::acos: return real(std::acos(x));
    case op::atan: return real(std::atan(x));
    case op::sinh: return real(std::sinh(x));
    case op::cosh: return real(std::cosh(x));
    case op::pow: return real(std::pow(x, y));
    case op::bit_not: return whole(held == type::boolean ? 1 - left : ~left);
    case op::bit_and: return whole(left & right);
    case op::bit_or: return whole(left | right);
    case op::bit_xor: return whole(left ^ right);
    case op::shift_left: return whole(left << count);
    case op::shift_right: return whole(a.integer >> count);
    case op::less: return whole(floats ? x < y : a.integer < b.integer);
    case op::less_equal: return whole(floats ? x <= y : a.integer <= b.integer);
    case op::equal: return whole(floats ? x == y : left == right);
    case op::not_equal: return whole(floats ? x != y : left != right);
    case op::select:
      return a.integer != 0 ? b : c;
      // clang-format off
    case op::constant: case op::scalar: case op::index: case op::extent: case op::axis_extent: case op::load:
    case op::convert: case op::narrow: case op::saturate: case op::bit_cast:
    case op::cumsum: case op::argtop:
    case op::sum: case op::prod: case op::maximum: case op::minimum: case op::argmax: case op::count: break;
      // clang-format on
  }
  LAMINA_END_EXHAUSTIVE
  return {};
}

// The value of an element-wise node of `code`, from those of its operands.
constexpr number evaluate(const program& code, const node& user, number a, number b = {}, number c = {}) {
  const type from = code.nodes[user.operands[0]].result;
  if (user.code == op::convert) return converted(a, from, user.result);
  if (user.code == op::narrow) return narrowed(a, user.storage);
  if (user.code == op::bit_cast) return with_same_bits(a, user.storage);
  if (user.code == op::saturate) return {saturated(a, from, user.storage), 0};
  const number exact = apply(user.code, from, a, b, c);
  return is_float(user.result) ? number{0, rounded_to(user.result, exact.real)}
                               : number{wrapped_to(user.result, exact.integer), 0};
}

}  // namespace LAMINA_ISA
}  // namespace lamina::detail
