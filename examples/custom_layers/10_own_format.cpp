// A format is a function from a row and a position to a weight. Lamina works out from the formula where each
// bit lies, and decodes whole blocks in registers. Here a block of 9 bytes has 32 weights of two bits, and
// then the power of two that scales them.

#include "lesson.hpp"

constexpr lm::expr two_bits(const auto& bytes, const lm::expr& row, const lm::expr& position) {
  const lm::expr block = position / 32 * 9;
  const lm::expr code = bytes(row, block + position % 32 / 4) >> 2 * (position % 4) & 3;
  return (code - 1) * lm::bit_cast<float>(bytes(row, block + 8) << 23);
}

// Activations that are bytes, with block scales of their own, are multiplied as integers.
inline constexpr auto two_bit_dense = [] {
  lm::index<"t"> t;
  lm::index<"o"> o;
  lm::index<"k"> k;
  lm::tensor<"codes", std::int8_t, 2> codes;
  lm::tensor<"steps", float, 2> steps;
  lm::tensor<"weights", std::uint8_t, 2> weights;
  lm::tensor<"y", float, 2> y;
  return lm::layer("two_bit_dense",
                   y(t, o) = dot(k, codes(t, k) * steps(t, k / 32), two_bits(weights, o, k)));
}();

void own_format(const lesson& each_emitter) {
  // Every four weights are -1, 0, 1 and 2, and every block's scale is a quarter.
  std::vector<std::uint8_t> weights(std::size_t{16} * 72, 0b11'10'01'00);
  for (std::size_t scale = 8; scale < weights.size(); scale += 9) weights[scale] = 127 - 2;
  const std::vector<std::int8_t> codes(256, 3);
  const std::vector<float> steps(8, 0.5);
  std::vector<float> y(16);
  each_emitter.run<two_bit_dense>({{y, std::vector<float>(16, 48)}}, "codes"_a = lm::view(codes, {1, 256}),
                                  "steps"_a = lm::view(steps, {1, 8}),
                                  "weights"_a = lm::view(weights, {16, 72}), "y"_a = lm::view(y, {1, 16}));
}
