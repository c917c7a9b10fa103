// Products that feed a reduction or another product. PyTorch's side is attention.py.

#include "operands.hpp"

namespace bench::field {
namespace {

constexpr auto causal_attention = [] {
  tensor<"q", real, 4> q;
  tensor<"key", real, 4> key;
  tensor<"v", real, 4> v;
  tensor<"y", real, 4> y;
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

const bool attention_listed = list_layers<causal_attention, decode_attention, nearest_code, tanh_network>();

}  // namespace
}  // namespace bench::field
