#pragma once

// How rows are laid over work-items. A *team* of work-items shares a row, and a group holds one or more
// teams. Where the row fits the team's registers it is read once; otherwise every pass streams it.

#include <algorithm>

#include <lamina/opencl/sweep/layout.hpp>

namespace lamina::opencl::detail {

struct row_variant {
  item_share share;
  // Accesses whose short rows lie end to end. The group moves them through local memory, in memory order.
  access_set tiled{};
  nest_shape outer;
  nest_shape row;
  int group_size = 1;
  int team_size = 1;
  // Neighbouring work-items take neighbouring rows, because those are what is close in memory.
  bool across = false;
  // One step covers the row, so values stay in registers between passes.
  bool held = false;
  // Several groups share a row. Each pass is then a kernel, which leaves partial results in a workspace.
  bool split = false;
  // A maximum and the sum of exponentials that follows it share a pass.
  bool online = false;
  bool wide = false;
  // The last pass starts where the one before ended, on what is still in the cache.
  bool reversed = false;
  // Rows are dealt out by `deal_in_whole_groups`, and whether this is the second of its kernels.
  bool whole_groups = false;
  bool is_rest = false;

  [[nodiscard]] int teams_per_group() const { return group_size / team_size; }
  // Across, each lane of a vector is a row of its own.
  [[nodiscard]] int rows_per_team() const { return across ? share.lanes : 1; }
  [[nodiscard]] int lanes_along_row() const { return across ? 1 : share.lanes; }
  // The chunks that a team covers in one step.
  [[nodiscard]] int step_length() const { return team_size * share.chunks; }
};

inline constexpr int part_length_number = first_free_number;
inline constexpr int part_count_number = first_free_number + 1;

// A partial result has a value and a position, of 8 bytes each.
inline constexpr int partial_bytes = 16;

inline bool is_per_row(const program& code, const stage& step, const store& assignment) {
  return (code.accesses[assignment.target].indices & step.row) == 0;
}

// If the pass after `pass` is just the sum of exp(e - m), with m the maximum of e from `pass`: that sum's
// place among the stage's reductions. Otherwise none.
inline int online_follower(const program& code, const stage& step, int pass) {
  int follower = none;
  for (int place = 0; place < step.reductions.size(); ++place) {
    if (step.reductions[place].pass != pass + 1) continue;
    if (follower != none) return none;
    follower = place;
  }
  if (follower == none) return none;
  const node& sum = code.nodes[step.reductions[follower].id];
  const node& exponential = code.nodes[sum.operands[0]];
  if (sum.code != op::sum || exponential.code != op::exp) return none;
  const node& difference = code.nodes[exponential.operands[0]];
  if (difference.code != op::subtract) return none;
  const node& peak = code.nodes[difference.operands[1]];
  const bool is_own_maximum = peak.code == op::maximum && peak.operands[0] == difference.operands[0];
  const bool is_from_pass = std::ranges::any_of(step.reductions, [&](const pass_node& each) {
    return each.id == difference.operands[1] && each.pass == pass;
  });
  return is_own_maximum && is_from_pass ? follower : none;
}

}  // namespace lamina::opencl::detail
