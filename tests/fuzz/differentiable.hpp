#pragma once

#include "fuzz/recipe.hpp"

namespace lamina::fuzz {

// A layer of the kind that generate(seed) gives, with all its floats in double, in which some float input
// has a slope to a float output.
recipe differentiable_layer(int seed);

// The simplifications of such a layer that still have a slope.
std::vector<recipe> differentiable_simplifications(const recipe& layer);

}  // namespace lamina::fuzz
