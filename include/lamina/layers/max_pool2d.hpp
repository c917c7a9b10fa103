#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include <lamina/layers/activations.hpp>
#include <lamina/layers/window.hpp>

namespace lamina::layers {

// A stride of 0, the default, stands for the window's size.
template <class T, auto Activation = identity>
inline constexpr auto max_pool2d = [] {
  index<"n"> n;
  index<"c"> c;
  const auto axis = [](const expr& out, const expr& tap, const expr& stride, const expr& padding) {
    return detail::window_axis{out, tap, select(stride == 0, extent(tap), stride), padding, 1};
  };
  const auto down = axis(index<"oy">{}, index<"ky">{scalar<"window_y", int>{2}}, scalar<"stride_y", int>{0},
                         scalar<"padding_y", int>{0});
  const auto across = axis(index<"ox">{}, index<"kx">{scalar<"window_x", int>{2}}, scalar<"stride_x", int>{0},
                           scalar<"padding_x", int>{0});
  tensor<"x", T, 4> x;
  tensor<"y", T, 4> y;
  const expr lowest = std::is_integral_v<T> ? expr(std::numeric_limits<T>::lowest()) : expr(-INFINITY);
  auto pixel = padded(x, lowest)(n, c, down.input(), across.input());
  return layer(
      "max_pool2d", y(n, c, down.out, across.out) = Activation(maximum(down.tap, across.tap, pixel)),
      require(extent(x, 0) == extent(n) && extent(x, 1) == extent(c),
              "x and y differ in batch size or channels"),
      require(down.is_sound() && across.is_sound(),
              "the window must be positive, and the stride and padding not negative"),
      require(down.covers(extent(x, 2)), "the height of y (axis 2) is not the number of windows down x"),
      require(across.covers(extent(x, 3)), "the width of y (axis 3) is not the number of windows across x"));
}();

}  // namespace lamina::layers
