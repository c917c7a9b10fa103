// The stock layers' arguments, options and defaults, on the reference interpreter.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include <lamina/layers.hpp>
#include <lamina/reference.hpp>

#include "plain_loops.hpp"

namespace releases {
namespace {

namespace lm = lamina;
using namespace lamina::literals;

template <auto... Activations>
constexpr auto each_of = [] {
  lm::index<"i"> i;
  lm::expr chosen = 0;
  int position = 0;
  ((chosen = select(i == position++, Activations(lm::tensor<"x", float, 0>{}()), chosen)), ...);
  return lm::layer("each_of", lm::tensor<"y", float, 1>{}(i) = chosen);
}();

template <auto... Activations>
std::vector<float> activated(float x, const auto&... scalars) {
  std::vector<float> y(sizeof...(Activations));
  lm::reference::run<each_of<Activations...>>("x"_a = lm::view(&x), "y"_a = y, scalars...);
  return y;
}

TEST(stock_layers, have_activations_with_defaults) {
  for (const float x : {-0.75F, 0.5F, 7.0F}) {
    const float relu = std::max(x, 0.0F);
    const float logistic = 1 / (1 + std::exp(-x));
    EXPECT_TRUE(
        is_close(activated<lm::identity, lm::negate, lm::square, lm::logical_not, lm::linear, lm::relu,
                           lm::bounded_relu, lm::logistic, lm::silu, lm::softplus, lm::softsign,
                           lm::hard_swish, lm::elu, lm::gelu, lm::gelu_tanh, lm::tanh>(x),
                 {x, -x, x * x, 0, x, relu, std::min(relu, 6.0F), logistic, x * logistic,
                  std::log1p(std::exp(x)), x / (1 + std::abs(x)), x * std::clamp(x / 6 + 0.5F, 0.0F, 1.0F),
                  x > 0 ? x : std::expm1(x), x * std::erfc(-x / std::sqrt(2.0F)) / 2,
                  x * (1 + std::tanh(0.7978846F * (x + 0.044715F * x * x * x))) / 2, std::tanh(x)}));
    EXPECT_TRUE(
        is_close(activated<lm::leaky_relu, lm::switched_relu, lm::lower_upper_bounded_relu, lm::clamp>(
                     x, "activation"_a = 1, "lower"_a = -0.5, "upper"_a = 2),
                 {x < 0 ? 0.01F * x : x, relu, std::clamp(x, -0.5F, 2.0F), std::clamp(x, -0.5F, 2.0F)}));
    EXPECT_TRUE(is_close(activated<lm::selu>(x), {1.050701F * (x > 0 ? x : 1.6732632F * std::expm1(x))}));
    EXPECT_TRUE(is_close(activated<lm::hard_sigmoid>(x), {std::clamp(0.2F * x + 0.5F, 0.0F, 1.0F)}));
    EXPECT_TRUE(is_close(activated<lm::scaled_tanh>(x, "beta"_a = 2), {std::tanh(2 * x)}));
  }
}

TEST(stock_layers, convolve_and_pool) {
  const std::vector<float> x = eighths(2 * 4 * 4, 1);
  const std::vector<float> weights = eighths(2 * 2 * 2, 2);
  const std::vector<float> bias{0.5};
  std::vector<float> y(2 * 4);
  lm::reference::run<lm::layers::conv2d<float>>(
      "x"_a = lm::view(x, {1, 2, 4, 4}), "weights"_a = lm::view(weights, {1, 2, 2, 2}), "bias"_a = bias,
      "stride_y"_a = 2, "padding_x"_a = 1, "dilation_x"_a = 2, "y"_a = lm::view(y, {1, 1, 2, 4}));
  for (int at = 0; at < 8; ++at) {
    float expected = bias[0];
    for (int tap = 0; tap < 8; ++tap) {
      const int row = at / 4 * 2 + tap / 2 % 2;
      const int column = at % 4 + tap % 2 * 2 - 1;
      if (column >= 0 && column < 4) expected += x[tap / 4 * 16 + row * 4 + column] * weights[tap];
    }
    EXPECT_EQ(y[at], expected);
  }

  lm::reference::run<lm::layers::max_pool2d<float>>("x"_a = lm::view(x, {1, 2, 4, 4}),
                                                    "y"_a = lm::view(y, {1, 2, 2, 2}));
  for (int at = 0; at < 8; ++at) {
    const int corner = at / 2 * 8 + at % 2 * 2;
    EXPECT_EQ(y[at], std::max({x[corner], x[corner + 1], x[corner + 4], x[corner + 5]}));
  }
}

TEST(stock_layers, normalise) {
  const std::vector<float> x{3, 4, 0, 2};
  const auto in = "x"_a = lm::view(x, {2, 2});
  std::vector<float> y(4);
  const auto out = "y"_a = lm::view(y, {2, 2});
  lm::reference::run<lm::layers::softmax_from<float, 2, 0>>(in, out);
  EXPECT_TRUE(is_close(y, plain_softmax(x, 4)));
  lm::reference::run<lm::layers::log_softmax<float, 2, -1, lm::exp>>(in, out);
  EXPECT_TRUE(is_close(y, plain_softmax(x, 2)));
  lm::reference::run<lm::layers::normalize<float, 2>>(in, out, "scale"_a = std::vector<float>{10});
  EXPECT_TRUE(is_close(y, {6, 8, 0, 10}));
}

TEST(stock_layers, work_on_bytes) {
  const std::vector<std::uint8_t> x{200, 100};
  const std::vector<std::int8_t> weights{1, -1, 127, 127};
  const auto in = "x"_a = lm::view(x, {1, 2});
  std::vector<std::int8_t> y(2);
  const auto out = "y"_a = lm::view(y, {1, 2});

  constexpr lm::layers::imad_dense_options options{.bias = lm::layers::bias_kind::none,
                                                   .calibration_per_output = false,
                                                   .layout = lm::layers::weights_layout::blocked};
  const lm::layers::blocked_weights blocked = lm::layers::to_blocked_layout(lm::view(weights, {2, 2}));
  lm::reference::run<lm::layers::imad_dense<std::uint8_t, std::int8_t, lm::relu, options>>(
      in, out, "weights"_a = blocked.view(), "weight_steps"_a = std::vector<float>{0.5, 0.5},
      "input_step"_a = 0.25, "calibration"_a = 1);
  EXPECT_EQ(y, (std::vector<std::int8_t>{13, 127})) << "100 / 8 rounds away from zero";

  lm::reference::run<lm::layers::quantized_dense<std::uint8_t, std::int8_t, std::int8_t>>(
      in, out, "weights"_a = lm::view(weights, {2, 2}), "bias"_a = std::vector<std::int32_t>{0, 8},
      "x_scale"_a = 0.5, "x_zero_point"_a = 150, "weights_scale"_a = 0.25, "y_scale"_a = 1,
      "y_zero_point"_a = -4);
  EXPECT_EQ(y, (std::vector<std::int8_t>{12 - 4, 1 - 4})) << "100 / 8 rounds to even";

  lm::reference::run<
      lm::layers::quantized_activation<std::int8_t, 1, lm::relu, lm::layers::domain::quantized>>(
      "x"_a = y, "y"_a = y, "x_scale"_a = 1, "y_scale"_a = 0.5, "y_zero_point"_a = 3);
  EXPECT_EQ(y, (std::vector<std::int8_t>{8 * 2 + 3, 3}));
}

}  // namespace
}  // namespace releases
