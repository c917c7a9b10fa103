#pragma once

// The encoder's dense layers, in float and in int8. Each owns its packed weights.

#include <cstddef>
#include <cstdint>
#include <optional>

#include <lamina/layers.hpp>

#include "common/backends.hpp"
#include "sentence_embeddings/int8_layers.hpp"
#include "sentence_embeddings/model.hpp"

namespace examples::embeddings {

using namespace lamina::literals;

// What a dense layer works on, besides its own parameters.
template <class Backend>
struct dense_operands {
  std::size_t rows;
  const buffer<Backend, float>& x;
  const buffer<Backend, float>& y;
  // Room for x in int8.
  const buffer<Backend, std::int8_t>& codes;
  const buffer<Backend, float>& steps;
};

template <class Backend, auto Activation>
class float_dense {
 public:
  float_dense(Backend& owner, const dense_parameters& given)
      : owner_(owner),
        given_(given),
        bias_(owner, given.bias),
        weights_(pack<layer>(owner, "weights"_a = buffer<Backend, const float>(owner, given.weights)
                                                      .view({given.outputs, given.inputs}))) {}

  void run(const char* step, const dense_operands<Backend>& on) {
    launch<layer>(owner_, step, "x"_a = on.x.view({on.rows, given_.inputs}), "weights"_a = weights_,
                  "bias"_a = bias_.view({given_.outputs}), "y"_a = on.y.view({on.rows, given_.outputs}));
  }

 private:
  static constexpr const auto& layer = lm::layers::dense<float, Activation>;

  Backend& owner_;
  dense_parameters given_;
  buffer<Backend, const float> bias_;
  packed_weights<Backend, layer, const float, 2> weights_;
};

// Its first input is also the sample that its weights are quantised for.
template <class Backend, auto Activation>
class int8_dense {
 public:
  int8_dense(Backend& owner, const dense_parameters& given)
      : owner_(owner),
        given_(given),
        bias_(owner, given.bias),
        balance_(owner, given.inputs),
        weight_steps_(owner, given.outputs) {}

  void run(const char* step, const dense_operands<Backend>& on) {
    const auto x = on.x.view({on.rows, given_.inputs});
    if (!weights_) quantize_weights(x);
    const auto codes = on.codes.view({on.rows, given_.inputs});
    launch<quantize_rows>(owner_, "quantize", "x"_a = x, "balance"_a = balance_.view({given_.inputs}),
                          "codes"_a = codes, "steps"_a = on.steps.view({on.rows}));
    launch<layer>(owner_, step, "x"_a = codes, "x_steps"_a = on.steps.view({on.rows}),
                  "weights"_a = *weights_, "weight_steps"_a = weight_steps_.view({given_.outputs}),
                  "bias"_a = bias_.view({given_.outputs}), "y"_a = on.y.view({on.rows, given_.outputs}));
  }

 private:
  static constexpr const auto& layer = int8_product<Activation>;

  void quantize_weights(const view_of<Backend, float, 2>& sample) {
    const std::size_t shape[] = {given_.outputs, given_.inputs};
    const buffer<Backend, const float> weights(owner_, given_.weights);
    const buffer<Backend, float> balance(owner_, given_.inputs);
    const buffer<Backend, std::int8_t> codes(owner_, given_.weights.size());
    launch<balance_features>(owner_, "balance", "x"_a = sample, "weights"_a = weights.view(shape),
                             "for_x"_a = balance_.view({given_.inputs}),
                             "for_weights"_a = balance.view({given_.inputs}));
    launch<quantize_rows>(owner_, "quantize", "x"_a = weights.view(shape),
                          "balance"_a = balance.view({given_.inputs}), "codes"_a = codes.view(shape),
                          "steps"_a = weight_steps_.view({given_.outputs}));
    weights_.emplace(pack<layer>(owner_, "weights"_a = codes.view(shape)));
  }

  Backend& owner_;
  dense_parameters given_;
  buffer<Backend, const float> bias_;
  buffer<Backend, float> balance_;
  buffer<Backend, float> weight_steps_;
  std::optional<packed_weights<Backend, layer, std::int8_t, 2>> weights_;
};

}  // namespace examples::embeddings
