// Windows, gathers, shuffles and transposes: which calls take them, and their results at random sizes.
#include <cstdint>
#include <random>

#include <gmock/gmock.h>

#include <lamina/kokkos/runtime/explain.hpp>
#include <lamina/lamina.hpp>

#include "kokkos/pattern_check.hpp"

namespace lamina::testing::patterns {
namespace {

using std::int64_t;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr index<"c"> c;
constexpr index<"i"> i;
constexpr index<"j"> j;
constexpr index<"k"> k;
constexpr index<"l"> l;
constexpr tensor<"x", float, 3> x;
constexpr tensor<"y", float, 3> y;

template <const auto& Layer>
call_explanation explained(const tensors& given, const scalars& values = {}) {
  return cpu::explain(Layer.code, cpu::compiled_of<detail::plan_of<Layer>>,
                      arguments_for(Layer.code, given, values), {})
      .value();
}

class shortcuts : public ::testing::Test {
 protected:
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[dice_() % choices.size()];
  }

  // Sums of positive values have a small relative error.
  static array positive(const shape& extents, layout order = layout::dense) {
    return blank(extents, order).randomised(0.5, 2);
  }

  layout any_layout() {
    return one_of({layout::dense, layout::dense, layout::aligned, layout::padded, layout::transposed,
                   layout::transposed, layout::strided, layout::reversed});
  }

