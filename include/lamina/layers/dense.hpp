#pragma once

#include <lamina/layers/activations.hpp>

namespace lamina::layers {

struct dense_options {
  bool bias = true;
};

template <class T, auto Activation = identity, dense_options Options = dense_options{}>
inline constexpr auto dense = [] {
  index<"b"> b;
  index<"i"> i;
  index<"o"> o;
  tensor<"x", T, 2> x;
  tensor<"weights", T, 2> weights;
  tensor<"bias", T, 1> bias;
  tensor<"y", T, 2> y;
  auto total = dot(i, x(b, i), weights(o, i));
  return layer("dense", y(b, o) = Activation(Options.bias ? total + bias(o) : total));
}();

}  // namespace lamina::layers
