// The lines of a scan or a top, in its values and in its results.
#pragma once

#include <cstdint>

#include <lamina/kokkos/tiles/tiling.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::ordered {

using std::int64_t;

// Elements that lie `step` apart.
template <class T>
struct line {
  T* first;
  int64_t step;

  LAMINA_INLINE T& operator[](int64_t position) const { return first[position * step]; }
};

// `origin` has the positions of the indices.
template <class T>
line<T> line_at(const call& context, int access_id, const int64_t* origin, int along) {
  return {pointer_to<T>(context.origin_of(access_id)) + context.elements_to(access_id, ~index_set{0}, origin),
          along == none ? 0 : context.sizes.accesses[access_id].strides[along]};
}

inline int input_of(const stage& step, const call& context) {
  return context.code.nodes[step.stores[0].value].symbol;
}

// The loops over whatever a stage's lines do not run along, in the order of its values.
inline loop_nest loops_over_lines(const stage& step, const call& context) {
  const index_set along = only(step.kind == pattern::top ? step.ordered.rank : step.ordered.index);
  return order_loops(step, context.sizes, step.outer & ~along, input_of(step, context));
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::ordered
