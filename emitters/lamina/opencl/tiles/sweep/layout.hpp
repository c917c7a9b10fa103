#pragma once

// Map and row kernels both *sweep* a nest of loops: its points, flattened, are dealt out to work-items in
// chunks of a few neighbouring lanes. This file holds what their variants have in common.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <lamina/call/loops.hpp>
#include <lamina/opencl/target/launch.hpp>
#include <lamina/opencl/target/stage_call.hpp>

namespace lamina::opencl::detail {

inline constexpr int vector_bytes = 16;

inline int power_of_two_above(std::int64_t count, int limit) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(count, 1, limit))));
}

// The greatest power of two that is at most `wanted` and that the device allows.
inline int group_size_for(const device& target, int wanted) {
  return static_cast<int>(
      std::bit_floor(static_cast<unsigned>(std::clamp(target.max_group_size, 1, wanted))));
}

// A loop nest without its extents, which the kernel takes as numbers: that of index i from slot i.
struct nest_shape {
  // Outermost first. The nest's other indices stay at 0.
  std::array<std::uint8_t, max_indices> indices{};
  int count = 0;
  // The loops that run over just an extent that the layer fixes.
  index_set fixed = 0;

  [[nodiscard]] int index(int level) const { return indices[static_cast<std::size_t>(level)]; }
  [[nodiscard]] int innermost() const { return index(count - 1); }
};

// The first slot of a launch's numbers that holds no extent of a loop.
inline constexpr int first_free_number = max_indices;

inline std::int64_t& number_at(stage_launch& launch, int slot) {
  return launch.numbers[static_cast<std::size_t>(slot)];
}

// As `order_loops`, but a lone point still has a loop, and so shares its variant with larger calls.
inline loop_nest sweep_loops(const stage_call& call, index_set indices, int leader) {
  loop_nest loops = order_loops(call.step, call.bound, indices, leader);
  if (loops.empty() && indices != 0) loops.push_back({static_cast<int>(std::bit_width(indices)) - 1, 1});
  return loops;
}

// Also records the extents.
inline nest_shape shape_of(const stage_call& call, const loop_nest& loops, stage_launch& launch) {
  const program& code = call.layer_plan.code;
  nest_shape shape;
  for (const loop& each : loops) {
    shape.indices[static_cast<std::size_t>(shape.count++)] = static_cast<std::uint8_t>(each.index);
    number_at(launch, each.index) = each.extent;
    const int given = code.indices[each.index].extent;
    if (given != none && code.nodes[given].code == op::constant &&
        each.extent == call.bound.extents[each.index]) {
      shape.fixed |= only(each.index);
    }
  }
  return shape;
}

// What one work-item takes in one step.
struct item_share {
  // Those whose lanes are read or written by one aligned instruction.
  access_set vector_accesses{};
  int lanes = 1;
  int chunks = 1;
  // How many of the chunks are known to exist. They need no test, which lets their loads be reordered.
  int certain_chunks = 0;
  // The index that the lanes run along.
  int lane_index = 0;
};

// Whether the access's stride along `index` is all that moves it.
inline bool steps_evenly(const program& code, const access& place, int index) {
  for (int axis = 0; axis < place.rank; ++axis) {
    if (place.evaluates(axis) && has(code.nodes[place.axes[axis].value].indices, index)) return false;
  }
  return !place.padded();
}

// The widest vectors along `inner` that `leader` allows, and the accesses that can follow it.
// With `whole`, they must also divide the loop.
inline item_share choose_vectors(const stage_call& call, loop inner, int leader, bool whole,
                                 int most_lanes = vector_bytes) {
  const program& code = call.layer_plan.code;
  item_share share;
  access_set contiguous{};
  int widest = 1;
  for (const int each : call.step.accesses) {
    const access& place = code.accesses[each];
    if (call.bound.accesses[each].strides[inner.index] != 1 || !steps_evenly(code, place, inner.index))
      continue;
    if (!includes(call.step.outer | call.step.row.indices, place.indices)) continue;
    if (call.step.row.indices != 0 && (place.indices & call.step.row.indices) == 0) continue;
    contiguous.insert(each);
    widest = std::max(widest, size_of(element_of(code, each)));
  }
  if (!contiguous.contains(leader)) return share;
  const auto fits = [&](int each, int lanes) {
    const int bytes = lanes * size_of(element_of(code, each));
    return bytes >= 4 && call.alignment(each, only(inner.index)) >= bytes;
  };
  int lanes = std::min(most_lanes, vector_bytes / widest);
  while (lanes > 1 && (!fits(leader, lanes) || (whole && inner.extent % lanes != 0))) lanes /= 2;
  if (lanes == 1) return share;
  share.lanes = lanes;
  share.lane_index = inner.index;
  for (const int each : contiguous) {
    if (fits(each, lanes)) share.vector_accesses.insert(each);
  }
  return share;
}

}  // namespace lamina::opencl::detail
