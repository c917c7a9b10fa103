// A layer may assign several outputs. An output cannot be read, so name its expression and use that again.

#include "lesson.hpp"

inline constexpr auto add_rms_norm = [] {
  lm::index<"b"> b;
  lm::index<"f"> f;
  lm::tensor<"x", float, 2> x;
  lm::tensor<"residual", float, 2> residual;
  lm::tensor<"gain", float, 1> gain;
  lm::tensor<"total", float, 2> total;
  lm::tensor<"y", float, 2> y;
  lm::scalar<"eps", float> eps{1e-6F};
  auto added = x(b, f) + residual(b, f);
  auto scale = rsqrt(mean(f, added * added) + eps);
  return lm::layer("add_rms_norm", total(b, f) = added, y(b, f) = added * scale * gain(f));
}();

void two_outputs(const lesson& each_emitter) {
  const std::vector<float> x{1, 2, 3, 4};
  const std::vector<float> residual{0.5, -1, 0, 2};
  const std::vector<float> gain{1, 2, 0.5, -1};
  std::vector<float> total(4);
  std::vector<float> y(4);
  each_emitter.run<add_rms_norm>(
      {{total, {1.5, 1, 3, 6}}, {y, {0.4318894F, 0.5758526F, 0.4318894F, -1.7275577F}}},
      "x"_a = lm::view(x, {1, 4}), "residual"_a = lm::view(residual, {1, 4}), "gain"_a = gain,
      "total"_a = lm::view(total, {1, 4}), "y"_a = lm::view(y, {1, 4}));
}
