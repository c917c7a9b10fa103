#pragma once

#include <algorithm>

#include "conformance/fixture.hpp"

namespace lamina::testing {

template <rounding Rule>
inline constexpr auto requantizing = [] {
  index<"i"> i;
  tensor<"x", i32, 1> x;
  tensor<"multiplier", i32, 1> multiplier;
  tensor<"shift", i32, 1> shift;
  tensor<"y", i32, 1> y;
  return layer("requantizing", y(i) = requantize(x(i), multiplier(i), shift(i), Rule));
}();

// TFLite's two rules.
inline i32 plainly_requantized(i64 sum, i64 multiplier, i64 shift, rounding rule) {
  if (rule == round_once)
    return static_cast<i32>((sum * multiplier + (i64{1} << (30 - shift))) >> (31 - shift));
  const i64 raised = static_cast<i32>(sum << std::max<i64>(shift, 0));
  const i64 high = std::min<i64>((raised * multiplier + (1 << 30)) >> 31, INT32_MAX);
  return static_cast<i32>(shift >= 0 ? high
                                     : (high + (i64{1} << (-shift - 1)) - (high < 0 ? 1 : 0)) >> -shift);
}

struct requantize_inputs {
  array x;
  array multiplier;
  array shift;

  explicit requantize_inputs(i64 count)
      : x(blank<i32>({count})), multiplier(blank<i32>({count})), shift(blank<i32>({count})) {}

  std::vector<argument> with_output(const array& y) const {
    return {{"x", x}, {"multiplier", multiplier}, {"shift", shift}, {"y", y}};
  }
};

// Each shift, with the sums and multipliers at which a product or a rounding overflows, or meets a tie.
inline requantize_inputs extreme_requantize_inputs() {
  std::vector<double> sums{INT32_MIN, -INT32_MAX, INT32_MAX - 1, INT32_MAX};
  for (int bit = 0; bit <= 30; ++bit) {
    for (const int step : {-1, 0, 1})
      sums.insert(sums.end(), {std::ldexp(1, bit) + step, step - std::ldexp(1, bit)});
  }
  const double multipliers[] = {INT32_MIN, -INT32_MAX, -0x1p30,    -1,       0,
                                1,         0x1p30,     0x1p30 + 1, 0x1.8p30, INT32_MAX};
  requantize_inputs made(std::ssize(sums) * std::ssize(multipliers) * 62);
  i64 next = 0;
  for (const double multiplier : multipliers) {
    for (const double sum : sums) {
      for (int shift = -31; shift <= 30; ++shift, ++next) {
        made.x.set({next}, sum);
        made.multiplier.set({next}, multiplier);
        made.shift.set({next}, shift);
      }
    }
  }
  return made;
}

}  // namespace lamina::testing
