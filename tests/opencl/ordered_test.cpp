// Scans, tops and scatters in the kernels that a GPU gets.

#include <gmock/gmock.h>

#include "harness.hpp"
#include "support/ordered.hpp"

namespace lamina::testing {
namespace {

class ordered_variant : public ::testing::TestWithParam<int> {
 protected:
  static void expect_exact(opencl::detail::layer_programs layer, const std::vector<argument>& given,
                           const char* words) {
    checked_layer checked(layer, gpu_like(GetParam()));
    EXPECT_EQ(checked.largest_error(given), 0);
    EXPECT_THAT(checked.only_source(), ::testing::HasSubstr(words));
  }
};

INSTANTIATE_TEST_SUITE_P(group_sizes, ordered_variant, ::testing::Values(1, 16));

TEST_P(ordered_variant, scans_a_line_in_parts) {
  expect_exact(programs<ordered::running>(),
               {{"x", random<std::int32_t>({3, 1100})}, {"y", blank<std::int32_t>({3, 1100})}},
               "sums_of_parts");
}

TEST_P(ordered_variant, merges_the_runs_of_a_top) {
  expect_exact(programs<ordered::best>(),
               {{"x", blank<std::int32_t>({1, 1030}).randomised(0, 99)}, {"y", blank<std::int32_t>({1, 5})}},
               "_merge2(");
}

TEST_P(ordered_variant, sorts_only_many_scattered_points) {
  for (const std::int64_t points : {64, 65}) {
    expect_exact(programs<ordered::add_rows>(),
                 {{"ids", blank<std::int32_t>({points}).randomised(-1, 7)},
                  {"x", random<std::int32_t>({points, 3})},
                  {"y", random<std::int32_t>({7, 3})}},
                 points == 64 ? "The first that has a cell" : "_rank(");
  }
}

TEST_P(ordered_variant, adds_whole_rows_as_vectors) {
  expect_exact(programs<ordered::add_rows>(),
               {{"ids", blank<std::int32_t>({70}).randomised(-1, 7)},
                {"x", random<std::int32_t>({70, 8})},
                {"y", random<std::int32_t>({7, 8})}},
               "total[4]");
}

}  // namespace
}  // namespace lamina::testing
