// TFLite's fixed-point scaling of integers, written in the language.
#pragma once

#include <cmath>
#include <cstdint>

#include <lamina/expr/conversions.hpp>
#include <lamina/support/error.hpp>

namespace lamina {

enum class rounding : std::uint8_t {
  once,   // the exact product to the nearest integer, with ties upwards
  twice,  // as gemmlowp: the product's high word with ties upwards, then its shift with ties away from zero
};
inline constexpr rounding round_once = rounding::once;
inline constexpr rounding round_twice = rounding::twice;

// The real number multiplier * 2^(shift - 31).
struct fixed_point {
  std::int32_t multiplier = 0;
  std::int32_t shift = 0;
};

namespace detail {

inline constexpr int least_fixed_point_shift = -31;
inline constexpr int greatest_fixed_point_shift = 30;

inline namespace LAMINA_ISA {

// The nearest whose multiplier is from 2^30 to 2^31 - 1, or zeros for a scale under 2^-32.
inline status_or<fixed_point> try_to_fixed_point(double scale) {
  // From here on, a scale rounds to 2^30, which needs a shift of 31.
  constexpr double too_large = 0x1p30 - 0.25;
  if (__builtin_isnan(scale) || scale < 0 || scale >= too_large)
    return failure("to_fixed_point", {"the scale must be at least 0 and less than 2^30"});
  int shift = 0;
  const std::int64_t multiplier = std::llround(std::frexp(scale, &shift) * 0x1p31);
  const int carry = multiplier > INT32_MAX ? 1 : 0;
  if (shift + carry < least_fixed_point_shift) return fixed_point{};
  return fixed_point{static_cast<std::int32_t>(multiplier >> carry), shift + carry};
}

LAMINA_RAISES inline fixed_point to_fixed_point(double scale) { return try_to_fixed_point(scale).value(); }

}  // namespace LAMINA_ISA

namespace language {

constexpr expr shifted_product(const expr& a, const expr& b, const expr& nudge, const expr& count) {
  return cast<std::int32_t>((cast<std::int64_t>(a) * b + nudge) >> count);
}

// `count` is from 0 to 31. A positive value and a half may pass 2^31, so they are added as unsigned.
constexpr expr shifted_with_ties_away(const expr& value, const expr& count) {
  const expr half = 1U << count >> 1, under_half = cast<std::int32_t>(((1U << count) - 1) >> 1);
  return select(value < 0, (value + under_half) >> count, cast<std::int32_t>((value + half) >> count));
}

// Without `takes_least`, the multiplier is not the least int32. Only the square of that has a high word that
// must saturate, which costs a step for every sum.
constexpr expr times_fixed_point(const expr& sum, const expr& multiplier, const expr& shift, rounding rule,
                                 bool takes_least) {
  const expr value = cast<std::int32_t>(sum), factor = cast<std::int32_t>(multiplier);
  const expr power = cast<std::int32_t>(clamp(shift, least_fixed_point_shift, greatest_fixed_point_shift));
  if (rule == round_once)
    return shifted_product(value, factor, cast<std::int64_t>(1) << (30 - power), 31 - power);
  expr raised = value << max(power, 0);
  if (takes_least) raised = max(raised, select(factor == INT32_MIN, -INT32_MAX, INT32_MIN));
  return shifted_with_ties_away(shifted_product(raised, factor, 1 << 30, 31), max(-power, 0));
}

constexpr expr requantize(const expr& sum, const expr& multiplier, const expr& shift, rounding rule) {
  return times_fixed_point(sum, multiplier, shift, rule, /*takes_least=*/true);
}

}  // namespace language
}  // namespace detail

// sum * multiplier * 2^(shift - 31) as an int32. A shift outside -31..30 counts as the nearer of those.
inline constexpr auto requantize = [](const expr& sum, const expr& multiplier, const expr& shift,
                                      rounding rule) {
  return detail::language::requantize(sum, multiplier, shift, rule);
};

using detail::to_fixed_point;
using detail::try_to_fixed_point;

}  // namespace lamina
