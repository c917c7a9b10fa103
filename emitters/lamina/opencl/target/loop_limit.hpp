#pragma once

// A driver that caps its loops gives wrong results without a word. So each pattern bounds the turns of a
// work-item from above, as if no loop were unrolled, and spreads its work or refuses it. A loop over n
// points counts as n + 1 turns. Counts are doubles, since a nest of extents can overflow any integer.

#include <cstdint>

#include <lamina/opencl/target/stage_call.hpp>
#include <lamina/opencl/target/text.hpp>
#include <lamina/support/error.hpp>

namespace lamina::opencl::detail {

inline bool caps_loops(const device& target) { return target.max_loop_turns != INT64_MAX; }

inline double allowed_turns(const device& target) { return static_cast<double>(target.max_loop_turns); }

// Of the serial loops that computing the roots at one point takes. `given` are reductions that are known.
LAMINA_COLD inline double serial_turns(const stage_call& call, const node_set& roots, const node_set& given) {
  const program& code = call.layer_plan.code;
  struct loop_turns {
    int reduction;
    double turns;
  };
  fixed_vector<loop_turns, max_reductions> known{};
  const auto turns_of = [&](const node_set& values) {
    const node_set needed = scope_of(code, values);
    double total = 0;
    for (const loop_turns& each : known) total += needed.contains(each.reduction) ? each.turns : 0;
    return total;
  };
  for (const int id : reachable(code, roots)) {
    if (!is_reduction(code.nodes[id].code) || given.contains(id)) continue;
    double own = 0;
    double points = 1;
    for (const int index : members{code.nodes[id].bound}) {
      points *= static_cast<double>(call.bound.extents[index] + 1);
      own += points;
    }
    known.push_back({id, own + points * turns_of(body_of(code, id))});
  }
  return turns_of(roots);
}

LAMINA_COLD inline status refuse_long_loops(const program& code, const device& target) {
  return failure(format("{}: a reduction is too long for the device \"{}\", whose max_loop_turns is {}",
                        code.name, target.name, target.max_loop_turns));
}

}  // namespace lamina::opencl::detail
