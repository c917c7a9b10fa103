// A device that cuts its loops short, as Mesa's llvmpipe does. scripts/test-rusticl runs these on that one.

#include <gmock/gmock.h>

#include <cstdint>
#include <string>

#include "harness.hpp"

namespace lamina::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr auto whole_dense = layers::dense<std::int32_t, identity, {.bias = false}>;

constexpr auto nearest_distances = [] {
  index<"b"> b;
  index<"j"> j;
  index<"k"> k;
  tensor<"x", std::int32_t, 2> x;
  tensor<"centres", std::int32_t, 2> centres;
  tensor<"y", std::int32_t, 1> y;
  return layer("nearest", y(b) = minimum(j, maximum(k, abs(x(b, k) - centres(j, k)))));
}();

opencl::device capped(bool is_cpu) {
  opencl::device target = opencl_target();
  target.is_cpu = is_cpu;
  target.compute_units = 1;
  target.max_group_size = std::min(target.max_group_size, 32);
  target.max_loop_turns = 65535;
  return target;
}

TEST(loop_limit, spreads_a_long_row_over_a_team_and_then_over_groups) {
  const auto source_for = [](std::int64_t length) {
    checked_layer layer(programs<softmax>(), capped(true));
    const array y = blank({1, length}, layout::aligned);
    layer.run({{"x", blank({1, length}, layout::aligned).filled_with(3)}, {"y", y}});
    for (const std::int64_t place : {std::int64_t{0}, length - 1})
      EXPECT_NEAR(y(0, place) * static_cast<double>(length), 1, 1e-6) << length;
    return layer.only_source();
  };
  EXPECT_THAT(source_for(21000), HasSubstr("A work-item takes a row"));
  EXPECT_THAT(source_for(30000), HasSubstr("32 work-items take a row"));
  EXPECT_THAT(source_for(1000000), HasSubstr("a part of a row"));
}

TEST(loop_limit, splits_a_row_into_more_parts_than_its_team_has_members) {
  static constexpr auto summary = [] {
    index<"f"> f;
    tensor<"x", std::int32_t, 1> x;
    tensor<"where", std::int32_t, 0> where;
    tensor<"total", std::int32_t, 0> total;
    return layer("summary", where() = argmax(f, x(f)), total() = sum(f, x(f) - minimum(f, x(f))));
  }();
  opencl::device target = capped(true);
  target.max_group_size = 2;
  checked_layer layer(programs<summary>(), target);
  const array x = blank<std::int32_t>({200000}).randomised(-1000, 1000);
  for (const std::int64_t place : {150000, 190000}) x.set({place}, 2000);
  EXPECT_EQ(
      layer.largest_error({{"x", x}, {"where", blank<std::int32_t>({})}, {"total", blank<std::int32_t>({})}}),
      0);
}

TEST(loop_limit, cuts_a_long_product_into_parts) {
  for (const bool is_cpu : {true, false}) {
    checked_layer layer(programs<whole_dense>(), capped(is_cpu));
    EXPECT_EQ(layer.largest_error({{"x", random<std::int32_t>({2, 70001})},
                                   {"weights", random<std::int32_t>({3, 70001})},
                                   {"y", blank<std::int32_t>({2, 3})}}),
              0);
    EXPECT_THAT(layer.only_source(), HasSubstr("partial_sums"));
  }
  EXPECT_THAT(opencl::source<whole_dense>(capped(true), {{"b", 2}, {"i", 64}, {"o", 3}}),
              Not(HasSubstr("partial_sums")));
}

TEST(loop_limit, refuses_a_serial_loop_that_would_be_cut_short) {
  const auto call = [](std::int64_t length) {
    return checked_layer(programs<nearest_distances>(), capped(true))
        .largest_error({{"x", random<std::int32_t>({2, length})},
                        {"centres", random<std::int32_t>({2, length})},
                        {"y", blank<std::int32_t>({2})}});
  };
  EXPECT_EQ(call(10000), 0);
  EXPECT_THAT([&] { call(70000); }, throws("nearest: a reduction is too long for the device"));
}

}  // namespace
}  // namespace lamina::testing
