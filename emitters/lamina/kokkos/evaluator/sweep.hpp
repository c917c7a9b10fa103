// Runs a routine over a box of points. Strides, broadcasts, transposes and tails are all dealt with here,
// by staging operands in a small buffer, once for all layers.
#pragma once

#include <cstdint>

#include <lamina/kokkos/evaluator/routine.hpp>
#include <lamina/program/loops.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

inline constexpr loop single_step{none, 1};

// Up to three loops from `origin`, which has a position for every index of the phase. None is empty.
struct box {
  const std::int64_t* origin;
  loop lanes;
  loop depth = single_step;
  // Several short runs of `lanes` packed into vectors. Needs a phase that packs_runs(), and at most its
  // capacity of points at each depth.
  loop runs = single_step;
  bool along = true;  // whether the inner loop follows the lanes, rather than the depth
  loop ahead = single_step;  // how far on the next box is likely to be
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

// One thread's means to run routines. It remembers derived values from one box to the next.
class sweeper {
 public:
  explicit sweeper(const call& context) : context_(context) {}

  // `buffers` is subscripted by the numbers that the phase was made with.
  [[gnu::noinline]] void sweep(const routine& task, const box& points, const buffer* buffers = nullptr) {
    const phase& work = *task.work;
    source sources[max_operands];
    std::int64_t most_lanes = points.lanes.extent;
    for (int position = 0; position < work.operands.size(); ++position) {
      source& added = sources[position];
      describe(work.operands[position], work, points, buffers, added);
      if (added.width != 0 && points.runs.extent == 1) most_lanes = lesser(most_lanes, added.capacity);
    }
    for (std::int64_t first = 0; first < points.lanes.extent;) {
      std::int64_t length = lesser(most_lanes, points.lanes.extent - first);
      if (length > simd::lanes && points.runs.extent == 1) length &= -simd::lanes;
      const std::int64_t most_levels =
          levels_that_fit(work, sources, length * points.runs.extent, points.depth.extent);
      for (std::int64_t level = 0; level < points.depth.extent; level += most_levels) {
        const block_shape block{length, points.runs.extent, lesser(most_levels, points.depth.extent - level)};
        run_block(task, points, sources, first, level, block);
      }
      first += length;
    }
  }

 private:
  enum class form : std::uint8_t {
    in_place,    // the loop body takes it as it is
    contiguous,  // as it is, but for a tail
    repeated,    // the same in every lane
    scattered,
  };

  struct source {
    layout place;
    form shape;
    int size;
    int width;     // 1 if it takes room for every lane of a block, whatever its length
    int capacity;  // of that room, in elements
  };

  struct derived_key {
    loop lanes;
    loop depth;
    std::int64_t origin[max_indices];
  };

  static bool depends(index_set indices, loop over) { return over.index != none && has(indices, over.index); }

  static int derived_capacity(const phase& work, const operand& each) {
    return each.size == 8 ? work.derived_room / 8 : work.derived_room / 4;
  }

  LAMINA_INLINE void describe(const operand& each, const phase& work, const box& points, const buffer* buffers, source& result) const {
    const int size = each.size;
    source found{{}, form::scattered, size, 1, work.capacity};
    layout& place = found.place;
    bool padded = false;
    if (each.kind == operand_kind::position) {
      const auto step = [&](loop over) { return over.index == each.symbol ? 1 : 0; };
      place = {points.origin[each.symbol], step(points.lanes), step(points.runs), step(points.depth)};
    } else if (each.kind == operand_kind::derived) {
      // Only whether the steps are 0 counts until run_block has the values.
      const index_set indices = context_.code.nodes[each.node].indices;
      place = {0, depends(indices, points.lanes) ? size : 0, 0, depends(indices, points.depth) ? size : 0};
      if (place.lane_step != 0) {
 result = {place, form::in_place, size, 1, derived_capacity(work, each)};
 return;
 }
      found.capacity = static_cast<int>(lesser(work.capacity, derived_capacity(work, each)));
    } else if (each.kind == operand_kind::given || each.kind == operand_kind::wanted ||
               each.kind == operand_kind::partial) {
      const buffer& array = buffers[each.symbol];
      const std::int64_t lane_step = array.lane_stride * size;
      place = {address_of(array.data), lane_step, lane_step * points.lanes.extent, array.depth_stride * size};
      padded = array.padded;
    } else {
      const std::int64_t* const strides = context_.sizes.accesses[each.symbol].strides;
      const auto step = [&](loop over) { return over.index == none ? 0 : strides[over.index] * size; };
      place = {context_.origin_of(each.symbol), step(points.lanes), step(points.runs), step(points.depth)};
      for (const int index : members{context_.code.accesses[each.symbol].indices & work.indices}) {
        place.start += points.origin[index] * strides[index] * size;
      }
      if (each.kind == operand_kind::prefetch && context_.code.tensors[context_.code.accesses[each.symbol].tensor].use == role::input) {
        place.start += step(points.ahead) * points.ahead.extent;
      }
    }
    const bool is_one_run =
        points.runs.extent == 1 || place.run_step == place.lane_step * points.lanes.extent;
    if (!each.is_input() && !each.is_output()) {
      found.shape = form::in_place;
    } else if (is_one_run && place.lane_step == size) {
      found.shape = padded ? form::in_place : form::contiguous;
    } else if (is_one_run && place.lane_step == 0 && each.is_input()) {
      found.shape = form::repeated;
    }
    if (found.shape != form::scattered) found.width = 0;
    result = found;
  }

