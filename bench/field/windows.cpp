// Pooling, depthwise and grouped convolutions, and stencils. PyTorch's side is windows.py.

#include "operands.hpp"

namespace bench::field {
namespace {

using namespace lamina::literals;

constexpr auto depthwise = [] {
  tensor<"x", float, 4> x;
  tensor<"w", float, 3> w;
  tensor<"y", float, 4> y;
  const auto p = lm::padded(x, 0);
  return lm::layer("depthwise",
                   y(n, c, i, j) = lm::relu(sum(ky, kx, p(n, c, i + ky - 1, j + kx - 1) * w(c, ky, kx))));
}();

constexpr auto stencil_3d = [] {
  tensor<"x", double, 3> x;
  tensor<"y", double, 3> y;
  const auto p = lm::padded(x, 0);
  return lm::layer("stencil_3d", y(i, j, k) = p(i - 1, j, k) + p(i + 1, j, k) + p(i, j - 1, k) +
                                              p(i, j + 1, k) + p(i, j, k - 1) + p(i, j, k + 1) -
                                              6 * x(i, j, k));
}();

constexpr auto depthwise_last = [] {
  tensor<"x", real, 4> x;
  tensor<"w", real, 3> w;
  tensor<"y", real, 4> y;
  const auto p = lm::padded(x, 0);
  return lm::layer("depthwise_last",
                   y(n, i, j, c) = sum(ky, kx, p(n, i + ky - 1, j + kx - 1, c) * w(ky, kx, c)));
}();

constexpr auto depthwise_strided = [] {
  tensor<"x", float, 4> x;
  tensor<"w", float, 3> w;
  tensor<"y", float, 4> y;
  const auto p = lm::padded(x, 0);
  return lm::layer("depthwise_strided",
                   y(n, c, i, j) = sum(ky, kx, p(n, c, 2 * i + ky - 2, 2 * j + kx - 2) * w(c, ky, kx)));
}();

constexpr auto depthwise_dilated = [] {
  tensor<"x", float, 4> x;
  tensor<"w", float, 3> w;
  tensor<"y", float, 4> y;
  const auto p = lm::padded(x, 0);
  return lm::layer("depthwise_dilated",
                   y(n, c, i, j) = sum(ky, kx, p(n, c, i + 2 * ky - 2, j + 2 * kx - 2) * w(c, ky, kx)));
}();

constexpr auto depthwise_wide = [] {
  tensor<"x", float, 4> x;
  tensor<"w", float, 3> w;
  tensor<"y", float, 4> y;
  const auto p = lm::padded(x, 0);
  return lm::layer("depthwise_wide",
                   y(n, c, i, j) = sum(ky, kx, p(n, c, i + ky - 3, j + kx - 3) * w(c, ky, kx)));
}();

constexpr auto causal_depthwise = [] {
  tensor<"x", real, 3> x;
  tensor<"w", real, 2> w;
  tensor<"y", real, 3> y;
  const auto p = lm::padded(x, 0);
  return lm::layer("causal_depthwise", y(b, c, t) = lm::silu(sum(k, p(b, c, t + k - 3) * w(c, k))));
}();

constexpr auto average_pool_last = [] {
  tensor<"x", float, 4> x;
  tensor<"y", float, 4> y;
  lm::index<"ky", 2> down;
  lm::index<"kx", 2> across;
  return lm::layer("average_pool_last",
                   y(n, i, j, c) = mean(down, across, x(n, 2 * i + down, 2 * j + across, c)));
}();

constexpr auto max_pool_3d = [] {
  tensor<"x", float, 5> x;
  tensor<"y", float, 5> y;
  lm::index<"kt", 3> later;
  lm::index<"ky", 3> down;
  lm::index<"kx", 3> across;
  const auto tap = lm::padded(x, -INFINITY)(n, c, 2 * t + later - 1, 2 * i + down - 1, 2 * j + across - 1);
  return lm::layer("max_pool_3d", y(n, c, t, i, j) = maximum(later, down, across, tap));
}();

constexpr auto grouped = [] {
  tensor<"x", float, 4> x;
  tensor<"w", float, 4> w;
  tensor<"y", float, 4> y;
  const auto tap = lm::padded(x, 0)(n, o / 4 * 4 + c, i + ky - 1, j + kx - 1);
  return lm::layer("grouped", y(n, o, i, j) = sum(c, ky, kx, tap * w(o, c, ky, kx)));
}();

constexpr auto stencil_2d = [] {
  tensor<"x", float, 2> x;
  tensor<"y", float, 2> y;
  const auto p = lm::padded(x, 0);
  return lm::layer("stencil_2d",
                   y(i, j) = p(i - 1, j) + p(i + 1, j) + p(i, j - 1) + p(i, j + 1) - 4 * x(i, j));
}();

constexpr lm::layers::conv2d_options grouped_first{.grouped = true};
constexpr lm::layers::conv2d_options grouped_last{.channels_last = true, .grouped = true};
constexpr lm::layers::average_pool2d_options inside_only{.count_padding = false};

const bool stock_windows_listed =
    list_layer<lm::layers::conv2d<float, lm::relu, grouped_first>>("depthwise conv2d", "groups"_a = 192,
                                                                   "padding_y"_a = 1, "padding_x"_a = 1) &&
    list_layer<lm::layers::conv2d<real, lm::relu, grouped_last>>(
        "depthwise conv2d, channels last", "groups"_a = 192, "padding_y"_a = 1, "padding_x"_a = 1) &&
    list_layer<lm::layers::average_pool2d<float, lm::identity, inside_only>>(
        "average_pool2d", "window_y"_a = 3, "window_x"_a = 3, "stride_y"_a = 1, "stride_x"_a = 1,
        "padding_y"_a = 1, "padding_x"_a = 1);

const bool windows_listed =
    list_layers<depthwise, stencil_3d, depthwise_last, depthwise_strided, depthwise_dilated, depthwise_wide,
                causal_depthwise, average_pool_last, max_pool_3d, grouped, stencil_2d>() &&
    list_layer<lm::layers::max_pool2d<float>>("max_pool2d", "window_y"_a = 3, "window_x"_a = 3,
                                              "stride_y"_a = 2, "stride_x"_a = 2, "padding_y"_a = 1,
                                              "padding_x"_a = 1);

}  // namespace
}  // namespace bench::field
