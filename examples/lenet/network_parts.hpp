#pragma once

// What the float and the int8 network share.

#include <cstddef>
#include <span>

#include <lamina/layers.hpp>

#include "common/trained_layer.hpp"
#include "lenet/classifier.hpp"
#include "lenet/parameters.hpp"

namespace examples::lenet {

// The outputs of the four hidden layers, for one batch.
template <class Backend, class T>
struct hidden_values {
  hidden_values(Backend& owner, std::size_t batch)
      : after_conv1(owner, batch * conv1.outputs * conv1_side * conv1_side),
        after_conv2(owner, batch * dense1.inputs),
        after_dense1(owner, batch * dense1.outputs),
        after_dense2(owner, batch * dense2.outputs) {}

  // As a convolution writes them.
  auto conv1_maps(std::size_t count) const {
    return after_conv1.view({count, conv1.outputs, conv1_side, conv1_side});
  }
  auto conv2_maps(std::size_t count) const {
    return after_conv2.view({count, conv2.outputs, conv2_side, conv2_side});
  }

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
    return {download<float>(logits_, size_), download<float>(probabilities_, size_), {}};
  }

 private:
  Backend& owner_;
  std::size_t size_;
  buffer<Backend, float> logits_;
  buffer<Backend, float> probabilities_;
};

}  // namespace examples::lenet
