// The Kokkos emitter.

#include <array>
#include <cmath>
#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <lamina/check.hpp>
#include <lamina/kokkos.hpp>
#include <lamina/layers.hpp>

#include "plain_loops.hpp"

namespace releases {
namespace {

namespace lm = lamina;
using namespace lamina::literals;

constexpr auto stretch = [] {
  lm::index<"i"> i;
  lm::tensor<"x", float, 1> x;
  lm::tensor<"y", float, 1> y;
  return lm::layer("stretch", y(i) = x(i) * lm::scalar<"factor", float>{2} + 1);
}();
constexpr auto softmax = lm::layers::softmax<float, 2>;
constexpr auto dense = lm::layers::dense<float>;

struct dense_call {
  dense_call(int row_count, int depth, int outputs)
      : x(eighths(row_count * depth, 1)),
        weights(eighths(outputs * depth, 2)),
        bias(eighths(outputs, 3)),
        y(row_count * outputs),
        x_view(lm::view(x, {row_count, depth})),
        weights_view(lm::view(weights, {outputs, depth})),
        y_view(lm::view(y, {row_count, outputs})) {}

  // Clears the output for the next call.
  bool was_right() {
    const bool right = y == plain_dense(x, weights, bias);
    y.assign(y.size(), 0);
    return right;
  }

  std::vector<float> x, weights, bias, y;
  lm::host_view<const float, 2> x_view, weights_view;
  lm::host_view<float, 2> y_view;
};

TEST(without_kokkos_running, maps_and_rows_need_no_span) {
  for (const auto& [rows, length] : {std::pair{2, 2}, {300, 19}, {3, 1000}, {2, 100000}}) {
    const std::vector<float> x = eighths(length, 1);
    std::vector<float> y(x.size());
    EXPECT_EQ(lm::kokkos::scratch_bytes<stretch>("x"_a = x, "y"_a = y), 0U);
    lm::kokkos::evaluate<stretch>("x"_a = x, "y"_a = y, "factor"_a = 3);
    for (std::size_t k = 0; k < x.size(); ++k) ASSERT_EQ(y[k], x[k] * 3 + 1);

    std::vector<float> values = eighths(rows * length, 2);
    const std::vector<float> expected = plain_softmax(values, length);
    const auto in_place = lm::view(values, {rows, length});
    EXPECT_EQ(lm::kokkos::scratch_bytes<softmax>("x"_a = in_place, "y"_a = in_place), 0U);
    lm::kokkos::evaluate<softmax>("x"_a = in_place, "y"_a = in_place);
    EXPECT_TRUE(is_close(values, expected));
  }
}

TEST(without_kokkos_running, small_contractions_need_no_span) {
  for (const auto& [rows, depth, outputs] :
       {std::array{1, 3, 2}, {1, 400, 120}, {16, 32, 24}, {24, 64, 48}}) {
    dense_call call(rows, depth, outputs);
    const auto evaluate = [&](const auto& weights) {
      EXPECT_EQ(lm::kokkos::scratch_bytes<dense>("x"_a = call.x_view, "weights"_a = weights,
                                                 "bias"_a = call.bias, "y"_a = call.y_view),
                0U);
      lm::kokkos::evaluate<dense>("x"_a = call.x_view, "weights"_a = weights, "bias"_a = call.bias,
                                  "y"_a = call.y_view);
      EXPECT_TRUE(call.was_right());
    };
    evaluate(call.weights_view);
    evaluate(lm::kokkos::pack<dense>("weights"_a = call.weights_view));
  }
}

TEST(without_kokkos_running, a_large_contraction_takes_a_span_of_any_alignment) {
  dense_call call(50, 300, 130);
  const std::size_t bytes = lm::kokkos::scratch_bytes<dense>(
      "x"_a = call.x_view, "weights"_a = call.weights_view, "bias"_a = call.bias, "y"_a = call.y_view);
  std::vector<std::byte> scratch(bytes + 1);
  lm::kokkos::evaluate<dense>(std::span(scratch).subspan(1), "x"_a = call.x_view,
                              "weights"_a = call.weights_view, "bias"_a = call.bias, "y"_a = call.y_view);
  EXPECT_TRUE(call.was_right());
}

TEST(without_kokkos_running, the_instruction_set_has_a_name) {
  EXPECT_TRUE(
      (std::set<std::string>{"AVX-512", "AVX2", "NEON", "baseline"}.contains(lm::kokkos::instruction_set())));
}

// Suites run in the order of their definition.
class with_kokkos_running : public testing::Test {
 protected:
  static void SetUpTestSuite() { Kokkos::initialize(); }
  static void TearDownTestSuite() { Kokkos::finalize(); }
};

TEST_F(with_kokkos_running, layers_run_on_plain_and_packed_weights) {
  dense_call call(50, 300, 130);
  lm::kokkos::run<dense>("x"_a = call.x_view, "weights"_a = call.weights_view, "bias"_a = call.bias,
                         "y"_a = call.y_view);
  EXPECT_TRUE(call.was_right());
  lm::kokkos::packed<float, 2> packed = lm::kokkos::pack<dense>("weights"_a = call.weights_view);
  const lm::kokkos::packed<float, 2> moved = std::move(packed);
  lm::kokkos::run<dense>(Kokkos::DefaultHostExecutionSpace(), "x"_a = call.x_view, "weights"_a = moved,
                         "bias"_a = call.bias, "y"_a = call.y_view);
  EXPECT_TRUE(call.was_right());
}

TEST_F(with_kokkos_running, views_are_arguments_inside_and_outside_a_parallel_loop) {
  const std::vector<float> values = eighths(6 * 40, 1);
  const Kokkos::View<const float**, Kokkos::HostSpace, Kokkos::MemoryUnmanaged> x(values.data(), 6, 40);
  const Kokkos::View<float**, Kokkos::LayoutLeft, Kokkos::HostSpace> y("y", 6, 40);
  lm::kokkos::run<softmax>("x"_a = x, "y"_a = y);
  Kokkos::parallel_for(Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace>(0, 6), [=](int row) {
    const auto line = Kokkos::subview(y, row, Kokkos::ALL);
    lm::kokkos::evaluate<stretch>("x"_a = line, "y"_a = line);
  });
  Kokkos::fence();
  const std::vector<float> expected = plain_softmax(values, 40);
  for (int k = 0; k < 6 * 40; ++k) EXPECT_NEAR(y(k / 40, k % 40), expected[k] * 2 + 1, 1e-6);
}

TEST_F(with_kokkos_running, check_compares_with_the_interpreter) {
  const std::vector<float> x = eighths(50, 1);
  std::vector<float> y(50);
  const lm::check_report report =
      lm::check<softmax>(lm::kokkos::runner(Kokkos::DefaultHostExecutionSpace()),
                         "x"_a = lm::view(x, {2, 25}), "y"_a = lm::view(y, {2, 25}));
  EXPECT_TRUE(is_close(y, plain_softmax(x, 25)));
  EXPECT_LT(report.largest_error, 1e-6) << report;
  EXPECT_EQ(report.largest_error, std::abs(report.expected - report.actual));
  EXPECT_EQ(testing::PrintToString(report), report.text());
  EXPECT_EQ(std::string(report.output), "y");
  EXPECT_EQ(report.position.size(), 2U);
}

}  // namespace
}  // namespace releases
