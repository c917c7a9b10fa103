// A patch is a dense copy of all that one tile reads through an access, with the padding filled in.
//
// It has a direction for each of the access's outer indices, in which one step is one step of that index.
// Taps and neighbouring accesses only lengthen those directions by a halo. Where a window has a stride, its
// taps fall into phases, as the even and the odd columns do, and the phase is a further direction.
#pragma once

#include <cstdint>

#include <lamina/kokkos/tiles/byte_runs.hpp>
#include <lamina/kokkos/tiles/windows/recipe.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::windows {

inline constexpr int max_directions = 10;

// Where a tile finds a patch's elements.
enum class residence : std::uint8_t { copy, tensor };

struct direction {
  int index;
  int axis;  // of the tensor, or none if it needs no test
  int64_t axis_step;
  int64_t source_step;  // in bytes
  // The patch starts `before` steps ahead of the tile, and has `extra` more than it. A tap has only `extra`.
  int64_t before;
  int64_t extra;
  int64_t pitch;

  int64_t step(residence where) const { return where == residence::copy ? pitch : source_step; }
};

// Where tap t of an index lies: t % phases along one direction, and t / phases * shift along another.
struct tap_fold {
  int index;
  int along;  // an outer index
  int64_t phases;
  int64_t shift;
};

// The length of a tile along each outer index. Those of taps are 0.
struct tile_lengths {
  int64_t along[max_indices];
};

inline constexpr direction unit_direction{none, none, 0, 0, 0, 1, 0};

inline int64_t count_along(const direction& each, const tile_lengths& tile) {
  return each.extra + (each.index == none ? 0 : tile.along[each.index]);
}

struct patch {
  const reading* read;  // the one that it was made for
  const access* place;  // null for an index as a value
  const tensor_argument* view;
  fixed_vector<direction, max_directions> directions;  // innermost first, once arranged
  fixed_vector<tap_fold, max_rank> folds;
  index_set indices;                   // the outer ones
  address source;                      // with every index at 0
  int64_t first_subscripts[max_rank];  // likewise
  std::uint32_t tested;                // a bit for each axis that the patch may leave
  number fill;
  int element_bytes;
  bool is_converted;  // whether its elements are other than plain copies of the tensor's
  bool is_vectors;    // whether its lines are padded to whole vectors
  int64_t offset;     // in a worker's memory

  // Sets the pitches, and returns the bytes that it takes.
  [[gnu::noinline]] int64_t lay_out(const tile_lengths& tile) {
    constexpr int64_t too_large = int64_t{1} << 30;
    int64_t bytes = element_bytes;
    for (direction& each : directions) {
      each.pitch = bytes;
      const int64_t count = least(count_along(each, tile), too_large);
      bytes = least(bytes * (is_vectors && &each == directions.begin() ? whole_vectors(count) : count),
                    too_large);
    }
    return rounded_up(bytes + int64_t{simd::lanes} * element_bytes, cache_line_bytes);
  }

  // The bytes between steps of an index.
  int64_t step_of(int index, residence where) const {
    const direction* const along = direction_of(index);
    return along == nullptr ? 0 : along->step(where);
  }

  int64_t offset_of_tap(int index, int64_t tap, residence where) const {
    for (const tap_fold& each : folds) {
      if (each.index == index)
        return tap % each.phases * step_of(index, where) +
               tap / each.phases * each.shift * step_of(each.along, where);
    }
    return tap * step_of(index, where);
  }

  // Whether the loop body over the taps could read the tensor itself, wherever lies_in_tensor.
  bool is_readable_in_tensor() const {
    int64_t reach = 0;
    for (const direction& each : directions)
      reach += least(magnitude(each.source_step), INT32_MAX) * each.extra;
    return !is_converted && directions[0].source_step == element_bytes && reach <= INT32_MAX;
  }

  // Of the tensor's element that the patch starts with.
  address source_at(const int64_t* origin) const {
    address at = source;
    for (const direction& each : directions) at += first_along(each, origin) * each.source_step;
    return at;
  }

  // Whether some tile has to fill in padding along an index.
  bool may_leave_along(int index) const {
    const direction* const along = direction_of(index);
    return along != nullptr && along->axis != none && has(tested, along->axis);
  }

  // Whether the tensor itself can stand for the patch: its elements need no widening, and none is padding.
  bool lies_in_tensor(const int64_t* origin, const tile_lengths& tile) const {
    for (const int axis : members{tested}) {
      range taken{first_subscripts[axis], first_subscripts[axis]};
      for (const direction& each : directions) {
        if (each.axis != axis) continue;
        const int64_t first = first_along(each, origin) * each.axis_step;
        const int64_t reach = (count_along(each, tile) - 1) * each.axis_step;
        taken = {taken.low + first + least(reach, 0), taken.high + first + greatest(reach, 0)};
      }
      if (taken.low < 0 || taken.high >= view->extents[axis]) return false;
    }
    return !is_converted;
  }

  // Where a reading's values are, `steps` into the tile. The patch, or its source, begins at `start`.
  buffer values_at(address start, residence where, const std::int8_t* shifts, const int64_t* steps, int lanes,
                   int depth) const {
    buffer found{nullptr, 0, 0, where == residence::copy};
    for (const direction& each : directions) {
      if (each.index == none) continue;
      start += (each.before + shifts[each.index] + steps[each.index]) * each.step(where);
      if (each.index == lanes) found.lane_stride = in_elements(each.step(where));
      if (each.index == depth) found.depth_stride = in_elements(each.step(where));
    }
    found.data = pointer_to(start);
    return found;
  }

  // From source_at, without the halos at the start, which earlier tiles have read.
  byte_runs new_source(const tile_lengths& tile) const {
    strided_box box{};
    int64_t skipped = 0;
    for (const direction& each : directions) {
      const int64_t halo = each.index != none && has(indices, each.index) ? each.extra : 0;
      box.push_back({each.source_step, count_along(each, tile) - halo});
      skipped += halo * each.source_step;
    }
    byte_runs runs = runs_covering(box);
    runs.offset += skipped;
    return runs;
  }

  int64_t first_along(const direction& each, const int64_t* origin) const {
    return (each.index != none && has(indices, each.index) ? origin[each.index] : 0) - each.before;
  }

  const direction* direction_of(int index) const {
    for (const direction& each : directions) {
      if (each.index == index && index != none) return &each;
    }
    return nullptr;
  }

  int64_t in_elements(int64_t bytes) const { return element_bytes == 8 ? bytes / 8 : bytes / 4; }
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::windows
