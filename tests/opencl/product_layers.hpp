#pragma once

// Layers whose calls can run in more than one way.

#include <lamina/lamina.hpp>

namespace lamina::testing {

// Outputs in groups of 16, each with inputs of its own.
inline constexpr auto grouped = [] {
  index<"b"> b;
  index<"o"> o;
  index<"c"> c;
  tensor<"x", float, 2> x;
  tensor<"w", float, 2> w;
  tensor<"y", float, 2> y;
  return layer("grouped", y(b, o) += sum(c, x(b, o / 16 * 16 + c) * w(o, c)));
}();

inline constexpr auto many_products = [] {
  index<"n"> n;
  index<"r"> r;
  index<"c"> c;
  index<"k"> k;
  tensor<"x", float, 3> x;
  tensor<"w", float, 3> w;
  tensor<"y", float, 3> y;
  return layer("many_products", y(n, r, c) += sum(k, x(n, r, k) * w(n, c, k)));
}();

// As it is written, its sum is of quotients.
inline constexpr auto divided_product = [] {
  index<"b"> b;
  index<"o"> o;
  index<"i"> i;
  tensor<"x", float, 2> x;
  tensor<"w", float, 2> w;
  tensor<"y", float, 2> y;
  return layer("divided_product", y(b, o) = sum(i, x(b, i) * w(o, i) / scalar<"divisor", float>{2}));
}();

}  // namespace lamina::testing