 private:
  std::mt19937 dice_{14};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same cases on every run
};

constexpr auto depthwise = [] {
  const expr row =
      scalar<"row_stride", int>{1} * i + scalar<"row_dilation", int>{1} * k - scalar<"padding", int>{1};
  const expr column =
      scalar<"stride", int>{1} * j + scalar<"dilation", int>{1} * l - scalar<"padding", int>{1};
  return layer("depthwise",
               y(c, i, j) = sum(k, l, padded(x, 3)(c, row, column) * tensor<"w", float, 3>{}(c, k, l)));
}();

TEST_F(shortcuts, a_depthwise_convolution_is_one_window_without_scratch) {
  for (const layout order : {layout::dense, layout::transposed}) {
    const call_explanation call = explained<depthwise>(
        {{"x", blank({48, 56, 56}, order)}, {"w", blank({48, 7, 7})}, {"y", blank({48, 56, 56}, order)}});
    EXPECT_THAT(call.forms, ElementsAre(pattern::window));
    EXPECT_EQ(call.scratch_bytes, 0);
    EXPECT_TRUE(call.advice.empty());
  }
}

TEST_F(shortcuts, a_window_too_large_for_the_stack_takes_another_form) {
  const tensors given{{"x", positive({2, 9, 9})}, {"w", positive({2, 40, 40})}, {"y", blank({2, 9, 9})}};
  EXPECT_THAT(explained<depthwise>(given).forms, ElementsAre(Not(pattern::window)));
  check<depthwise>(given, 1e-4);
}

TEST_F(shortcuts, long_blocks_that_do_not_overlap_are_no_windows) {
  const tensors given{{"x", blank({4, 8, 640})}, {"w", blank({4, 1, 64})}, {"y", blank({4, 8, 9})}};
  EXPECT_THAT(explained<depthwise>(given, {{"padding", 0}, {"stride", 64}}).forms,
              ElementsAre(Not(pattern::window)));
  EXPECT_THAT(explained<depthwise>(given, {{"padding", 0}}).forms, ElementsAre(pattern::window));
}

TEST_F(shortcuts, windows_take_any_stride_dilation_and_layout) {
  int windows = 0;
  for (int trial = 0; trial < 150; ++trial) {
    const shape out{one_of<int64_t>({1, 3, 16, 19, 32}), one_of<int64_t>({1, 2, 5, 7, 8, 21}),
                    one_of<int64_t>({1, 3, 7, 16, 35, 130})};
    const scalars values{{"row_stride", one_of({1, 1, 2, 3, -1, 0})},
                         {"stride", one_of({1, 1, 2, 2, 4, -1})},
                         {"row_dilation", one_of({1, 1, 1, 2, -1, 40})},
                         {"dilation", one_of({1, 1, 2, -1, 0, 100})},
                         {"padding", one_of({0, 0, 1, 2, -5, 20})}};
    const shape in{out[0], out[1] * one_of({1, 2}) + one_of({-1, 0, 4}),
                   out[2] * one_of({1, 2}) + one_of({-1, 0, 4})};
    const layout order = any_layout();
    const tensors given{
        {"x", positive(in, order)},
        {"w", positive({out[0], one_of<int64_t>({1, 2, 3}), one_of<int64_t>({1, 2, 3, 5})}, any_layout())},
        {"y", blank(out, trial % 4 == 0 ? any_layout() : order)}};
    windows += explained<depthwise>(given, values).pattern == pattern::window ? 1 : 0;
    SCOPED_TRACE(trial);
    check<depthwise>(given, 1e-5, values);
  }
  EXPECT_GT(windows, 140);
}

constexpr auto stencil = [] {
  const auto near = padded(x, 1);
  const scalar<"reach", int> reach;
  return layer("stencil", y(c, i, j) = near(c - 1, i, j) + near(c, i + reach, j) + near(c, i - 1, j - 1) +
                                       near(c, i, j + reach) + near(c, 2 * i, 2 * j + 1));
}();

TEST_F(shortcuts, stencils_share_patches_among_near_neighbours) {
  for (int trial = 0; trial < 40; ++trial) {
    const shape extents{one_of<int64_t>({1, 3}), one_of<int64_t>({1, 6, 45}),
                        one_of<int64_t>({1, 9, 16, 100, 600})};
    const tensors given{{"x", positive(extents, any_layout())}, {"y", blank(extents, any_layout())}};
    const scalars values{{"reach", one_of({-30, 0, 1, 8})}};
    EXPECT_EQ(explained<stencil>(given, values).pattern, pattern::window);
    check<stencil>(given, 1e-6, values);
  }
}

constexpr auto bag = layer("bag", y(c, i, j) = sum(k, x(c, tensor<"ids", int, 2>{}(i, k), j)));

TEST_F(shortcuts, gathers_need_contiguous_rows) {
  for (const int64_t width : {16, 77, 219, 5000}) {
    for (const layout order : {layout::dense, layout::padded, layout::transposed}) {
      const int64_t lines = width > 100 ? 3 : 700;
      const tensors given{{"x", positive({2, 9, width}, order)},
                          {"ids", blank<int>({lines, 5}, order).randomised(-1, 10)},
                          {"y", blank({2, lines, width})}};
      const call_explanation call = explained<bag>(given);
      EXPECT_EQ(call.text.find("whole rows") != std::string::npos, order != layout::transposed) << call;
      EXPECT_EQ(call.scratch_bytes, 0);
      check<bag>(given, 1e-6);
    }
  }
}

constexpr auto resample =
    layer("resample", y(c, i, j) = x(c, i / 2, j* scalar<"down", int>{} / scalar<"up", int>{} + c % 2));

TEST_F(shortcuts, lines_share_their_shuffles_unless_those_differ) {
  for (const auto& [down, up] : {std::pair{1, 2}, {2, 1}, {3, 2}, {5, 1}}) {
    const tensors given{{"x", positive({3, 20, 1500 * down / up + 2})}, {"y", blank({3, 9, 1500})}};
    const scalars values{{"down", down}, {"up", up}};
    EXPECT_THAT(explained<resample>(given, values).text, HasSubstr("shuffled"));
    check<resample>(given, 0, values);
    // The lines now go along `c`, on which the shuffles depend.
    const tensors by_channel{{"x", positive({5, 1, 1500 * down / up + 2})}, {"y", blank({5, 1, 1500})}};
    EXPECT_THAT(explained<resample>(by_channel, values).text, Not(HasSubstr("shuffled")));
  }
}

constexpr auto symmetrise = layer("symmetrise", y(c, i, j) = x(c, i, j) + x(c, j, i) * i);

TEST_F(shortcuts, transposes_go_through_square_tiles) {
  for (const int64_t side : {16, 17, 100, 256}) {
    const tensors given{{"x", positive({2, side, side})}, {"y", blank({2, side, side}, layout::padded)}};
    EXPECT_THAT(explained<symmetrise>(given).text, HasSubstr("transposed in registers"));
    check<symmetrise>(given, 1e-6);
  }
}

constexpr auto turn = layer("turn", y(c, i, j) = x(c, j, i));

TEST_F(shortcuts, transposes_fetch_tiles_that_would_not_be_cached) {
  const int64_t cache_bytes = detail::cpu::largest_cache_bytes();
  if (cache_bytes == 0) GTEST_SKIP() << "the processor does not give the size of its cache";
  constexpr int64_t rows = 1001, columns = 1050;
  const int64_t planes = cache_bytes / (rows * columns * 16) + 1;
  const tensors small{{"x", positive({1, 100, 105})}, {"y", blank({1, 105, 100})}};
  EXPECT_THAT(explained<turn>(small).text, Not(HasSubstr("fetched")));
  const tensors large{{"x", positive({planes, rows, columns})}, {"y", blank({planes, columns, rows})}};
  EXPECT_THAT(explained<turn>(large).text, HasSubstr("fetched whole"));
  check<turn>(large);
}

}  // namespace
}  // namespace lamina::testing::patterns
