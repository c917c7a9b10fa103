#pragma once

#include <array>
#include <cstddef>
#include <filesystem>

#include "common/named_tensors.hpp"

namespace examples::lenet {

struct layer_shape {
  const char* name;
  std::size_t outputs;
  std::size_t inputs;
  std::size_t window;  // The side of a convolution's kernel; 1 for a dense layer.
};

inline constexpr layer_shape conv1 = {"conv1", 6, 1, 5};
inline constexpr layer_shape conv2 = {"conv2", 16, 6, 5};
inline constexpr layer_shape dense1 = {"dense1", 120, 400, 1};
inline constexpr layer_shape dense2 = {"dense2", 84, 120, 1};
inline constexpr layer_shape dense3 = {"dense3", 10, 84, 1};
inline constexpr std::array all_layers = {conv1, conv2, dense1, dense2, dense3};

// The sides of the feature maps after each convolution's pooling.
inline constexpr std::size_t conv1_side = 14;
inline constexpr std::size_t conv2_side = 5;

// Each layer's "weights" and "bias". All are finite.
named_tensors read_parameters(const std::filesystem::path& path);

// The same with int8 "weights". Each output's "weight_steps" makes the largest of its weights ±127.
named_tensors quantize_parameters(named_tensors parameters);

}  // namespace examples::lenet
