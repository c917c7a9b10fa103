#pragma once

// What the rules know about one call of a chain: its sizes, and the order of its loops.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <lamina/opencl/target/constants.hpp>
#include <lamina/opencl/tiles/chain/group.hpp>

namespace lamina::opencl::detail {

class chain_problem {
 public:
  const stage_call& call;
  const program& code;
  const chain_pattern& chain;
  std::int64_t all_rows, all_keys, all_features;
  std::int64_t deepest = 0;  // of the inner reductions
  int element_bytes;
  bool has_argmax = false;
  chain_variant loops;  // with no shape yet

  // Records the loops' extents in `launch`.
  chain_problem(const stage_call& given, stage_launch& launch)
      : call(given),
        code(given.layer_plan.code),
        chain(given.step.chain),
        all_rows(given.bound.points(chain.rows)),
        all_keys(given.bound.extents[chain.key]),
        all_features(chain.has_product() ? given.bound.points(chain.features) : 0),
        element_bytes(size_of(code.nodes[chain.scores[0].sum].result)) {
    for (const chain_reduction& each : chain.reductions)
      has_argmax = has_argmax || code.nodes[each.id].code == op::argmax;
    list_loops(launch);
  }

 private:
  // The depth and the features may share an index, and so the slot of its extent. Their loops never merge.
  chain_operand operand(int id, index_set inner, index_set lines, int orderer, stage_launch& launch) const {
    const auto leader_of = [&](int value) {
      return leading_access(code, footprint_of(code, just(value), [](int) { return false; }).accesses);
    };
    const int leader = leader_of(id), first = leader_of(orderer);
    loop_nest nest =
        order_loops({{}, inner}, call.bound, inner, first == none ? call.step.stores[0].target : first);
    if (nest.empty()) nest.push_back({*members{inner}, 1});
    return {shape_of(call, nest, launch),
            leader == none || call.nearest(leader, inner) <= call.nearest(leader, lines) ? 1 : 0};
  }

  void list_loops(stage_launch& launch) {
    const int output = call.step.stores[0].target;
    loops.wide = call.needs_wide_addresses();
    loops.batch = shape_of(call, sweep_loops(call, chain.batch, output), launch);
    loop_nest rows = sweep_loops(call, chain.rows, output);
    // A block then has neighbouring positions of one head, which a mask mostly treats alike.
    if (!rows.empty()) std::swap(*std::ranges::max_element(rows, {}, &loop::extent), rows[rows.size() - 1]);
    loops.rows = shape_of(call, rows, launch);
    for (int number = 0; number < chain.scores.size(); ++number) {
      const product& pair = chain.scores[number];
      const index_set depth = code.nodes[pair.sum].bound;
      loops.keys[static_cast<std::size_t>(number)] =
          operand(pair.left.value, depth, only(chain.key), pair.left.value, launch);
      loops.queries[static_cast<std::size_t>(number)] =
          operand(pair.right.value, depth, chain.rows, pair.left.value, launch);
      deepest = std::max(deepest, call.bound.points(depth));
    }
    if (chain.has_product())
      loops.values = operand(chain.values, chain.features, only(chain.key), chain.values, launch);
  }
};

}  // namespace lamina::opencl::detail
