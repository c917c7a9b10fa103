#pragma once

#include <string_view>
#include <vector>

#include <lamina/plan/plan.hpp>

namespace emit {

// One stock layer, for one type, activation and way of scaling.
struct entry {
  std::string_view layer;
  std::string_view type;
  std::string_view activation;
  std::string_view rounding;  // empty unless it scales in fixed point
  // The indices that the numbers of a shape stand for, and the shape to use if none is given.
  std::vector<const char*> indices;
  std::string_view usual_shape;
  const lamina::detail::program* written;
  const lamina::detail::plan* planned;
};

// Each copy of catalogue.cpp adds the layers of its activation before `main` starts.
inline std::vector<entry>& catalogue() {
  static std::vector<entry> entries;
  return entries;
}

}  // namespace emit
