#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <vector>

namespace examples::lenet {

// A layer's sizes, and where its values start in the flat buffers.
struct layer_shape {
  const char* name;
  std::size_t outputs;
  std::size_t inputs;
  std::size_t window;  // The side of a convolution's kernel; 1 for a dense layer.
  std::size_t weights_offset;
  std::size_t outputs_offset;  // In an array that has one value for each output of each layer.

  constexpr std::size_t fan_in() const { return inputs * window * window; }
  constexpr layer_shape followed_by(const char* next_name, std::size_t next_outputs, std::size_t next_inputs,
                                    std::size_t next_window = 1) const {
    return {next_name,
            next_outputs,
            next_inputs,
            next_window,
            weights_offset + outputs * fan_in(),
            outputs_offset + outputs};
  }
};

inline constexpr layer_shape conv1 = {"conv1", 6, 1, 5, 0, 0};
inline constexpr layer_shape conv2 = conv1.followed_by("conv2", 16, 6, 5);
inline constexpr layer_shape dense1 = conv2.followed_by("dense1", 120, 400);
inline constexpr layer_shape dense2 = dense1.followed_by("dense2", 84, 120);
inline constexpr layer_shape dense3 = dense2.followed_by("dense3", 10, 84);
inline constexpr std::array all_layers = {conv1, conv2, dense1, dense2, dense3};
inline constexpr std::size_t weight_count = dense3.weights_offset + dense3.outputs * dense3.fan_in();
inline constexpr std::size_t output_count = dense3.outputs_offset + dense3.outputs;

// The sides of the feature maps after each convolution's pooling.
inline constexpr std::size_t conv1_side = 14;
inline constexpr std::size_t conv2_side = 5;

// One flat buffer: every layer's weights, then every layer's bias. All are finite.
std::vector<float> read_parameters(const std::filesystem::path& path);

struct int8_parameters {
  std::vector<std::int8_t> weights;
  std::vector<float> steps_and_biases;  // Every output's weight step, then every output's bias.
};

// Each output's weights get the step that makes the largest of them ±127.
int8_parameters quantize_parameters(const std::vector<float>& parameters);

}  // namespace examples::lenet
