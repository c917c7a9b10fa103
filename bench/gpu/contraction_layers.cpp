// The contractions, as Lamina computes them. PyTorch's side is contraction_workloads.py.

#include <cstdint>

#include <lamina/layers.hpp>

#include "layers.hpp"

namespace bench {
namespace {

using namespace lamina::literals;

// The layer of the int4 lesson in examples/custom_layers.
constexpr auto int4_product = [] {
  lm::index<"o"> o;
  lm::index<"k"> k;
  lm::tensor<"x", float, 1> x;
  lm::tensor<"packed", std::uint8_t, 2> packed;
  lm::tensor<"scales", float, 2> scales;
  lm::tensor<"y", float, 1> y;
  const auto code = (packed(o, k / 2) >> (4 * (k % 2))) & 15;
  return lm::layer("int4_product", y(o) = dot(k, x(k), dequantize(code, scales(o, k / 32), 8)));
}();

template <bool Scores>
constexpr auto attention_product = [] {
  lm::index<"b"> b;
  lm::index<"h"> h;
  lm::index<"q"> q;
  lm::index<"k"> k;
  lm::index<"d"> d;
  lm::tensor<"left", float, 4> left;
  lm::tensor<"right", float, 4> right;
  lm::tensor<"y", float, 4> y;
  return Scores ? lm::layer("scores", y(b, h, q, k) = dot(d, left(b, q, h, d), right(b, k, h, d)))
                : lm::layer("values", y(b, q, h, d) = dot(k, left(b, h, q, k), right(b, k, h, d)));
}();

template <const auto& Layer, class T, int Rank>
bound_layer weights_and_bias(const setting& given) {
  return bind_layer<Layer>(given, "x"_a = given.view<T, Rank>(0), "weights"_a = given.view<T, Rank>(1),
                           "bias"_a = given.view<T, 1>(2), "y"_a = given.view<T, Rank>(3));
}

template <class T>
constexpr auto dense = weights_and_bias<lm::layers::dense<T, lm::relu>, T, 2>;

bound_layer imad_dense(const setting& given) {
  using std::int8_t;
  constexpr lm::layers::imad_dense_options one_calibration{.calibration_per_output = false};
  return bind_layer<lm::layers::imad_dense<int8_t, int8_t, lm::identity, one_calibration>>(
      given, "x"_a = given.view<int8_t, 2>(0), "weights"_a = given.view<int8_t, 2>(1),
      "weight_steps"_a = given.view<float, 1>(2), "bias"_a = given.view<float, 1>(3), "input_step"_a = 1,
      "calibration"_a = 0.5, "y"_a = given.view<int8_t, 2>(4));
}

bound_layer int4(const setting& given) {
  return bind_layer<int4_product>(given, "x"_a = given.view<float, 1>(0),
                                  "packed"_a = given.view<std::uint8_t, 2>(1),
                                  "scales"_a = given.view<float, 2>(2), "y"_a = given.view<float, 1>(3));
}

template <bool Scores>
bound_layer attention(const setting& given) {
  return bind_layer<attention_product<Scores>>(given, "left"_a = given.view<float, 4>(0),
                                               "right"_a = given.view<float, 4>(1),
                                               "y"_a = given.view<float, 4>(2));
}

}  // namespace

layer_table contraction_layers() {
  return {{"dense float", dense<float>},
          {"dense half", dense<lm::half>},
          {"dense bfloat16", dense<lm::bfloat16>},
          {"imad_dense", imad_dense},
          {"int4", int4},
          {"attention scores", attention<true>},
          {"attention values", attention<false>},
          {"conv2d", weights_and_bias<lm::layers::conv2d<float, lm::relu>, float, 4>}};
}

}  // namespace bench
