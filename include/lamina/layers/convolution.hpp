#pragma once

#include <lamina/layers/window.hpp>

namespace lamina::layers::detail {

// The indices, the scalars and the checks that the two-dimensional convolutions share.
template <bool Grouped>
struct convolution {
  image_layout layout;
  index<"n"> n{};
  index<"c"> c{};
  index<"o"> o{};
  window_axis down{index<"oy">{}, index<"ky">{}, scalar<"stride_y", int>{1}, scalar<"padding_y", int>{0},
                   scalar<"dilation_y", int>{1}};
  window_axis across{index<"ox">{}, index<"kx">{}, scalar<"stride_x", int>{1}, scalar<"padding_x", int>{0},
                     scalar<"dilation_x", int>{1}};
  scalar<"groups", int> groups{};

  constexpr expr pixel(const auto& x) const {
    const expr channel = Grouped ? o / (extent(o) / groups) * extent(c) + c : expr(c);
    return layout.at(x, n, channel, down.input(), across.input());
  }

  constexpr expr weight(const auto& weights) const { return layout.at(weights, o, c, down.tap, across.tap); }

  constexpr expr output(const auto& y) const { return layout.at(y, n, o, down.out, across.out); }

  constexpr expr total(const expr& term) const {
    return layout.channels_last ? sum(down.tap, across.tap, c, term) : sum(c, down.tap, across.tap, term);
  }

  // The statements as a layer that checks its shapes. The windows cover `height` and `width`.
  constexpr auto checked_layer(const char* name, const auto& x, const expr& height, const expr& width,
                               const auto&... statements) const {
    const auto batch = require(extent(x, 0) == extent(n), "x and y differ in batch size (axis 0)");
    const auto window =
        require(down.is_sound() && across.is_sound(),
                "the kernel, stride and dilation must be positive, and the padding not negative");
    const auto rows = layout.require_height(down, height), columns = layout.require_width(across, width);
    if constexpr (Grouped) {
      return layer(name, statements..., batch,
                   require(groups > 0 && layout.channels(x) % groups == 0 && extent(o) % groups == 0,
                           "groups must be positive, and divide the channels of both x and y"),
                   require(layout.channels(x) / groups == extent(c),
                           "weights must have the channels of one group of x"),
                   window, rows, columns);
    } else {
      return layer(name, statements..., batch,
                   require(layout.channels(x) == extent(c),
                           layout.channels_last ? "x and weights differ in channels (axis 3)"
                                                : "x and weights differ in channels (axis 1)"),
                   window, rows, columns);
    }
  }
};

}  // namespace lamina::layers::detail
