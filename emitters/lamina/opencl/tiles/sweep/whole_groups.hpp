#pragma once

// A CPU runs the work-items of a group as the lanes of vectors. Those past the end would compute on zeros,
// which traps if the program has unmasked floating-point exceptions. So one kernel takes only whole groups,
// and a second takes the rest in groups of one.

#include <cstdint>
#include <string>

#include <lamina/opencl/print/kernel_writer.hpp>
#include <lamina/opencl/tiles/sweep/layout.hpp>

namespace lamina::opencl::detail {

inline constexpr int rest_start_number = first_free_number;

// Sets the grids of both kernels. A small call is not worth two launches, and goes to the second.
inline void deal_in_whole_groups(std::int64_t items, int group_size, stage_launch& launch) {
  constexpr int fewest_groups = 4;
  const bool is_small = items % group_size != 0 && items / group_size < fewest_groups;
  const std::int64_t groups = is_small ? 0 : items / group_size;
  launch.groups[0] = {groups, 1, 1};
  launch.groups[1] = {items - groups * group_size, 1, 1};
  number_at(launch, rest_start_number) = groups * group_size;
}

// In the second kernel: which of all the items this one is.
LAMINA_COLD inline std::string item_of_rest(kernel_writer& out) {
  out.describe("It takes what fills no whole group, so that no idle lane of a vector can trap.");
  return format("{} + {}", out.number(rest_start_number, "rest_start"), dialect::group_across);
}

}  // namespace lamina::opencl::detail
