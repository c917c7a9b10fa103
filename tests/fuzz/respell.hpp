#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "fuzz/recipe.hpp"
#include "support/emitters.hpp"

namespace lamina::fuzz {

enum class rewording : std::uint8_t {
  swap_operands,
  move_constants,
  add_unit_axis,
  split_index,
  merge_indices
};

inline constexpr rewording all_rewordings[] = {rewording::swap_operands, rewording::move_constants,
                                               rewording::add_unit_axis, rewording::split_index,
                                               rewording::merge_indices};

const char* name_of(rewording how);

// Another way to write a layer. It reads and writes the same memory, through views of its own.
struct respelling {
  using call = std::vector<testing::argument>;

  recipe layer;
  // Its arguments from the first layer's, or nothing if their sizes or strides do not allow it.
  std::function<std::optional<call>(call)> arguments;
};

// Nothing if the layer cannot be reworded that way.
std::optional<respelling> respell(const recipe& layer, rewording how, int seed);

// One of the rewordings that the layer allows; consecutive seeds of a pattern start from different ones.
respelling any_respelling(const recipe& layer, int seed);

}  // namespace lamina::fuzz
