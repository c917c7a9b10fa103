#pragma once

#include <cmath>
#include <cstdint>

#include <lamina/ir/builder.hpp>
#include <lamina/ir/program.hpp>
#include <lamina/support/isa.hpp>

namespace lamina::detail {
inline namespace LAMINA_ISA {

// The meaning of each element-wise operation, on one value.

inline std::int64_t saturated(number value, type from, type to) {
  const range whole = range_of(to);
  if (!is_float(from)) return least(greatest(value.integer, whole.low), whole.high);
  if (__builtin_isnan(value.real)) return 0;
  if (value.real <= static_cast<double>(whole.low)) return whole.low;
  return value.real >= static_cast<double>(whole.high) ? whole.high : static_cast<std::int64_t>(value.real);
}

// Before wrapping to `result`.
inline std::int64_t integer_operation(op code, type result, std::int64_t a, std::int64_t b) {
  const auto left = static_cast<std::uint64_t>(a);
  const auto right = static_cast<std::uint64_t>(b);
  const auto count = static_cast<int>(right % (result == type::i64 ? 64 : 32));
  const auto negated = static_cast<std::int64_t>(0 - left);
  switch (code) {
    case op::negate: return negated;
    case op::abs: return a < 0 ? negated : a;
    case op::bit_not: return result == type::boolean ? 1 - a : ~a;
    case op::add: return static_cast<std::int64_t>(left + right);
    case op::subtract: return static_cast<std::int64_t>(left - right);
    case op::multiply: return static_cast<std::int64_t>(left * right);
    case op::divide: return b == 0 ? 0 : (b == -1 ? negated : floor_divide(a, b));
    case op::remainder: return b == 0 || b == -1 ? 0 : a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
    case op::min: return least(a, b);
    case op::max: return greatest(a, b);
    case op::bit_and: return a & b;
    case op::bit_or: return a | b;
    case op::bit_xor: return a ^ b;
    case op::shift_left: return static_cast<std::int64_t>(left << count);
    default: return a >> count;
  }
}

// Rounded to float, this is the correctly rounded float result of + - * / and sqrt too.
[[gnu::noinline]] inline double real_operation(op code, double a, double b) {
  switch (code) {
    case op::negate: return -a;
    case op::abs: return std::fabs(a);
    case op::floor: return std::floor(a);
    case op::ceil: return std::ceil(a);
    case op::round: return std::round(a);
    case op::rint: return std::rint(a);
    case op::sqrt: return std::sqrt(a);
    case op::exp: return std::exp(a);
    case op::expm1: return std::expm1(a);
    case op::log: return std::log(a);
    case op::log1p: return std::log1p(a);
    case op::log2: return std::log2(a);
    case op::tanh: return std::tanh(a);
    case op::erf: return std::erf(a);
    case op::erfc: return std::erfc(a);
    case op::sin: return std::sin(a);
    case op::cos: return std::cos(a);
    case op::tan: return std::tan(a);
    case op::asin: return std::asin(a);
    case op::acos: return std::acos(a);
    case op::atan: return std::atan(a);
    case op::sinh: return std::sinh(a);
    case op::cosh: return std::cosh(a);
    case op::pow: return std::pow(a, b);
    case op::divide: return a / b;
    case op::add: return a + b;
    case op::subtract: return a - b;
    case op::multiply: return a * b;
    case op::min: return a < b || __builtin_isnan(a) ? a : b;
    default: return a > b || __builtin_isnan(a) ? a : b;
  }
}

template <class T>
bool compare(op code, T a, T b) {
  if (code == op::less) return a < b;
  if (code == op::less_equal) return a <= b;
  return (a == b) == (code == op::equal);
}

inline number narrowed(number value, type storage) {
  if (storage == type::f16) return {0, half(static_cast<float>(value.real))};
  if (storage == type::bf16) return {0, bfloat16(static_cast<float>(value.real))};
  return is_float(storage) ? value : number{wrapped_to(storage, value.integer), 0};
}

// The value of an element-wise node of `code`, from those of its operands.
inline number evaluate(const program& code, const node& user, number a, number b = {}, number c = {}) {
  const type from = code.nodes[user.operands[0]].result;
  const type result = user.result;
  switch (user.code) {
    case op::convert: return converted(a, from, result);
    case op::narrow: return narrowed(a, user.storage);
    case op::saturate: return {saturated(a, from, user.storage), 0};
    case op::select: return a.integer != 0 ? b : c;
    case op::rsqrt: return {0, rounded_to(result, 1 / rounded_to(result, std::sqrt(a.real)))};
    case op::fma:
      if (result == type::f64) return {0, std::fma(a.real, b.real, c.real)};
      return {0, __builtin_fmaf(static_cast<float>(a.real), static_cast<float>(b.real),
                                static_cast<float>(c.real))};
    default: break;
  }
  if (is_comparison(user.code)) {
    const bool holds =
        is_float(from) ? compare(user.code, a.real, b.real) : compare(user.code, a.integer, b.integer);
    return {holds ? 1 : 0, 0};
  }
  if (is_float(result)) return {0, rounded_to(result, real_operation(user.code, a.real, b.real))};
  return {wrapped_to(result, integer_operation(user.code, result, a.integer, b.integer)), 0};
}

}  // namespace LAMINA_ISA
}  // namespace lamina::detail
