#pragma once

#include <lamina/layers/window.hpp>

namespace lamina::layers::detail {

// The operands and the requirements that the pooling layers share.
template <class T>
struct pooling {
  // A stride of 0, the default, stands for the window's size.
  static constexpr window_axis axis(const expr& out, const expr& tap, const expr& stride,
                                    const expr& padding) {
    return {out, tap, select(stride == 0, extent(tap), stride), padding, 1};
  }

  image_layout layout;
  index<"n"> n{};
  index<"c"> c{};
  window_axis down = axis(index<"oy">{}, index<"ky">{scalar<"window_y", int>{2}}, scalar<"stride_y", int>{0},
                          scalar<"padding_y", int>{0});
  window_axis across = axis(index<"ox">{}, index<"kx">{scalar<"window_x", int>{2}},
                            scalar<"stride_x", int>{0}, scalar<"padding_x", int>{0});
  tensor<"x", T, 4> x{};
  tensor<"y", T, 4> y{};

  constexpr expr pixel(const expr& outside) const {
    return layout.at(padded(x, outside), n, c, down.input(), across.input());
  }

  constexpr auto layer(const char* name, const expr& value) const {
    return lamina::layer(name, layout.at(y, n, c, down.out, across.out) = value,
                         require(extent(x, 0) == extent(n) && layout.channels(x) == extent(c),
                                 "x and y differ in batch size or channels"),
                         require(down.is_sound() && across.is_sound(),
                                 "the window must be positive, and the stride and padding not negative"),
                         layout.require_height(down, layout.height(x)),
                         layout.require_width(across, layout.width(x)));
  }
};

}  // namespace lamina::layers::detail
