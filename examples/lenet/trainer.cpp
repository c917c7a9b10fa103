#include "lenet/trainer.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "common/backends.hpp"
#include "lenet/parameters.hpp"
#include "lenet/training_layers.hpp"

namespace examples::lenet {
namespace {

using namespace lamina::literals;

// A convolution with the ReLU and pooling after it. All parameters lie in one buffer, for one launch of Adam.
struct stage {
  layer_shape shape;
  std::size_t input_side;
  std::size_t pool_window;
  std::size_t weights_offset = 0;
  std::size_t bias_offset = 0;

  constexpr std::size_t sums_side() const { return input_side - shape.window + 1; }
  constexpr std::size_t pooled_side() const { return sums_side() / pool_window; }
};

constexpr std::size_t on_cache_line(std::size_t floats) { return (floats + 15) / 16 * 16; }

constexpr std::size_t padded_side = image_side + 2 * std::size_t{conv1_padding};
constexpr auto stages = [] {
  std::array<stage, all_layers.size()> all = {
      {{conv1, padded_side, 2}, {conv2, conv1_side, 2}, {dense1, 1, 1}, {dense2, 1, 1}, {dense3, 1, 1}}};
  std::size_t end = 0;
  for (stage& each : all) {
    each.weights_offset = on_cache_line(end);
    each.bias_offset = on_cache_line(each.weights_offset + each.shape.weight_count());
    end = each.bias_offset + each.shape.outputs;
  }
  return all;
}();
constexpr std::size_t parameter_floats = on_cache_line(stages.back().bias_offset + class_count);

std::vector<float> in_one_buffer(const named_tensors& parameters) {
  std::vector<float> all(parameter_floats);
  for (const stage& each : stages) {
    const std::string name = each.shape.name;
    std::ranges::copy(parameters.find<float>(name + ".weights").values, &all[each.weights_offset]);
    std::ranges::copy(parameters.find<float>(name + ".bias").values, &all[each.bias_offset]);
  }
  return all;
}

named_tensors by_name(const std::vector<float>& all) {
  const auto part = [&](std::size_t offset, std::size_t size) {
    return std::vector(all.data() + offset, all.data() + offset + size);
  };
  named_tensors parameters;
  for (const stage& each : stages) {
    const std::string name = each.shape.name;
    parameters.keep(name + ".weights", each.shape.weight_extents(),
                    part(each.weights_offset, each.shape.weight_count()));
    parameters.keep(name + ".bias", {each.shape.outputs}, part(each.bias_offset, each.shape.outputs));
  }
  return parameters;
}

// Memory for the parameters and for what each stage reads and sums, or else for the gradients of those.
template <class Backend>
class network_memory {
 public:
  network_memory(Backend& owner, std::size_t batch) : parameters(owner, parameter_floats), batch_(batch) {
    for (const stage& each : stages) {
      inputs_.emplace_back(owner, each.shape.inputs * each.input_side * each.input_side * batch);
      sums_.emplace_back(owner, each.shape.outputs * each.sums_side() * each.sums_side() * batch);
    }
  }

  auto weights(std::size_t number) const {
    const layer_shape& shape = stages[number].shape;
    return parameters.view({shape.outputs, shape.inputs, shape.window, shape.window},
                           stages[number].weights_offset);
  }
  auto bias(std::size_t number) const {
    return parameters.view({stages[number].shape.outputs}, stages[number].bias_offset);
  }
  auto input(std::size_t number) const {
    const stage& at = stages[number];
    return inputs_[number].view({at.shape.inputs, at.input_side, at.input_side, batch_});
  }
  auto sums(std::size_t number) const {
    const stage& at = stages[number];
    return sums_[number].view({at.shape.outputs, at.sums_side(), at.sums_side(), batch_});
  }
  // The sums again, with an axis for each side of the pooling's window.
  auto windows(std::size_t number) const {
    const stage& at = stages[number];
    return sums_[number].view(
        {at.shape.outputs, at.pooled_side(), at.pool_window, at.pooled_side(), at.pool_window, batch_});
  }
  // The next stage's input, as this one writes it.
  auto pooled(std::size_t number) const {
    const stage& at = stages[number];
    return inputs_[number + 1].view({at.shape.outputs, at.pooled_side(), at.pooled_side(), batch_});
  }
  auto images() const { return inputs_.front().view({padded_side, padded_side, batch_}); }
  auto logits() const { return sums_.back().view({class_count, batch_}); }

  buffer<Backend, float> parameters;

 private:
  std::size_t batch_;
  std::vector<buffer<Backend, float>> inputs_;
  std::vector<buffer<Backend, float>> sums_;
};

template <class Backend>
class adam_trainer final : public trainer {
 public:
  adam_trainer(Backend& owner, const named_tensors& parameters, const labelled_images& examples,
               std::size_t batch)
      : owner_(owner),
        count_(examples.labels.size()),
        batch_(batch),
        pixels_(owner, std::span(examples.images.pixels)),
        labels_(owner, std::span(examples.labels)),
        order_(owner, count_),
        losses_(owner, count_),
        loss_shares_(owner, batch),
        values_(owner, batch),
        gradients_(owner, batch),
        means_(owner, parameter_floats),
        squares_(owner, parameter_floats) {
    values_.parameters.write(in_one_buffer(parameters));
    loss_shares_.write(std::vector(batch, 1 / static_cast<float>(batch)));
    // The gradients too, since no layer writes the gaps between their tensors.
    for (auto* each : {&gradients_.parameters, &means_, &squares_})
      each->write(std::vector<float>(parameter_floats));
  }

