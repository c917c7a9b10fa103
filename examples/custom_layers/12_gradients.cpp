// lm::grad makes the backward pass of a layer, which is a layer like any other. It takes the same inputs, and
// "loss.grad", which says how much each output counts. It writes a gradient for each input that it names.
//
// Rounding is flat nearly everywhere, so weights that are quantised get a gradient of zero, and would never
// learn. The straight-through form has the rounded value, but the slope of the weight itself.

#include "lesson.hpp"

inline constexpr auto rounded = [](const lm::expr& weight) {
  return lm::dequantize(lm::quantize<std::int8_t>(weight, 0.25, 0), 0.25, 0);
};

// The same value with no gradient, since none passes through an integer.
constexpr lm::expr frozen(const lm::expr& value) {
  return lm::bit_cast<float>(lm::bit_cast<std::int32_t>(value));
}

inline constexpr auto straight_through = [](const lm::expr& weight) {
  return weight + frozen(rounded(weight) - weight);
};

template <auto Quantise>
inline constexpr auto squared_error = [] {
  lm::index<"i"> i;
  lm::tensor<"x", float, 1> x;
  lm::tensor<"weights", float, 1> weights;
  lm::tensor<"loss", float, 0> loss;
  lm::scalar<"target", float> target;
  return lm::layer("squared_error", loss() = lm::square(dot(i, x(i), Quantise(weights(i))) - target));
}();

void gradients(const lesson& each_emitter) {
  // The weights round to 0.25, -0.5 and 1. Their product with x is then 1 too high, where the square's slope
  // is 2.
  const std::vector<float> x{1, 2, -1}, weights{0.3F, -0.6F, 1.1F};
  const float one = 1;
  std::vector<float> by_x(3), by_weights(3);
  const auto call =
      lm::bundle("x"_a = x, "weights"_a = weights, "target"_a = -2.75, "loss.grad"_a = lm::view(&one),
                 "x.grad"_a = by_x, "weights.grad"_a = by_weights);
  each_emitter.run<lm::grad<squared_error<rounded>, "x", "weights">>(
      {{by_x, {0.5, -1, 2}}, {by_weights, {0, 0, 0}}}, call);
  each_emitter.run<lm::grad<squared_error<straight_through>, "x", "weights">>(
      {{by_x, {0.5, -1, 2}}, {by_weights, {2, 4, -2}}}, call);
}
