// Layers that the compiler rewrites, or runs in another form at small sizes, and layers that add to an
// output.
#include "conformance/fixture.hpp"
#include "support/spellings.hpp"

namespace lamina::testing {
namespace {

// Whole numbers, whose sums are exact in any order.
array whole_numbers(const shape& extents, layout order = layout::dense) {
  const array numbers = blank<i8>(extents).randomised(-4, 4);
  return blank(extents, order).filled([&](const point& at) { return numbers[at]; });
}

TEST_P(conformance, a_grouped_convolution_is_right_with_whole_groups_and_without) {
  for (const i64 outputs : {48, 40, 0}) {
    const array x = whole_numbers({2, 48, 5, 6}), w = whole_numbers({outputs, 16, 3, 3}),
                y = blank({2, outputs, 5, 6});
    run(erased<spellings::group_quotient>, {{"x", x}, {"w", w}, {"y", y}});
    const auto expected = [&](const point& at) {
      double total = 0;
      w.viewed({16, 3, 3}, {0, 0, 0}).for_each([&](const point& tap) {
        const i64 row = at[2] + tap[1] - 1, column = at[3] + tap[2] - 1;
        if (row >= 0 && row < 5 && column >= 0 && column < 6)
          total += x(at[0], at[1] / 16 * 16 + tap[0], row, column) * w(at[1], tap[0], tap[1], tap[2]);
      });
      return total;
    };
    EXPECT_TRUE(matches(y, expected)) << outputs;
  }
}

// The size of a group is known only with the call.
constexpr auto shared_heads = [] {
  using namespace spellings;
  const expr head = o / lm::scalar<"group", int>{};
  return lm::layer("shared_heads", y<3>(o, i, j) = dot(k, x<3>(o, i, k), w<3>(head, j, k)) + head);
}();

TEST_P(conformance, a_divisor_may_come_with_the_call) {
  for (const i64 group : {1, 2, 3, 4, 6, 0}) {
    const array x = whole_numbers({6, 9, 20}), w = whole_numbers({6, 17, 20}),
                y = blank({6, 9, 17}, layout::padded);
    run(erased<shared_heads>, {{"x", x}, {"w", w}, {"group", group}, {"y", y}});
    const auto expected = [&](const point& at) {
      const i64 head = group == 0 ? 0 : at[0] / group;
      auto total = static_cast<double>(head);
      for (i64 k = 0; k < 20; ++k) total += x(at[0], at[1], k) * w(head, at[2], k);
      return total;
    };
    EXPECT_TRUE(matches(y, expected)) << group;
  }
}

TEST_P(conformance, a_rewritten_layer_is_refused_in_the_users_words) {
  const auto message_for = [](i64 queries, i64 keys) {
    return refusal(erased<spellings::head_quotient>,
                   {{"x", random({queries, 2, 4})}, {"w", random({keys, 2, 4})}, {"y", blank({6, 2, 2})}});
  };
  EXPECT_THAT(message_for(9, 2), ::testing::HasSubstr("index \"o\" is"));
  EXPECT_THAT(message_for(6, 1), ::testing::HasSubstr("the subscript of w on axis 0 runs from 0 to 1"));
}

TEST_P(conformance, a_factor_leaves_a_sum_unless_the_sum_is_empty) {
  const array x = whole_numbers({7, 33}), w = whole_numbers({19, 33}), y = blank({7, 19});
  run(erased<spellings::scaled_inside>, {{"x", x}, {"w", w}, {"scale", 4}, {"y", y}});
  const auto expected = [&](const point& at) {
    double total = 0;
    for (i64 k = 0; k < 33; ++k) total -= x(at[0], k) * w(at[1], k) / 4;
    return total;
  };
  EXPECT_TRUE(matches(y, expected));
  run(erased<spellings::scaled_inside>,
      {{"x", blank({7, 0})}, {"w", blank({19, 0})}, {"scale", 0}, {"y", y}});
  EXPECT_TRUE(matches(y, [](const point&) { return 0.0; }));
}

// From a map, through a row, to tiles.
TEST_P(conformance, a_batch_of_products_is_right_in_each_of_its_forms) {
  for (const shape& sizes : {shape{1001, 3, 3}, {300, 1, 70}, {77, 5, 9}, {3, 20, 5}, {5, 40, 33}}) {
    for (const layout order : {layout::dense, layout::transposed}) {
      const array w = whole_numbers(sizes, order), x = whole_numbers({sizes[0], sizes[2]}),
                  y = blank({sizes[0], sizes[1]});
      run(erased<spellings::small_products>, {{"x", x}, {"w", w}, {"y", y}});
      const auto expected = [&](const point& at) {
        double total = 0;
        for (i64 k = 0; k < sizes[2]; ++k) total += w(at[0], at[1], k) * x(at[0], k);
        return total;
      };
      EXPECT_TRUE(matches(y, expected)) << trace_of(sizes, order);
    }
  }
}

constexpr auto added_row = [] {
  using namespace spellings;
  const expr total = sum(k, x<2>(n, k));
  return lm::layer("added_row", y<2>(n, k) += x<2>(n, k) * total,
                   lm::tensor<"count", i32, 1>{}(n) += sum(k, x<2>(n, k) > 0));
}();
constexpr auto added_map = [] {
  using namespace spellings;
  return lm::layer("added_map", y<2>(n, k) += 2 * x<2>(n, k));
}();
constexpr auto added_product = [] {
  using namespace spellings;
  return lm::layer("added_product", y<2>(n, o) += dot(k, x<2>(n, k), w<2>(o, k)));
}();

TEST_P(conformance, an_add_takes_what_the_output_holds_exactly_once) {
  for (const shape& sizes : {shape{1, 1}, {70, 5}, {19, 131}, {2, 20003}}) {
    const array x = whole_numbers(sizes), before = whole_numbers(sizes),
                count = blank<i32>({sizes[0]}).filled_with(7);
    std::vector<double> totals(sizes[0]), positive(sizes[0], 7);
    x.for_each([&](const point& at) { totals[at[0]] += x[at], positive[at[0]] += x[at] > 0 ? 1 : 0; });
    const array y = before.copied();
    run(erased<added_row>, {{"x", x}, {"y", y}, {"count", count}});
    run(erased<added_map>, {{"x", x}, {"y", y}});
    EXPECT_TRUE(matches(y, [&](const point& at) { return before[at] + x[at] * (totals[at[0]] + 2); }))
        << text_of(sizes);
    EXPECT_TRUE(matches(count, positive)) << text_of(sizes);

    const array w = whole_numbers({21, sizes[1]}), product = blank({sizes[0], 21}).filled_with(0.5);
    run(erased<added_product>, {{"x", x}, {"w", w}, {"y", product}});
    const auto expected = [&](const point& at) {
      double total = 0.5;
      for (i64 k = 0; k < sizes[1]; ++k) total += x(at[0], k) * w(at[1], k);
      return total;
    };
    EXPECT_TRUE(matches(product, expected)) << text_of(sizes);
  }
}

}  // namespace
}  // namespace lamina::testing
