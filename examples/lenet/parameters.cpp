#include "lenet/parameters.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <string>

#include "common/safetensors.hpp"

namespace examples::lenet {

std::vector<float> read_parameters(const std::filesystem::path& path) {
  const safetensors file(path);
  std::vector<float> parameters;
  const auto append = [&](const std::string& name, const std::vector<std::size_t>& shape) {
    for (const float value : file.floats(name, shape)) {
      if (!std::isfinite(value)) throw file_error(path, "tensor \"" + name + "\" holds NaN or an infinity");
      parameters.push_back(value);
    }
  };
  for (const layer_shape& layer : all_layers) {
    std::vector shape = {layer.outputs, layer.inputs, layer.window, layer.window};
    if (layer.window == 1) shape.resize(2);
    append(layer.name + std::string(".weight"), shape);
  }
  for (const layer_shape& layer : all_layers) append(layer.name + std::string(".bias"), {layer.outputs});
  return parameters;
}

int8_parameters quantize_parameters(const std::vector<float>& parameters) {
  int8_parameters result;
  for (const layer_shape& layer : all_layers) {
    for (std::size_t output = 0; output < layer.outputs; ++output) {
      const auto row =
          std::span(parameters).subspan(layer.weights_offset + output * layer.fan_in(), layer.fan_in());
      float step = std::numeric_limits<float>::min();
      for (const float weight : row) step = std::max(step, std::abs(weight) / 127);
      for (const float weight : row)
        result.weights.push_back(static_cast<std::int8_t>(std::lround(weight / step)));
      result.steps_and_biases.push_back(step);
    }
  }
  result.steps_and_biases.insert(result.steps_and_biases.end(), parameters.begin() + weight_count,
                                 parameters.end());
  return result;
}

}  // namespace examples::lenet
