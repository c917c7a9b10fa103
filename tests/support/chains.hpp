// Chains of every kind, for the tests of their plans and of their results.
#pragma once

#include <cmath>
#include <cstdint>

#include <lamina/layers.hpp>

namespace lamina::testing::chains {

inline constexpr index<"h"> h;
inline constexpr index<"t"> t;
inline constexpr index<"u"> u;
inline constexpr index<"d"> d;
inline constexpr index<"e"> e;
inline constexpr tensor<"q", float, 3> q;
inline constexpr tensor<"k", float, 3> k;
inline constexpr tensor<"v", float, 3> v;
inline constexpr tensor<"y", float, 3> y;

constexpr expr scores() { return dot(d, q(h, t, d), k(h, u, d)); }
constexpr expr masked(const expr& condition, const expr& score = scores()) {
  return select(condition, score, -INFINITY);
}
constexpr expr weights(const expr& score) { return exp(score - maximum(u, score)); }
constexpr expr log_sum_exp(const expr& score) { return maximum(u, score) + log(sum(u, weights(score))); }
constexpr expr attend(const expr& score, const expr& value = v(h, u, e)) {
  return sum(u, weights(score) * value) / sum(u, weights(score));
}

// Spellings of causal attention.
inline constexpr auto causal = layer("causal", y(h, t, e) = attend(masked(u <= t)));
inline constexpr auto divided_inside = [] {
  const expr weight = weights(select(u > t, -INFINITY, scores()));
  return layer("divided_inside", y(h, t, e) = sum(u, v(h, u, e) * (weight / sum(u, weight))));
}();
inline constexpr auto added_mask = [] {
  const expr score = scores() + select(t - u >= 0, 0.0, -INFINITY);
  return layer("added_mask", y(h, t, e) = dot(u, exp(score - log_sum_exp(score)), v(h, u, e)));
}();
inline constexpr auto guarded = [] {
  const expr score = masked(u <= t);
  const expr weight = exp(score - max(maximum(u, score), -1e30));
  return layer("guarded", y(h, t, e) = sum(u, select(u <= t, weight * v(h, u, e) / sum(u, weight), 0)));
}();

// A window within documents, ALiBi, a temperature, and each row's log-sum-exp.
inline constexpr auto documents = [] {
  const tensor<"document", std::int32_t, 1> document;
  const expr distance = t - u + scalar<"lead", std::int32_t>{0};
  const expr score = masked(document(t) == document(u) && abs(distance) < scalar<"reach", std::int32_t>{},
                            scores() - tensor<"slope", float, 1>{}(h)*abs(t - u));
  const expr weight = exp((score - maximum(u, score)) / scalar<"temperature">{});
  return layer("documents", tensor<"total", float, 2>{}(h, t) = sum(u, weight),
               y(h, t, e) = sum(u, weight * v(h, u, e)));
}();

inline constexpr auto with_tensors =
    layer("with_tensors", y(h, t, e) = attend(masked(tensor<"mask", std::uint8_t, 2>{}(t, u) != 0,
                                                     scores() + tensor<"bias", float, 3>{}(h, t, u))));

inline constexpr auto sigmoid = layer("sigmoid", y(h, t, e) = dot(u, logistic(masked(u <= t)), v(h, u, e)));

// Keys of 8 bits with a scale each, and values of 16, in pages of 16 that two heads share.
inline constexpr auto paged = [] {
  const index<"u"> past{scalar<"capacity", std::int32_t>{}};
  const expr page = tensor<"table", std::int32_t, 1>{}(past / 16);
  const expr key =
      tensor<"k", std::int8_t, 4>{}(page, h / 2, past % 16, d) * tensor<"step", float, 2>{}(page, past % 16);
  const expr score = masked(past < tensor<"length", std::int32_t, 0>{}(), dot(d, q(h, t, d), key));
  const expr weight = exp(score - maximum(past, score));
  const expr value = tensor<"v", half, 4>{}(page, h / 2, past % 16, e);
  return layer("paged", y(h, t, e) = sum(past, weight * value) / sum(past, weight));
}();

inline constexpr tensor<"x", float, 2> x;
inline constexpr tensor<"w", float, 2> w;

inline constexpr auto nearest_code = [] {
  const expr closeness = 2 * dot(d, x(t, d), w(u, d)) - sum(d, w(u, d) * w(u, d));
  return layer("nearest_code", tensor<"code", std::int32_t, 1>{}(t) = argmax(u, closeness),
               tensor<"best", float, 1>{}(t) = maximum(u, closeness));
}();

inline constexpr auto cross_entropy = [] {
  const expr logit = dot(d, x(t, d), w(u, d));
  const expr of_label = sum(u, select(u == tensor<"label", std::int32_t, 1>{}(t), logit, 0));
  return layer("cross_entropy", tensor<"loss", float, 1>{}(t) = log_sum_exp(logit) - of_label);
}();

inline constexpr auto kernel_sums = [] {
  const expr apart = x(t, d) - w(u, d);
  return layer("kernel_sums", tensor<"y", float, 2>{}(t, e) =
                                  sum(u, exp(-sum(d, apart * apart)) * tensor<"v", float, 2>{}(u, e)));
}();

inline constexpr auto gated_network = [] {
  const tensor<"x", double, 2> inputs;
  const expr hidden = tanh(dot(d, inputs(t, d), tensor<"gate", double, 2>{}(u, d))) *
                      dot(d, inputs(t, d), tensor<"up", double, 2>{}(d, u));
  return layer("gated_network",
               tensor<"y", double, 2>{}(t, e) = dot(u, hidden, tensor<"down", double, 2>{}(e, u)));
}();

inline constexpr layers::attention_options every_option{
    .causal = true, .window = true, .grouped = true, .lengths = true, .soft_cap = true, .scale = true};

}  // namespace lamina::testing::chains
