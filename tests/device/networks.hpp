#pragma once

#include <lamina/lamina.hpp>

namespace lamina::testing {

// One cell's inputs, a hidden layer and its outputs.
template <class T>
constexpr auto make_network() {
  lamina::index<"k"> k;
  lamina::index<"h"> h;
  lamina::index<"o"> o;
  tensor<"x", T, 1> x;
  tensor<"w1", T, 2> w1;
  tensor<"b1", T, 1> b1;
  tensor<"w2", T, 2> w2;
  tensor<"y", T, 1> y;
  return layer("network", y(o) = dot(h, w2(o, h), tanh(b1(h) + dot(k, w1(h, k), x(k)))));
}

template <class T>
inline constexpr auto network = make_network<T>();

// Two hidden layers, of which one needs a table, and a softmax, whose exponentials are used twice.
inline constexpr auto classifier = [] {
  lamina::index<"k"> k;
  lamina::index<"h"> h;
  lamina::index<"g"> g;
  lamina::index<"o"> o;
  const auto first = tanh(dot(k, tensor<"w1", float, 2>{}(h, k), tensor<"x", float, 1>{}(k)));
  const auto second = tanh(dot(h, tensor<"w2", float, 2>{}(g, h), first));
  const auto weight = exp(dot(g, tensor<"w3", float, 2>{}(o, g), second));
  return layer("classifier", tensor<"y", float, 1>{}(o) = weight / sum(o, weight));
}();

}  // namespace lamina::testing
