#pragma once

#include <map>
#include <unordered_map>
#include <utility>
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
  double of_result(const detail::store& output);

 private:
  // Of a sum, in any order.
  struct sum_error {
    double inherited = 0;
    double magnitude = 0;
    double count = 0;

    void add(double term, double error);
    double bound(detail::type result) const;
  };

  struct memo {
    std::uint64_t stamp = 0;
    double bound = 0;
    std::unordered_map<std::size_t, double> by_point;
  };

  double of_load(const detail::access& place);
  double of_operation(int id);
  double of_reduction(int id);
  double of_argmax(const detail::node& each);
  void bound_line(const detail::node& each, memo& known);

  const detail::program& code_;
  reference::detail::interpreter& values_;
  bool has_mask_;
  std::vector<memo> memos_;
  std::map<std::pair<int, std::int64_t>, sum_error> scattered_;  // by the target and the position in it
};

}  // namespace lamina::fuzz
