// The map and row workloads, as Lamina computes them. PyTorch's side is row_workloads.py.

#include <cstdint>

#include <lamina/layers.hpp>

#include "layers.hpp"

namespace bench {
namespace {

using namespace lamina::literals;

constexpr auto add_rms_norm = [] {
  lm::index<"b"> b;
  lm::index<"f"> f;
  lm::tensor<"x", float, 2> x;
  lm::tensor<"residual", float, 2> residual;
  lm::tensor<"gain", float, 1> gain;
  lm::tensor<"total", float, 2> total;
  lm::tensor<"y", float, 2> y;
  const auto added = x(b, f) + residual(b, f);
  return lm::layer("add_rms_norm", total(b, f) = added,
                   y(b, f) = added * rsqrt(mean(f, added * added) + 1e-6) * gain(f));
}();

template <int Rank>
bound_layer softmax(const setting& given) {
  return bind_layer<lm::layers::softmax<float, Rank, 1>>(given, "x"_a = given.view<float, Rank>(0),
                                                         "y"_a = given.view<float, Rank>(1));
}

bound_layer normalize(const setting& given) {
  return bind_layer<lm::layers::normalize<float, 4, 1>>(given, "x"_a = given.view<float, 4>(0),
                                                        "scale"_a = given.view<float, 1>(1),
                                                        "y"_a = given.view<float, 4>(2));
}

bound_layer quantized_logistic(const setting& given) {
  return bind_layer<lm::layers::quantized_activation<std::uint8_t, 1, lm::logistic>>(
      given, "x"_a = given.view<std::uint8_t, 1>(0), "x_scale"_a = 1.0 / 16, "x_zero_point"_a = 128,
      "y"_a = given.view<std::uint8_t, 1>(1), "y_scale"_a = 1.0 / 256);
}

bound_layer residual_norm(const setting& given) {
  return bind_layer<add_rms_norm>(given, "x"_a = given.view<float, 2>(0),
                                  "residual"_a = given.view<float, 2>(1), "gain"_a = given.view<float, 1>(2),
                                  "total"_a = given.view<float, 2>(3), "y"_a = given.view<float, 2>(4));
}

}  // namespace

layer_table row_layers() {
  return {{"softmax of rank 2", softmax<2>},
          {"softmax of rank 4", softmax<4>},
          {"normalize", normalize},
          {"quantized logistic", quantized_logistic},
          {"add + RMSNorm", residual_norm}};
}

}  // namespace bench
