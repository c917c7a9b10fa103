#pragma once

#include <lamina/expr/expr.hpp>

namespace lamina::detail::language {

constexpr expr operator+(const expr& a) { return a; }
constexpr expr operator-(const expr& a) { return combine(op::negate, {&a}); }
constexpr expr operator~(const expr& a) { return combine(op::bit_not, {&a}); }

constexpr expr operator+(const expr& a, const expr& b) { return combine(op::add, {&a, &b}); }
constexpr expr operator-(const expr& a, const expr& b) { return combine(op::subtract, {&a, &b}); }
constexpr expr operator*(const expr& a, const expr& b) { return combine(op::multiply, {&a, &b}); }
constexpr expr operator/(const expr& a, const expr& b) { return combine(op::divide, {&a, &b}); }
constexpr expr operator%(const expr& a, const expr& b) { return combine(op::remainder, {&a, &b}); }

constexpr expr operator&(const expr& a, const expr& b) { return combine(op::bit_and, {&a, &b}); }
constexpr expr operator|(const expr& a, const expr& b) { return combine(op::bit_or, {&a, &b}); }
constexpr expr operator^(const expr& a, const expr& b) { return combine(op::bit_xor, {&a, &b}); }
constexpr expr operator<<(const expr& a, const expr& b) { return combine(op::shift_left, {&a, &b}); }
constexpr expr operator>>(const expr& a, const expr& b) { return combine(op::shift_right, {&a, &b}); }

constexpr expr operator<(const expr& a, const expr& b) { return combine(op::less, {&a, &b}); }
constexpr expr operator<=(const expr& a, const expr& b) { return combine(op::less_equal, {&a, &b}); }
constexpr expr operator>(const expr& a, const expr& b) { return b < a; }
constexpr expr operator>=(const expr& a, const expr& b) { return b <= a; }
constexpr expr operator==(const expr& a, const expr& b) { return combine(op::equal, {&a, &b}); }
constexpr expr operator!=(const expr& a, const expr& b) { return combine(op::not_equal, {&a, &b}); }

// Both sides are always evaluated.
constexpr expr operator&&(const expr& a, const expr& b) { return (a != 0) & (b != 0); }
constexpr expr operator||(const expr& a, const expr& b) { return (a != 0) | (b != 0); }
constexpr expr operator!(const expr& a) { return a == 0; }

constexpr expr& operator+=(expr& a, const expr& b) { return a = a + b; }
// `y(i) += e`, on an element of a tensor, is a statement for lamina::layer.
[[nodiscard]] constexpr assignment operator+=(expr&& target, const expr& value) {
  return {target, value, store_mode::add};
}
constexpr expr& operator-=(expr& a, const expr& b) { return a = a - b; }
constexpr expr& operator*=(expr& a, const expr& b) { return a = a * b; }
constexpr expr& operator/=(expr& a, const expr& b) { return a = a / b; }

}  // namespace lamina::detail::language
