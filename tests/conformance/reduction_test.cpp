#include <algorithm>

#include "conformance/rows.hpp"

namespace lamina::testing {
namespace {

constexpr auto row_statistics = [] {
  lm::index<"r"> r;
  lm::index<"c"> c;
  const expr x = lm::tensor<"x", float, 2>{}(r, c);
  return lm::layer(
      "row_statistics", lm::tensor<"total", float, 1>{}(r) = sum(c, x),
      lm::tensor<"average", float, 1>{}(r) = mean(c, x), lm::tensor<"most", float, 1>{}(r) = maximum(c, x),
      lm::tensor<"least", float, 1>{}(r) = minimum(c, x),
      lm::tensor<"signs", i32, 1>{}(r) = prod(c, select(x < 0, -1, 1)),
      lm::tensor<"positive", i32, 1>{}(r) = sum(c, x > 0), lm::tensor<"place", i32, 1>{}(r) = argmax(c, x));
}();

// Row r of the result: total, average, most, least, signs, positive, place.
std::vector<std::vector<double>> statistics_of(const array& x) {
  const i64 rows = x.extents()[0];
  std::vector<argument> given;
  for (const char* name : {"total", "average", "most", "least"}) given.emplace_back(name, blank({rows}));
  for (const char* name : {"signs", "positive", "place"}) given.emplace_back(name, blank<i32>({rows}));
  given.emplace_back("x", x);
  run_on(conformance::GetParam(), erased<row_statistics>, given);
  std::vector<std::vector<double>> result(rows);
  for (i64 r = 0; r < rows; ++r) {
    for (int k = 0; k < 7; ++k) result[r].push_back((*given[k].tensor)(r));
  }
  return result;
}

TEST_P(conformance, reductions_match_plain_loops) {
  for (const i64 width : awkward_widths) {
    for (const layout order : {layout::dense, layout::transposed}) {
      // Whole numbers, so that sums are exact and the greatest value repeats.
      const array x = blank({19, width}, order);
      const array whole = blank<i8>(x.extents()).randomised(-9, 9);
      const auto found = statistics_of(x.filled([&](const point& at) { return whole[at]; }));
      for (i64 r = 0; r < 19; ++r) {
        std::vector<double> expected{0, 0, -inf, inf, 1, 0, 0};
        for (i64 c = 0; c < width; ++c) {
          const double value = x(r, c);
          if (value > expected[2]) expected[6] = static_cast<double>(c);
          expected = {expected[0] + value,
                      0,
                      std::max(expected[2], value),
                      std::min(expected[3], value),
                      value < 0 ? -expected[4] : expected[4],
                      expected[5] + (value > 0 ? 1 : 0),
                      expected[6]};
        }
        expected[1] = expected[0] / static_cast<double>(width);
        ASSERT_THAT(found[r], ::testing::Pointwise(::testing::DoubleNear(2e-6), expected))
            << trace_of({r, width}, order);
      }
    }
  }
}

TEST_P(conformance, reductions_pass_nan_and_take_empty_rows) {
  using ::testing::ElementsAre;
  using ::testing::IsNan;
  for (const i64 width : awkward_widths) {
    for (const i64 place : {i64{0}, width / 2, width - 1}) {
      const array x = blank({1, width}).filled_with(1);
      x.set({0, place}, nan);
      EXPECT_THAT(statistics_of(x)[0], ElementsAre(IsNan(), IsNan(), IsNan(), IsNan(), 1, width - 1, place));
    }
  }
  EXPECT_THAT(statistics_of(blank({2, 0}))[1], ElementsAre(0, IsNan(), -inf, inf, 1, 0, 0));
  EXPECT_THAT(statistics_of(blank({1, 19}).filled_with(-inf))[0],
              ElementsAre(-inf, -inf, -inf, -inf, -1, 0, 0));
  EXPECT_EQ(statistics_of(blank({1, 19}).filled_with(1))[0][5], 19);
  EXPECT_EQ(statistics_of(
                blank({1, 768}).filled([](const point& at) { return static_cast<double>(at[1] + 1); }))[0][0],
            295296);
}

constexpr auto share_of_greatest = [] {
  lm::index<"i"> i;
  lm::index<"k"> k;
  lm::tensor<"x", float, 1> x;
  return lm::layer("share", lm::tensor<"y", float, 1>{}(i) = x(i) / maximum(k, x(k)),
                   lm::tensor<"where", i32, 0>{}() = argmax(k, x(k)));
}();

// Recomputing the maximum for each element would take 2^40 steps here, and never end.
TEST_P(conformance, a_reduction_is_computed_once) {
  EXPECT_EQ(explain<share_of_greatest>().passes, 2);
  const array x = random({1 << 20});
  x.set({777777}, 4);
  const array y = blank(x.extents());
  const array where = blank<i32>({});
  run(erased<share_of_greatest>, {{"x", x}, {"y", y}, {"where", where}});
  EXPECT_TRUE(matches(y, [&](const point& at) { return x[at] / 4; }));
  EXPECT_EQ(where(), 777777);
}

constexpr auto doubly_centred = [] {
  lm::index<"r"> r;
  lm::index<"c"> c;
  const expr x = lm::tensor<"x", float, 2>{}(r, c);
  return lm::layer("doubly_centred", lm::tensor<"y", float, 2>{}(r, c) = x - mean(r, x) - mean(c, x),
                   lm::tensor<"columns", float, 1>{}(c) = maximum(r, x),
                   lm::tensor<"peak", i32, 0>{}() = argmax(c, r, x));
}();

TEST_P(conformance, the_general_form_reads_memory_as_it_was_before_the_call) {
  EXPECT_EQ(explain<doubly_centred>().pattern, pattern::general);
  const array before = random({37, 53});
  before.set({5, 11}, 2);
  const array x = before.copied();
  const array columns = blank({53});
  const array peak = blank<i32>({});
  run(erased<doubly_centred>, {{"x", x}, {"y", x}, {"columns", columns}, {"peak", peak}});
  const auto add = [&](double so_far, const point& at) { return so_far + before[at]; };
  const folded_rows down(before, 0, 0, 0, add);
  const folded_rows across(before, 1, 1, 0, add);
  const folded_rows most(before, 0, 0, -inf,
                         [&](double so_far, const point& at) { return std::max(so_far, before[at]); });
  EXPECT_TRUE(
      matches(x, [&](const point& at) { return before[at] - down[at] / 37 - across[at] / 53; }, {1e-6}));
  EXPECT_TRUE(matches(columns, [&](const point& at) { return most[{0, at[0]}]; }));
  EXPECT_EQ(peak(), 11 * 37 + 5);
}

constexpr auto nearest_distance = [] {
  lm::index<"i"> i;
  lm::index<"j"> j;
  lm::index<"k"> k;
  const expr distance = sum(k, abs(lm::tensor<"a", float, 2>{}(i, k) - lm::tensor<"b", float, 2>{}(j, k)));
  return lm::layer("nearest", lm::tensor<"y", float, 1>{}(i) = minimum(j, distance));
}();

TEST_P(conformance, a_nested_reduction_needs_no_scratch_larger_than_its_inputs) {
  EXPECT_EQ(explain<nearest_distance>().temporaries, 0);
  const array a = random({23, 7}, layout::padded);
  const array b = random({71, 7});
  const array y = blank({23});
  run(erased<nearest_distance>, {{"a", a}, {"b", b}, {"y", y}});
  EXPECT_TRUE(matches(y,
                      [&](const point& at) {
                        double nearest = inf;
                        for (i64 j = 0; j < 71; ++j) {
                          double distance = 0;
                          for (i64 k = 0; k < 7; ++k) distance += std::fabs(a(at[0], k) - b(j, k));
                          nearest = std::min(nearest, distance);
                        }
                        return nearest;
                      },
                      {2e-6}));
}

constexpr auto attention = [] {
  lm::index<"h"> h;
  lm::index<"i"> i;
  lm::index<"j"> j;
  lm::index<"d"> d;
  const expr score = dot(d, lm::tensor<"q", float, 3>{}(h, i, d), lm::tensor<"k", float, 3>{}(h, j, d));
  const expr weight = exp(score - maximum(j, score));
  return lm::layer("attention", lm::tensor<"y", float, 3>{}(h, i, d) =
                                    dot(j, weight, lm::tensor<"v", float, 3>{}(h, j, d)) / sum(j, weight));
}();

TEST_P(conformance, features_may_have_the_index_of_the_depth) {
  const array q = random({3, 21, 9});
  const array k = random({3, 35, 9}, layout::transposed);
  const array v = random({3, 35, 9});
  const array y = blank({3, 21, 9});
  run(erased<attention>, {{"q", q}, {"k", k}, {"v", v}, {"y", y}});
  EXPECT_TRUE(matches(y,
                      [&](const point& at) {
                        double weighted = 0;
                        double total = 0;
                        for (i64 j = 0; j < 35; ++j) {
                          double score = 0;
                          for (i64 d = 0; d < 9; ++d) score += q(at[0], at[1], d) * k(at[0], j, d);
                          weighted += std::exp(score) * v(at[0], j, at[2]);
                          total += std::exp(score);
                        }
                        return weighted / total;
                      },
                      {2e-6}));
}

constexpr auto subscript_kinds = [] {
  lm::index<"i"> i;
  lm::tensor<"x", i16, 1> x;
  lm::tensor<"ids", i64, 1> ids;
  lm::scalar<"step", i32> step;
  return lm::layer("subscripts", lm::tensor<"backwards", i32, 1>{}(i) = x(extent(x, 0) - 1 - step * i),
                   lm::tensor<"divided", i32, 1>{}(i) = x(i / 3) - x(i % 5),
                   lm::tensor<"clamped", i32, 1>{}(i) = x(ids(i)),
                   lm::tensor<"filled", i32, 1>{}(i) = padded(x, -i)(ids(i)) + padded(x, 1000)(3 * i - 4));
}();

TEST_P(conformance, subscripts_are_checked_clamped_or_padded) {
  for (const layout order : {layout::dense, layout::reversed}) {
    const array x = random<i16>({83}, order);
    const array ids = blank<i64>({41}, order).randomised(-9, 95);
    ids.set({3}, 0x1p32 + 1);
    ids.set({4}, -0x1p40);
    const array y[] = {blank<i32>({41}), blank<i32>({41}), blank<i32>({41}), blank<i32>({41})};
    std::vector<argument> given{{"step", 2},       {"x", x},          {"ids", ids},    {"backwards", y[0]},
                                {"divided", y[1]}, {"clamped", y[2]}, {"filled", y[3]}};
    run(erased<subscript_kinds>, given);
    const auto or_else = [&](double place, double fill) { return place < 0 || place > 82 ? fill : x(place); };
    EXPECT_TRUE(matches(y[0], [&](const point& at) { return x(82 - 2 * at[0]); }));
    EXPECT_TRUE(matches(y[1], [&](const point& at) { return x(at[0] / 3) - x(at[0] % 5); }));
    EXPECT_TRUE(matches(y[2], [&](const point& at) { return x(std::clamp(ids[at], 0.0, 82.0)); }));
    EXPECT_TRUE(matches(y[3], [&](const point& at) {
      const auto i = static_cast<double>(at[0]);
      return or_else(ids[at], -i) + or_else(3 * i - 4, 1000);
    }));
    given[0] = {"step", 3};
    EXPECT_THAT(refusal(erased<subscript_kinds>, given), ::testing::HasSubstr("runs from -38 to 82"));
    given[0] = {"step", 0};
    given[1] = {"x", random<i16>({13})};
    EXPECT_THAT(refusal(erased<subscript_kinds>, given), ::testing::HasSubstr("runs from 0 to 13"));
  }
}

}  // namespace
}  // namespace lamina::testing
