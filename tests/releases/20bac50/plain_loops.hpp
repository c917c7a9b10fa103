#pragma once

// Inputs and expected results, made without Lamina.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include <gtest/gtest.h>

namespace releases {

// Eighths from -11/8 to 11/8, whose products add up exactly in any order.
inline std::vector<float> eighths(int count, int seed) {
  std::vector<float> values;
  for (int k = 0; k < count; ++k)
    values.push_back(static_cast<float>((k % 23 * (k % 29) + seed * (k + 5)) % 23 - 11) / 8);
  return values;
}

inline std::vector<float> plain_dense(const std::vector<float>& x, const std::vector<float>& weights,
                                      const std::vector<float>& bias) {
  const std::size_t depth = weights.size() / bias.size();
  std::vector<float> y;
  for (std::size_t start = 0; start < x.size(); start += depth) {
    for (std::size_t o = 0; o < bias.size(); ++o) {
      y.push_back(bias[o]);
      for (std::size_t i = 0; i < depth; ++i) y.back() += x[start + i] * weights[o * depth + i];
    }
  }
  return y;
}

inline std::vector<float> plain_softmax(const std::vector<float>& x, std::size_t length) {
  std::vector<float> y;
  for (std::size_t start = 0; start < x.size(); start += length) {
    double total = 0;
    for (std::size_t k = 0; k < length; ++k) total += std::exp(double{x[start + k]});
    for (std::size_t k = 0; k < length; ++k)
      y.push_back(static_cast<float>(std::exp(double{x[start + k]}) / total));
  }
  return y;
}

inline testing::AssertionResult is_close(const std::vector<float>& found,
                                         const std::vector<float>& expected) {
  if (found.size() != expected.size()) return testing::AssertionFailure() << "the sizes differ";
  for (std::size_t k = 0; k < found.size(); ++k) {
    if (std::abs(found[k] - expected[k]) <= 1e-5F * std::max(std::abs(expected[k]), 0.1F)) continue;
    return testing::AssertionFailure() << "element " << k << " is " << found[k] << ", not " << expected[k];
  }
  return testing::AssertionSuccess();
}

}  // namespace releases
