#pragma once

#include <lamina/layers/activations.hpp>
#include <lamina/layers/window.hpp>

namespace lamina::layers {

struct conv2d_options {
  bool bias = true;
};

template <class T, auto Activation = identity, conv2d_options Options = conv2d_options{}>
inline constexpr auto conv2d = [] {
  index<"n"> n;
  index<"c"> c;
  index<"o"> o;
  const detail::window_axis down{index<"oy">{}, index<"ky">{}, scalar<"stride_y", int>{1},
                                 scalar<"padding_y", int>{0}, scalar<"dilation_y", int>{1}};
  const detail::window_axis across{index<"ox">{}, index<"kx">{}, scalar<"stride_x", int>{1},
                                   scalar<"padding_x", int>{0}, scalar<"dilation_x", int>{1}};
  tensor<"x", T, 4> x;
  tensor<"weights", T, 4> weights;
  tensor<"bias", T, 1> bias;
  tensor<"y", T, 4> y;
  auto pixel = padded(x, 0)(n, c, down.input(), across.input());
  auto total = sum(c, down.tap, across.tap, pixel * weights(o, c, down.tap, across.tap));
  return layer(
      "conv2d", y(n, o, down.out, across.out) = Activation(Options.bias ? total + bias(o) : total),
      require(extent(x, 0) == extent(n), "x and y differ in batch size (axis 0)"),
      require(extent(x, 1) == extent(c), "x and weights differ in channels (axis 1)"),
      require(down.is_sound() && across.is_sound(),
              "the kernel, stride and dilation must be positive, and the padding not negative"),
      require(down.covers(extent(x, 2)), "the height of y (axis 2) is not the number of windows down x"),
      require(across.covers(extent(x, 3)), "the width of y (axis 3) is not the number of windows across x"));
}();

}  // namespace lamina::layers
