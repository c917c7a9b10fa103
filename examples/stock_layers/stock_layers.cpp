// The examples of docs/layers, each with its answer.

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <lamina/kokkos.hpp>
#include <lamina/layers.hpp>

namespace lm = lamina;
using namespace lamina::literals;

namespace {

template <class T>
bool holds(const std::vector<T>& found, const std::vector<double>& expected) {
  bool same = found.size() == expected.size();
  for (std::size_t k = 0; same && k < found.size(); ++k) same = std::fabs(found[k] - expected[k]) < 1e-6;
  return same;
}

bool fully_connected() {
  // One buffer holds a whole model: here a header of two values, 2 x 3 weights and a bias.
  const std::vector<float> parameters{0, 0, 1, 2, 3, -1, -2, -3, 0.5, 0.5};
  const std::vector<float> x{1, 1, 1};
  std::vector<float> y(2);
  lm::kokkos::run<lm::layers::dense<float, lm::switched_relu>>(
      "x"_a = lm::view(x, {1, 3}), "weights"_a = lm::view(&parameters[2], {2, 3}),
      "bias"_a = lm::view(&parameters[8], {2}), "activation"_a = 1, "y"_a = lm::view(y, {1, 2}));
  return holds(y, {6.5, 0});
}

bool conv2d() {
  const std::vector<float> x{1, 2, 3, 4};
  const std::vector<float> weights{1, 10, 100};
  std::vector<float> y(4);
  lm::kokkos::run<lm::layers::conv2d<float, lm::identity, {.bias = false}>>(
      "x"_a = lm::view(x, {1, 1, 2, 2}), "weights"_a = lm::view(weights, {1, 1, 1, 3}), "padding_x"_a = 1,
      "y"_a = lm::view(y, {1, 1, 2, 2}));
  return holds(y, {210, 21, 430, 43});
}

bool depthwise_conv2d() {
  const std::vector<float> x{1, 2, 3, 4};  // Two pixels of two channels.
  const std::vector<float> weights{1, 10, 100, 1000};
  std::vector<float> y(2);
  constexpr lm::layers::conv2d_options options{.bias = false, .channels_last = true, .grouped = true};
  lm::kokkos::run<lm::layers::conv2d<float, lm::identity, options>>(
      "x"_a = lm::view(x, {1, 1, 2, 2}), "weights"_a = lm::view(weights, {2, 1, 2, 1}), "groups"_a = 2,
      "y"_a = lm::view(y, {1, 1, 1, 2}));
  return holds(y, {31, 4200});
}

bool max_pool2d() {
  const std::vector<float> x{1, 2, 8, 7, 3, 4, 6, 5};
  std::vector<float> y(2);
  lm::kokkos::run<lm::layers::max_pool2d<float>>("x"_a = lm::view(x, {1, 1, 2, 4}),
                                                 "y"_a = lm::view(y, {1, 1, 1, 2}));
  return holds(y, {4, 8});
}

bool average_pool2d() {
  const std::vector<float> x{1, 2, 6};
  std::vector<float> y(3);
  lm::kokkos::run<lm::layers::average_pool2d<float, lm::identity, {.count_padding = false}>>(
      "x"_a = lm::view(x, {1, 1, 1, 3}), "window_y"_a = 1, "window_x"_a = 3, "stride_x"_a = 1,
      "padding_x"_a = 1, "y"_a = lm::view(y, {1, 1, 1, 3}));
  return holds(y, {1.5, 3, 4});
}

bool softmax() {
  std::vector<float> values{1, 2, 3};
  const auto rows = lm::view(values, {1, 3});
  lm::kokkos::run<lm::layers::softmax<float, 2>>("x"_a = rows, "y"_a = rows);
  return holds(values, {0.09003057, 0.24472847, 0.66524096});
}

bool normalize() {
  const std::vector<float> x{3, 4};
  const std::vector<float> scale{10};
  std::vector<float> y(2);
  lm::kokkos::run<lm::layers::normalize<float, 1>>("x"_a = x, "scale"_a = scale, "y"_a = y);
  return holds(y, {6, 8});
}

bool layer_norm() {
  const std::vector<float> x{1, 5};
  const std::vector<float> gain{2, 3};
  const std::vector<float> bias{1, 1};
  std::vector<float> y(2);
  lm::kokkos::run<lm::layers::layer_norm<float, 1>>("x"_a = x, "gain"_a = gain, "bias"_a = bias,
                                                    "epsilon"_a = 0, "y"_a = y);
  return holds(y, {-1, 4});
}

bool root_mean_square_norm() {
  const std::vector<float> x{1, 7};
  const std::vector<float> gain{1, 2};
  std::vector<float> y(2);
  lm::kokkos::run<lm::layers::rms_norm<float, 1>>("x"_a = x, "gain"_a = gain, "y"_a = y);
  return holds(y, {0.2, 2.8});
}

bool attention() {
  const std::vector<float> queries{0, 0};
  const std::vector<float> keys{1, 2, 3};
  const std::vector<float> values{1, 2, 6};
  std::vector<float> y(2);
  lm::kokkos::run<lm::layers::attention<float, {.causal = true}>>(
      "queries"_a = lm::view(queries, {1, 1, 2, 1}), "keys"_a = lm::view(keys, {1, 1, 3, 1}),
      "values"_a = lm::view(values, {1, 1, 3, 1}), "y"_a = lm::view(y, {1, 1, 2, 1}));
  return holds(y, {1.5, 3});
}

bool imad_dense() {
  const std::vector<std::uint8_t> x{200, 100};
  const std::vector<std::int8_t> weights{1, -1, 127, 127};
  const std::vector<float> steps{0.5, 0.5};
  std::vector<std::int8_t> y(2);
  constexpr lm::layers::imad_dense_options options{.bias = lm::layers::bias_kind::none,
                                                   .calibration_per_output = false,
                                                   .layout = lm::layers::weights_layout::blocked};
  const auto blocked = lm::layers::to_blocked_layout(lm::view(weights, {2, 2}));
  lm::kokkos::run<lm::layers::imad_dense<std::uint8_t, std::int8_t, lm::relu, options>>(
      "x"_a = lm::view(x, {1, 2}), "weights"_a = blocked.view(), "weight_steps"_a = steps,
      "input_step"_a = 0.25F, "calibration"_a = 1.0F, "y"_a = lm::view(y, {1, 2}));
  return holds(y, {13, 127});
}

bool quantized_dense() {
  const std::vector<std::int8_t> x{10, -20, 30};
  const std::vector<std::int8_t> weights{3, -5, 7};
  const std::vector<std::int32_t> bias{11};
  std::vector<std::uint8_t> y(1);
  lm::kokkos::run<lm::layers::quantized_dense<std::int8_t, std::int8_t, std::uint8_t>>(
      "x"_a = lm::view(x, {1, 3}), "x_scale"_a = 0.5F, "x_zero_point"_a = -7,
      "weights"_a = lm::view(weights, {1, 3}), "weights_scale"_a = 0.25F, "weights_zero_point"_a = 2,
      "bias"_a = bias, "y"_a = lm::view(y, {1, 1}), "y_scale"_a = 1.0F, "y_zero_point"_a = 100);
  return holds(y, {138});
}

bool quantized_conv2d() {
  const std::vector<std::int8_t> x{10, -20, 30};  // One row of three pixels.
  const std::vector<std::int8_t> weights{3, -5};
  const std::vector<std::int32_t> bias{11};
  std::vector<std::int8_t> y(3);
  const auto [multiplier, shift] =
      lm::to_fixed_point(0.5 * 0.25 / 0.75);  // x's and the weights' scales over y's
  constexpr lm::layers::quantized_conv2d_options options{.channels_last = true,
                                                         .requantize = lm::round_twice};
  lm::kokkos::run<lm::layers::quantized_conv2d<std::int8_t, std::int8_t, std::int8_t, lm::identity, options>>(
      "x"_a = lm::view(x, {1, 1, 3, 1}), "x_zero_point"_a = -7, "weights"_a = lm::view(weights, {1, 1, 2, 1}),
      "bias"_a = bias, "extra_padding_x"_a = 1, "multiplier"_a = multiplier, "shift"_a = shift,
      "y"_a = lm::view(y, {1, 1, 3, 1}), "y_zero_point"_a = 2);
  return holds(y, {23, -34, 22});
}

bool quantized_activation() {
  std::vector<std::int8_t> codes{-128, -10, 1, 127};
  lm::kokkos::run<lm::layers::quantized_activation<std::int8_t, 1, lm::bounded_relu>>(
      "x"_a = codes, "x_scale"_a = 1.0F / 8, "x_zero_point"_a = -10, "upper"_a = 6, "y"_a = codes,
      "y_scale"_a = 1.0F / 32, "y_zero_point"_a = -128);
  return holds(codes, {-128, -128, -84, 64});
}

}  // namespace

int main(int argc, char** argv) {
  setenv("OMP_PROC_BIND", "false", 0);
  const Kokkos::ScopeGuard runtime(argc, argv);
  int passed = 0;
  int failed = 0;
  for (const auto example : {fully_connected, conv2d, depthwise_conv2d, max_pool2d, average_pool2d, softmax,
                             normalize, layer_norm, root_mean_square_norm, attention, imad_dense,
                             quantized_dense, quantized_conv2d, quantized_activation}) {
    ++(example() ? passed : failed);
  }
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed;
}
