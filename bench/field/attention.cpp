// Products that feed a reduction or another product. PyTorch's side is attention.py.

#include "operands.hpp"

namespace bench::field {
namespace {

template <class T>
constexpr auto causal_in = [] {
  tensor<"q", T, 4> q;
  tensor<"key", T, 4> key;
  tensor<"v", T, 4> v;
  tensor<"y", T, 4> y;
  const auto score =
      select(u <= t, dot(d, q(b, h, t, d), key(b, h, u, d)) * rsqrt(1.0 * extent(d)), -INFINITY);
  const auto weight = exp(score - maximum(u, score));
  return lm::layer("causal_attention", y(b, h, t, e) = sum(u, weight * v(b, h, u, e)) / sum(u, weight));
}();

constexpr auto decode_attention = [] {
  tensor<"q", real, 3> q;
  tensor<"key", real, 4> key;
  tensor<"v", real, 4> v;
  tensor<"y", real, 3> y;
  lm::index<"u"> past{extent(key, 2)};
  const auto score = dot(d, q(b, h, d), key(b, h / 4, past, d)) * rsqrt(1.0 * extent(d));
  const auto weight = exp(score - maximum(past, score));
  return lm::layer("decode_attention",
                   y(b, h, e) = sum(past, weight / sum(past, weight) * v(b, h / 4, past, e)));
}();

constexpr auto nearest_code = [] {
  tensor<"x", float, 2> x;
  tensor<"w", float, 2> w;
  tensor<"y", i32, 1> y;
  return lm::layer("nearest_code", y(b) = argmax(o, dot(k, x(b, k), w(o, k))));
}();

constexpr auto tanh_network = [] {
  tensor<"x", double, 2> x;
  tensor<"w1", double, 2> w1;
  tensor<"w2", double, 2> w2;
  tensor<"y", double, 2> y;
  return lm::layer("tanh_network", y(b, o) = dot(h, tanh(dot(k, x(b, k), w1(h, k))), w2(o, h)));
}();

// As an encoder has them: tokens before heads, and no mask.
constexpr auto encoder_attention = [] {
  tensor<"q", real, 4> q;
  tensor<"key", real, 4> key;
  tensor<"v", real, 4> v;
  tensor<"y", real, 4> y;
  const auto score = dot(d, q(b, t, h, d) / sqrt(1.0 * extent(d)), key(b, u, h, d));
  const auto weight = exp(score - maximum(u, score));
  return lm::layer("encoder_attention", y(b, t, h, e) = dot(u, weight / sum(u, weight), v(b, u, h, e)));
}();

constexpr auto linear_cross_entropy = [] {
  tensor<"x", real, 2> x;
  tensor<"w", real, 2> w;
  tensor<"label", i32, 1> label;
  tensor<"y", float, 1> y;
  const auto logit = dot(k, x(b, k), w(o, k));
  const auto peak = maximum(o, logit);
  return lm::layer("linear_cross_entropy",
                   y(b) = peak + log(sum(o, exp(logit - peak))) - dot(k, x(b, k), w(label(b), k)));
}();

constexpr auto gaussian_sums = [] {
  tensor<"x", float, 2> x;
  tensor<"centres", float, 2> centres;
  tensor<"w", float, 2> w;
  tensor<"y", float, 2> y;
  const auto apart = x(i, k) - centres(j, k);
  return lm::layer("gaussian_sums", y(i, c) = sum(j, exp(-sum(k, apart * apart)) * w(j, c)));
}();

const bool attention_listed =
    list_layer<causal_in<float>>("causal_floats") &&
    list_layers<causal_in<real>, decode_attention, nearest_code, tanh_network, encoder_attention,
                linear_cross_entropy, gaussian_sums,
                lm::layers::attention<lm::bfloat16, lm::layers::attention_options{.grouped = true}>>();

}  // namespace
}  // namespace bench::field
