// Backward passes that lm::grad generates. PyTorch's side is gradients.py.

#include "shared_layers.hpp"

namespace bench::field {
namespace {

using namespace lamina::literals;
namespace stock = lm::layers;

constexpr auto swiglu = [] {
  tensor<"gate", real, 2> gate;
  tensor<"up", real, 2> up;
  tensor<"y", real, 2> y;
  return lm::layer("swiglu", y(b, f) = lm::silu(gate(b, f)) * up(b, f));
}();

template <auto Activation>
bool list_dense_gradient(const char* name) {
  return list_layer<lm::grad<stock::dense<real, Activation>, "x", "weights", "bias">>(name);
}

template <auto Activation, int Stride, stock::conv2d_options Options = stock::conv2d_options{}>
bool list_conv2d_gradient(const char* name) {
  return list_layer<lm::grad<stock::conv2d<real, Activation, Options>, "x", "weights", "bias">>(
      name, "stride_y"_a = Stride, "stride_x"_a = Stride, "padding_y"_a = 1, "padding_x"_a = 1);
}

const bool gradients_listed =
    list_layers<lm::grad<stock::layer_norm<float, 2>, "x", "gain", "bias">, layer_norm_backward,
                lm::grad<stock::rms_norm<real, 2>, "x", "gain">, lm::grad<cross_entropy, "x">,
                lm::grad<swiglu, "gate", "up">, lm::grad<embedding, "table">,
                lm::grad<stock::softmax<real, 2>, "x">,
                lm::grad<stock::attention<real, stock::attention_options{.causal = true}>, "queries", "keys",
                         "values">>() &&
    list_dense_gradient<lm::identity>("dense.grad") && list_dense_gradient<lm::gelu>("dense_gelu.grad") &&
    list_conv2d_gradient<lm::identity, 1>("conv2d.grad") &&
    list_conv2d_gradient<lm::relu, 2>("conv2d_halving.grad") &&
    list_conv2d_gradient<lm::identity, 1, stock::conv2d_options{.channels_last = true}>("conv2d_last.grad") &&
    list_layer<lm::grad<stock::max_pool2d<float>, "x">>("max_pool2d.grad", "window_y"_a = 3, "window_x"_a = 3,
                                                        "stride_y"_a = 2, "stride_x"_a = 2, "padding_y"_a = 1,
                                                        "padding_x"_a = 1);

}  // namespace
}  // namespace bench::field
