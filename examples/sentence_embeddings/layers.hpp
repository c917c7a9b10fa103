#pragma once

// The layers that a BERT encoder needs besides the stock dense and normalize.
// s is a sentence, t a token, f a feature, and r a row: one token of any sentence. T is the type of the
// values between layers.

#include <cstdint>
#include <limits>

#include <lamina/lamina.hpp>

namespace examples::embeddings {

namespace lm = lamina;

constexpr auto layer_norm(auto f, auto x) {
  lm::tensor<"gain", float, 1> gain;
  lm::tensor<"bias", float, 1> bias;
  lm::scalar<"eps", float> eps;
  auto centred = x - mean(f, x);
  return centred * rsqrt(mean(f, centred * centred) + eps) * gain(f) + bias(f);
}

template <class T>
inline constexpr auto embed_tokens = [] {
  lm::index<"s"> s;
  lm::index<"t"> t;
  lm::index<"f"> f;
  lm::tensor<"ids", std::int32_t, 2> ids;
  lm::tensor<"words", float, 2> words;
  lm::tensor<"positions", float, 2> positions;
  lm::tensor<"segment", float, 1> segment;
  lm::tensor<"y", T, 3> y;
  return lm::layer("embed_tokens",
                   y(s, t, f) = layer_norm(f, words(ids(s, t), f) + segment(f) + positions(t, f)));
}();

template <class T>
inline constexpr auto add_and_norm = [] {
  lm::index<"r"> r;
  lm::index<"f"> f;
  lm::tensor<"x", T, 2> x;
  lm::tensor<"residual", T, 2> residual;
  lm::tensor<"y", T, 2> y;
  return lm::layer("add_and_norm", y(r, f) = layer_norm(f, x(r, f) + residual(r, f)));
}();

// In head h, token t attends to token u. d and e run over a head's features.
template <class T>
inline constexpr auto attend = [] {
  lm::index<"s"> s;
  lm::index<"h"> h;
  lm::index<"t"> t;
  lm::index<"u"> u;
  lm::index<"d"> d;
  lm::index<"e"> e;
  lm::tensor<"queries", T, 4> queries;
  lm::tensor<"keys", T, 4> keys;
  lm::tensor<"values", T, 4> values;
  lm::tensor<"lengths", std::int32_t, 1> lengths;
  lm::tensor<"y", T, 4> y;
  auto product = dot(d, queries(s, t, h, d), keys(s, u, h, d)) * rsqrt(1.0 * extent(d));
  auto score = select(u < lengths(s), product, -std::numeric_limits<float>::infinity());
  auto weight = exp(score - maximum(u, score));
  return lm::layer("attend", y(s, t, h, e) = dot(u, weight, values(s, u, h, e)) / sum(u, weight));
}();

template <class T>
inline constexpr auto mean_pool = [] {
  lm::index<"s"> s;
  lm::index<"t"> t;
  lm::index<"f"> f;
  lm::tensor<"x", T, 3> x;
  lm::tensor<"lengths", std::int32_t, 1> lengths;
  lm::tensor<"y", float, 2> y;
  return lm::layer("mean_pool", y(s, f) = sum(t, select(t < lengths(s), x(s, t, f), 0)) / lengths(s));
}();

}  // namespace examples::embeddings
