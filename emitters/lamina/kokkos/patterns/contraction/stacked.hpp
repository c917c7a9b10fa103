// What the contractions share whose tiles are so small that each worker keeps them on its stack.
#pragma once

#include <cstdint>

#include <lamina/kokkos/patterns/contraction/binding.hpp>
#include <lamina/kokkos/threads/launcher.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

inline bool has_room_to_stack(const call& context) {
  return context.room_bytes >= tuning::least_stacked_room_bytes;
}

// A contraction's loops, merged as far as all its accesses allow. The output is nearest along `columns`.
struct plain_loops {
  loop_nest batch;
  loop rows, columns, depth;
  int right_side;     // that of the columns
  bool found = true;  // whether the rows, the columns and the depth are one loop each

  [[gnu::noinline]] plain_loops(const recipe& made, const stage& step, const call& context) {
    const binding& sizes = context.sizes;
    const auto only_loop = [&](const index_order& order) {
      loop_nest nest;
      list_loops(order, sizes, &step, nest);
      found = found && nest.size() <= 1;
      return innermost(nest);
    };
    const loop sides[] = {only_loop(made.lines[0]), only_loop(made.lines[1])};
    depth = only_loop(made.depth);
    const auto distance = [&](int side) { return strided_distance(sizes, made.output, sides[side].index); };
    right_side = distance(0) < distance(1) ? 0 : 1;
    rows = sides[1 - right_side];
    columns = sides[right_side];
    list_loops(made.batch, sizes, &step, batch);
  }

  loop lines(int side) const { return side == right_side ? columns : rows; }
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
