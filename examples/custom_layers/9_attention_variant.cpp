// Attention is a formula like any other, so a variant is a change to that formula.
//
// This one has two changes. A query sees only the last few keys, and the first, which is called a sink. And
// the further back a key is, the less it counts. Lamina finds a product that feeds reductions along one
// index, and runs them together, a tile of scores at a time. Where the select gives -inf throughout a tile,
// it skips the tile, so a long sequence costs time in proportion to its window. No mask is built, and no
// score is stored.

#include "lesson.hpp"

inline constexpr auto attention_with_a_sink = [] {
  lm::index<"query"> query;
  lm::index<"key"> key;
  lm::index<"d"> d;
  lm::index<"e"> e;
  lm::tensor<"queries", float, 2> queries;
  lm::tensor<"keys", float, 2> keys;
  lm::tensor<"values", float, 2> values;
  lm::tensor<"y", float, 2> y;
  lm::scalar<"window", int> window;
  lm::scalar<"fading"> fading;
  auto is_seen = key <= query && (query - key < window || key == 0);
  auto score = select(is_seen, dot(d, queries(query, d), keys(key, d)) - fading * (query - key), -INFINITY);
  auto weight = exp(score - maximum(key, score));
  return lm::layer("attention_with_a_sink",
                   y(query, e) = sum(key, weight * values(key, e)) / sum(key, weight));
}();

void attention_variant(const lesson& each_emitter) {
  // All products are equal, so each step back halves a key's weight. The last query sees keys 0, 2 and 3.
  const std::vector<float> ones(4, 1);
  const std::vector<float> values{1, 2, 4, 8};
  std::vector<float> y(4);
  each_emitter.run<attention_with_a_sink>(
      {{y, {1, 5.0F / 3, 21.0F / 7, 81.0F / 13}}}, "queries"_a = lm::view(ones, {4, 1}),
      "keys"_a = lm::view(ones, {4, 1}), "values"_a = lm::view(values, {4, 1}), "window"_a = 2,
      "fading"_a = std::log(2.0F), "y"_a = lm::view(y, {4, 1}));
}
