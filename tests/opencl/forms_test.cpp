// Which plan and which form a call runs, and that each gives the interpreter's results.

#include <gmock/gmock.h>

#include <cstdint>
#include <string>
#include <vector>

#include "harness.hpp"

namespace lamina::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// Outputs in groups of 16, each with inputs of its own.
constexpr auto grouped = [] {
  index<"b"> b;
  index<"o"> o;
  index<"c"> c;
  tensor<"x", float, 2> x;
  tensor<"w", float, 2> w;
  tensor<"y", float, 2> y;
  return layer("grouped", y(b, o) = sum(c, x(b, o / 16 * 16 + c) * w(o, c)));
}();

constexpr auto many_products = [] {
  index<"n"> n;
  index<"r"> r;
  index<"c"> c;
  index<"k"> k;
  tensor<"x", float, 3> x;
  tensor<"w", float, 3> w;
  tensor<"y", float, 3> y;
  return layer("many_products", y(n, r, c) += sum(k, x(n, r, k) * w(n, c, k)));
}();

std::vector<argument> grouped_call(std::int64_t outputs) {
  return {{"x", random({5, 48})}, {"w", random({outputs, 16})}, {"y", blank({5, outputs})}};
}

std::vector<argument> products_call(std::int64_t count, std::int64_t rows, std::int64_t columns,
                                    std::int64_t depth) {
  return {{"x", random({count, rows, depth})},
          {"w", random({count, columns, depth})},
          {"y", random({count, rows, columns})}};
}

TEST(plans, alternate_within_one_launcher) {
  for (const opencl::device& target : {opencl_target(), gpu_like()}) {
    checked_layer checked(programs<grouped>(), target);
    EXPECT_LT(checked.largest_error(grouped_call(48)), 1e-5);
    EXPECT_THAT(checked.only_source(), HasSubstr("o_block"));
    for (const int outputs : {40, 32, 40}) EXPECT_LT(checked.largest_error(grouped_call(outputs)), 1e-5);
  }
}

TEST(forms, of_one_stage_all_add_once) {
  for (const opencl::device& target : {opencl_target(), gpu_like()}) {
    const auto source_of = [&](const std::vector<argument>& given) {
      checked_layer checked(programs<many_products>(), target);
      EXPECT_LT(checked.largest_error(given), 1e-4);
      return checked.only_source();
    };
    EXPECT_THAT(source_of(products_call(101, 3, 1, 3)), HasSubstr("A work-item for each point"));
    EXPECT_THAT(source_of(products_call(101, 1, 2, 100)), HasSubstr(" a row"));
    EXPECT_THAT(source_of(products_call(2, 9, 10, 11)), HasSubstr(" sums "));
  }
}

}  // namespace
}  // namespace lamina::testing
