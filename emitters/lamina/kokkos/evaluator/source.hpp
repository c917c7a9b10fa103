// Where each operand of a phase is, for one box of points, and whether it has to be staged.
#pragma once

#include <cstdint>

#include <lamina/call/loops.hpp>
#include <lamina/kokkos/evaluator/routine.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

inline constexpr loop single_step{none, 1};

// Up to three loops from `origin`, which has a position for every index of the phase. None is empty.
struct box {
  const std::int64_t* origin;
  loop lanes;
  loop depth = single_step;
  // Several short runs of `lanes` packed into vectors. Needs a routine that packs_runs(), and at most
  // sweeper_room::points at each depth.
  loop runs = single_step;
  bool along = true;         // whether the inner loop follows the lanes, rather than the depth
  bool may_repeat = false;   // whether a point may be evaluated twice: nothing that is written is also read
  loop ahead = single_step;  // how far on the next box is, for a phase that prefetches
  int output_lead = 0;       // how many lanes further on such a phase fetches its stage's outputs
};

// A caller's array for one box, starting at its origin. Strides count elements; runs follow one another.
struct buffer {
  const void* data;
  std::int64_t lane_stride;
  std::int64_t depth_stride;
  bool padded;  // whole vectors may be read and written at the end of the lanes
};

constexpr bool packs_runs(const routine& task) {
  for (const operand& each : task.work->operands) {
    if (each.kind == operand_kind::indirect || each.kind == operand_kind::derived) return false;
  }
  return true;
}

constexpr bool depends(index_set indices, loop over) {
  return over.index != none && has(indices, over.index);
}

enum class form : std::uint8_t {
  in_place,    // the loop body takes it as it is
  contiguous,  // as it is, but for a tail
  repeated,    // the same in every lane
  scattered,
  streamed,  // a contiguous output that goes past the caches
};

struct source {
  address start;
  std::int64_t advance;  // as a cursor's
  layout place;
  form shape;
  int most_points;  // in a block, where the operand has a limit of its own; otherwise 0

  LAMINA_INLINE bool is_staged(bool pads_tail) const {
    return shape == form::contiguous ? pads_tail : shape != form::in_place;
  }
  // The bytes that one level of a block takes when it is staged.
  LAMINA_INLINE std::int64_t staged_bytes(std::int64_t lanes, int size) const {
    return (shape == form::repeated ? simd::lanes : whole_vectors(lanes)) * size;
  }
  LAMINA_INLINE address start_at(std::int64_t lane, std::int64_t level) const {
    return start + lane * place.lane_step + level * place.depth_step;
  }
};

// For an operand that is an access.
LAMINA_INLINE void locate_access(const call& context, const phase& work, const operand& each,
                                 const box& points, bool streams, int moving_index, source& found) {
  const access& used = context.code.accesses[each.symbol];
  const std::int64_t* const strides = context.sizes.accesses[each.symbol].strides;
  const auto step = [&](loop over) { return over.index == none ? 0 : strides[over.index] * each.size; };
  found.start = context.origin_of(each.symbol, each.size);
  if (each.kind == operand_kind::prefetch) {
    const bool is_input = context.code.tensors[used.tensor].use == role::input;
    if (points.ahead.index == none || (streams && !is_input)) {
      found.place = {};
      return;
    }
    found.start +=
        is_input ? step(points.ahead) * points.ahead.extent : step(points.lanes) * points.output_lead;
  }
  found.advance = step({moving_index, 1});
  found.place = {step(points.lanes), step(points.runs), step(points.depth)};
  // With rows transposed into the lanes, spread the inner loop's prefetches over all of a vector's rows.
  if (each.kind == operand_kind::prefetch && !points.along) found.place.depth_step *= simd::lanes;
  found.start += context.elements_to(each.symbol, work.indices, points.origin) * each.size;
}

// `derived_bytes` is the room of each derived node.
// It fills `found` a field at a time: copying a whole record just written would stall on the narrower stores.
LAMINA_INLINE void describe(const call& context, const phase& work, const operand& each, const box& points,
                            const buffer* buffers, bool streams, int moving_index, int derived_bytes,
                            source& found) {
  const std::int64_t size = each.size;
  found.most_points = 0;
  found.advance = 0;
  form shape = form::scattered;
  bool padded = false;
  if (each.kind == operand_kind::position) {
    const auto step = [&](loop over) { return over.index == each.symbol ? 1 : 0; };
    found.start = points.origin[each.symbol];
    found.advance = step({moving_index, 1});
    found.place = {step(points.lanes), step(points.runs), step(points.depth)};
  } else if (each.kind == operand_kind::derived) {
    // Only whether the steps are 0 counts until the values have been worked out.
    const index_set indices = context.code.nodes[each.node].indices;
    found.place = {depends(indices, points.lanes) ? size : 0, 0, depends(indices, points.depth) ? size : 0};
    found.start = 0;
    padded = true;
    found.most_points = size == 8 ? derived_bytes / 8 : derived_bytes / 4;
  } else if (each.kind == operand_kind::given || each.kind == operand_kind::wanted ||
             each.kind == operand_kind::partial || each.kind == operand_kind::table) {
    const buffer& array = buffers[each.symbol];
    found.start = address_of(array.data);
    found.place = {array.lane_stride * size, array.lane_stride * size * points.lanes.extent,
                   array.depth_stride * size};
    padded = array.padded;
  } else {
    locate_access(context, work, each, points, streams, moving_index, found);
  }

  const std::int64_t lane_step = found.place.lane_step;
  const bool is_one_run = points.runs.extent == 1 || found.place.run_step == lane_step * points.lanes.extent;
  if (!each.is_input() && !each.is_output()) {
    shape = form::in_place;
  } else if (is_one_run && lane_step == size) {
    const bool is_streamed = streams && each.kind == operand_kind::store && points.runs.extent == 1 &&
                             points.lanes.extent * size >= tuning::shortest_stream_bytes;
    shape = is_streamed ? form::streamed : padded ? form::in_place : form::contiguous;
  } else if (is_one_run && lane_step == 0 && each.is_input()) {
    shape = form::repeated;
  }
  found.shape = shape;
  // Short turns of computing and of streaming keep memory busy in both directions.
  if (shape == form::streamed)
    found.most_points = static_cast<int>(least(2048, greatest(1024, whole_vectors(points.lanes.extent))));
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
