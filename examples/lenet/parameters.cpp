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
namespace {

bool all_finite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

}  // namespace

named_tensors read_parameters(const std::filesystem::path& path) {
  const safetensors file(path);
  const auto read = [&](const std::string& name, const std::vector<std::size_t>& shape) {
    const auto values = file.floats(name, shape);
    if (!all_finite(values)) throw file_error(path, "tensor \"" + name + "\" holds NaN or an infinity");
    return std::vector(values.begin(), values.end());
  };
  named_tensors parameters;
  for (const layer_shape& layer : all_layers) {
    const std::string name = layer.name;
    const std::vector shape = layer.weight_extents();
    parameters.keep(name + ".weights", shape, read(name + ".weight", shape));
    parameters.keep(name + ".bias", {layer.outputs}, read(name + ".bias", {layer.outputs}));
  }
  return parameters;
}

void write_parameters(const std::filesystem::path& path, const named_tensors& parameters) {
  const auto stored = [&](const std::string& name) {
    const auto& found = parameters.find<float>(name);
    const std::string_view bytes(reinterpret_cast<const char*>(found.values.data()),
                                 found.values.size_bytes());
    return safetensors::tensor{"F32", found.shape, bytes};
  };
  safetensors::directory tensors;
  for (const layer_shape& layer : all_layers) {
    const std::string name = layer.name;
    tensors[name + ".weight"] = stored(name + ".weights");
    tensors[name + ".bias"] = stored(name + ".bias");
  }
  write_safetensors(path, tensors);
}

named_tensors random_parameters(seeded_random& random) {
  named_tensors parameters;
  for (const layer_shape& layer : all_layers) {
    const std::string name = layer.name;
    // A variance of 2 over the terms of a sum makes up for the half of the values that a ReLU drops.
    const float bound = std::sqrt(6 / static_cast<float>(layer.inputs * layer.window * layer.window));
    std::vector<float> weights(layer.weight_count());
    for (float& weight : weights) weight = random.within(bound);
    parameters.keep(name + ".weights", layer.weight_extents(), std::move(weights));
    parameters.keep(name + ".bias", {layer.outputs}, std::vector<float>(layer.outputs));
  }
  return parameters;
}

bool are_finite(const named_tensors& parameters) {
  return std::ranges::all_of(all_layers, [&](const layer_shape& layer) {
    const std::string name = layer.name;
    return all_finite(parameters.find<float>(name + ".weights").values) &&
           all_finite(parameters.find<float>(name + ".bias").values);
  });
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
