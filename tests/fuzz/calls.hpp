#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fuzz/dice.hpp"
#include "fuzz/recipe.hpp"
#include "support/emitters.hpp"

namespace lamina::fuzz {

// One for each index. Their product is at most `limit`, which must leave room for the given ones.
std::vector<std::int64_t> random_extents(const recipe& source, dice& roll, std::int64_t limit);

testing::array random_tensor(const tensor_recipe& tensor, const std::vector<std::int64_t>& extents,
                             testing::layout order, dice& roll);

std::string call_text(const std::vector<testing::argument>& given);

// What to print if the process dies, as it does on touching a guard page.
void say_on_a_crash(std::string words);

}  // namespace lamina::fuzz
