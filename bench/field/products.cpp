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

const bool products_listed =
    list_layers<conv_last, weight_gradient, gated_mlp, dense_bfloat16, dense_double>() &&
    list_layer<lm::layers::conv2d<real, lm::relu>>("conv2d") &&
    list_layer<lm::layers::conv2d<real, lm::relu>>("padded conv2d", "padding_y"_a = 1, "padding_x"_a = 1);

}  // namespace
}  // namespace bench::field
