#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "common/gguf.hpp"

namespace examples::language {

struct llama_layer {
  std::span<const float> attention_gain, feed_forward_gain;
  // The matrices that take one input follow each other.
  std::vector<gguf_tensor> queries_keys_values, attention_output, gate_and_up, down;
};

// A model's sizes and tensors, all checked against each other. It points into its file.
struct llama_model {
  std::size_t vocabulary, width, hidden_width, heads, shared_heads, head_size, context;
  float epsilon, rope_base;
  std::vector<float> rope_slowdowns;  // for each pair of a head
  gguf_tensor embedding, output;
  std::span<const float> output_gain;
  std::vector<llama_layer> layers;
};

// Throws file_error unless it is a Llama model that this program runs correctly.
llama_model read_llama(const gguf& file);

}  // namespace examples::language
