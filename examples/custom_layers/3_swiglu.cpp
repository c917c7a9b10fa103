// A function of expressions is a building block. On tensors it is a map; on sums it is their fused epilogue.

#include "lesson.hpp"

constexpr lm::expr swiglu(const lm::expr& gate, const lm::expr& up) { return lm::silu(gate) * up; }

inline constexpr auto swiglu_map = [] {
  lm::index<"i"> i;
  lm::tensor<"gate", float, 1> gate;
  lm::tensor<"up", float, 1> up;
  lm::tensor<"y", float, 1> y;
  return lm::layer("swiglu", y(i) = swiglu(gate(i), up(i)));
}();

inline constexpr auto swiglu_dense = [] {
  lm::index<"b"> b;
  lm::index<"i"> i;
  lm::index<"o"> o;
  lm::tensor<"x", float, 2> x;
  lm::tensor<"gate", float, 2> gate;
  lm::tensor<"up", float, 2> up;
  lm::tensor<"y", float, 2> y;
  return lm::layer("swiglu_dense", y(b, o) = swiglu(dot(i, x(b, i), gate(o, i)), dot(i, x(b, i), up(o, i))));
}();

void epilogues(const lesson& each_emitter) {
  const std::vector<float> gate{1, -2, 20};
  const std::vector<float> up{3, 0.5, -1};
  std::vector<float> y(3);
  const answer expected{y, {2.1931757F, -0.1192029F, -20}};
  each_emitter.run<swiglu_map>({expected}, "gate"_a = gate, "up"_a = up, "y"_a = y);

  // Weights whose products with x are the same gate and up.
  const std::vector<float> x{1, 2};
  const std::vector<float> gate_weights{3, -1, 0, -1, 10, 5};
  const std::vector<float> up_weights{1, 1, 0.5, 0, 1, -1};
  each_emitter.run<swiglu_dense>({expected}, "x"_a = lm::view(x, {1, 2}),
                                 "gate"_a = lm::view(gate_weights, {3, 2}),
                                 "up"_a = lm::view(up_weights, {3, 2}), "y"_a = lm::view(y, {1, 3}));
}
