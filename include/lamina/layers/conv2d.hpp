#pragma once

#include <lamina/layers/activations.hpp>
#include <lamina/layers/convolution.hpp>

namespace lamina::layers {

struct conv2d_options {
  bool bias = true;
  bool channels_last = false;  // in x, weights and y
  bool grouped = false;        // adds the scalar "groups"
};

template <class T, auto Activation = identity, conv2d_options Options = conv2d_options{}>
inline constexpr auto conv2d = [] {
  const detail::convolution<Options.grouped> conv{detail::image_layout{Options.channels_last}};
  tensor<"x", T, 4> x;
  tensor<"weights", T, 4> weights;
  tensor<"bias", T, 1> bias;
  tensor<"y", T, 4> y;
  auto total = conv.total(conv.pixel(padded(x, 0)) * conv.weight(weights));
  return conv.checked_layer("conv2d", x, conv.layout.height(x), conv.layout.width(x),
                            conv.output(y) = Activation(Options.bias ? total + bias(conv.o) : total));
}();

}  // namespace lamina::layers
