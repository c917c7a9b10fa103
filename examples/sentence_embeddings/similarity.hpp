#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace examples::embeddings {

float dot(const float* left, const float* right, std::size_t features);

struct similar_pair {
  float similarity;
  std::size_t first;
  std::size_t second;
};

// The most similar come first. `embeddings` holds unit vectors of `features` values.
std::vector<similar_pair> closest_pairs(std::span<const float> embeddings, std::size_t features,
                                        std::size_t wanted);

}  // namespace examples::embeddings