  static bool is_staged(const source& each, std::int64_t lanes) {
    return each.shape == form::contiguous ? lanes % simd::lanes != 0 : each.shape != form::in_place;
  }

  static std::int64_t levels_that_fit(const phase& work, const source* sources, std::int64_t lanes,
                                      std::int64_t depth) {
    for (int position = 0; position < work.operands.size() && depth > 1; ++position) {
      const source& each = sources[position];
      if (each.place.depth_step == 0 || (each.width == 0 && !is_staged(each, lanes))) continue;
      const std::int64_t pitch = each.shape == form::repeated ? simd::lanes : whole_vectors(lanes);
      if (depth * pitch > each.capacity) depth = each.capacity / pitch;
    }
    return depth;
  }

  LAMINA_INLINE void run_block(const routine& task, const box& points, const source* sources, std::int64_t first,
                 std::int64_t level, const block_shape& block) {
    const phase& work = *task.work;
    const std::int64_t lanes = block.length * block.runs;
    const std::int64_t vectors = whole_vectors(lanes) / simd::lanes;
    alignas(64) char staging[staging_bytes + simd::register_bytes];
    char* room = staging;
    struct {
      layout place;
      char* staged;
      block_copier scatter;
    } outputs[max_operands];
    int output_count = 0;

    frame loops;
    loops.context = &context_;
    loops.lines = points.along ? block.depth : vectors;
    loops.inner = points.along ? vectors : block.depth;
    loops.valid_lanes = static_cast<int>(lesser(lanes, simd::lanes));
    for (int position = 0; position < work.operands.size(); ++position) {
      const operand& each = work.operands[position];
      const source& from = sources[position];
      layout place = from.place;
      if (each.kind == operand_kind::derived) {
        place = derive(task, each, points, first, level, block);
      } else {
        place.start += first * place.lane_step + level * place.depth_step;
      }
      if (is_staged(from, lanes)) {
        const bool repeats = from.shape == form::repeated;
        const std::int64_t pitch = (repeats ? 1 : vectors) * simd::lanes * from.size;
        const std::int64_t depth = place.depth_step == 0 ? 1 : block.depth;
        if (each.is_output()) {
          outputs[output_count++] = {place, room, task.movers[position].each_lane};
        } else if (repeats) {
          task.movers[position].one_lane(place, {1, 1, depth}, room);
        } else {
          task.movers[position].each_lane(place, {block.length, block.runs, depth}, room);
        }
        place = {address_of(room), repeats ? 0 : from.size, 0, depth == 1 ? 0 : pitch};
        room += depth * pitch;
      }
      const std::int64_t vector_step = place.lane_step * simd::lanes;
      loops.cursors[position] = {place.start, points.along ? vector_step : place.depth_step,
                                 points.along ? place.depth_step : vector_step, place.lane_step};
    }
    task.body(loops);
    for (int position = 0; position < output_count; ++position) {
      outputs[position].scatter(outputs[position].place, block, outputs[position].staged);
    }
  }

  // Evaluates a derived node over those loops of the block that it depends on, unless it just has been.
  [[gnu::noinline]] layout derive(const routine& task, const operand& each, const box& points, std::int64_t first,
                std::int64_t level, const block_shape& block) {
    const index_set indices = context_.code.nodes[each.node].indices;
    const bool by_lane = depends(indices, points.lanes);
    const bool by_depth = depends(indices, points.depth);
    const loop lanes = by_lane ? loop{points.lanes.index, block.length} : single_step;
    const loop depth = by_depth ? loop{points.depth.index, block.depth} : single_step;
    if (derived_for_ != &task) known_ = 0;
    derived_for_ = &task;
    derived_key& key = keys_[each.symbol];
    const auto same = [](loop a, loop b) { return a.index == b.index && a.extent == b.extent; };
    bool is_known = has(known_, each.symbol) && same(key.lanes, lanes) && same(key.depth, depth);
    for (const int index : members{indices}) {
      const std::int64_t position =
          points.origin[index] + (index == lanes.index ? first : 0) + (index == depth.index ? level : 0);
      is_known = is_known && key.origin[index] == position;
      key.origin[index] = position;
    }
    key.lanes = lanes;
    key.depth = depth;
    known_ |= only(each.symbol);

    const int size = each.size;
    char* const room = derived_ + std::int64_t{each.symbol} * task.work->derived_room;
    const buffer values{room, 1, whole_vectors(lanes.extent), true};
    if (!is_known) {
      sweep(*task.derived[each.symbol], by_lane ? box{key.origin, lanes, depth} : box{key.origin, depth},
            &values);
    }
    if (!by_lane) return {address_of(room), 0, 0, by_depth ? size : 0};
    return {address_of(room), size, 0, by_depth ? values.depth_stride * size : 0};
  }

  const call& context_;
  const routine* derived_for_ = nullptr;
  std::uint32_t known_ = 0;  // a bit for each derived node whose key is valid
  derived_key keys_[max_derived];
  alignas(64) char derived_[derived_bytes];
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
