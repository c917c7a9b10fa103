#include <cstddef>
#include <cstdint>

#include "lenet/layers.hpp"
#include "lenet/network_parts.hpp"

namespace examples::lenet {
namespace {

// Its flag "activation" chooses ReLU or none at run time, so one kernel serves all three dense layers.
constexpr auto switched_dense = lm::layers::dense<float, lm::switched_relu>;

template <class Backend>
class float_network final : public classifier {
 public:
  float_network(Backend& owner, const named_tensors& parameters, const image_set& images,
                std::size_t max_batch)
      : owner_(owner),
        pixels_(owner, std::span(images.pixels)),
        input_(owner, max_batch * image_pixels),
        hidden_(owner, max_batch),
        scores_(owner, images.count()),
        conv1_(owner, parameters, conv1.name),
        conv2_(owner, parameters, conv2.name),
        dense1_(owner, parameters, dense1.name),
        dense2_(owner, parameters, dense2.name),
        dense3_(owner, parameters, dense3.name) {}

  void classify(std::size_t first, std::size_t count) override {
    launch<scale_pixels>(owner_, "scale pixels",
                         "pixels"_a = pixels_.view({count * image_pixels}, first * image_pixels),
                         "y"_a = input_.view({count * image_pixels}));
    conv1_("x"_a = input_.view({count, 1, image_side, image_side}), "padding"_a = conv1_padding,
           "y"_a = hidden_.conv1_maps(count));
    conv2_("x"_a = hidden_.conv1_maps(count), "padding"_a = 0, "y"_a = hidden_.conv2_maps(count));

    const auto first_hidden = hidden_.after_dense1.view({count, dense1.outputs});
    const auto second_hidden = hidden_.after_dense2.view({count, dense2.outputs});
    dense1_("x"_a = hidden_.after_conv2.view({count, dense1.inputs}), "activation"_a = 1,
            "y"_a = first_hidden);
    dense2_("x"_a = first_hidden, "activation"_a = 1, "y"_a = second_hidden);
    dense3_("x"_a = second_hidden, "activation"_a = 0, "y"_a = scores_.logits(first, count));
    scores_.apply_softmax(first, count);
  }

  scores read_scores() const override { return scores_.read(); }

 private:
  Backend& owner_;
  buffer<Backend, const std::uint8_t> pixels_;
  buffer<Backend, float> input_;
  hidden_values<Backend, float> hidden_;
  score_table<Backend> scores_;
  trained_layer<Backend, conv_pool> conv1_, conv2_;
  trained_layer<Backend, switched_dense> dense1_, dense2_, dense3_;
};

}  // namespace

std::unique_ptr<classifier> make_float_classifier(backend& chosen, const named_tensors& parameters,
                                                  const image_set& images, std::size_t max_batch) {
  return make_for<float_network, classifier>(chosen, parameters, images, max_batch);
}

}  // namespace examples::lenet
