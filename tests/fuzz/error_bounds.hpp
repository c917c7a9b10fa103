#pragma once

#include <unordered_map>
#include <vector>

#include <lamina/reference/interpreter.hpp>

namespace lamina::fuzz {

// How far an emitter that keeps the numeric contract may be from the interpreter, by running error analysis.
// Integers, and floats that must be evaluated as written, get 0. The bound is infinite where nothing can be
// said: a comparison or rounding whose input is too near its edge, or a singularity.
class error_bounds {
 public:
  // `has_mask` says whether the layer may run as a chain that skips some points.
  error_bounds(const detail::program& code, reference::detail::interpreter& values, bool has_mask)
      : code_(code), values_(values), has_mask_(has_mask), memos_(code.nodes.size()) {}

  // At the interpreter's current point.
  double of(int id);

 private:
  struct memo {
    std::uint64_t stamp = 0;
    double bound = 0;
    std::unordered_map<std::size_t, double> by_point;
  };

  double of_load(const detail::access& place);
  double of_operation(int id);
  double of_reduction(int id);
  double of_argmax(const detail::node& each);

  const detail::program& code_;
  reference::detail::interpreter& values_;
  bool has_mask_;
  std::vector<memo> memos_;
};

}  // namespace lamina::fuzz
