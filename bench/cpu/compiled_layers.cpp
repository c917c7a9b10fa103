// The file whose compile time is measured. Each bit of LAYERS adds a layer; with none, it is Kokkos alone.
#ifndef LAYERS
#define LAYERS 0
#endif

#include <Kokkos_Core.hpp>

#if LAYERS != 0
#include <lamina/kokkos.hpp>
#include <lamina/layers.hpp>

namespace lm = lamina;
using namespace lamina::literals;

template <int Rank>
using floats = const lm::host_view<float, Rank>&;
#endif

#if LAYERS & 1
void softmax(floats<2> x, floats<2> y) {
  lm::kokkos::run<lm::layers::softmax<float, 2>>("x"_a = x, "y"_a = y);
}
#endif

#if LAYERS & 2
void normalize(floats<2> x, floats<1> scale, floats<2> y) {
  lm::kokkos::run<lm::layers::normalize<float, 2>>("x"_a = x, "scale"_a = scale, "y"_a = y);
}
#endif

#if LAYERS & 4
void dense(floats<2> x, floats<2> weights, floats<1> bias, floats<2> y) {
  lm::kokkos::run<lm::layers::dense<float, lm::relu>>("x"_a = x, "weights"_a = weights, "bias"_a = bias,
                                                      "y"_a = y);
}
#endif

#if LAYERS & 8
void conv2d(floats<4> x, floats<4> weights, floats<1> bias, floats<4> y) {
  lm::kokkos::run<lm::layers::conv2d<float, lm::relu>>("x"_a = x, "weights"_a = weights, "bias"_a = bias,
                                                       "y"_a = y);
}
#endif
