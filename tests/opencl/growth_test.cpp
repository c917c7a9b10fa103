// What must not get worse as a layer or a call grows: the error of a long sum, and the source of shared
// nodes.

#include <gmock/gmock.h>

#include <cstdint>
#include <string>
#include <vector>

#include "harness.hpp"

namespace lamina::testing {
namespace {

using ::testing::HasSubstr;

constexpr auto weighted_gram = [] {
  index<"b"> b;
  index<"t"> t;
  index<"i"> i;
  index<"j"> j;
  tensor<"s", float, 1> s;
  tensor<"x", float, 3> x;
  tensor<"y", float, 2> y;
  return layer("weighted_gram", y(i, j) = sum(b, s(b) * sum(t, x(b, t, i) * x(b, t, j))));
}();

constexpr auto plain_product = layers::dense<float, identity, {.bias = false}>;

TEST(long_sums, around_a_product_do_not_stick) {
  constexpr std::int64_t count = 1 << 25;
  const array one = holding({1}, {1});
  for (const opencl::device& target : {opencl_target(), gpu_like()}) {
    const array y = blank({1, 1});
    checked_layer(programs<weighted_gram>(), target)
        .run({{"s", one.viewed({count}, {0})}, {"x", one.viewed({count, 1, 1}, {0, 0, 0})}, {"y", y}});
    EXPECT_EQ(y(0, 0), count);
  }
}

// The first part is 2^24, and each of the others is 1, which a float of that size cannot take in.
TEST(long_sums, of_many_parts_do_not_stick) {
  constexpr std::int64_t parts = 20001;
  constexpr std::int64_t depth = 128 * parts;
  opencl::device target = gpu_like(1);
  target.compute_units = parts;
  const array x = blank({1, depth});
  x.filled([](const point& at) { return at[1] == 0 ? 0x1p24 : (at[1] % 128 == 0 ? 1 : 0); });
  const array y = blank({1, 1});
  checked_layer layer(programs<plain_product>(), target);
  layer.run({{"x", x}, {"weights", holding({1}, {1}).viewed({1, depth}, {0, 0})}, {"y", y}});
  EXPECT_NEAR(y(0, 0), 0x1p24 + parts - 1, 16);
  EXPECT_THAT(layer.only_source(), HasSubstr("partial_sums"));
}

// Each step uses the one before twice, so a walk as a tree would never end.
constexpr int sharing_steps = 40;

constexpr expr newton_root(const expr& square) {
  expr root = square;
  for (int step = 0; step < sharing_steps; ++step) root = (root + square / root) * 0.5F;
  return root;
}

constexpr expr scrambled(expr place) {
  for (int step = 0; step < sharing_steps; ++step) place = (place + place) % 7;
  return place;
}

enum class user : std::uint8_t { map, row, contraction };

template <user User>
constexpr auto shared_nodes = [] {
  index<"b"> b;
  index<"k"> k;
  index<"o"> o;
  tensor<"x", float, 2> x;
  tensor<"w", float, 2> w;
  tensor<"y", float, 2> y;
  const expr fill = newton_root(scalar<"square">{4});
  const auto read = [&](const expr& at) { return padded(x, fill)(b, at - 1) + x(b, scrambled(at)); };
  if constexpr (User == user::map) {
    return layer("shared", y(b, o) = read(o) * w(o, 0));
  } else if constexpr (User == user::row) {
    return layer("shared", y(b, o) = read(o) - sum(o, read(o)) * w(o, 0));
  } else {
    return layer("shared", y(b, o) = sum(k, read(k) * w(o, k)));
  }
}();

// The fill is 2, and all values are small integers, so any order of a sum is exact.
TEST(shared_nodes, are_printed_once_for_each_place_that_needs_them) {
  const auto small = [](const shape& extents) {
    return blank(extents).filled(
        [](const point& at) { return static_cast<double>((at[0] + 3 * at[1]) % 5); });
  };
  for (const auto& each : {programs<shared_nodes<user::map>>(), programs<shared_nodes<user::row>>(),
                           programs<shared_nodes<user::contraction>>()}) {
    for (const opencl::device& target : {opencl_target(), gpu_like(16)}) {
      checked_layer layer(each, target);
      EXPECT_EQ(layer.largest_error({{"x", small({33, 9})}, {"w", small({35, 9})}, {"y", blank({33, 35})}}),
                0);
      const auto lines = std::ranges::count(layer.only_source(), '\n');
      EXPECT_GT(lines, 2 * sharing_steps);
      EXPECT_LT(lines, 25 * sharing_steps);
    }
  }
}

}  // namespace
}  // namespace lamina::testing
