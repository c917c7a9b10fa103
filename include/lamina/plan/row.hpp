// The row pattern: reductions over the same indices, which may feed each other and element-wise outputs.
#pragma once

#include <lamina/analysis/reducers.hpp>
#include <lamina/plan/outline.hpp>

namespace lamina::detail {

inline constexpr int max_kept = 4;

struct pass_node {
  int id;
  int pass;  // the one that computes it, from 0
};

// Each pass runs over `indices` and yields its reductions, which depend on exactly the stage's outer indices
// and on earlier passes. Then come the stores: to outer | indices in one more pass, and to outer once a row.
struct row_pattern {
  index_set indices;
  int passes;
  fixed_vector<pass_node, max_reductions> reductions;  // in ascending order of id
  fixed_vector<pass_node, max_kept> kept;  // costly values along the row that a later pass needs again
  // Whether any other reduction occurs. Such a one depends on every enclosing loop and binds none of their
  // indices: it is a serial loop at each point.
  bool nested;
};

constexpr bool is_per_row(const program& code, const row_pattern& row, const store& output) {
  return (code.accesses[output.target].indices & row.indices) == 0;
}

// If the pass after `pass` is only a sum that can share `pass` with its rescaling_maximum: that sum's place
// among the reductions. Otherwise none.
constexpr int online_follower(const program& code, const row_pattern& row, int pass) {
  int follower = none;
  for (int place = 0; place < row.reductions.size(); ++place) {
    if (row.reductions[place].pass != pass + 1) continue;
    if (follower != none) return none;
    follower = place;
  }
  const int peak = follower == none ? none : rescaling_maximum(code, row.reductions[follower].id);
  for (const pass_node& each : row.reductions) {
    if (each.id == peak && each.pass == pass) return follower;
  }
  return none;
}

constexpr bool is_costly(const program& code, int id, index_set row) {
  const auto varies = [&](int each) { return (code.nodes.items[each].indices & row) != 0; };
  for (const int each : reachable(code, just(id), [&](int input) { return !varies(input); })) {
    const op what = code.nodes.items[each].code;
    if (varies(each) && (is_transcendental(what) || is_reduction(what))) return true;
  }
  return false;
}

// Keeps the costly values at which a pass would start to repeat an earlier one.
constexpr void find_kept_values(const program& code, const stage_outline& step, row_pattern& row) {
  node_set computed{};
  node_set kept{};
  int first_pass[max_nodes] = {};
  for (int pass = 0; pass <= row.passes; ++pass) {
    node_set roots = pass == row.passes ? values_of(step.stores) : node_set{};
    for (const pass_node& each : row.reductions) {
      if (each.pass == pass) roots.insert(body_of(code, each.id));
    }
    const auto is_known = [&](int id) {
      return computed.contains(id) || is_reduction(code.nodes.items[id].code);
    };
    for (const int id : reachable(code, roots, is_known)) {
      if (!computed.contains(id)) {
        computed.insert(id);
        first_pass[id] = pass;
      } else if (!kept.contains(id) && !row.kept.full() && is_costly(code, id, row.indices)) {
        kept.insert(id);
        row.kept.push_back({id, first_pass[id]});
      }
    }
  }
}

constexpr row_pattern plan_row(const program& code, const stage_outline& step, index_set indices) {
  row_pattern row{};
  row.indices = indices;
  int ready_after[max_nodes] = {};
  for (const int id : reachable(code, values_of(step.stores))) {
    const node& each = code.nodes.items[id];
    int& passes = ready_after[id];
    for_each_input(code, id,
                   [&](int input) { passes = passes < ready_after[input] ? ready_after[input] : passes; });
    if (!is_reduction(each.code)) continue;
    if (each.indices != step.outer) {
      row.nested = true;
      continue;
    }
    row.reductions.push_back({id, passes++});
    row.passes = row.passes < passes ? passes : row.passes;
  }
  find_kept_values(code, step, row);
  return row;
}

}  // namespace lamina::detail
