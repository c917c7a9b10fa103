// Large matrix products and convolutions. PyTorch's side is products.py.

#include "operands.hpp"

namespace bench::field {
namespace {

using namespace lamina::literals;

constexpr auto conv_last = [] {
  tensor<"x", real, 4> x;
  tensor<"w", real, 4> w;
  tensor<"y", real, 4> y;
  const auto p = lm::padded(x, 0);
  return lm::layer("conv_last",
                   y(n, i, j, o) = sum(ky, kx, c, p(n, i + ky - 1, j + kx - 1, c) * w(o, ky, kx, c)));
}();

constexpr auto weight_gradient = [] {
  tensor<"dy", real, 2> dy;
  tensor<"x", real, 2> x;
  tensor<"dw", real, 2> dw;
  return lm::layer("weight_gradient", dw(o, k) = dot(b, dy(b, o), x(b, k)));
}();

constexpr auto gated_mlp = [] {
  tensor<"x", real, 2> x;
  tensor<"gate", real, 2> gate;
  tensor<"up", real, 2> up;
  tensor<"y", real, 2> y;
  return lm::layer("gated_mlp", y(b, o) = lm::silu(dot(k, x(b, k), gate(o, k))) * dot(k, x(b, k), up(o, k)));
}();

constexpr auto dense_bfloat16 = [] {
  tensor<"x", lm::bfloat16, 2> x;
  tensor<"w", lm::bfloat16, 2> w;
  tensor<"y", lm::bfloat16, 2> y;
  return lm::layer("dense_bfloat16", y(b, o) = dot(k, x(b, k), w(o, k)));
}();

constexpr auto dense_double = [] {
  tensor<"x", double, 2> x;
  tensor<"w", double, 2> w;
  tensor<"y", double, 2> y;
  return lm::layer("dense_double", y(b, o) = dot(k, x(b, k), w(o, k)));
}();

constexpr auto input_gradient = [] {
  tensor<"dy", real, 2> dy;
  tensor<"w", real, 2> w;
  tensor<"y", real, 2> y;
  return lm::layer("input_gradient", y(b, k) = dot(o, dy(b, o), w(o, k)));
}();

constexpr auto batched_gradient = [] {
  tensor<"dy", real, 3> dy;
  tensor<"x", real, 3> x;
  tensor<"y", real, 3> y;
  return lm::layer("batched_gradient", y(n, o, k) = dot(b, dy(n, b, o), x(n, b, k)));
}();

constexpr auto scaled_residual = [] {
  tensor<"x", real, 2> x;
  tensor<"scale", real, 1> scale;
  tensor<"w", real, 2> w;
  tensor<"residual", real, 2> residual;
  tensor<"y", real, 2> y;
  const auto input = lm::cast<real>(x(b, k) * scale(k));
  return lm::layer("scaled_residual", y(b, o) = dot(k, input, w(o, k)) + residual(b, o));
}();

constexpr auto conv_halving = [] {
  tensor<"x", real, 4> x;
  tensor<"w", real, 4> w;
  tensor<"y", real, 4> y;
  const auto p = lm::padded(x, 0);
  return lm::layer("conv_halving",
                   y(n, i, j, o) = sum(ky, kx, c, p(n, 2 * i + ky - 1, 2 * j + kx - 1, c) * w(o, ky, kx, c)));
}();

constexpr auto conv_dilated_1d = [] {
  tensor<"x", real, 3> x;
  tensor<"w", real, 3> w;
  tensor<"y", real, 3> y;
  return lm::layer("conv_dilated_1d",
                   y(n, o, j) = sum(c, kx, lm::padded(x, 0)(n, c, j + 3 * kx - 9) * w(o, c, kx)));
}();

constexpr auto conv_volume = [] {
  lm::index<"z"> z;
  lm::index<"kz"> dz;
  tensor<"x", real, 5> x;
  tensor<"w", real, 5> w;
  tensor<"y", real, 5> y;
  const auto input = lm::padded(x, 0)(n, z + dz - 1, i + ky - 1, j + kx - 1, c);
  return lm::layer("conv_volume", y(n, z, i, j, o) = sum(dz, ky, kx, c, input * w(o, dz, ky, kx, c)));
}();

const bool products_listed =
    list_layers<conv_last, weight_gradient, gated_mlp, dense_bfloat16, dense_double, input_gradient,
                batched_gradient, scaled_residual, conv_halving, conv_dilated_1d, conv_volume>() &&
    list_layer<lm::layers::conv2d<real, lm::relu>>("conv2d") &&
    list_layer<lm::layers::conv2d<real, lm::relu>>("padded conv2d", "padding_y"_a = 1, "padding_x"_a = 1);

}  // namespace
}  // namespace bench::field
