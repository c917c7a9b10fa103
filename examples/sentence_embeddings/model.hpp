#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

#include "common/safetensors.hpp"

namespace examples::embeddings {

struct dense_parameters {
  std::size_t outputs;
  std::size_t inputs;
  std::span<const float> weights;
  std::span<const float> bias;
};

struct norm_parameters {
  std::span<const float> gain;
  std::span<const float> bias;
};

struct block_parameters {
  dense_parameters query;
  dense_parameters key;
  dense_parameters value;
  dense_parameters attention_output;
  norm_parameters attention_norm;
  dense_parameters expand;
  dense_parameters contract;
  norm_parameters output_norm;
};

// A BERT encoder from a folder with config.json and model.safetensors. The spans point into the mapped file.
struct bert_model {
  explicit bert_model(const std::filesystem::path& folder);

  safetensors file;
  std::size_t vocabulary;
  std::size_t max_tokens;
  std::size_t features;
  std::size_t inner_features;
  std::size_t heads;
  float eps;
  std::span<const float> words;
  std::span<const float> positions;
  std::span<const float> segments;
  norm_parameters embedding_norm;
  std::vector<block_parameters> blocks;
};

}  // namespace examples::embeddings
