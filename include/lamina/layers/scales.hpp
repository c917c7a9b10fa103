#pragma once

#include <cmath>

#include <lamina/lamina.hpp>

namespace lamina::layers::detail {

constexpr expr is_valid_scale(const expr& scale) { return scale > 0 && scale < INFINITY; }

}  // namespace lamina::layers::detail
