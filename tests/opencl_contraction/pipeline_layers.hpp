#pragma once

// Contractions whose factors the tensor copy engine has to find in different ways.

#include <cstdint>

#include <lamina/lamina.hpp>

namespace lamina::testing {

inline constexpr auto three_projections = [] {
  index<"b"> b;
  index<"o"> o;
  index<"i"> i;
  tensor<"x", bfloat16, 2> x;
  tensor<"first", bfloat16, 2> first;
  tensor<"second", bfloat16, 2> second;
  tensor<"third", bfloat16, 2> third;
  tensor<"y", bfloat16, 2> y;
  const auto by = [&](const auto& w) { return sum(i, x(b, i) * w(o, i)); };
  return layer("three_projections", y(b, o) = by(first) + 2 * by(second) - by(third));
}();

inline constexpr auto appended = [] {
  index<"b"> b;
  index<"o"> o;
  index<"i"> i;
  tensor<"x", half, 2> x;
  tensor<"w", half, 2> w;
  tensor<"y", half, 2> y;
  return layer("appended", y(2 * b + 3, o + 8) = sum(i, x(b, i) * w(o, i)));
}();

// A gathered row on one side, and a matrix that is chosen for each batch on the other.
inline constexpr auto routed = [] {
  index<"n"> n;
  index<"b"> b;
  index<"o"> o;
  index<"i"> i;
  tensor<"x", half, 2> x;
  tensor<"token", std::uint8_t, 2> token;
  tensor<"w", half, 3> w;
  tensor<"expert", std::uint8_t, 1> expert;
  tensor<"y", float, 3> y;
  return layer("routed", y(n, b, o) = sum(i, x(token(n, b), i) * w(expert(n) % 4, o, i)));
}();

template <int Stride, int Dilation, int Fill = 0>
inline constexpr auto convolution_last = [] {
  index<"n"> n;
  index<"i"> i;
  index<"j"> j;
  index<"o"> o;
  index<"ky"> ky;
  index<"kx"> kx;
  index<"c"> c;
  tensor<"x", half, 4> x;
  tensor<"w", half, 4> w;
  tensor<"y", half, 4> y;
  const auto input = padded(x, Fill)(n, Stride * i + Dilation * ky - 1, Stride * j + Dilation * kx - 1, c);
  return layer("convolution_last", y(n, i, j, o) = sum(ky, kx, c, input * w(o, ky, kx, c)));
}();

inline constexpr auto convolution_first = [] {
  index<"n"> n;
  index<"o"> o;
  index<"at"> at;
  index<"c"> c;
  index<"tap"> tap;
  tensor<"x", bfloat16, 3> x;
  tensor<"w", bfloat16, 3> w;
  tensor<"bias", float, 1> bias;
  tensor<"y", bfloat16, 3> y;
  const auto total = sum(c, tap, padded(x, 0)(n, c, at + tap - 2) * w(o, c, tap));
  return layer("convolution_first", y(n, o, at) = total + bias(o));
}();

inline constexpr auto volume_convolution = [] {
  index<"n"> n;
  index<"h"> h;
  index<"i"> i;
  index<"j"> j;
  index<"o"> o;
  index<"kz"> kz;
  index<"ky"> ky;
  index<"kx"> kx;
  index<"c"> c;
  tensor<"x", std::uint8_t, 5> x;
  tensor<"w", std::int8_t, 5> w;
  tensor<"y", std::int8_t, 5> y;
  const auto total =
      sum(kz, ky, kx, c, padded(x, 0)(n, h + kz - 1, i + ky, j + kx - 1, c) * w(o, kz, ky, kx, c));
  return layer("volume_convolution", y(n, h, i, j, o) = cast<std::int8_t>(total));
}();

// The gradient of a convolution's weights.
inline constexpr auto window_gradient = [] {
  index<"o"> o;
  index<"tap"> tap;
  index<"c"> c;
  index<"n"> n;
  index<"at"> at;
  tensor<"x", half, 3> x;
  tensor<"dy", half, 3> dy;
  tensor<"y", float, 3> y;
  return layer("window_gradient", y(o, tap, c) = sum(n, at, dy(n, at, o) * padded(x, 0)(n, at + tap - 1, c)));
}();

}  // namespace lamina::testing
