// Windows in which each output has a product of its own or none: depthwise and grouped, pooled, and stencils.
#include <algorithm>

#include "conformance/sliding.hpp"

namespace lamina::testing {
namespace {
namespace neighbours {

constexpr lm::index<"n"> n;
constexpr lm::index<"c"> c;
constexpr lm::index<"i"> i;
constexpr lm::index<"j"> j;
constexpr lm::index<"k"> k;
constexpr lm::index<"ky"> ky;
constexpr lm::index<"kx"> kx;
constexpr lm::scalar<"stride", int> stride;
constexpr lm::scalar<"dilation", int> dilation;
constexpr lm::scalar<"padding", int> padding;

double element_or(const array& x, const point& at, double outside) {
  for (std::size_t axis = 0; axis < x.extents().size(); ++axis) {
    if (at[axis] < 0 || at[axis] >= x.extents()[axis]) return outside;
  }
  return x[at];
}

constexpr auto depthwise = [] {
  const auto pixel = lm::padded(lm::tensor<"x", float, 4>{}, 0.5)(n, c, stride * i + dilation * ky - padding,
                                                                  stride * j + dilation * kx - padding);
  return lm::layer("depthwise", lm::tensor<"y", float, 4>{}(n, c, i, j) =
                                    sum(ky, kx, pixel * lm::tensor<"w", float, 3>{}(c, ky, kx)) - c);
}();

TEST_P(conformance, a_depthwise_convolution_matches_plain_loops) {
  struct example {
    shape x;
    shape y;
    i64 taps, stride, dilation, padding;
  };
  // The last is flipped, and reads past both ends.
  const example examples[] = {{{2, 19, 21, 37}, {2, 19, 21, 37}, 3, 1, 1, 1},
                              {{1, 32, 23, 70}, {1, 32, 12, 35}, 5, 2, 1, 2},
                              {{3, 5, 7, 7}, {3, 5, 7, 7}, 3, 1, 2, 2},
                              {{1, 3, 9, 20}, {1, 3, 6, 9}, 4, 3, -1, -1}};
  for (const example& each : examples) {
    for (const bool is_last : {false, true}) {
      const array x = is_last ? channels_last(each.x) : random(each.x);
      const array y = is_last ? channels_last(each.y) : blank(each.y);
      const array w = random({each.x[1], each.taps, each.taps});
      run(erased<depthwise>, {{"x", x},
                              {"w", w},
                              {"y", y},
                              {"stride", each.stride},
                              {"dilation", each.dilation},
                              {"padding", each.padding}});
      const auto expected = [&](const point& at) {
        double total = 0;
        for (i64 tap = 0; tap < each.taps * each.taps; ++tap) {
          const i64 row = each.stride * at[2] + each.dilation * (tap / each.taps) - each.padding;
          const i64 column = each.stride * at[3] + each.dilation * (tap % each.taps) - each.padding;
          total +=
              element_or(x, {at[0], at[1], row, column}, 0.5) * w(at[1], tap / each.taps, tap % each.taps);
        }
        return total - static_cast<double>(at[1]);
      };
      EXPECT_TRUE(matches(y, expected, {2e-5})) << text_of(each.x) << (is_last ? ", channels last" : "");
    }
  }
}

// The rows wrap around, and the columns are reflected at the start and repeated at the end.
constexpr auto blur = [] {
  const lm::tensor<"x", float, 3> x;
  const auto pixel =
      x(c, (i + ky + extent(x, 1) - 1) % extent(x, 1), min(abs(stride * j + kx - 2), extent(x, 2) - 1));
  return lm::layer("blur", lm::tensor<"y", float, 3>{}(c, i, j) =
                               sum(ky, kx, pixel * lm::tensor<"w", float, 2>{}(ky, kx)));
}();

TEST_P(conformance, a_border_may_wrap_reflect_or_repeat) {
  for (const i64 step : {1, 2}) {
    for (const layout order : {layout::dense, layout::transposed}) {
      const array x = random({18, 13, 40 * step}, order), w = random({3, 5}), y = blank({18, 13, 40}, order);
      run(erased<blur>, {{"x", x}, {"w", w}, {"y", y}, {"stride", step}});
      const auto expected = [&](const point& at) {
        double total = 0;
        for (i64 tap = 0; tap < 15; ++tap) {
          const i64 column = std::min(std::abs(step * at[2] + tap % 5 - 2), 40 * step - 1);
          total += x(at[0], (at[1] + tap / 5 + 12) % 13, column) * w(tap / 5, tap % 5);
        }
        return total;
      };
      EXPECT_TRUE(matches(y, expected, {1e-5})) << trace_of({step}, order);
    }
  }
}

constexpr auto grouped = [] {
  const lm::index<"o"> o;
  const auto sample = lm::padded(lm::tensor<"x", i8, 3>{}, 0)(n, o / 2 * 3 + c, i + k - 2);
  return lm::layer(
      "grouped", lm::tensor<"y", i32, 3>{}(n, o, i) = sum(c, k, sample * lm::tensor<"w", i8, 3>{}(o, c, k)));
}();

TEST_P(conformance, a_grouped_convolution_in_one_dimension_gives_the_same_integers) {
  for (const i64 length : {1, 50, 301}) {
    for (const layout order : {layout::dense, layout::transposed}) {
      const array x = random<i8>({2, 15, length}, order), w = random<i8>({10, 3, 4});
      const array y = blank<i32>({2, 10, length}, order);
      run(erased<grouped>, {{"x", x}, {"w", w}, {"y", y}});
      EXPECT_TRUE(matches(y, [&](const point& at) {
        double total = 0;
        for (i64 tap = 0; tap < 12; ++tap)
          total += element_or(x, {at[0], at[1] / 2 * 3 + tap / 4, at[2] + tap % 4 - 2}, 0) *
                   w(at[1], tap / 4, tap % 4);
        return total;
      })) << trace_of({length}, order);
    }
  }
}

// The fill is no half.
constexpr auto pool_with_places = [] {
  const lm::index<"a", 2> deep;
  const lm::index<"b", 3> down;
  const lm::index<"c", 3> across;
  const auto tap =
      lm::padded(lm::tensor<"x", lm::half, 3>{}, -1e9)(2 * i + deep, 2 * j + down - 1, 2 * k + across - 1);
  return lm::layer("pool_with_places",
                   lm::tensor<"y", float, 3>{}(i, j, k) = maximum(deep, down, across, tap),
                   lm::tensor<"place", i32, 3>{}(i, j, k) = argmax(deep, down, across, tap));
}();

TEST_P(conformance, pooling_in_three_dimensions_finds_each_maximum_and_its_place) {
  for (const layout order : {layout::dense, layout::padded, layout::reversed}) {
    const array x = random<lm::half>({5, 19, 69}, order);
    const array y = blank({3, 10, 35}, order), place = blank<i32>({3, 10, 35});
    run(erased<pool_with_places>, {{"x", x}, {"y", y}, {"place", place}});
    const auto taps_at = [&](const point& at) {
      std::vector<double> taps(18);
      for (i64 tap = 0; tap < 18; ++tap)
        taps[tap] =
            element_or(x, {2 * at[0] + tap / 9, 2 * at[1] + tap / 3 % 3 - 1, 2 * at[2] + tap % 3 - 1}, -1e9);
      return taps;
    };
    EXPECT_TRUE(matches(y, [&](const point& at) { return std::ranges::max(taps_at(at)); })) << name_of(order);
    EXPECT_TRUE(matches(place, [&](const point& at) {
      const std::vector<double> taps = taps_at(at);
      return static_cast<double>(std::ranges::max_element(taps) - taps.begin());
    })) << name_of(order);
  }
}

constexpr auto stencil = [] {
  const lm::tensor<"x", i64, 3> x;
  const auto zeros = lm::padded(x, 0);
  const auto sevens = lm::padded(x, 7);
  return lm::layer("stencil", lm::tensor<"y", i64, 3>{}(i, j, k) +=
                              zeros(i - 1, j, k) + 2 * zeros(i, j + 1, k) + 3 * zeros(i, j, k - 1) +
                              5 * zeros(i + 1, j - 1, k + 2) + sevens(i, j - 2, k) - x(i, j, k));
}();

TEST_P(conformance, a_stencil_adds_to_its_output_once) {
  for (const shape& extents : {shape{1, 1, 1}, shape{4, 5, 3}, shape{5, 43, 131}, shape{2, 3, 1500}}) {
    for (const layout order : {layout::dense, layout::strided}) {
      const array x = blank<i64>(extents, order).randomised(-1000, 1000);
      const array y = blank<i64>(extents).filled_with(11);
      run(erased<stencil>, {{"x", x}, {"y", y}});
      EXPECT_TRUE(matches(y, [&](const point& at) {
        const auto near = [&](i64 a, i64 b, i64 d, double outside) {
          return element_or(x, {at[0] + a, at[1] + b, at[2] + d}, outside);
        };
        return 11 + near(-1, 0, 0, 0) + 2 * near(0, 1, 0, 0) + 3 * near(0, 0, -1, 0) + 5 * near(1, -1, 2, 0) +
               near(0, -2, 0, 7) - x[at];
      })) << trace_of(extents, order);
    }
  }
}

}  // namespace neighbours
}  // namespace
}  // namespace lamina::testing
