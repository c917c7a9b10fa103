// The contractions, as Lamina computes them. PyTorch's side is contraction_workloads.py.

#include <cstdint>

#include <lamina/layers.hpp>

#include "layer_list.hpp"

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

constexpr lm::layers::imad_dense_options one_calibration{.calibration_per_output = false};

const bool contractions_listed =
    list_layer<lm::layers::dense<float, lm::relu>>("dense float") &&
    list_layer<lm::layers::dense<lm::half, lm::relu>>("dense half") &&
    list_layer<lm::layers::dense<lm::bfloat16, lm::relu>>("dense bfloat16") &&
    list_layer<lm::layers::imad_dense<std::int8_t, std::int8_t, lm::identity, one_calibration>>(
        "imad_dense", "input_step"_a = 1, "calibration"_a = 0.5) &&
    list_layers<int4_product, attention_product<true>, attention_product<false>,
                lm::layers::conv2d<float, lm::relu>>();

}  // namespace
}  // namespace bench
