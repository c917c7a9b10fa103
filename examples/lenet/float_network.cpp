#include <cstddef>
#include <cstdint>

#include "lenet/layers.hpp"
#include "lenet/network_parts.hpp"

namespace examples::lenet {
namespace {

// Its flag "activation" chooses ReLU or none at run time, so one kernel serves all three dense layers.
constexpr auto dense = lm::layers::dense<float, lm::switched_relu>;

template <class Backend>
class float_network final : public classifier {
 public:
  float_network(Backend& owner, const std::vector<float>& parameters, const image_set& images,
                std::size_t max_batch)
      : owner_(owner),
        parameters_(owner, std::span(parameters)),
        pixels_(owner, std::span(images.pixels)),
        input_(owner, max_batch * image_pixels),
        hidden_(owner, max_batch),
        scores_(owner, images.count()) {}

  void classify(std::size_t first, std::size_t count) override {
    launch<scale_pixels>(owner_, "scale pixels",
                         "pixels"_a = pixels_.view({count * image_pixels}, first * image_pixels),
                         "y"_a = input_.view({count * image_pixels}));

    const auto maps = hidden_.after_conv1.view({count, conv1.outputs, conv1_side, conv1_side});
    launch<conv_pool>(owner_, conv1.name, "x"_a = input_.view({count, 1, image_side, image_side}),
                      "weights"_a = conv1_, "bias"_a = bias(conv1), "padding"_a = 2, "y"_a = maps);
    launch<conv_pool>(owner_, conv2.name, "x"_a = maps, "weights"_a = conv2_, "bias"_a = bias(conv2),
                      "padding"_a = 0,
                      "y"_a = hidden_.after_conv2.view({count, conv2.outputs, conv2_side, conv2_side}));

    const auto run_dense = [&](const layer_shape& shape, const auto& x, const auto& weights, int relu,
                               const auto& y) {
      launch<dense>(owner_, shape.name, "x"_a = x.view({count, shape.inputs}), "weights"_a = weights,
                    "bias"_a = bias(shape), "activation"_a = relu, "y"_a = y);
    };
    run_dense(dense1, hidden_.after_conv2, dense1_, 1, hidden_.after_dense1.view({count, dense1.outputs}));
    run_dense(dense2, hidden_.after_dense1, dense2_, 1, hidden_.after_dense2.view({count, dense2.outputs}));
    run_dense(dense3, hidden_.after_dense2, dense3_, 0, scores_.logits(first, count));
    scores_.apply_softmax(first, count);
  }

  scores read_scores() const override { return scores_.read(); }

 private:
  auto bias(const layer_shape& shape) const {
    return parameters_.view({shape.outputs}, weight_count + shape.outputs_offset);
  }

  Backend& owner_;
  buffer<Backend, const float> parameters_;
  buffer<Backend, const std::uint8_t> pixels_;
  buffer<Backend, float> input_;
  hidden_values<Backend, float> hidden_;
  score_table<Backend> scores_;
  packed_weights<Backend, conv_pool, const float, 4> conv1_ =
      pack_convolution<conv_pool>(owner_, parameters_, conv1);
  packed_weights<Backend, conv_pool, const float, 4> conv2_ =
      pack_convolution<conv_pool>(owner_, parameters_, conv2);
  packed_weights<Backend, dense, const float, 2> dense1_ = pack_dense<dense>(owner_, parameters_, dense1);
  packed_weights<Backend, dense, const float, 2> dense2_ = pack_dense<dense>(owner_, parameters_, dense2);
  packed_weights<Backend, dense, const float, 2> dense3_ = pack_dense<dense>(owner_, parameters_, dense3);
};

}  // namespace

std::unique_ptr<classifier> make_float_classifier(backend& chosen, const std::vector<float>& parameters,
                                                  const image_set& images, std::size_t max_batch) {
  return make_for<float_network, classifier>(chosen, parameters, images, max_batch);
}

}  // namespace examples::lenet
