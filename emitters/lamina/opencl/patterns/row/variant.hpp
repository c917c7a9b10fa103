#pragma once

// How rows are laid over work-items. A *team* of work-items shares a row, and a group holds one or more
// teams. Where the row fits the team's registers it is read once; otherwise every pass streams it.

#include <algorithm>

#include <lamina/opencl/tiles/sweep/layout.hpp>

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
  // A maximum and the sum of exponentials after it share a pass, as do a mean and the squares about it.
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
  // Whether the last reduction's pass makes the stores along the row.
  [[nodiscard]] bool stores_early(const row_pattern& pattern) const {
    return pattern.stores_early() && pattern.columns.empty() && !held && team_size > 1;
  }
  // The chunks that a team covers in one step.
  [[nodiscard]] int step_length() const { return team_size * share.chunks; }
};

inline constexpr int part_length_number = first_free_number;
inline constexpr int part_count_number = first_free_number + 1;
// With columns: how many rows a batch has.
inline constexpr int batch_rows_number = first_free_number + 2;

// A partial result has a value and a position, of 8 bytes each.
inline constexpr int partial_bytes = 16;

}  // namespace lamina::opencl::detail
