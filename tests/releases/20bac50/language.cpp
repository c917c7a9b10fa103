// The language, views and explanations, on the reference interpreter.

#include <dlpack/dlpack.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include <lamina/lamina.hpp>
#include <lamina/reference.hpp>

#include "plain_loops.hpp"

namespace releases {
namespace {

namespace lm = lamina;
using namespace lamina::literals;

constexpr auto analytic = [] {
  lm::index<"i"> i;
  const lm::expr v = lm::tensor<"x", double, 1>{}(i);
  lm::scalar<"alpha"> alpha{0.5};
  lm::expr polynomial = 1;
  for (int k = 0; k < 3; ++k) polynomial = fma(polynomial, v, alpha);
  polynomial *= 2;
  polynomial -= 1;
  polynomial /= 4;
  polynomial += i;
  return lm::layer(
      "analytic", lm::tensor<"polynomial", double, 1>{}(i) = polynomial,
      lm::tensor<"powers", double, 1>{}(i) = sqrt(v) + rsqrt(v) + pow(v, 2.5) + pow(v, 3) + pow(i, 2) / 8 +
                                             lm::exp(v) + expm1(v) + log(v) + log1p(v) + log2(v) + erf(v),
      lm::tensor<"angles", double, 1>{}(i) =
          sin(v) + cos(v) + tan(v) + asin(v) + acos(v) + atan(v) + sinh(v) + cosh(v) + tanh(v),
      lm::tensor<"steps", double, 1>{}(i) = floor(4 * v) + ceil(-4 * v) + round(4 * v) + rint(4 * v) +
                                            abs(-v) + min(v, 0.5) + max(v, 0.5) + clamp(v, 0.2, 0.7));
}();

TEST(language, has_the_functions_of_floats) {
  const std::array x{0.125, 0.625, 0.875};
  std::array<double, 3> polynomial{};
  std::array<double, 3> powers{};
  std::array<double, 3> angles{};
  std::array<double, 3> steps{};
  lm::reference::run<analytic>("x"_a = x, "polynomial"_a = polynomial, "powers"_a = powers,
                               "angles"_a = angles, lm::arg<"steps"> = std::span(steps));
  for (int i = 0; i < 3; ++i) {
    const double v = x[i];
    EXPECT_EQ(polynomial[i], ((((v + 0.5) * v + 0.5) * v + 0.5) * 2 - 1) / 4 + i);
    EXPECT_NEAR(powers[i],
                std::sqrt(v) + 1 / std::sqrt(v) + std::pow(v, 2.5) + v * v * v + i * i / 8.0 + std::exp(v) +
                    std::expm1(v) + std::log(v) + std::log1p(v) + std::log2(v) + std::erf(v),
                1e-6);
    EXPECT_NEAR(angles[i],
                std::sin(v) + std::cos(v) + std::tan(v) + std::asin(v) + std::acos(v) + std::atan(v) +
                    std::sinh(v) + std::cosh(v) + std::tanh(v),
                1e-12);
    EXPECT_NEAR(steps[i], std::round(4 * v) + std::rint(4 * v) + 2 * v + 0.5 + std::clamp(v, 0.2, 0.7),
                1e-12);
  }
}

constexpr auto integers = [] {
  lm::index<"i"> i;
  const lm::expr n = lm::tensor<"n", std::int32_t, 1>{}(i);
  lm::scalar<"zero", std::int8_t> zero;
  return lm::layer(
      "integers",
      lm::tensor<"bits", std::int32_t, 1>{}(i) = ((n << 2) ^ (~n >> 1) ^ (n & 5) ^ (n | 64)) + n / 4 + n % 4,
      lm::tensor<"logic", std::int32_t, 1>{}(i) =
          select((n > 1 && n <= 5) || !(n != 300), 10, 0) + (n < 5) + (n >= 7) + (n == 1),
      lm::tensor<"saturated", std::uint8_t, 1>{}(i) = lm::saturate<std::uint8_t>(n - 2),
      lm::tensor<"even", std::int8_t, 1>{}(i) = lm::quantize<std::int8_t>(lm::cast<float>(n), 2, zero),
      lm::tensor<"away", std::int8_t, 1>{}(i) =
          lm::quantize<std::int8_t>(lm::cast<float>(n), 2, zero, lm::ties_away),
      lm::tensor<"halves", lm::half, 1>{}(i) = lm::dequantize(n, 0.5, zero),
      lm::tensor<"brains", lm::bfloat16, 1>{}(i) = n);
}();

TEST(language, has_the_functions_of_integers_and_the_conversions) {
  const std::vector<std::int32_t> n{1, 5, 7, 300};
  std::vector<std::int32_t> bits(4);
  std::vector<std::int32_t> logic(4);
  std::vector<std::uint8_t> saturated(4);
  std::vector<std::int8_t> even(4);
  std::vector<std::int8_t> away(4);
  std::vector<lm::half> halves(4);
  std::vector<lm::bfloat16> brains(4);
  lm::reference::run<integers>("n"_a = n, "zero"_a = 2, "bits"_a = bits, "logic"_a = logic,
                               "saturated"_a = saturated, "even"_a = even, "away"_a = away,
                               "halves"_a = halves, "brains"_a = brains);
  for (int i = 0; i < 4; ++i) {
    const int v = n[i];
    EXPECT_EQ(bits[i], ((v << 2) ^ (~v >> 1) ^ (v & 5) ^ (v | 64)) + v / 4 + v % 4);
    EXPECT_EQ(logic[i], (v == 5 || v == 300 ? 10 : 0) + (v < 5) + (v >= 7) + (v == 1));
    EXPECT_EQ(saturated[i], std::clamp(v - 2, 0, 255));
    EXPECT_EQ(even[i], std::min(std::rint(v / 2.0) + 2, 127.0));
    EXPECT_EQ(away[i], std::min(std::round(v / 2.0) + 2, 127.0));
    EXPECT_EQ(static_cast<float>(halves[i]), (v - 2) / 2.0);
    EXPECT_EQ(brains[i].bits, lm::bfloat16(static_cast<float>(v)).bits);
  }
}

constexpr auto reductions = [] {
  lm::indices<"c", 2> c;
  const lm::expr v = lm::tensor<"x", float, 2>{}(c);
  return lm::layer("reductions",
                   lm::tensor<"total", float, 0>{}() = sum(c, v) + 2 * mean(c, v) + 3 * dot(c, v, v),
                   lm::tensor<"product", float, 0>{}() = prod(c, v),
                   lm::tensor<"spread", float, 0>{}() = maximum(c, v) - minimum(c, v),
                   lm::tensor<"best", std::int32_t, 0>{}() = argmax(c, v));
}();

TEST(language, has_the_reductions) {
  const std::vector<float> x{2, -1, 5, 5};
  float total = 0;
  float product = 0;
  float spread = 0;
  std::int32_t best = 0;
  lm::reference::run<reductions>("x"_a = lm::view(x, {2, 2}), "total"_a = lm::view(&total),
                                 "product"_a = lm::view(&product), "spread"_a = lm::view(&spread),
                                 "best"_a = lm::view(&best));
  EXPECT_EQ(total, 11 + 2 * 11 / 4.0 + 3 * (4 + 1 + 25 + 25));
  EXPECT_EQ(product, -50);
  EXPECT_EQ(spread, 6);
  EXPECT_EQ(best, 2);
}

constexpr auto subscripts = [] {
  lm::index<"i"> i;
  lm::index<"pair", 2> pair;
  lm::scalar<"window", int> window{3};
  lm::index<"tap"> tap{window};
  lm::tensor<"x", float, 1> x;
  lm::tensor<"ids", std::int32_t, 1> ids;
  return lm::layer(
      "subscripts",
      lm::tensor<"y", float, 1>{}(i) =
          sum(pair, x(2 * i + pair)) * x(i / 2) + x(i % 3) * x(ids(i)) + sum(tap, padded(x, 7)(i + tap - 2)),
      lm::require(extent(x, 0) == 2 * extent(i), "x must be twice as long as y"));
}();

TEST(language, has_each_kind_of_subscript) {
  const std::vector<float> x = eighths(8, 1);
  const std::vector<std::int32_t> ids{3, -4, 99, 6};
  std::vector<float> y(4);
  lm::reference::run<subscripts>("y"_a = y, "ids"_a = ids, "x"_a = x, "window"_a = 4);
  for (int i = 0; i < 4; ++i) {
    float expected = (x[2 * i] + x[2 * i + 1]) * x[i / 2] + x[i % 3] * x[std::clamp(ids[i], 0, 7)];
    for (int at = i - 2; at < i + 2; ++at) expected += at < 0 ? 7 : x[at];
    EXPECT_EQ(y[i], expected);
  }

  static_assert(std::is_base_of_v<std::runtime_error, lm::error>);
  const std::vector<float> before = y;
  EXPECT_THROW(lm::reference::run<subscripts>("y"_a = y, "ids"_a = ids, "x"_a = eighths(9, 2)), lm::error);
  EXPECT_EQ(y, before);
}

TEST(language, explains_a_layer) {
  const lm::explanation found = lm::explain<subscripts>();
  const std::string text = found;
  std::ostringstream streamed;
  streamed << found;
  EXPECT_EQ(std::string(subscripts.name()), "subscripts");
  EXPECT_EQ(text, found.text);
  EXPECT_EQ(streamed.str(), text);
  EXPECT_NE(std::string(found.formula).find("ids"), std::string::npos);
  EXPECT_GE(found.kernels, 1);
  EXPECT_GE(found.passes, 1);
  EXPECT_GE(found.temporaries, 0);
  // Which of them it is may change.
  const std::array patterns{lm::pattern::map, lm::pattern::row, lm::pattern::contraction,
                            lm::pattern::general};
  EXPECT_EQ(std::ranges::count(patterns, found.pattern), 1);
  EXPECT_TRUE(found.pattern == lm::pattern::general || std::string(found.reason).empty());
}

struct own_mdspan {
  const float* memory;
  static constexpr std::size_t rank() { return 2; }
  const float* data_handle() const { return memory; }
  static std::size_t extent(std::size_t axis) { return axis + 2; }
  static std::size_t stride(std::size_t axis) { return axis + 1; }
};

TEST(language, has_views_of_host_memory) {
  std::vector<float> values(24);
  const lm::host_view<float, 3> cube = lm::view(values.data(), {2, 3U, std::size_t{4}});
  const lm::host_view<const float, 3> constant = cube;
  static_assert(std::is_same_v<decltype(cube)::element_type, float> && decltype(cube)::rank == 3);
  EXPECT_EQ(constant.data(), values.data());
  EXPECT_EQ(cube.size(), 24);
  EXPECT_EQ(cube.extent(1), 3);
  EXPECT_EQ(cube.stride(1), 4);
  EXPECT_EQ(&cube.at(0, 1).slice(1, 1, 4, 2)(2, 1), &values[23]);
  EXPECT_EQ(&cube.permute({2, 0, 1})(3, 0, 1), &values[7]);
  EXPECT_EQ(&cube.reshape({6, 4})(4, 1), &values[17]);
  EXPECT_EQ(&lm::view(&values[9], {2, 2}, {-6, 2})(1, 1), &values[5]);
  EXPECT_EQ(&lm::view(values.data(), std::array{2, 2}, std::array{1, 4})(1, 1), &values[5]);
  EXPECT_EQ(&lm::view(own_mdspan{values.data()})(1, 2), &values[5]);
  EXPECT_THROW(lm::view(values, {5, 5}), lm::error);
}

TEST(language, has_views_of_dlpack_tensors) {
  std::vector<float> values(7);
  std::int64_t extents[] = {2, 3};
  const DLManagedTensor managed{
      {values.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, extents, nullptr, sizeof(float)}, nullptr, nullptr};
  EXPECT_EQ((&lm::view<float, 2>(managed.dl_tensor)(1, 2)), &values[6]);
  EXPECT_THROW((lm::view<double, 2>(managed.dl_tensor)), lm::error);
}

}  // namespace
}  // namespace releases
