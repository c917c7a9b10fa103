#pragma once

#include <cstdint>
#include <numbers>

#include <lamina/lamina.hpp>

// An activation is any callable from an expression to an expression; lamina::tanh, exp, abs and the other
// functions of one argument are activations as they stand. A scalar declared here becomes an argument of
// the layer. Each form is chosen so that it overflows only where its true value does, and has its limits at
// the infinities.
namespace lamina {
namespace detail {

// For x times a gate that is 0 long before this bound. At -inf the product would be NaN.
constexpr expr gated_input(const expr& x) { return max(x, -1e4); }

}  // namespace detail

inline constexpr auto identity = [](const expr& x) { return x; };
inline constexpr auto negate = [](const expr& x) { return -x; };
inline constexpr auto square = [](const expr& x) { return x * x; };
inline constexpr auto logical_not = [](const expr& x) { return select(x == 0, 1, 0); };
inline constexpr auto linear = [](const expr& x) { return scalar<"alpha">{1} * x + scalar<"beta">{0}; };

// The gradient of max(x, 0) would be a half at 0.
inline constexpr auto relu = [](const expr& x) { return select(x <= 0, 0, x); };
inline constexpr auto bounded_relu = [](const expr& x) { return min(relu(x), scalar<"upper">{6}); };
inline constexpr auto lower_upper_bounded_relu = [](const expr& x) { return clamp(x); };
inline constexpr auto leaky_relu = [](const expr& x) { return select(x <= 0, scalar<"alpha">{0.01} * x, x); };

// Chosen with each call: "activation" is 0 for none, and anything else for relu.
inline constexpr auto switched_relu = [](const expr& x) {
  return select(scalar<"activation", std::int32_t>{} != 0, relu(x), x);
};

inline constexpr auto logistic = [](const expr& x) { return 1 / (1 + exp(-x)); };
inline constexpr auto silu = [](const expr& x) { return detail::gated_input(x) / (1 + exp(-x)); };
inline constexpr auto scaled_tanh = [](const expr& x) {
  return scalar<"alpha">{1} * tanh(scalar<"beta">{1} * x);
};
inline constexpr auto softplus = [](const expr& x) { return max(x, 0) + log1p(exp(-abs(x))); };
inline constexpr auto softsign = [](const expr& x) {
  return clamp(x, -1e30, 1e30) / (1 + min(abs(x), 1e30));
};

inline constexpr auto hard_sigmoid = [](const expr& x) {
  return clamp(scalar<"alpha">{0.2} * x + scalar<"beta">{0.5}, 0, 1);
};
inline constexpr auto hard_swish = [](const expr& x) {
  return detail::gated_input(x) * clamp(x * (1.0 / 6) + 0.5, 0, 1);
};

inline constexpr auto elu = [](const expr& x) { return select(x > 0, x, scalar<"alpha">{1} * expm1(x)); };
inline constexpr auto selu = [](const expr& x) {
  return scalar<"gamma">{1.0507009873554805} *
         select(x > 0, x, scalar<"alpha">{1.6732632423543772} * expm1(x));
};

// 1 + erf(u) is erfc(-u), which does not cancel for negative u.
inline constexpr auto gelu = [](const expr& x) {
  return 0.5 * detail::gated_input(x) * erfc(x * (-std::numbers::sqrt2 / 2));
};

// (1 + tanh(u)) / 2 is logistic(2 u), which does not cancel for negative u.
inline constexpr auto gelu_tanh = [](const expr& x) {
  constexpr double slope = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return detail::gated_input(x) / (1 + exp(x * (slope * 0.044715 * x * x + slope)));
};

}  // namespace lamina
