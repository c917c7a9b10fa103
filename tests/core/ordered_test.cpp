// The plans of scans, tops and writes at other subscripts than bare indices.
#include <gmock/gmock.h>

#include "support/ordered.hpp"

namespace lamina::testing::ordered {
namespace {

constexpr scalar<"start", int> start;
constexpr auto appended = layer("appended", y(start + b, r) = sum(f, x(b, f) * x(r, f)));
constexpr auto interleaved = layer("interleaved", y(b, 2 * f + 1) = x(b, f));
constexpr auto may_meet = layer("may_meet", y(b, start* f) = x(b, f));
constexpr auto of_squares = layer("of_squares", y(b, f) = cumsum(f, x(b, f) * x(b, f)) / 2);

TEST(ordered_plan, stores_directly_where_each_point_has_an_element) {
  EXPECT_EQ(explain<appended>().pattern, pattern::contraction);
  EXPECT_EQ(explain<interleaved>().pattern, pattern::map);
  EXPECT_THAT(explain<may_meet>().text, ::testing::HasSubstr("scatter; parallel over b; along f"));
}

TEST(ordered_plan, is_one_stage_from_a_tensor_to_a_tensor) {
  EXPECT_EQ(explain<running>().pattern, pattern::scan);
  EXPECT_EQ(explain<best>().pattern, pattern::top);
  EXPECT_EQ(explain<running>().temporaries + explain<best>().temporaries, 0);
}

TEST(ordered_plan, evaluates_expressions_in_stages_of_their_own) {
  EXPECT_EQ(explain<of_squares>().kernels, 3);
  EXPECT_THAT(explain<of_squares>().reason, ::testing::HasSubstr("the cumsum over f goes through scratch"));
  EXPECT_EQ(explain<add_rows>().kernels, 2);
}

}  // namespace
}  // namespace lamina::testing::ordered
