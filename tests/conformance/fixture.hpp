#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lamina/layers.hpp>

#include "support/erase.hpp"

namespace lm = lamina;

namespace lamina::testing {

using i8 = std::int8_t;
using u8 = std::uint8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;

inline constexpr double inf = HUGE_VAL;
inline constexpr double nan = NAN;

// Below, at and past vector and work-group sizes.
inline constexpr i64 awkward_widths[] = {1, 3, 17, 33, 768, 4099};

// A value passes within `absolute` + `relative` * |expected|; NaN and the infinities must match.
struct tolerance {
  double absolute = 0;
  double relative = 0;
};

::testing::AssertionResult matches(const array& actual, const std::function<double(const point&)>& expected,
                                   tolerance allowed = {});
::testing::AssertionResult matches(const array& actual, const std::vector<double>& expected,
                                   tolerance allowed = {});

std::string trace_of(const shape& extents, layout order);

// Of a double result of + - * /, this is the float result, and no compiler can fuse it with another.
double in_float(double value);

// Clamped to the range of `element`, with NaN as 0.
double saturated(double whole, detail::type element);

// Every TEST_P(conformance, ...) runs once for each emitter.
class conformance : public ::testing::TestWithParam<emitter> {
 protected:
  void SetUp() override { seed_arrays(1); }

  // Skips the rest of the test if the device has no double or caps its loops, and the call is refused for
  // that.
  static void run(const erased_layer& layer, const std::vector<argument>& given);

  // The message of the lamina::error that the call throws.
  static std::string refusal(const erased_layer& layer, const std::vector<argument>& given);
};

}  // namespace lamina::testing
