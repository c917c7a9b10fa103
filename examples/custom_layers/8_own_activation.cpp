// Any callable on an expression is an activation for a stock layer. Its scalars become the layer's arguments.

#include "lesson.hpp"

inline constexpr auto soft_shrink = [](const lm::expr& x) {
  lm::scalar<"margin"> margin{0.5};
  return x - clamp(x, -margin, margin);
};

inline constexpr auto shrinking_dense = lm::layers::dense<float, soft_shrink>;

void own_activation(const lesson& each_emitter) {
  const std::vector<float> x{1, 2};
  const std::vector<float> weights{1, 1, 1, -1, -2, -1};
  const std::vector<float> bias{0, 0.5, 1};
  std::vector<float> y(3);
  each_emitter.run<shrinking_dense>({{y, {2, 0, -2}}}, "x"_a = lm::view(x, {1, 2}),
                                    "weights"_a = lm::view(weights, {3, 2}), "bias"_a = bias, "margin"_a = 1,
                                    "y"_a = lm::view(y, {1, 3}));
}
