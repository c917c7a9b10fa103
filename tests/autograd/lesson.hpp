#pragma once

// Stands in for the header of examples/custom_layers, so that a lesson gives its layers and runs nothing.

#include <cmath>
#include <cstdint>
#include <vector>

#include <lamina/layers.hpp>

namespace lm = lamina;
using namespace lamina::literals;

struct answer {
  std::vector<float>& found;
  std::vector<float> expected;
  std::vector<float> before = {};
};

struct lesson {
  template <const auto& Layer, int Kernels = 1, class... Named>
  void run(const std::vector<answer>& /*answers*/, const Named&... /*named*/) const {}
};
