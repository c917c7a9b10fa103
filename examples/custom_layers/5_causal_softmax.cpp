// An index is also a value, so a mask needs no tensor.

#include "lesson.hpp"

inline constexpr auto causal_softmax = [] {
  lm::index<"query"> query;
  lm::index<"key"> key;
  lm::tensor<"scores", float, 2> scores;
  lm::tensor<"y", float, 2> y;
  auto masked = select(key <= query, scores(query, key), -INFINITY);
  auto weight = exp(masked - maximum(key, masked));
  return lm::layer("causal_softmax", y(query, key) = weight / sum(key, weight));
}();

void indices_as_values(const lesson& each_emitter) {
  const std::vector<float> scores{5, 99, 99, 7, 7, 99, 1, 2, 3};
  std::vector<float> y(9);
  each_emitter.run<causal_softmax>({{y, {1, 0, 0, 0.5, 0.5, 0, 0.09003057F, 0.24472847F, 0.66524096F}}},
                                   "scores"_a = lm::view(scores, {3, 3}), "y"_a = lm::view(y, {3, 3}));
}
