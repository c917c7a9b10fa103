#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <stdexcept>

#include "lenet/layers.hpp"
#include "lenet/network_parts.hpp"

namespace examples::lenet {
namespace {

constexpr lm::layers::imad_dense_options one_calibration = {.calibration_per_output = false};
constexpr auto hidden_dense =
    lm::layers::imad_dense<std::uint8_t, std::uint8_t, lm::identity, one_calibration>;
constexpr auto last_dense = lm::layers::imad_dense_raw<std::uint8_t>;

template <class Backend>
class int8_network final : public classifier {
 public:
  int8_network(Backend& owner, const std::vector<float>& parameters, const image_set& images,
               std::size_t max_batch, const image_set& calibration_images)
      : owner_(owner),
        quantized_(quantize_parameters(parameters)),
        weights_(owner, std::span(quantized_.weights)),
        steps_and_biases_(owner, std::span(quantized_.steps_and_biases)),
        pixels_(owner, std::span(images.pixels)),
        hidden_(owner, std::max(max_batch, calibration_images.count())),
        sums_(owner, images.count() * class_count),
        scores_(owner, images.count()) {
    calibrate(calibration_images);
  }

  void classify(std::size_t first, std::size_t count) override {
    for (std::size_t layer = 0; layer < hidden_layers; ++layer) run_hidden(layer, pixels_, first, count);
    const auto sums = sums_.view({count, class_count}, first * class_count);
    launch<last_dense>(owner_, dense3.name, "x"_a = hidden_.after_dense2.view({count, dense3.inputs}),
                       "weights"_a = dense3_, "y"_a = sums);
    launch<sums_to_logits>(owner_, "logits", "sums"_a = sums, "weight_steps"_a = weight_steps(dense3),
                           "input_step"_a = steps_.back(), "bias"_a = bias(dense3),
                           "y"_a = scores_.logits(first, count));
    scores_.apply_softmax(first, count);
  }

  scores read_scores() const override {
    scores result = scores_.read();
    result.sums.resize(result.logits.size());
    sums_.read(result.sums);
    return result;
  }

 private:
  using pixel_buffer = buffer<Backend, const std::uint8_t>;
  static constexpr std::size_t hidden_layers = all_layers.size() - 1;

  auto weight_steps(const layer_shape& shape) const {
    return steps_and_biases_.view({shape.outputs}, shape.outputs_offset);
  }
  auto bias(const layer_shape& shape) const {
    return steps_and_biases_.view({shape.outputs}, output_count + shape.outputs_offset);
  }

  // Runs one of the hidden layers. The first reads the pixels as they are.
  void run_hidden(std::size_t layer, const pixel_buffer& pixels, std::size_t first, std::size_t count) {
    const layer_shape& shape = all_layers[layer];
    const auto run = [&] < const auto & Layer > (const auto&... arguments) {
      launch<Layer>(owner_, shape.name, arguments..., "weight_steps"_a = weight_steps(shape),
                    "bias"_a = bias(shape), "input_step"_a = steps_[layer],
                    "calibration"_a = 1 / steps_[layer + 1]);
    };
    const auto convolve = [&](const auto& x, const auto& weights, int padding, const auto& y) {
      run.template operator()<int8_conv_pool>("x"_a = x, "weights"_a = weights, "padding"_a = padding,
                                              "y"_a = y);
    };
    const auto multiply = [&](const auto& x, const auto& weights, const auto& y) {
      run.template operator()<hidden_dense>("x"_a = x.view({count, shape.inputs}), "weights"_a = weights,
                                            "y"_a = y.view({count, shape.outputs}));
    };
    const auto maps = hidden_.after_conv1.view({count, conv1.outputs, conv1_side, conv1_side});
    switch (layer) {
      case 0:
        return convolve(pixels.view({count, 1, image_side, image_side}, first * image_pixels), conv1_, 2,
                        maps);
      case 1:
        return convolve(maps, conv2_, 0,
                        hidden_.after_conv2.view({count, conv2.outputs, conv2_side, conv2_side}));
      case 2: return multiply(hidden_.after_conv2, dense1_, hidden_.after_dense1);
      default: return multiply(hidden_.after_dense1, dense2_, hidden_.after_dense2);
    }
  }

  // Gives each hidden layer in turn the step at which its largest output on `images` is about 255.
  // Only the integer network takes part: a float one would give slightly different steps on each device.
  void calibrate(const image_set& images) {
    const pixel_buffer pixels(owner_, std::span(images.pixels));
    const std::array outputs = {&hidden_.after_conv1, &hidden_.after_conv2, &hidden_.after_dense1,
                                &hidden_.after_dense2};
    const std::array sizes = {conv1.outputs * conv1_side * conv1_side, dense1.inputs, dense2.inputs,
                              dense3.inputs};
    for (std::size_t layer = 0; layer < hidden_layers; ++layer) {
      std::vector<std::uint8_t> codes(images.count() * sizes[layer]);
      const auto largest_code = [&] {
        run_hidden(layer, pixels, 0, images.count());
        outputs[layer]->read(codes);
        return static_cast<float>(std::ranges::max(codes));
      };
      float& step = steps_[layer + 1];
      for (step = 1; largest_code() == 255; step *= 16) {
        if (std::isinf(step)) throw std::runtime_error("the weights are too large to quantize");
      }
      // The first round is coarse, since the largest code may be small.
      for (int round = 0; round < 2; ++round) step *= (largest_code() + 0.5F) / 255;
      run_hidden(layer, pixels, 0, images.count());
    }
  }

  Backend& owner_;
  const int8_parameters quantized_;
  buffer<Backend, const std::int8_t> weights_;
  buffer<Backend, const float> steps_and_biases_;
  pixel_buffer pixels_;
  hidden_values<Backend, std::uint8_t> hidden_;
  buffer<Backend, std::int32_t> sums_;
  score_table<Backend> scores_;
  std::array<float, all_layers.size()> steps_ = {pixel_step};  // Of each layer's input.
  packed_weights<Backend, int8_conv_pool, const std::int8_t, 4> conv1_ =
      pack_convolution<int8_conv_pool>(owner_, weights_, conv1);
  packed_weights<Backend, int8_conv_pool, const std::int8_t, 4> conv2_ =
      pack_convolution<int8_conv_pool>(owner_, weights_, conv2);
  packed_weights<Backend, hidden_dense, const std::int8_t, 2> dense1_ =
      pack_dense<hidden_dense>(owner_, weights_, dense1);
  packed_weights<Backend, hidden_dense, const std::int8_t, 2> dense2_ =
      pack_dense<hidden_dense>(owner_, weights_, dense2);
  packed_weights<Backend, last_dense, const std::int8_t, 2> dense3_ =
      pack_dense<last_dense>(owner_, weights_, dense3);
};

}  // namespace

std::unique_ptr<classifier> make_int8_classifier(backend& chosen, const std::vector<float>& parameters,
                                                 const image_set& images, std::size_t max_batch,
                                                 const image_set& calibration_images) {
  return make_for<int8_network, classifier>(chosen, parameters, images, max_batch, calibration_images);
}

}  // namespace examples::lenet
