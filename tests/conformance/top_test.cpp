// The positions of the greatest values.
#include <algorithm>
#include <numeric>

#include "conformance/fixture.hpp"

namespace lamina::testing {
namespace {
namespace tops {

constexpr lm::index<"b"> b;
constexpr lm::index<"r"> r;
constexpr lm::index<"f"> f;
constexpr lm::tensor<"places", i32, 2> places;
constexpr lm::tensor<"x", float, 2> x;

constexpr auto best = lm::layer("best", places(b, r) = argtop(r, f, x(b, f)));

TEST_P(conformance, the_first_of_equals_ranks_higher_and_nan_highest) {
  const array three = blank<i32>({1, 3}), two = blank<i32>({1, 2});
  run(erased<best>, {{"x", holding({1, 5}, {5, 9, 5, 9, 5})}, {"places", three}});
  run(erased<best>, {{"x", holding({1, 4}, {1, -nan, inf, 2})}, {"places", two}});
  EXPECT_TRUE(matches(three, {1, 3, 0}));
  EXPECT_TRUE(matches(two, {1, 2}));
  EXPECT_THAT(refusal(erased<best>, {{"x", random({1, 2})}, {"places", three}}),
              ::testing::HasSubstr("more positions than there are"));
}

TEST_P(conformance, a_top_is_the_start_of_a_stable_sort) {
  for (const layout order : {layout::dense, layout::transposed}) {
    for (const shape& sizes :
         {shape{1, 1, 1}, shape{300, 8, 2}, shape{3, 65, 65}, shape{2, 1500, 1100}, shape{2, 49152, 40}}) {
      const shape lines{sizes[0], sizes[1]};
      const array values = blank(lines, order).filled(blank<i32>(lines).randomised(-999, 999).values());
      const array found = blank<i32>({sizes[0], sizes[2]}, order);
      run(erased<best>, {{"x", values}, {"places", found}});
      std::vector<double> expected, sorted(static_cast<std::size_t>(sizes[1]));
      for (i64 line = 0; line < sizes[0]; ++line) {
        std::iota(sorted.begin(), sorted.end(), 0);
        std::ranges::sort(sorted, {}, [&](double at) { return std::pair(-values(line, at), at); });
        expected.insert(expected.end(), sorted.begin(), sorted.begin() + sizes[2]);
      }
      EXPECT_TRUE(matches(found, expected)) << trace_of(sizes, order);
    }
  }
}

constexpr auto largest = [] {
  const auto place = argtop(r, f, abs(x(b, f)));
  return lm::layer("largest", places(b, r) = place, lm::tensor<"y", float, 2>{}(b, r) = x(b, place));
}();

TEST_P(conformance, a_top_gathers_its_values) {
  const array found = blank<i32>({2, 2}), y = blank({2, 2});
  run(erased<largest>, {{"x", holding({2, 4}, {1, -7, 3, 2, 0, 4, -5, 6})}, {"places", found}, {"y", y}});
  EXPECT_TRUE(matches(found, {1, 2, 3, 2}));
  EXPECT_TRUE(matches(y, {-7, 3, 6, -5}));
}

}  // namespace tops
}  // namespace
}  // namespace lamina::testing
