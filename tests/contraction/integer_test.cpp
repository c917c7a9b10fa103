// Contractions of integers, which are exact for every value, signedness and zero point.
#include <limits>

#include "harness.hpp"

namespace harness {
namespace {

template <class T>
constexpr int least = std::numeric_limits<T>::min();
template <class T>
constexpr int most = std::numeric_limits<T>::max();

// The zero points are any int32, one for each row and each output.
template <class Input, class Weight>
constexpr auto offset_dense = [] {
  lm::index<"b"> b;
  lm::index<"i"> i;
  lm::index<"o"> o;
  lm::tensor<"x", Input, 2> x;
  lm::tensor<"weights", Weight, 2> weights;
  lm::tensor<"x_zero", std::int32_t, 1> x_zero;
  lm::tensor<"weights_zero", std::int32_t, 1> weights_zero;
  lm::tensor<"y", std::int32_t, 2> y;
  return lm::layer("offset_dense", y(b, o) = dot(i, x(b, i) - x_zero(b), weights(o, i) - weights_zero(o)));
}();

template <class Input, class Weight>
void expect_offset_dense() {
  int count = 0;
  for (const shape sizes : dense_shapes()) {
    const int reversed = count++ % 2 == 0 ? 0 : count / 2 % 8;
    SCOPED_TRACE(testing::Message() << sizes << ", reversed " << reversed);
    const tensor<Input, 2> x({sizes.rows, sizes.inputs}, least<Input>, most<Input>, (reversed & 1) != 0);
    const tensor<Weight, 2> weights({sizes.outputs, sizes.inputs}, least<Weight>, most<Weight>,
                                    (reversed & 2) != 0);
    const tensor<std::int32_t, 1> x_zero({sizes.rows}, -100000, 100000),
        weights_zero({sizes.outputs}, -300, 300);
    tensor<std::int32_t, 2> y({sizes.rows, sizes.outputs}, 0, 9, (reversed & 4) != 0);
    expect_right<offset_dense<Input, Weight>>(y, "x"_a = x.view, "weights"_a = weights.view,
                                              "x_zero"_a = x_zero.view, "weights_zero"_a = weights_zero.view);
  }
}

TEST(contraction, signed_by_unsigned_bytes_with_zero_points) {
  expect_offset_dense<std::int8_t, std::uint8_t>();
}
TEST(contraction, unsigned_by_signed_bytes_with_zero_points) {
  expect_offset_dense<std::uint8_t, std::int8_t>();
}
TEST(contraction, wider_integers_wrap) { expect_offset_dense<std::int16_t, std::int8_t>(); }

constexpr const auto& raw = lm::layers::imad_dense_raw<std::uint8_t>;

TEST(contraction, small_weights) {
  for (const shape sizes : dense_shapes()) {
    SCOPED_TRACE(sizes);
    const tensor<std::uint8_t, 2> x({sizes.rows, sizes.inputs}, 0, 255);
    const tensor<std::int8_t, 2> weights({sizes.outputs, sizes.inputs}, -64, 64);
    tensor<std::int32_t, 2> y({sizes.rows, sizes.outputs});
    expect_right<raw>(y, "x"_a = x.view, "weights"_a = weights.view);
  }
}

// Two products of 255 and 65 overflow 16 bits, so one such weight anywhere rules out the short sequence.
TEST(contraction, one_large_weight_among_small_ones) {
  for (const int sign : {1, -1}) {
    for (const int64_t position : {0, 1501, 37 * 70 - 1}) {
      const tensor<std::uint8_t, 2> x({13, 70}, 255, 255);
      tensor<std::int8_t, 2> weights({37, 70}, sign * 64, sign * 64);
      weights.values[position] = static_cast<std::int8_t>(sign * 65);
      tensor<std::int32_t, 2> y({13, 37});
      expect_right<raw>(y, "x"_a = x.view, "weights"_a = weights.view);
    }
  }
}

TEST(contraction, blocked_weights) {
  for (const shape sizes : {shape{1, 70, 33}, shape{17, 37, 50}, shape{30, 2100, 5}, shape{9, 2200, 70},
                            shape{3, 3, 1}, shape{3, 0, 20}, shape{2, 1, 20}, shape{40, 4, 16}}) {
    SCOPED_TRACE(sizes);
    const tensor<std::int8_t, 2> x({sizes.rows, sizes.inputs}, -128, 127);
    const tensor<std::int8_t, 4> weights({(sizes.outputs + 15) / 16, (sizes.inputs + 3) / 4, 16, 4}, -128,
                                         127);
    tensor<std::int32_t, 2> y({sizes.rows, sizes.outputs});
    expect_right<lm::layers::imad_dense_raw<std::int8_t, lm::layers::weights_layout::blocked>>(
        y, "x"_a = x.view, "weights"_a = weights.view);
  }
}

// A grouped convolution along one axis, padded with the zero point. Its fold takes the sums as they are.
constexpr auto grouped = [] {
  lm::index<"g"> g;
  lm::index<"c"> c;
  lm::index<"o"> o;
  lm::index<"t"> t;
  lm::index<"k"> k;
  lm::scalar<"zero", std::uint8_t> zero;
  lm::tensor<"x", std::uint8_t, 3> x;
  lm::tensor<"weights", std::int8_t, 4> weights;
  lm::tensor<"y", std::int32_t, 3> y;
  lm::index<"w", 2> w;
  auto total = sum(c, k, (padded(x, zero)(g, c, t + w + k - 2) - zero) * weights(g, o, c, k));
  return lm::layer("grouped", y(g, o, t) = minimum(w, total));
}();

TEST(contraction, convolutions_of_bytes) {
  for (const int64_t window : {1, 3, 5, 9, 18, 40}) {
    for (const shape sizes : {shape{700, 1, 6}, shape{21, 7, 33}, shape{90, 3, 1}}) {
      SCOPED_TRACE(testing::Message() << sizes << ", window " << window);
      const tensor<std::uint8_t, 3> x({2, sizes.inputs, sizes.rows}, 0, 255);
      const tensor<std::int8_t, 4> weights({2, sizes.outputs, sizes.inputs, window}, -128, 127);
      tensor<std::int32_t, 3> y({2, sizes.outputs, sizes.rows});
      expect_right<grouped>(y, "x"_a = x.view, "weights"_a = weights.view, "zero"_a = 200);
    }
  }
}

// Its pooling runs backwards along one axis.
constexpr auto pooled_bytes = [] {
  lm::index<"n"> n;
  lm::index<"o"> o;
  lm::index<"c"> c;
  lm::index<"i"> i;
  lm::index<"j"> j;
  lm::index<"p", 2> p;
  lm::index<"q", 2> q;
  lm::index<"k"> k;
  lm::index<"l"> l;
  lm::scalar<"border", std::int32_t> border;
  lm::tensor<"x", std::int8_t, 4> x;
  lm::tensor<"weights", std::int8_t, 4> weights;
  lm::tensor<"y", std::int32_t, 4> y;
  auto pixel = padded(x, 0)(n, c, 2 * i + 1 - p + k - border, 2 * j + q + l - border);
  return lm::layer("pooled", y(n, o, i, j) = maximum(p, q, sum(c, k, l, pixel * weights(o, c, k, l))));
}();

TEST(contraction, interleaved_patches_of_bytes) {
  struct convolution {
    int64_t images, channels, outputs, height, width, taps;
    int border, largest_weight;
  };
  // The rows of the last two are so far apart, or so few in each image, that they are gathered after all.
  for (const auto [images, channels, outputs, height, width, taps, border, largest_weight] :
       {convolution{3, 1, 6, 14, 14, 5, 2, 127}, convolution{7, 3, 19, 5, 3, 3, 0, 127},
        convolution{2, 5, 16, 9, 11, 2, 1, 63}, convolution{1, 2, 3, 1, 300, 4, 0, 63},
        convolution{1, 1, 2, 1, 1100, 1, 0, 127}, convolution{40, 1, 4, 1, 2, 7, 0, 127}}) {
    SCOPED_TRACE(testing::Message() << height << " x " << width);
    const int64_t margin = taps - 1 - 2 * int64_t{border};
    const tensor<std::int8_t, 4> x({images, channels, 2 * height + margin, 2 * width + margin}, -128, 127);
    const tensor<std::int8_t, 4> weights({outputs, channels, taps, taps}, -largest_weight, largest_weight);
    tensor<std::int32_t, 4> y({images, outputs, height, width});
    expect_right<pooled_bytes>(y, "x"_a = x.view, "weights"_a = weights.view, "border"_a = border);
    const auto needs_no_gather = [](const auto& form) {
      return form.interleaved_per_row != 0 || form.units[0] != nullptr;
    };
    EXPECT_TRUE(taps == 1 ||
                ask_form<pooled_bytes>(needs_no_gather, "x"_a = x.view, "weights"_a = weights.view,
                                       "y"_a = y.view, "border"_a = border));
  }
}

}  // namespace
}  // namespace harness
