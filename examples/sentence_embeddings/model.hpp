#pragma once

#include <cstddef>
#include <filesystem>

#include "common/named_tensors.hpp"
#include "common/safetensors.hpp"

namespace examples::embeddings {

// A BERT encoder from a folder with config.json and model.safetensors.
struct bert_model {
  explicit bert_model(const std::filesystem::path& folder);

  safetensors file;
  std::size_t vocabulary;
  std::size_t max_tokens;
  std::size_t features;
  std::size_t inner_features;
  std::size_t heads;
  std::size_t blocks;
  float eps;
  // These point into the mapped file. A block's names start with its number, as in "0.query.weights".
  named_tensors tensors;
};

}  // namespace examples::embeddings
