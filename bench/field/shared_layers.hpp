#pragma once

// The layers that gradients.cpp shares with other families.

#include "operands.hpp"

namespace bench::field {

inline constexpr auto cross_entropy = [] {
  tensor<"x", real, 2> x;
  tensor<"label", i32, 1> label;
  tensor<"y", float, 1> y;
  const auto top = maximum(f, x(b, f));
  return lm::layer("cross_entropy", y(b) = top + log(sum(f, exp(x(b, f) - top))) - x(b, label(b)));
}();

inline constexpr auto embedding = [] {
  tensor<"table", real, 2> table;
  tensor<"ids", i32, 1> ids;
  tensor<"y", real, 2> y;
  return lm::layer("embedding", y(t, f) = table(ids(t), f));
}();

inline constexpr auto layer_norm_backward = [] {
  tensor<"x", float, 2> x;
  tensor<"gain", float, 1> gain;
  tensor<"dy", float, 2> dy;
  tensor<"dx", float, 2> dx;
  tensor<"dgain", float, 1> dgain;
  tensor<"dbias", float, 1> dbias;
  const auto centred = x(b, f) - mean(f, x(b, f));
  const auto scale = rsqrt(mean(f, centred * centred) + 1e-5);
  const auto unit = centred * scale;
  const auto pull = dy(b, f) * gain(f);
  return lm::layer("layer_norm_backward",
                   dx(b, f) = (pull - mean(f, pull) - unit * mean(f, pull * unit)) * scale,
                   dgain(f) = sum(b, dy(b, f) * unit), dbias(f) = sum(b, dy(b, f)));
}();

}  // namespace bench::field
