#pragma once

#include <lamina/layers/activations.hpp>
#include <lamina/layers/window.hpp>

namespace lamina::layers {

struct conv2d_options {
  bool bias = true;
  bool channels_last = false;  // in x, weights and y
  bool grouped = false;        // adds the scalar "groups"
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
  const detail::image_layout layout{Options.channels_last};
  scalar<"groups", int> groups;
  auto channel = Options.grouped ? o / (extent(o) / groups) * extent(c) + c : c;
  auto term = layout.at(padded(x, 0), n, channel, down.input(), across.input()) *
              layout.at(weights, o, c, down.tap, across.tap);
  auto total =
      Options.channels_last ? sum(down.tap, across.tap, c, term) : sum(c, down.tap, across.tap, term);
  const auto with = [&](const auto&... channel_requirements) {
    return layer(
        "conv2d",
        layout.at(y, n, o, down.out, across.out) = Activation(Options.bias ? total + bias(o) : total),
        require(extent(x, 0) == extent(n), "x and y differ in batch size (axis 0)"), channel_requirements...,
        require(down.is_sound() && across.is_sound(),
                "the kernel, stride and dilation must be positive, and the padding not negative"),
        layout.require_height(down, x), layout.require_width(across, x));
  };
  if constexpr (Options.grouped) {
    return with(require(groups > 0 && layout.channels(x) % groups == 0 && extent(o) % groups == 0,
                        "groups must be positive, and divide the channels of both x and y"),
                require(layout.channels(x) / groups == extent(c),
                        "weights must have the channels of one group of x"));
  } else {
    return with(require(layout.channels(x) == extent(c), Options.channels_last
                                                             ? "x and weights differ in channels (axis 3)"
                                                             : "x and weights differ in channels (axis 1)"));
  }
}();

}  // namespace lamina::layers
