// A factor of a product may be any expression, so weights can stay in a packing of your own: here two to a
// byte, low nibble first, with a scale for each group of 32.

#include "lesson.hpp"

inline constexpr auto int4_matvec = [] {
  lm::index<"o"> o;
  lm::index<"k"> k;
  lm::tensor<"x", float, 1> x;
  lm::tensor<"packed", std::uint8_t, 2> packed;
  lm::tensor<"scales", float, 2> scales;
  lm::tensor<"y", float, 1> y;
  auto nibble = (packed(o, k / 2) >> (4 * (k % 2))) & 15;
  return lm::layer("int4_matvec", y(o) = dot(k, x(k), dequantize(nibble, scales(o, k / 32), 8)));
}();

void own_packing(const lesson& each_emitter) {
  const std::vector<float> x{1, 2, 3, 4};
  const std::vector<std::uint8_t> packed{0x1F, 0x80};
  const std::vector<float> scales{0.5};
  std::vector<float> y(1);
  each_emitter.run<int4_matvec>({{y, {-15.5}}}, "x"_a = x, "packed"_a = lm::view(packed, {1, 2}),
                                "scales"_a = lm::view(scales, {1, 1}), "y"_a = y);
}
