#pragma once

// The encoder's dense layers, in float, half and int8. Each is made as a trained_layer is.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <lamina/layers.hpp>

#include "common/trained_layer.hpp"
#include "sentence_embeddings/int8_layers.hpp"

namespace examples::embeddings {

// Room for a dense layer's input in int8.
template <class Backend>
struct quantized_rows {
  buffer<Backend, std::int8_t> codes;
  buffer<Backend, float> steps;
};

template <class Backend, auto Activation>
struct float_dense : trained_layer<Backend, lm::layers::dense<float, Activation>> {
  using float_dense::trained_layer::trained_layer;

  void run(const auto& x, const auto& y, const quantized_rows<Backend>& /*room*/) {
    (*this)("x"_a = x, "y"_a = y);
  }
};

template <class Backend, auto Activation>
class half_dense {
 public:
  half_dense(Backend& owner, const named_tensors& tensors, const std::string& prefix, const char* step)
      : product_(owner, rounded(tensors, prefix), prefix, step) {}

  void run(const auto& x, const auto& y, const quantized_rows<Backend>& /*room*/) {
    product_("x"_a = x, "y"_a = y);
  }

 private:
  static named_tensors rounded(const named_tensors& tensors, const std::string& prefix) {
    named_tensors halves;
    for (const std::string& name : {prefix + ".weights", prefix + ".bias"}) {
      const auto& given = tensors.find<float>(name);
      halves.keep(name, given.shape, std::vector<lm::half>(given.values.begin(), given.values.end()));
    }
    return halves;
  }

  trained_layer<Backend, lm::layers::dense<lm::half, Activation>> product_;
};

// Its first input is also the sample that its weights are quantised for.
template <class Backend, auto Activation>
class int8_dense {
 public:
  int8_dense(Backend& owner, const named_tensors& tensors, std::string prefix, const char* step)
      : owner_(owner), tensors_(tensors), prefix_(std::move(prefix)), step_(step) {}

  void run(const auto& x, const auto& y, const quantized_rows<Backend>& room) {
    if (!product_) quantize_weights(x);
    const auto rows = static_cast<std::size_t>(x.extent(0));
    const auto codes = room.codes.view({rows, static_cast<std::size_t>(x.extent(1))});
    (*quantize_)("x"_a = x, "codes"_a = codes, "steps"_a = room.steps.view({rows}));
    (*product_)("x"_a = codes, "x_steps"_a = room.steps.view({rows}), "y"_a = y);
  }

 private:
  void quantize_weights(const auto& sample) {
    const auto& given = tensors_.find<float>(prefix_ + ".weights");
    const std::size_t outputs = given.shape[0];
    const std::size_t inputs = given.shape[1];
    const buffer<Backend, const float> weights(owner_, given.values);
    const buffer<Backend, float> for_x(owner_, inputs), for_weights(owner_, inputs), steps(owner_, outputs);
    const buffer<Backend, std::int8_t> codes(owner_, outputs * inputs);
    launch<balance_features>(owner_, "balance", "x"_a = sample, "weights"_a = weights.view({outputs, inputs}),
                             "for_x"_a = for_x.view({inputs}), "for_weights"_a = for_weights.view({inputs}));
    launch<quantize_rows>(owner_, "quantize", "x"_a = weights.view({outputs, inputs}),
                          "balance"_a = for_weights.view({inputs}), "codes"_a = codes.view({outputs, inputs}),
                          "steps"_a = steps.view({outputs}));

    named_tensors quantized = tensors_;
    quantized.keep(prefix_ + ".balance", {inputs}, download<float>(for_x, inputs));
    quantized.keep(prefix_ + ".weights", given.shape, download<std::int8_t>(codes, outputs * inputs));
    quantized.keep(prefix_ + ".weight_steps", {outputs}, download<float>(steps, outputs));
    quantize_.emplace(owner_, quantized, prefix_, "quantize");
    product_.emplace(owner_, quantized, prefix_, step_);
  }

  Backend& owner_;
  const named_tensors& tensors_;
  std::string prefix_;
  const char* step_;
  std::optional<trained_layer<Backend, quantize_rows>> quantize_;
  std::optional<trained_layer<Backend, int8_product<Activation>, "x_steps"_a>> product_;
};

}  // namespace examples::embeddings
