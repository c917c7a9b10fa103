#include "lenet/parameters.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "common/safetensors.hpp"

namespace examples::lenet {

named_tensors read_parameters(const std::filesystem::path& path) {
  const safetensors file(path);
  const auto read = [&](const std::string& name, const std::vector<std::size_t>& shape) {
    const auto values = file.floats(name, shape);
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
      throw file_error(path, "tensor \"" + name + "\" holds NaN or an infinity");
    return std::vector(values.begin(), values.end());
  };
  named_tensors parameters;
  for (const layer_shape& layer : all_layers) {
    const std::string name = layer.name;
    std::vector shape = {layer.outputs, layer.inputs, layer.window, layer.window};
    if (layer.window == 1) shape.resize(2);
    parameters.keep(name + ".weights", shape, read(name + ".weight", shape));
    parameters.keep(name + ".bias", {layer.outputs}, read(name + ".bias", {layer.outputs}));
  }
  return parameters;
}

named_tensors quantize_parameters(named_tensors parameters) {
  for (const layer_shape& layer : all_layers) {
    const std::string name = layer.name;
    const auto weights = parameters.find<float>(name + ".weights");
    const std::size_t fan_in = weights.values.size() / layer.outputs;
    std::vector<std::int8_t> codes;
    std::vector<float> steps;
    for (std::size_t output = 0; output < layer.outputs; ++output) {
      const auto row = weights.values.subspan(output * fan_in, fan_in);
      float step = std::numeric_limits<float>::min();
      for (const float weight : row) step = std::max(step, std::abs(weight) / 127);
      for (const float weight : row) codes.push_back(static_cast<std::int8_t>(std::lround(weight / step)));
      steps.push_back(step);
    }
    parameters.keep(name + ".weights", weights.shape, std::move(codes));
    parameters.keep(name + ".weight_steps", {layer.outputs}, std::move(steps));
  }
  return parameters;
}

}  // namespace examples::lenet
