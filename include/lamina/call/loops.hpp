#pragma once

#include <cstdint>

#include <lamina/analysis/access_map.hpp>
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

inline bool can_merge(const footprint& step, const binding& sizes, loop outer, loop inner) {
  if (has(step.value_indices, outer.index) || has(step.value_indices, inner.index)) return false;
  for (const int each : step.accesses) {
    const std::int64_t* strides = sizes.accesses[each].strides;
    std::int64_t span = 0;
    if (__builtin_mul_overflow(strides[inner.index], inner.extent, &span)) return false;
    if (strides[outer.index] != span) return false;
  }
  return true;
}

// Loops over `indices` that follow the memory of access `leader` (the indices that it lacks go outermost),
// with contiguous indices merged and those of extent 1 left out.
inline loop_nest order_loops(const footprint& step, const binding& sizes, index_set indices, int leader) {
  const auto distance = [&](int index) { return strided_distance(sizes, leader, index); };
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
