// Every operation and kind of step of a work-item, against the interpreter.

#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include <gtest/gtest.h>

#include <lamina/check.hpp>

#include "support/work_item.hpp"

namespace lm = lamina;
using namespace lamina::literals;

namespace lamina::testing::operations {

// Row r of the output is the value at position r.
template <class... Values>
constexpr lm::expr one_of(const lm::expr& r, const lm::expr& first, const Values&... rest) {
  lm::expr chosen = first;
  int row = 0;
  ((chosen = select(r == ++row, rest, chosen)), ...);
  return chosen;
}

template <class T>
struct pairs {
  lm::index<"r"> r;
  lm::index<"i"> i;
  lm::index<"j"> j;
  lm::expr a = lm::tensor<"a", T, 1>{}(i), b = lm::tensor<"b", T, 1>{}(j);

  template <class Result, class... Values>
  constexpr auto giving(const Values&... values) const {
    return lm::layer("pairs", lm::tensor<"y", Result, 3>{}(r, i, j) = one_of(r, values...),
                     lm::require(lm::extent(r) == int{sizeof...(Values)}, "y needs a row for each value"));
  }
};

template <class T>
inline constexpr auto integers = [] {
  const pairs<T> of;
  const lm::expr &a = of.a, &b = of.b;
  return of.template giving<T>(-a, abs(a), a + b, a - b, a * b, a / b, a % b, min(a, b), max(a, b), ~a, a & b,
                               a | b, a ^ b, a << b, a >> b, (a < b) ^ (a == 1),
                               (a <= b && a != 0) || !(b < 3), lm::cast<std::int8_t>(a),
                               lm::saturate<std::uint16_t>(a), lm::saturate<std::int32_t>(a));
}();

template <class T>
inline constexpr auto exact_floats = [] {
  const pairs<T> of;
  const lm::expr &a = of.a, &b = of.b;
  return of.template giving<T>(-a, abs(a), a + b, a - b, a * b, a / b, min(a, b), max(a, b), fma(a, b, a),
                               floor(a), ceil(a), round(a), rint(a), sqrt(a), lm::cast<lm::half>(a),
                               lm::cast<lm::bfloat16>(a));
}();

template <class T>
inline constexpr auto functions = [] {
  const pairs<T> of;
  const lm::expr& a = of.a;
  return of.template giving<T>(rsqrt(a), exp(a), expm1(a), log(a), log1p(a), log2(a), tanh(a), erf(a),
                               erfc(a), sin(a), cos(a), tan(a), asin(a), acos(a), atan(a), sinh(a), cosh(a),
                               pow(a, of.b));
}();

// The last is 0 unless the product is fused with the addition.
inline constexpr auto floats_to_integers = [] {
  const pairs<float> of;
  const lm::expr &a = of.a, &b = of.b;
  return of.giving<std::int64_t>(
      lm::saturate<std::int8_t>(a), lm::saturate<std::uint32_t>(a), lm::saturate<std::int64_t>(a),
      lm::quantize<std::uint8_t>(a, b, 3), a < b, a <= b, a == b, a != b,
      lm::bit_cast<std::int32_t>(select(a == a, a, 0)),
      lm::saturate<std::int32_t>(lm::bit_cast<lm::half>(lm::saturate<std::int16_t>(a))),
      lm::saturate<std::int32_t>((a * b + -fma(a, b, 0)) * 0x1p30F));
}();

template <const auto& Layer, class Result, class T>
lm::check_report on_pairs(int rows, const std::vector<T>& values) {
  std::vector<Result> y(rows * values.size() * values.size());
  return lm::check<Layer>(work_item_runner{}, "a"_a = values, "b"_a = values,
                          "y"_a = lm::view(y, {rows, values.size(), values.size()}));
}

template <class T>
void expect_the_same_integers() {
  using limits = std::numeric_limits<T>;
  const std::vector<T> values{limits::min(), limits::max(), T(-70000), T(-7), T(-1), 0, 1, 3, 33, 200, 70000};
  const lm::check_report report = on_pairs<integers<T>, T>(20, values);
  EXPECT_EQ(report.largest_error, 0) << report;
}

TEST(work_item, gives_the_same_integers) {
  expect_the_same_integers<std::int32_t>();
  expect_the_same_integers<std::uint32_t>();
  expect_the_same_integers<std::int64_t>();
}

template <class T>
const std::vector<T> awkward{-HUGE_VALF, -3e30F, -130.5, -2.5, -0.3F, 0,         0.1F, 0.5,
                             1.7F,       3.5,    70000,  3e9F, 1e19F, HUGE_VALF, NAN};

TEST(work_item, rounds_floats_as_the_interpreter_does) {
  for (const lm::check_report& report : {on_pairs<exact_floats<float>, float>(16, awkward<float>),
                                         on_pairs<exact_floats<double>, double>(16, awkward<double>),
                                         on_pairs<floats_to_integers, std::int64_t>(11, awkward<float>)})
    EXPECT_EQ(report.largest_error, 0) << report;
}

TEST(work_item, has_every_function) {
  const auto narrow = on_pairs<functions<float>, float>(18, std::vector{-0.9F, 0.3F, 0.6F, 1.1F, NAN});
  EXPECT_LT(narrow.largest_error, 1e-6) << narrow;
  const auto wide = on_pairs<functions<double>, double>(18, std::vector{-0.9, 0.3, 0.6, 1.1});
  EXPECT_LT(wide.largest_error, 2e-15) << wide;
}

inline constexpr auto ordered = [] {
  lm::index<"i"> i;
  lm::index<"r"> r;
  lm::tensor<"x", float, 1> x;
  const auto id = lm::tensor<"ids", std::int16_t, 1>{}(i);
  return lm::layer("ordered", lm::tensor<"scan", float, 1>{}(i) = cumsum(i, padded(x, 7)(i - 2) + x(id)),
                   lm::tensor<"top", std::int32_t, 1>{}(r) = argtop(r, i, x(i)) + 1000 * argmax(i, -x(i)),
                   lm::tensor<"last", std::int32_t, 1>{}(id) = i,
                   lm::tensor<"totals", lm::half, 1>{}(id) += x(i));
}();

TEST(work_item, scans_ranks_and_scatters) {
  const std::vector<float> x{2048, 1, 1, -3, 1, 1, 9, -3};
  const std::vector<std::int16_t> ids{1, 1, 1, -1, 1, 1, 0, 40};
  std::vector<float> scan(8);
  std::vector<std::int32_t> top(7), last(3, -1);
  std::vector<lm::half> totals(3, lm::half(2));
  const auto report = lm::check<ordered>(work_item_runner{}, "x"_a = x, "ids"_a = ids, "scan"_a = scan,
                                         "top"_a = top, "last"_a = last, "totals"_a = totals);
  EXPECT_EQ(report.largest_error, 0) << report;
  EXPECT_EQ(totals[1], 2054);
  EXPECT_EQ(last, (std::vector{6, 5, -1}));
}

inline constexpr auto total = [] {
  lm::index<"i"> i;
  return lm::layer("total", lm::tensor<"y", float, 0>{}() = sum(i, lm::tensor<"x", float, 1>{}(i)));
}();

TEST(work_item, blocks_long_sums) {
  const float one = 1;
  float found = 0;
  lm::device::evaluate<total>("x"_a = lm::view(&one, {(1 << 25) + 4}, {0}), "y"_a = found);
  EXPECT_EQ(found, 0x1p25F + 4);
}

}  // namespace lamina::testing::operations
