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
  // `parameters` are those of quantize_parameters.
  int8_network(Backend& owner, const named_tensors& parameters, const image_set& images,
               std::size_t max_batch, const image_set& calibration_images)
      : owner_(owner),
        pixels_(owner, std::span(images.pixels)),
        hidden_(owner, std::max(max_batch, calibration_images.count())),
        sums_(owner, images.count() * class_count),
        scores_(owner, images.count()),
        conv1_(owner, parameters, conv1.name),
        conv2_(owner, parameters, conv2.name),
        dense1_(owner, parameters, dense1.name),
        dense2_(owner, parameters, dense2.name),
        dense3_(owner, parameters, dense3.name),
        logits_(owner, parameters, dense3.name, "logits") {
    calibrate(calibration_images);
  }

  void classify(std::size_t first, std::size_t count) override {
    for (std::size_t layer = 0; layer < hidden_layers; ++layer) run_hidden(layer, pixels_, first, count);
    const auto sums = sums_.view({count, class_count}, first * class_count);
    dense3_("x"_a = hidden_.after_dense2.view({count, dense3.inputs}), "y"_a = sums);
    logits_("sums"_a = sums, "input_step"_a = steps_.back(), "y"_a = scores_.logits(first, count));
    scores_.apply_softmax(first, count);
  }

  scores read_scores() const override {
    scores result = scores_.read();
    result.sums = download<std::int32_t>(sums_, result.logits.size());
    return result;
  }

 private:
  using pixel_buffer = buffer<Backend, const std::uint8_t>;
  static constexpr std::size_t hidden_layers = all_layers.size() - 1;

  // Runs one of the hidden layers. The first reads the pixels as they are.
  void run_hidden(std::size_t layer, const pixel_buffer& pixels, std::size_t first, std::size_t count) {
    const auto steps = lm::bundle("input_step"_a = steps_[layer], "calibration"_a = 1 / steps_[layer + 1]);
    const auto first_hidden = hidden_.after_dense1.view({count, dense1.outputs});
    switch (layer) {
      case 0:
        return conv1_(steps, "x"_a = pixels.view({count, 1, image_side, image_side}, first * image_pixels),
                      "padding"_a = conv1_padding, "y"_a = hidden_.conv1_maps(count));
      case 1:
        return conv2_(steps, "x"_a = hidden_.conv1_maps(count), "padding"_a = 0,
                      "y"_a = hidden_.conv2_maps(count));
      case 2:
        return dense1_(steps, "x"_a = hidden_.after_conv2.view({count, dense1.inputs}), "y"_a = first_hidden);
      default:
        return dense2_(steps, "x"_a = first_hidden,
                       "y"_a = hidden_.after_dense2.view({count, dense2.outputs}));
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
  pixel_buffer pixels_;
  hidden_values<Backend, std::uint8_t> hidden_;
  buffer<Backend, std::int32_t> sums_;
  score_table<Backend> scores_;
  std::array<float, all_layers.size()> steps_ = {pixel_step};  // Of each layer's input.
  trained_layer<Backend, int8_conv_pool> conv1_, conv2_;
  trained_layer<Backend, hidden_dense> dense1_, dense2_;
  trained_layer<Backend, last_dense> dense3_;
  trained_layer<Backend, sums_to_logits, "sums"_a> logits_;
};

}  // namespace

std::unique_ptr<classifier> make_int8_classifier(backend& chosen, const named_tensors& parameters,
                                                 const image_set& images, std::size_t max_batch,
                                                 const image_set& calibration_images) {
  return make_for<int8_network, classifier>(chosen, quantize_parameters(parameters), images, max_batch,
                                            calibration_images);
}

}  // namespace examples::lenet
