// The map and row workloads, as Lamina computes them. PyTorch's side is row_workloads.py.

#include <cstdint>

#include <lamina/layers.hpp>

#include "layer_list.hpp"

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

const bool rows_listed =
    list_layer<lm::layers::softmax<float, 2, 1>>("softmax of rank 2") &&
    list_layer<lm::layers::softmax<float, 4, 1>>("softmax of rank 4") &&
    list_layers<lm::layers::normalize<float, 4, 1>, add_rms_norm>() &&
    list_layer<lm::layers::quantized_activation<std::uint8_t, 1, lm::logistic>>(
        "quantized logistic", "x_scale"_a = 1.0 / 16, "x_zero_point"_a = 128, "y_scale"_a = 1.0 / 256);

}  // namespace
}  // namespace bench
