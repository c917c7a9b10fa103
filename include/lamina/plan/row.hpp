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

// A reduction across the rows, with a result for each place along them. An emitter deals the rows into parts,
// by the sizes alone. In each part, `partial` starts as `empty`, and becomes `updated` at one row after
// another.
struct column {
  int reduction;  // as the layer has it
  int term;
  int partial;  // an access to a temporary, which the stage's footprint leaves out
  int empty;
  int so_far;   // the load of `partial`
  int updated;  // `so_far` merged with `term`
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
  // The first pass in which the stores along the row and the columns can be made: one of their own, or else
  // the last of the reductions'.
  int store_pass;
  fixed_vector<column, max_outputs> columns;
  index_set batch;  // the outer indices that the columns have too; a part has one position of each
  int part;         // the index of the parts of one batch

  constexpr bool stores_early() const { return store_pass < passes; }
};

constexpr node_set column_terms(const row_pattern& row) {
  node_set terms{};
  for (const column& each : row.columns) terms.insert(each.term);
  return terms;
}

constexpr bool is_per_row(const program& code, const row_pattern& row, const store& output) {
  return (code.accesses[output.target].indices & row.indices) == 0;
}

// What the stage works out at each place along a row, other than for its reductions.
constexpr node_set values_along(const program& code, const stage_outline& step, const row_pattern& row) {
  node_set values = column_terms(row);
  for (const store& each : step.stores) {
    if (!is_per_row(code, row, each)) values.insert(each.value);
  }
  return values;
}

// If the pass after `pass` is only a sum that can share `pass` with its rescaling_maximum, or with the mean
// of its deviations: that sum's place among the reductions. Otherwise none.
constexpr int online_follower(const program& code, const row_pattern& row, int pass) {
  int follower = none;
  for (int place = 0; place < row.reductions.size(); ++place) {
    if (row.reductions[place].pass != pass + 1) continue;
    if (follower != none) return none;
    follower = place;
  }
  if (follower == none) return none;
  const int sum = row.reductions[follower].id;
  const deviations about_mean = deviations_of(code, sum);
  const int leader = about_mean.found() ? about_mean.sum : rescaling_maximum(code, sum);
  for (const pass_node& each : row.reductions) {
    if (each.id == leader && each.pass == pass) return follower;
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
  for (int pass = 0; pass <= row.store_pass; ++pass) {
    node_set roots = pass == row.store_pass ? values_along(code, step, row) : node_set{};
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

// What a reduction reads at every point of the stage.
constexpr access_set streamed_by(const program& code, int reduction) {
  const index_set points = code.nodes[reduction].indices | code.nodes[reduction].bound;
  access_set found{};
  for (const int id : scope_of(code, body_of(code, reduction))) {
    const node& each = code.nodes[id];
    if (each.code == op::load && each.indices == points) found.insert(each.symbol);
  }
  return found;
}

constexpr bool pass_streams_for(const program& code, const row_pattern& row, int pass, int reduction) {
  access_set read{};
  for (const pass_node& each : row.reductions) {
    if (each.pass == pass && each.id != reduction) read.insert(streamed_by(code, each.id));
  }
  const access_set before = read;
  read.insert(streamed_by(code, reduction));
  return read == before;
}

// A reduction that no other needs waits for the last pass, if that spares its own pass an input.
constexpr void postpone_reductions(const program& code, row_pattern& row) {
  if (row.passes < 2 || row.reductions.size() == row.passes) return;
  node_set bodies{};
  for (const pass_node& each : row.reductions) bodies.insert(body_of(code, each.id));
  const node_set needed = reachable(code, bodies);
  for (pass_node& each : row.reductions) {
    if (!needed.contains(each.id) && !pass_streams_for(code, row, each.pass, each.id) &&
        pass_streams_for(code, row, row.passes - 1, each.id))
      each.pass = row.passes - 1;
  }
}

// `row` comes with its indices and its columns.
constexpr row_pattern plan_row(const program& code, const stage_outline& step, row_pattern row) {
  int ready_after[max_nodes] = {};
  node_set roots = values_of(step.stores);
  roots.insert(column_terms(row));
  for (const int id : reachable(code, roots)) {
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
  const node_set along = values_along(code, step, row);
  bool is_early = !along.empty() && row.passes > 0;
  for (const int id : along) is_early = is_early && ready_after[id] < row.passes;
  row.store_pass = row.passes - (is_early ? 1 : 0);
  if (!is_early) postpone_reductions(code, row);
  find_kept_values(code, step, row);
  return row;
}

}  // namespace lamina::detail
