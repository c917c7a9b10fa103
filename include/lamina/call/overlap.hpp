#pragma once

#include <cstdint>
#include <numeric>

#include <lamina/ir/arguments.hpp>
#include <lamina/ir/ranges.hpp>
#include <lamina/support/isa.hpp>

namespace lamina::detail {
inline namespace LAMINA_ISA {

// Asks whether sum of coefficient * x = target has a solution with each x in 0..most. That is NP-complete in
// general, so the search is bounded, and gives up with "no".
class bounded_equation {
 public:
  explicit bounded_equation(std::int64_t target) : target_(target) {}

  // A term whose x runs from `low` to `high`.
  [[gnu::cold]] void add(std::int64_t coefficient, std::int64_t low, std::int64_t high) {
    target_ -= coefficient * (coefficient < 0 ? high : low);
    if (coefficient == 0 || low == high) return;
    const term fresh{coefficient < 0 ? -coefficient : coefficient, high - low, 0, 0};
    for (term& known : terms_) {
      if (known.coefficient == fresh.coefficient) {
        known.most += fresh.most;
        return;
      }
    }
    int place = terms_.count++;
    for (; place > 0 && terms_[place - 1].coefficient > fresh.coefficient; --place)
      terms_[place] = terms_[place - 1];
    terms_[place] = fresh;
  }

  [[gnu::cold]] bool provably_solvable() {
    std::int64_t reach = 0;
    std::int64_t divisor = 0;
    for (term& each : terms_) {
      each.reach = reach += each.coefficient * each.most;
      each.divisor = divisor = std::gcd(each.coefficient, divisor);
    }
    return solve(terms_.size(), target_);
  }

 private:
  struct term {
    std::int64_t coefficient;
    std::int64_t most;
    std::int64_t reach;    // the most that this term and the smaller ones add up to
    std::int64_t divisor;  // which divides all that they add up to
  };

  [[gnu::cold]] bool solve(int count, std::int64_t target) {
    if (count == 0) return target == 0;
    const term& largest = terms_[count - 1];
    if (target < 0 || target > largest.reach || target % largest.divisor != 0) return false;
    const std::int64_t rest = count > 1 ? terms_[count - 2].reach : 0;
    for (std::int64_t x = least(largest.most, target / largest.coefficient);
         x >= 0 && target - x * largest.coefficient <= rest && --steps_left_ > 0; --x) {
      if (solve(count - 1, target - x * largest.coefficient)) return true;
    }
    return false;
  }

  fixed_vector<term, 2 * max_rank + 1> terms_{};
  std::int64_t target_;
  int steps_left_ = 20000;
};

// The elements that a view spans, counted from the one at subscripts 0. Precondition: it is not empty.
inline range span_of(const tensor_argument& view, int rank) {
  range span{0, 0};
  for (int axis = 0; axis < rank; ++axis) {
    const std::int64_t reach = (view.extents[axis] - 1) * view.strides[axis];
    (reach < 0 ? span.low : span.high) += reach;
  }
  return span;
}

inline bool is_empty(const tensor_argument& view, int rank) {
  for (int axis = 0; axis < rank; ++axis) {
    if (view.extents[axis] == 0) return true;
  }
  return false;
}

// The preconditions of these three: the views are not empty, and span less than 2^60 bytes.

inline bool overlaps_itself(const tensor_argument& view, int rank) {
  std::int64_t inner_reach = 0;
  int nested_from = rank;
  for (; nested_from > 0; --nested_from) {
    const std::int64_t steps = view.extents[nested_from - 1] - 1;
    if (steps > 0 && view.strides[nested_from - 1] <= inner_reach) break;
    inner_reach += steps * view.strides[nested_from - 1];
  }
  for (int first = 0; first < nested_from; ++first) {
    if (view.extents[first] == 1) continue;
    bounded_equation differences(0);
    for (int axis = first; axis < rank; ++axis) {
      differences.add(view.strides[axis], axis == first ? 1 : 1 - view.extents[axis], view.extents[axis] - 1);
    }
    if (differences.provably_solvable()) return true;
  }
  return false;
}

inline bool same_view(const tensor_argument& a, const tensor_argument& b, int rank) {
  bool same = a.allocation == b.allocation && a.address == b.address;
  for (int axis = 0; same && axis < rank; ++axis) {
    same = a.extents[axis] == b.extents[axis] && (a.extents[axis] == 1 || a.strides[axis] == b.strides[axis]);
  }
  return same;
}

// Precondition: they are in one allocation.
[[gnu::cold]] inline bool share_memory(const tensor_argument& a, const tensor_symbol& a_symbol,
                                       const tensor_argument& b, const tensor_symbol& b_symbol) {
  const int a_size = size_of(a_symbol.element);
  const int b_size = size_of(b_symbol.element);
  bounded_equation same_byte(b.address - a.address);
  same_byte.add(1, 1 - b_size, a_size - 1);
  for (int axis = 0; axis < a_symbol.rank; ++axis) {
    if (a.extents[axis] > 1) same_byte.add(a.strides[axis] * a_size, 0, a.extents[axis] - 1);
  }
  for (int axis = 0; axis < b_symbol.rank; ++axis) {
    if (b.extents[axis] > 1) same_byte.add(-b.strides[axis] * b_size, 0, b.extents[axis] - 1);
  }
  return same_byte.provably_solvable();
}

}  // namespace LAMINA_ISA
}  // namespace lamina::detail
