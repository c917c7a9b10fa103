// The plans of layers whose outputs have several shapes.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lamina/lamina.hpp>

namespace lamina::shapes {
namespace {

constexpr index<"b"> b;
constexpr index<"f"> f;
constexpr index<"o"> o;
constexpr tensor<"x", float, 2> x;
constexpr tensor<"dy", float, 2> dy;
constexpr tensor<"dx", float, 2> dx;
constexpr tensor<"by_row", float, 1> by_row;
constexpr tensor<"by_column", float, 1> by_column;

constexpr auto norm_backward = [] {
  const expr scale = rsqrt(mean(f, x(b, f) * x(b, f)));
  const expr unit = x(b, f) * scale;
  return layer("norm_backward", by_column(f) = sum(b, dy(b, f) * unit),
               dx(b, f) = (dy(b, f) - mean(f, dy(b, f)) - unit * mean(f, dy(b, f) * unit)) * scale);
}();

TEST(shapes, rows_leave_partial_results_of_their_columns) {
  EXPECT_THAT(
      explain<norm_backward>().text,
      ::testing::HasSubstr("pattern: general, kernels: 2, passes: 4, temporaries: 1\n"
                           "  row; parallel over b; along f\n"
                           "  row; parallel over f; along part\n"
                           "reductions across the rows leave partial results, which a kernel merges\n"));
}

TEST(shapes, a_reduction_waits_for_the_pass_that_reads_its_input_anyway) {
  int in_first_pass = 0;
  for (const detail::pass_node& each : detail::plan_of<norm_backward>.canonical->stages[0].row.reductions)
    in_first_pass += each.pass == 0 ? 1 : 0;
  EXPECT_EQ(in_first_pass, 1);
}

constexpr auto margins = layer("margins", by_column(f) = sum(b, x(b, f)), by_row(b) = sum(f, x(b, f)));
constexpr auto bias_backward =
    layer("bias_backward", dx(b, f) = dy(b, f) * x(b, f), by_column(f) = sum(b, dy(b, f) * x(b, f)));

TEST(shapes, what_needs_no_result_shares_the_pass_that_finds_it) {
  EXPECT_THAT(explain<margins>().text, ::testing::HasSubstr("kernels: 2, passes: 2, temporaries: 1\n"
                                                            "  row; parallel over b; along f\n"));
  EXPECT_THAT(explain<bias_backward>().text, ::testing::HasSubstr("kernels: 1, passes: 1, temporaries: 0\n"));
}

// dx may replace x, so the total has to come first.
constexpr auto with_total = layer("with_total", dx(b, f) = 2 * x(b, f),
                                  tensor<"total", float, 1>{}(o) = maximum(b, f, x(b, f) + by_row(o)));

TEST(shapes, a_stage_runs_before_one_that_may_replace_its_input) {
  const detail::plan& whole = detail::plan_of<with_total>;
  EXPECT_FALSE(whole.has_canonical);
  ASSERT_EQ(whole.stages.size(), 2);
  EXPECT_EQ(whole.stages[0].kind, pattern::row);
  EXPECT_EQ(whole.stages[1].kind, pattern::map);
}

constexpr auto with_loss = [] {
  const expr error = mean(f, abs(x(b, f)));
  return layer("with_loss", by_row(b) = error, tensor<"loss", float, 0>{}() = maximum(b, error));
}();

TEST(shapes, the_stage_of_a_temporary_writes_the_outputs_that_are_made_of_it) {
  EXPECT_THAT(explain<with_loss>().text, ::testing::HasSubstr("kernels: 2, passes: 2, temporaries: 1\n"));
}

// dx may replace x, and dw may replace w.
constexpr auto dense_backward = [] {
  tensor<"w", float, 2> w;
  return layer("dense_backward", dx(b, f) = dot(o, dy(b, o), w(o, f)),
               tensor<"dw", float, 2>{}(o, f) = dot(b, dy(b, o), x(b, f)), by_column(o) = sum(b, dy(b, o)));
}();

TEST(shapes, only_calls_that_work_in_place_go_through_scratch_memory) {
  EXPECT_EQ(explain<dense_backward>().kernels, 3);
  EXPECT_EQ(explain<dense_backward>().temporaries, 0);
  EXPECT_EQ(detail::plan_of<dense_backward>.staged.size(), 3);
}

}  // namespace
}  // namespace lamina::shapes
