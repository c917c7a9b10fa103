#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <vector>

#include "common/named_tensors.hpp"
#include "common/seeded_random.hpp"

namespace examples::lenet {

struct layer_shape {
  const char* name;
  std::size_t outputs;
  std::size_t inputs;
  std::size_t window;  // The side of a convolution's kernel; 1 for a dense layer.

  constexpr std::size_t weight_count() const { return outputs * inputs * window * window; }
  std::vector<std::size_t> weight_extents() const {
    if (window == 1) return {outputs, inputs};
    return {outputs, inputs, window, window};
  }
};

inline constexpr layer_shape conv1 = {"conv1", 6, 1, 5};
inline constexpr layer_shape conv2 = {"conv2", 16, 6, 5};
inline constexpr layer_shape dense1 = {"dense1", 120, 400, 1};
inline constexpr layer_shape dense2 = {"dense2", 84, 120, 1};
inline constexpr layer_shape dense3 = {"dense3", 10, 84, 1};
inline constexpr std::array all_layers = {conv1, conv2, dense1, dense2, dense3};

inline constexpr int conv1_padding = 2;

// The sides of the feature maps after each convolution's pooling.
inline constexpr std::size_t conv1_side = 14;
inline constexpr std::size_t conv2_side = 5;

// Each layer's "weights" and "bias". All are finite.
named_tensors read_parameters(const std::filesystem::path& path);
void write_parameters(const std::filesystem::path& path, const named_tensors& parameters);

// A start for training: biases of zero, and weights that keep the size of the values from layer to layer.
named_tensors random_parameters(seeded_random& random);

bool are_finite(const named_tensors& parameters);

// The parameters with int8 "weights". Each output's "weight_steps" makes the largest of its weights ±127.
named_tensors quantize_parameters(named_tensors parameters);

}  // namespace examples::lenet
