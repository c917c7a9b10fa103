#pragma once

#include <string>
#include <vector>

#include "fuzz/recipe.hpp"
#include "support/emitters.hpp"

namespace lamina::fuzz {

// Counts layers. One matches if, for every float input, a slope could be measured and was right.
struct gradient_tally {
  int matched = 0;
  int undecided = 0;
  int too_large = 0;  // even by a single input
  int wrong = 0;
  int slopes = 0;  // those that matched, and were not zero

  int layers() const { return matched + undecided + too_large + wrong; }
};

enum class derivative : std::uint8_t { first, second };

// The layer is one of differentiable.hpp. These return the first mismatch in words, or nothing.

// Compares the interpreter's derivative by every float input with differences of the one before it.
std::string try_derivative(derivative order, int seed, const recipe& source, gradient_tally& counts);

// Compares each emitter's results for a gradient of the layer with the interpreter's.
std::string try_gradient_on(const std::vector<testing::emitter>& emitters, int seed, const recipe& source,
                            const testing::erased_layer& gradient);

// The same for its gradients by every float input.
std::string try_gradients_on(testing::emitter which, int seed, const recipe& source);

void print_wrong_gradient(int seed, const recipe& source, const std::string& mismatch);

}  // namespace lamina::fuzz
