#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "lenet/dataset.hpp"

namespace examples::lenet {

// Each has ten values an image.
struct scores {
  std::vector<float> logits;
  std::vector<float> probabilities;
  std::vector<std::int32_t> sums;  // The last layer's integer outputs; empty for the float network.
};

inline std::size_t prediction(const scores& result, std::size_t image) {
  const auto row = std::span(result.probabilities).subspan(image * class_count, class_count);
  return static_cast<std::size_t>(std::ranges::max_element(row) - row.begin());
}

inline double accuracy_percent(const scores& result, const std::vector<std::uint8_t>& labels) {
  double correct = 0;
  for (std::size_t image = 0; image < labels.size(); ++image)
    correct += prediction(result, image) == labels[image];
  return 100 * correct / static_cast<double>(labels.size());
}

}  // namespace examples::lenet
