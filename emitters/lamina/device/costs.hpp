// What a layer's work-item should not compute twice, and the orders of loops that follow from that.
#pragma once

#include <cstdint>

#include <lamina/analysis/access_map.hpp>
#include <lamina/device/fixed_extents.hpp>

namespace lamina::detail::item {

inline constexpr int largest_table = 1024;  // elements

using index_order = fixed_vector<std::int8_t, max_indices>;

class costs {
 public:
  constexpr costs(const program& code, const fixed_extents& fixed) : code_(code) {
    for (int id = 0; id < code.nodes.size(); ++id) {
      const node& each = code.nodes[id];
      const bool is_kept_load = each.code == op::load && is_kept(code, each.symbol);
      if (is_reduction(each.code) || is_transcendental(each.code) || is_kept_load) expensive_.insert(id);
      bool is_costly = is_kept_load ? is_bare(code.accesses[each.symbol]) : expensive_.contains(id);
      for_each_input(code, id, [&](int input) {
        is_costly = is_costly || (costly_.contains(input) && code.nodes[input].indices == each.indices);
      });
      if (is_costly && each.indices != 0) costly_.insert(id);
      if (is_reduction(each.code)) study_reduction(id, fixed);
    }
  }

  // Whether it takes a reduction or a transcendental function at each of its own points.
  constexpr bool is_costly(int id) const { return costly_.contains(id); }

  // The free indices of a reduction that are best run inside it, with an accumulator for each of their
  // points. A hidden unit then adds itself to every output, and needs neither a place nor a fixed extent.
  constexpr index_set inner_indices(int reduction) const { return inner_[reduction]; }

  constexpr const index_order& bound_order(int reduction) const { return orders_[reduction]; }

  // Outermost first: those that the most of the roots' expensive values vary with.
  constexpr index_order order_of(index_set indices, const node_set& roots) const {
    int weights[max_indices] = {};
    for (const int id : count_of(indices) > 1 ? reachable(code_, roots) : node_set{}) {
      for (const int index : members{expensive_.contains(id) ? code_.nodes[id].indices : 0}) ++weights[index];
    }
    index_order order{};
    while (indices != 0) {
      int best = *members{indices};
      for (const int index : members{indices}) best = weights[index] > weights[best] ? index : best;
      order.push_back(static_cast<std::int8_t>(best));
      indices &= ~only(best);
    }
    return order;
  }

 private:
  constexpr void study_reduction(int id, const fixed_extents& fixed) {
    const node& whole = code_.nodes[id];
    orders_[id] = order_of(whole.bound, body_of(code_, id));
    if (is_ordered(whole.code) || gives_position(whole.code)) return;
    index_set lacking = 0;
    std::int64_t hidden_points = 0;
    for (const int part : scope_of(code_, body_of(code_, id))) {
      const index_set own = code_.nodes[part].indices;
      if (!expensive_.contains(part) || (own & whole.bound) == 0 || includes(own, whole.indices)) continue;
      lacking |= whole.indices & ~own;
      hidden_points = greatest(hidden_points, fixed.points(own & whole.bound));
    }
    if (fixed.points(lacking) < hidden_points) inner_[id] = lacking;
  }

  const program& code_;
  node_set expensive_{};
  node_set costly_{};
  index_set inner_[max_nodes] = {};
  index_order orders_[max_nodes] = {};
};

}  // namespace lamina::detail::item
