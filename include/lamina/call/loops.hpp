#pragma once

#include <cstdint>

#include <lamina/analysis/binding.hpp>
#include <lamina/plan/plan.hpp>
#include <lamina/support/isa.hpp>

namespace lamina::detail {

// `index` takes `extent` steps. Where contiguous indices were merged into it, that is more than its own
// extent, and those others stay at position 0.
struct loop {
  int index;
  std::int64_t extent;
};

// Outermost first.
using loop_nest = fixed_vector<loop, max_indices>;

inline namespace LAMINA_ISA {

// The stage's access that depends on the most indices; the first such, so a load rather than a store.
inline int widest_access(const program& code, const stage& step) {
  int widest = none;
  for (const int candidate : step.accesses) {
    if (widest == none ||
        count_of(code.accesses[candidate].indices) > count_of(code.accesses[widest].indices)) {
      widest = candidate;
    }
  }
  return widest;
}

inline bool can_merge(const stage& step, const binding& sizes, loop outer, loop inner) {
  if (has(step.value_indices, outer.index) || has(step.value_indices, inner.index)) return false;
  for (const int each : step.accesses) {
    const std::int64_t* strides = sizes.accesses[each].strides;
    std::int64_t span = 0;
    if (__builtin_mul_overflow(strides[inner.index], inner.extent, &span)) return false;
    if (strides[outer.index] != span) return false;
  }
  return true;
}

// How far an access moves with a step of an index. One that does not move it, or none, counts as furthest.
inline std::int64_t distance_along(const binding& sizes, int access_id, int index) {
  const std::int64_t stride = index == none ? 0 : sizes.accesses[access_id].strides[index];
  return stride == 0 ? INT64_MAX : (stride < 0 ? -stride : stride);
}

// Loops over `indices` that follow the memory of access `leader` (the indices that it lacks go outermost),
// with contiguous indices merged and those of extent 1 left out.
inline loop_nest order_loops(const stage& step, const binding& sizes, index_set indices, int leader) {
  const auto distance = [&](int index) { return distance_along(sizes, leader, index); };
  int order[max_indices];
  int count = 0;
  for (const int index : members{indices}) {
    if (sizes.extents[index] == 1) continue;
    int place = count++;
    for (; place > 0 && distance(order[place - 1]) < distance(index); --place)
      order[place] = order[place - 1];
    order[place] = index;
  }
  loop_nest nest;
  nest.count = 0;
  for (int place = 0; place < count; ++place) {
    loop next{order[place], sizes.extents[order[place]]};
    if (!nest.empty() && can_merge(step, sizes, nest[nest.size() - 1], next))
      next.extent *= nest.pop_back().extent;
    nest.push_back(next);
  }
  return nest;
}

}  // namespace LAMINA_ISA
}  // namespace lamina::detail
