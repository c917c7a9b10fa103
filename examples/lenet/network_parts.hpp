#pragma once

// What the float and the int8 network share.

#include <cstddef>
#include <span>

#include <lamina/layers.hpp>

#include "common/backends.hpp"
#include "lenet/classifier.hpp"
#include "lenet/parameters.hpp"

namespace examples::lenet {

using namespace lamina::literals;

template <const auto& Layer>
auto pack_convolution(auto& owner, const auto& flat, const layer_shape& shape) {
  return pack<Layer>(owner, "weights"_a = flat.view({shape.outputs, shape.inputs, shape.window, shape.window},
                                                    shape.weights_offset));
}

template <const auto& Layer>
auto pack_dense(auto& owner, const auto& flat, const layer_shape& shape) {
  return pack<Layer>(owner, "weights"_a = flat.view({shape.outputs, shape.inputs}, shape.weights_offset));
}

// The outputs of the four hidden layers, for one batch.
template <class Backend, class T>
struct hidden_values {
  hidden_values(Backend& owner, std::size_t batch)
      : after_conv1(owner, batch * conv1.outputs * conv1_side * conv1_side),
        after_conv2(owner, batch * dense1.inputs),
        after_dense1(owner, batch * dense1.outputs),
        after_dense2(owner, batch * dense2.outputs) {}

  buffer<Backend, T> after_conv1;
  buffer<Backend, T> after_conv2;
  buffer<Backend, T> after_dense1;
  buffer<Backend, T> after_dense2;
};

// The logits and probabilities of every image.
template <class Backend>
class score_table {
 public:
  score_table(Backend& owner, std::size_t images)
      : owner_(owner), size_(images * class_count), logits_(owner, size_), probabilities_(owner, size_) {}

  auto logits(std::size_t first, std::size_t count) const {
    return logits_.view({count, class_count}, first * class_count);
  }

  void apply_softmax(std::size_t first, std::size_t count) {
    launch<lm::layers::softmax<float, 2, 1>>(
        owner_, "softmax", "x"_a = logits(first, count),
        "y"_a = probabilities_.view({count, class_count}, first * class_count));
  }

  scores read() const {
    scores result{std::vector<float>(size_), std::vector<float>(size_), {}};
    logits_.read(result.logits);
    probabilities_.read(result.probabilities);
    return result;
  }

 private:
  Backend& owner_;
  std::size_t size_;
  buffer<Backend, float> logits_;
  buffer<Backend, float> probabilities_;
};

}  // namespace examples::lenet
