// Layers that are small to write, but long to sum or to walk as a tree.
#include "conformance/fixture.hpp"

namespace lamina::testing {
namespace {

constexpr auto weighted_gram = [] {
  lm::index<"b"> b;
  lm::index<"t"> t;
  lm::index<"i"> i;
  lm::index<"j"> j;
  lm::tensor<"x", float, 3> x;
  lm::tensor<"s", float, 1> s;
  return lm::layer("weighted_gram",
                   lm::tensor<"y", float, 2>{}(i, j) = sum(b, s(b) * sum(t, x(b, t, i) * x(b, t, j))));
}();

// The inner sum's temporary would be larger than any tensor, so it runs as a serial loop at each point.
constexpr auto farthest = [] {
  lm::index<"i"> i;
  lm::index<"j"> j;
  lm::index<"k"> k;
  const expr distance = sum(k, abs(lm::tensor<"p", float, 2>{}(i, k) - lm::tensor<"q", float, 2>{}(j, k)));
  return lm::layer("farthest", lm::tensor<"y", float, 1>{}(i) = maximum(j, distance));
}();

array repeated(double value, const shape& extents) {
  return holding({1}, {value}).viewed(extents, shape(extents.size(), 0));
}

TEST_P(conformance, sums_around_a_product_and_inside_a_row_are_blocked) {
  // Added one at a time, so many tenths come out 0.5% wrong.
  constexpr i64 terms = 1 << 19;
  const array total = blank({1, 1});
  run(erased<weighted_gram>,
      {{"x", repeated(1, {terms, 1, 1})}, {"s", repeated(0.1, {terms})}, {"y", total}});
  EXPECT_TRUE(matches(total, std::vector{in_float(0.1) * terms}, {0, 1e-5}));

  const array distance = blank({1});
  run(erased<farthest>, {{"p", repeated(0.1, {1, terms})}, {"q", repeated(0, {1, terms})}, {"y", distance}});
  EXPECT_TRUE(matches(distance, std::vector{in_float(0.1) * terms}, {0, 1e-5}));
}

TEST_P(conformance, a_blocked_sum_around_a_product_keeps_every_term_and_its_infinities) {
  for (const layout order : {layout::dense, layout::transposed}) {
    const array x = blank({700, 2, 29}).randomised(-3, 3), s = random({700}), y = blank({29, 29}, order);
    x.set({300, 1, 5}, 1e30);
    run(erased<weighted_gram>, {{"x", x.filled([&](const point& at) { return std::floor(x[at]); })},
                                {"s", s.filled([&](const point& at) { return s[at] < 0 ? 1 : 2; })},
                                {"y", y}});
    const auto expected = [&](const point& at) {
      double total = 0;
      for (i64 b = 0; b < 700; ++b)
        total += s(b) * (x(b, 0, at[0]) * x(b, 0, at[1]) + x(b, 1, at[0]) * x(b, 1, at[1]));
      return in_float(total);
    };
    EXPECT_TRUE(matches(y, expected, {0, 1e-6}));
    EXPECT_EQ(y(5, 5), inf);
  }
}

// As trees, the fill and the subscript would each have 2^50 nodes.
constexpr auto shared_nodes = [] {
  lm::index<"p"> p;
  lm::index<"k"> k;
  lm::index<"o"> o;
  const lm::scalar<"square", float> square;
  const lm::scalar<"zero", int> zero{0};
  expr root = square;
  expr place = p + k - 1;
  for (int step = 0; step < 50; ++step) {
    root = (root + square / root) / 2;
    place = place + zero * place;
  }
  const expr tap = padded(lm::tensor<"x", float, 1>{}, root)(place);
  return lm::layer("shared_nodes",
                   lm::tensor<"y", float, 2>{}(p, o) = dot(k, tap, lm::tensor<"w", float, 2>{}(o, k)));
}();

TEST_P(conformance, a_node_that_a_fill_or_subscript_uses_twice_is_visited_once) {
  const array y = blank({3, 1});
  run(erased<shared_nodes>,
      {{"x", holding({3}, {1, 2, 3})}, {"w", holding({1, 3}, {1, 10, 100})}, {"square", 49}, {"y", y}});
  EXPECT_TRUE(matches(y, {217, 321, 732}, {0, 1e-6}));
}

}  // namespace
}  // namespace lamina::testing
