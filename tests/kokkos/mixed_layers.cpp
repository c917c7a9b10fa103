// Compiled once for baseline x86-64 and once for AVX2, with a different LAYERS_FUNCTION each time.
#include <utility>

#include <lamina/kokkos.hpp>
#include <lamina/layers.hpp>

namespace lm = lamina;
using namespace lamina::literals;

// Runs each pattern on 256x256 values, and returns the instruction set.
const char* LAYERS_FUNCTION(float* values, float* spare) {
  const auto x = lm::view(values, {256, 256});
  const auto y = lm::view(spare, {256, 256});
  lm::kokkos::run<lm::layers::dense<float, lm::relu>>("x"_a = x, "weights"_a = x,
                                                      "bias"_a = lm::view(values, {256}), "y"_a = y);
  auto packed = lm::kokkos::pack<lm::layers::dense<float, lm::relu>>("weights"_a = x);
  const auto moved = std::move(packed);
  lm::kokkos::prepare<lm::layers::dense<float, lm::relu>>(
      "x"_a = x, "weights"_a = moved, "bias"_a = lm::view(values, {256}), "y"_a = y)("x"_a = x);
  lm::kokkos::run<lm::layers::softmax<float, 2>>("x"_a = y, "y"_a = x);
  const auto codes = lm::view(reinterpret_cast<std::uint8_t*>(spare), {65536});
  lm::kokkos::run<lm::layers::quantized_activation<std::uint8_t, 1, lm::logistic>>(
      "x"_a = codes, "x_scale"_a = 0.1F, "x_zero_point"_a = 0, "y_scale"_a = 0.1F, "y_zero_point"_a = 0,
      "y"_a = codes);
  return lm::kokkos::instruction_set();
}
