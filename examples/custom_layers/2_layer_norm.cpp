// A reduction may feed another. Each is computed once a row, and the whole is still one kernel.

#include "lesson.hpp"

inline constexpr auto layer_norm = [] {
  lm::index<"b"> b;
  lm::index<"f"> f;
  lm::tensor<"x", float, 2> x;
  lm::tensor<"gain", float, 1> gain;
  lm::tensor<"bias", float, 1> bias;
  lm::tensor<"y", float, 2> y;
  lm::scalar<"eps", float> eps{1e-5F};
  auto centred = x(b, f) - mean(f, x(b, f));
  auto variance = mean(f, centred * centred);
  return lm::layer("layer_norm", y(b, f) = centred * rsqrt(variance + eps) * gain(f) + bias(f));
}();

void reductions_that_feed_reductions(const lesson& each_emitter) {
  // The means are 3 and 1000, and the variances 5 and 12: with eps = 4 the divisors are 3 and 4.
  const std::vector<float> x{0, 2, 4, 6, 998, 998, 998, 1006};
  const std::vector<float> gain{1, 3, 3, 2};
  const std::vector<float> bias{0, 0, 1, -1};
  std::vector<float> y(8);
  each_emitter.run<layer_norm>({{y, {-1, -1, 2, 1, -0.5, -1.5, -0.5, 2}}}, "x"_a = lm::view(x, {2, 4}),
                               "gain"_a = gain, "bias"_a = bias, "eps"_a = 4, "y"_a = lm::view(y, {2, 4}));
}
