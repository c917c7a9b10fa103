// Norms and other reductions. PyTorch's side is rows.py.

#include "shared_layers.hpp"

namespace bench::field {
namespace {

constexpr auto layer_norm = [] {
  tensor<"x", real, 2> x;
  tensor<"gain", real, 1> gain;
  tensor<"bias", real, 1> bias;
  tensor<"y", real, 2> y;
  const auto centred = x(b, f) - mean(f, x(b, f));
  return lm::layer("layer_norm",
                   y(b, f) = centred * rsqrt(mean(f, centred * centred) + 1e-5) * gain(f) + bias(f));
}();

constexpr auto batch_norm = [] {
  tensor<"x", float, 4> x;
  tensor<"y", float, 4> y;
  const auto centred = x(n, c, i, j) - mean(n, i, j, x(n, c, i, j));
  return lm::layer("batch_norm",
                   y(n, c, i, j) = lm::relu(centred * rsqrt(mean(n, i, j, centred * centred) + 1e-5)));
}();

constexpr auto column_sums = [] {
  tensor<"x", float, 2> x;
  tensor<"y", float, 1> y;
  return lm::layer("column_sums", y(f) = sum(b, x(b, f)));
}();

constexpr auto greedy = [] {
  tensor<"x", float, 2> x;
  tensor<"y", i32, 1> y;
  return lm::layer("greedy", y(b) = argmax(f, x(b, f)));
}();

constexpr auto quantize_tokens = [] {
  tensor<"x", real, 2> x;
  tensor<"y", i8, 2> y;
  tensor<"step", float, 1> step;
  const auto size = maximum(f, abs(x(b, f))) / 127;
  return lm::layer("quantize_tokens", y(b, f) = lm::quantize<i8>(x(b, f), size, 0), step(b) = size);
}();

constexpr auto global_pool = [] {
  tensor<"x", float, 4> x;
  tensor<"y", float, 2> y;
  return lm::layer("global_pool", y(n, c) = mean(i, j, x(n, c, i, j)));
}();

constexpr auto rms_norm = [] {
  tensor<"x", real, 2> x;
  tensor<"gain", real, 1> gain;
  tensor<"y", real, 2> y;
  return lm::layer("rms_norm", y(b, f) = x(b, f) * rsqrt(mean(f, x(b, f) * x(b, f)) + 1e-5) * gain(f));
}();

constexpr auto group_norm = [] {
  tensor<"x", float, 5> x;
  tensor<"gain", float, 2> gain;
  tensor<"bias", float, 2> bias;
  tensor<"y", float, 5> y;
  const auto centred = x(n, g, c, i, j) - mean(c, i, j, x(n, g, c, i, j));
  const auto scale = rsqrt(mean(c, i, j, centred * centred) + 1e-5);
  return lm::layer("group_norm", y(n, g, c, i, j) = centred * scale * gain(g, c) + bias(g, c));
}();

constexpr auto channel_norm = [] {
  tensor<"x", float, 4> x;
  tensor<"gain", float, 1> gain;
  tensor<"bias", float, 1> bias;
  tensor<"y", float, 4> y;
  const auto centred = x(n, c, i, j) - mean(c, x(n, c, i, j));
  return lm::layer("channel_norm",
                   y(n, c, i, j) = centred * rsqrt(mean(c, centred * centred) + 1e-5) * gain(c) + bias(c));
}();

constexpr auto batch_norm_last = [] {
  tensor<"x", float, 4> x;
  tensor<"y", float, 4> y;
  const auto centred = x(n, i, j, c) - mean(n, i, j, x(n, i, j, c));
  return lm::layer("batch_norm_last",
                   y(n, i, j, c) = lm::relu(centred * rsqrt(mean(n, i, j, centred * centred) + 1e-5)));
}();

constexpr auto column_maxima = [] {
  tensor<"x", float, 2> x;
  tensor<"y", float, 1> y;
  return lm::layer("column_maxima", y(f) = maximum(b, x(b, f)));
}();

constexpr auto global_pool_last = [] {
  tensor<"x", float, 4> x;
  tensor<"y", float, 2> y;
  return lm::layer("global_pool_last", y(n, c) = mean(i, j, x(n, i, j, c)));
}();

const bool rows_listed =
    list_layers<layer_norm, batch_norm, cross_entropy, column_sums, greedy, quantize_tokens, global_pool,
                rms_norm, group_norm, channel_norm, batch_norm_last, column_maxima, global_pool_last>();

}  // namespace
}  // namespace bench::field
