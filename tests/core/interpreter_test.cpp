// The conformance tests run the interpreter against plain loops too. These are the operations that they
// leave.

#include <cstdint>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lamina/reference.hpp>

namespace lamina {
namespace {

using namespace literals;

constexpr auto long_arithmetic = [] {
  index<"k"> k;
  const expr a = tensor<"a", std::int64_t, 1>{}(k);
  const expr by = tensor<"by", std::int64_t, 1>{}(k);
  return layer("long_arithmetic", tensor<"quotient", std::int64_t, 1>{}(k) = a / by,
               tensor<"rest", std::int64_t, 1>{}(k) = a % by,
               tensor<"shifted", std::int64_t, 1>{}(k) = a << by,
               tensor<"product", std::int64_t, 1>{}(k) = fma(a, by, 1));
}();

TEST(interpreter, computes_int64_in_all_its_bits) {
  const std::vector<std::int64_t> a{INT64_MIN, -(std::int64_t{1} << 60) - 1, 5, 3};
  const std::vector<std::int64_t> by{-1, 2, 0, 104};
  std::vector<std::int64_t> results[4];
  for (auto& each : results) each.resize(4);
  reference::run<long_arithmetic>("a"_a = a, "by"_a = by, "quotient"_a = results[0], "rest"_a = results[1],
                                  "shifted"_a = results[2], "product"_a = results[3]);
  EXPECT_THAT(results[0], ::testing::ElementsAre(INT64_MIN, -(std::int64_t{1} << 59) - 1, 0, 0));
  EXPECT_THAT(results[1], ::testing::ElementsAre(0, 1, 0, 3));
  EXPECT_THAT(results[2], ::testing::ElementsAre(0, -(std::int64_t{1} << 62) - 4, 5, std::int64_t{3} << 40));
  EXPECT_THAT(results[3], ::testing::ElementsAre(INT64_MIN + 1, -(std::int64_t{1} << 61) - 1, 1, 313));
}

constexpr auto byte_reductions = [] {
  index<"k"> k;
  const expr code = tensor<"codes", std::int8_t, 1>{}(k);
  return layer("byte_reductions", tensor<"most", std::int8_t, 0>{}() = maximum(k, code),
               tensor<"least", std::int8_t, 0>{}() = minimum(k, code),
               tensor<"place", std::int32_t, 0>{}() = argmax(k, code),
               tensor<"average", double, 0>{}() = mean(k, code),
               tensor<"product", double, 0>{}() = prod(k, code * 0.1));
}();

std::vector<double> reduced(const std::vector<std::int8_t>& codes) {
  std::int8_t most = 0;
  std::int8_t least = 0;
  std::int32_t place = -1;
  double average = 0;
  double product = 0;
  reference::run<byte_reductions>("codes"_a = codes, "most"_a = view(&most), "least"_a = view(&least),
                                  "place"_a = view(&place), "average"_a = view(&average),
                                  "product"_a = view(&product));
  return {1.0 * most, 1.0 * least, 1.0 * place, average, product};
}

TEST(interpreter, reduces_integers_and_takes_weak_floats_as_double) {
  using ::testing::DoubleEq;
  EXPECT_THAT(reduced({-7, 3, 3}), ::testing::ElementsAre(3, -7, 1, DoubleEq(-1.0 / 3), DoubleEq(-0.063)));
  EXPECT_THAT(reduced({}), ::testing::ElementsAre(-128, 127, 0, ::testing::IsNan(), 1));
}

}  // namespace
}  // namespace lamina
