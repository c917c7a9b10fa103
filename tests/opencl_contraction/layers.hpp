#pragma once

// Contractions that between them use every feature of the pattern.

#include <cstdint>

#include <lamina/lamina.hpp>

namespace lamina::testing {

template <class T>
inline constexpr auto dense = [] {
  index<"b"> b;
  index<"o"> o;
  index<"i"> i;
  tensor<"x", T, 2> x;
  tensor<"w", T, 2> w;
  tensor<"bias", T, 1> bias;
  tensor<"y", T, 2> y;
  return layer("dense", y(b, o) = max(sum(i, x(b, i) * w(o, i)) + bias(o), -20));
}();

// Two products, a factor that is an expression, and two outputs.
inline constexpr auto gated = [] {
  index<"b"> b;
  index<"o"> o;
  index<"i"> i;
  tensor<"x", bfloat16, 2> x;
  tensor<"w", bfloat16, 2> w;
  tensor<"gate", bfloat16, 2> gate;
  tensor<"y", float, 2> y;
  tensor<"opening", float, 2> opening;
  const auto input = cast<bfloat16>(x(b, i) + 1);
  const auto open = sum(i, input * gate(o, i));
  return layer("gated", y(b, o) = open * sum(i, input * w(o, i)), opening(b, o) = open);
}();

inline constexpr auto bytes = [] {
  index<"b"> b;
  index<"o"> o;
  index<"i"> i;
  tensor<"x", std::int8_t, 2> x;
  tensor<"w", std::uint8_t, 2> w;
  tensor<"y", std::int32_t, 2> y;
  return layer("bytes", y(b, o) = sum(i, x(b, i) * w(o, i)));
}();

inline constexpr auto zero_points = [] {
  index<"b"> b;
  index<"o"> o;
  index<"i"> i;
  tensor<"x", std::uint8_t, 2> x;
  tensor<"w", std::int8_t, 2> w;
  tensor<"x_zero", std::uint8_t, 1> x_zero;
  tensor<"w_zero", std::int8_t, 1> w_zero;
  tensor<"y", std::int32_t, 2> y;
  return layer("zero_points", y(b, o) = sum(i, (x(b, i) - x_zero(b)) * (w(o, i) - w_zero(o))));
}();

inline constexpr auto blocked = [] {
  index<"b"> b;
  index<"o"> o;
  index<"i"> i;
  tensor<"x", std::int8_t, 2> x;
  tensor<"w", std::int8_t, 4> w;
  tensor<"y", std::int32_t, 2> y;
  return layer("blocked", y(b, o) = sum(i, x(b, i) * w(o / 16, i / 4, o % 16, i % 4)));
}();

inline constexpr auto blocked_by_masks = [] {
  index<"b"> b;
  index<"o"> o;
  index<"i"> i;
  tensor<"x", std::int8_t, 2> x;
  tensor<"w", std::int8_t, 4> w;
  tensor<"y", std::int32_t, 2> y;
  return layer("blocked_by_masks", y(b, o) = sum(i, x(b, i) * w(o >> 4, i >> 2, o & 15, i & 3)));
}();

// Two batch indices.
inline constexpr auto attention = [] {
  index<"b"> b;
  index<"h"> h;
  index<"q"> q;
  index<"k"> k;
  index<"d"> d;
  tensor<"x", double, 4> x;
  tensor<"w", double, 4> w;
  tensor<"y", double, 4> y;
  return layer("attention", y(b, q, h, d) = sum(k, x(b, h, q, k) * w(b, k, h, d)));
}();

// Several row and depth indices, padding, and a maximum as the fold.
inline constexpr auto pooled_convolution = [] {
  index<"n"> n;
  index<"o"> o;
  index<"c"> c;
  index<"at"> at;
  index<"tap"> tap;
  index<"window", 2> window;
  tensor<"x", float, 3> x;
  tensor<"w", float, 3> w;
  tensor<"y", float, 3> y;
  const auto taps = sum(c, tap, padded(x, 1)(n, c, 2 * at + window + tap - 1) * w(o, c, tap));
  return layer("pooled_convolution", y(n, o, at) = maximum(window, taps));
}();

// Integer sums with an offset, inside a float sum as the fold.
inline constexpr auto group_scales = [] {
  index<"b"> b;
  index<"o"> o;
  index<"g"> g;
  index<"i"> i;
  tensor<"x", std::uint8_t, 3> x;
  tensor<"w", std::int8_t, 3> w;
  tensor<"scale", float, 2> scale;
  tensor<"y", float, 2> y;
  return layer("group_scales", y(b, o) = sum(g, scale(o, g) * sum(i, (x(b, g, i) - 100) * w(o, g, i))));
}();

// In its canonical form the scale has left the sum, and `o` is a batch index and a column.
// The scale is positive, so that a zero has the same sign either way.
inline constexpr auto grouped = [] {
  index<"b"> b;
  index<"o"> o;
  index<"i"> i;
  tensor<"x", float, 3> x;
  tensor<"w", float, 2> w;
  tensor<"scale", float, 1> scale;
  tensor<"y", float, 2> y;
  return layer("grouped", y(b, o) = sum(i, x(b, o / 19, i) * (scale(o) + 4) * w(o, i)));
}();

inline constexpr auto adding = [] {
  index<"b"> b;
  index<"o"> o;
  index<"i"> i;
  tensor<"x", half, 2> x;
  tensor<"w", half, 2> w;
  tensor<"y", float, 2> y;
  return layer("adding", y(b, o) += sum(i, x(b, i) * w(o, i)));
}();

inline constexpr auto nibbles = [] {
  index<"b"> b;
  index<"o"> o;
  index<"i"> i;
  tensor<"x", float, 2> x;
  tensor<"w", std::uint8_t, 2> w;
  tensor<"scale", float, 2> scale;
  tensor<"y", float, 2> y;
  const auto weight = dequantize((w(o, i / 2) >> (4 * (i % 2))) & 15, scale(o, i / 32), 8);
  return layer("nibbles", y(b, o) = sum(i, x(b, i) * weight));
}();

}  // namespace lamina::testing