  void start_epoch(std::span<const std::int32_t> order) override {
    order_.write(order);
    images_done_ = 0;
  }

  void step(float learning_rate) override {
    forward();
    backward();
    update(learning_rate);
    images_done_ += batch_;
  }

  std::vector<double> read_losses() const override {
    const std::vector<float> by_image = download<float>(losses_, images_done_);
    std::vector<double> by_step(images_done_ / batch_);
    for (std::size_t image = 0; image < images_done_; ++image)
      by_step[image / batch_] += by_image[image] / static_cast<double>(batch_);
    return by_step;
  }

  named_tensors read_parameters() const override {
    return by_name(download<float>(values_.parameters, parameter_floats));
  }

 private:
  static constexpr std::size_t last_stage = stages.size() - 1;

  auto batch_order() const { return order_.view({batch_}, images_done_); }
  auto convolution_inputs(std::size_t number) const {
    return lm::bundle("x"_a = values_.input(number), "weights"_a = values_.weights(number),
                      "bias"_a = values_.bias(number));
  }
  auto loss_inputs() const {
    return lm::bundle("logits"_a = values_.logits(), "labels"_a = labels_.view({count_}),
                      "order"_a = batch_order());
  }

  void forward() {
    launch<gather_batch>(owner_, "gather", "pixels"_a = pixels_.view({count_, image_side, image_side}),
                         "order"_a = batch_order(), "y"_a = values_.images());
    for (std::size_t number = 0; number <= last_stage; ++number) {
      launch<convolution>(owner_, "products", convolution_inputs(number), "y"_a = values_.sums(number));
      if (number == last_stage) break;
      launch<relu_pool>(owner_, "pooling", "x"_a = values_.windows(number), "y"_a = values_.pooled(number));
    }
    launch<cross_entropy>(owner_, "loss", loss_inputs(), "loss"_a = losses_.view({batch_}, images_done_));
  }

  void backward() {
    launch<cross_entropy_backward>(owner_, "loss backward", loss_inputs(),
                                   "loss.grad"_a = loss_shares_.view({batch_}),
                                   "logits.grad"_a = gradients_.logits());
    for (std::size_t number = last_stage;; --number) {
      const auto given = lm::bundle(convolution_inputs(number), "y.grad"_a = gradients_.sums(number));
      launch<convolution_to_parameters>(owner_, "parameter gradients", given,
                                        "weights.grad"_a = gradients_.weights(number),
                                        "bias.grad"_a = gradients_.bias(number));
      if (number == 0) break;
      launch<convolution_to_input>(owner_, "input gradients", given, "x.grad"_a = gradients_.input(number));
      launch<relu_pool_backward>(owner_, "pooling backward", "x"_a = values_.windows(number - 1),
                                 "y.grad"_a = gradients_.pooled(number - 1),
                                 "x.grad"_a = gradients_.windows(number - 1));
    }
  }

  void update(float learning_rate) {
    mean_decay_power_ *= mean_decay;
    square_decay_power_ *= square_decay;
    const auto values = values_.parameters.view({parameter_floats});
    const auto means = means_.view({parameter_floats});
    const auto squares = squares_.view({parameter_floats});
    launch<adam>(owner_, "adam", "gradient"_a = gradients_.parameters.view({parameter_floats}),
                 "value"_a = values, "mean"_a = means, "square"_a = squares, "next_value"_a = values,
                 "next_mean"_a = means, "next_square"_a = squares, "rate"_a = learning_rate,
                 "mean_correction"_a = 1 / (1 - mean_decay_power_),
                 "square_correction"_a = 1 / (1 - square_decay_power_));
  }

  Backend& owner_;
  std::size_t count_;
  std::size_t batch_;
  buffer<Backend, const std::uint8_t> pixels_;
  buffer<Backend, const std::uint8_t> labels_;
  buffer<Backend, std::int32_t> order_;
  buffer<Backend, float> losses_;       // Of each image, in the epoch's order.
  buffer<Backend, float> loss_shares_;  // The gradient of a batch's mean loss.
  network_memory<Backend> values_;
  network_memory<Backend> gradients_;
  buffer<Backend, float> means_;
  buffer<Backend, float> squares_;
  std::size_t images_done_ = 0;
  double mean_decay_power_ = 1;
  double square_decay_power_ = 1;
};

}  // namespace

std::unique_ptr<trainer> make_trainer(backend& chosen, const named_tensors& parameters,
                                      const labelled_images& examples, std::size_t batch) {
  return make_for<adam_trainer, trainer>(chosen, parameters, examples, batch);
}

}  // namespace examples::lenet
