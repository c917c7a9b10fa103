#pragma once

#include <string>

#include "fuzz/recipe.hpp"

namespace lamina::fuzz {

// A valid layer. Every fifth seed has a chain, and the others aim at the first four patterns in turn.
// Layers are drawn until one `is_wanted`.
recipe generate(int seed, bool (*is_wanted)(const recipe&) = nullptr);

// "17" is seed 17; "17.2.0" is simplification 0 of simplification 2 of it.
recipe recipe_for(const std::string& id);

// Whether that layer is a product with weights in blocks, as one in twenty is.
constexpr bool has_blocks(int seed) { return seed % 20 == 2; }

}  // namespace lamina::fuzz
