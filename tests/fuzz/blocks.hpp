#pragma once

#include "fuzz/expressions.hpp"

namespace lamina::fuzz {

// Adds a product whose weights are in a random block format, and may be those of an expert.
int add_block_product(expression_maker& make, dice& roll);

}  // namespace lamina::fuzz
