#include "sentence_embeddings/similarity.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace examples::embeddings {

float dot(const float* left, const float* right, std::size_t features) {
  return std::transform_reduce(left, left + features, right, 0.0F);
}

std::vector<similar_pair> closest_pairs(std::span<const float> embeddings, std::size_t features,
                                        std::size_t wanted) {
  const auto ranks_before = [](const similar_pair& left, const similar_pair& right) {
    return std::tie(right.similarity, left.first, left.second) <
           std::tie(left.similarity, right.first, right.second);
  };
  // A heap with the last of the best pairs on top, so that memory does not grow with the number of pairs.
  std::vector<similar_pair> best;
  for (std::size_t second = 1; second < embeddings.size() / features; ++second) {
    for (std::size_t first = 0; first < second; ++first) {
      best.push_back(
          {dot(&embeddings[first * features], &embeddings[second * features], features), first, second});
      std::ranges::push_heap(best, ranks_before);
      if (best.size() <= wanted) continue;
      std::ranges::pop_heap(best, ranks_before);
      best.pop_back();
    }
  }
  std::ranges::sort_heap(best, ranks_before);
  return best;
}

}  // namespace examples::embeddings
