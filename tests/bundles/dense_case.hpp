#pragma once

#include <cstddef>
#include <vector>

#include <lamina/layers.hpp>

// One call of a dense layer, on whole numbers whose sums are exact.
namespace dense_case {

inline constexpr auto layer = lamina::layers::dense<float>;
inline constexpr std::size_t rows = 3;
inline constexpr std::size_t inputs = 21;
inline constexpr std::size_t outputs = 19;

inline std::vector<float> cycle(std::size_t size, std::size_t period) {
  std::vector<float> values(size);
  for (std::size_t each = 0; each < size; ++each) values[each] = static_cast<float>(each % period) - 2;
  return values;
}

struct operands {
  std::vector<float> x = cycle(rows * inputs, 5);
  std::vector<float> weights = cycle(outputs * inputs, 11);
  std::vector<float> bias = cycle(outputs, 7);

  std::vector<float> expected() const {
    std::vector<float> y;
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t output = 0; output < outputs; ++output) {
        y.push_back(bias[output]);
        for (std::size_t i = 0; i < inputs; ++i)
          y.back() += x[row * inputs + i] * weights[output * inputs + i];
      }
    }
    return y;
  }
};

}  // namespace dense_case
