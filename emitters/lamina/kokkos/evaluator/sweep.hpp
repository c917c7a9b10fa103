// Runs a routine over a box of points. Strides, broadcasts, transposes and tails are all dealt with here,
// by staging operands in a small buffer, once for all layers.
#pragma once

#include <cstdint>

#include <lamina/kokkos/evaluator/recorder.hpp>
#include <lamina/kokkos/evaluator/room.hpp>
#include <lamina/support/stack.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

class sweeper;

// A block of a box, for which a routine's derived nodes are wanted.
struct derivation {
  sweeper& evaluator;
  const box& points;
  source* sources;
  std::int64_t first;
  std::int64_t level;
  const block_shape& block;
};

// How long lines of output are written past the caches.
struct streaming {
  block_copier prefetch;
  block_copier write;
};

inline constexpr streaming past_the_caches{&prefetch_line_ends, &stream_block};

// One thread's means to run the routines of one stage. It remembers derived values and the last staged
// input from one box to the next.
class sweeper {
 public:
  // `memory` has room.bytes(), aligned to a cache line. `streams` may be null.
  sweeper(const call& context, const sweeper_room& room, std::byte* memory,
          const streaming* streams = nullptr)
      : context_(context),
        room_(room),
        streams_(streams),
        derived_(reinterpret_cast<char*>(memory)),
        staging_(derived_ + room.derived),
        own_calls_(memory + room.bytes() - room.recording, static_cast<std::size_t>(room.recording)),
        calls_(context.script != nullptr ? *context.script : own_calls_) {}
  sweeper(const sweeper&) = delete;
  sweeper& operator=(const sweeper&) = delete;
  ~sweeper() {
    if (streams_ != nullptr) simd::finish_streaming();
  }

  recorder& calls() { return calls_; }

  // Precondition: the sweeps before this were of the same routines and shapes as those to be recorded, and
  // differed only in their position along `index`. What they left to be reused is then there at each replay.
  void start_recording(int index) {
    first_staged_.access_id = none;
    calls_.start(index);
  }

  void replay(std::int64_t distance) {
    calls_.play(distance);
    first_staged_.access_id = none;
    known_ = 0;
  }

  // `buffers` is subscripted by the numbers that the phase was made with.
  [[gnu::noinline]] void sweep(const routine& task, const box& points, const buffer* buffers = nullptr) {
    const phase& work = *task.work;
    const bool is_one_run = points.runs.extent == 1;
    const int count = work.operands.size();
    auto* const sources =
        reinterpret_cast<source*>(LAMINA_ON_STACK(std::byte, count * (sizeof(source) + sizeof(cursor))));
    auto* const cursors = reinterpret_cast<cursor*>(sources + count);
    const int derived_bytes = room_.bytes_of_each_derived(work);
    const int moving_index = calls_.index();
    for (int position = 0; position < count; ++position) {
      describe(context_, work, work.operands[position], points, buffers, streams_ != nullptr, moving_index,
               derived_bytes, sources[position]);
    }
    const bool may_cut = is_one_run && points.lanes.extent > simd::lanes;
    const std::int64_t most_lanes = may_cut ? lanes_that_fit(work, sources, points) : points.lanes.extent;
    for (std::int64_t first = 0; first < points.lanes.extent;) {
      std::int64_t length = least(most_lanes, points.lanes.extent - first);
      // A tail is a last vector that overlaps the one before it, or else a padded block of its own.
      const bool overlaps = points.may_repeat && points.along && is_one_run && length > simd::lanes;
      if (length > simd::lanes && is_one_run && !overlaps) length &= -simd::lanes;
      const std::int64_t lanes = length * points.runs.extent;
      const bool pads_tail = !overlaps && lanes % simd::lanes != 0;
      const std::int64_t most_levels =
          points.depth.extent == 1 ? 1
                                   : levels_that_fit(work, sources, lanes, pads_tail, points.depth.extent);
      for (std::int64_t level = 0; level < points.depth.extent; level += most_levels) {
        const block_shape block{length, points.runs.extent, least(most_levels, points.depth.extent - level)};
        if (task.derive != nullptr) task.derive(task, {*this, points, sources, first, level, block});
        run_block(task, points.along, pads_tail, sources, cursors, first, level, block);
      }
      first += length;
    }
  }

 private:
  friend void derive_all(const routine& task, const derivation& where);

  struct derived_key {
    loop lanes;
    loop depth;
    std::int64_t origin[max_indices];
  };

  struct staged_load {
    int access_id;
    address start;
    layout place;
    block_shape block;

    bool operator==(const staged_load&) const = default;
  };

  // The inner loop is cut last, so the order of a sum does not depend on how many lines a box has.
  LAMINA_INLINE std::int64_t lanes_that_fit(const phase& work, const source* sources,
                                            const box& points) const {
    std::int64_t lanes = points.lanes.extent, lane_bytes = 0, spare_bytes = room_.staging;
    const auto limit_to = [&](std::int64_t room, std::int64_t each) {
      if (whole_vectors(lanes) * each > room)
        lanes = least(lanes, greatest(simd::lanes, room / each & -simd::lanes));
    };
    for (int position = 0; position < work.operands.size(); ++position) {
      const source& each = sources[position];
      const std::int64_t levels = !points.along && each.place.depth_step != 0 ? points.depth.extent : 1;
      if (each.most_points != 0 && each.place.lane_step != 0) limit_to(each.most_points, levels);
      if (each.shape == form::repeated) spare_bytes -= levels * simd::lanes * work.operands[position].size;
      if (each.shape == form::scattered || each.shape == form::streamed)
        lane_bytes += levels * work.operands[position].size;
    }
    if (lane_bytes != 0) limit_to(spare_bytes, lane_bytes);
    return lanes;
  }

  LAMINA_INLINE std::int64_t levels_that_fit(const phase& work, const source* sources, std::int64_t lanes,
                                             bool pads_tail, std::int64_t depth) const {
    std::int64_t level_bytes = 0, spare_bytes = room_.staging;
    for (int position = 0; position < work.operands.size() && depth > 1; ++position) {
      const source& each = sources[position];
      const std::int64_t bytes =
          each.is_staged(pads_tail) ? each.staged_bytes(lanes, work.operands[position].size) : 0;
      if (each.place.depth_step == 0) {
        spare_bytes -= bytes;
        continue;
      }
      level_bytes += bytes;
      const std::int64_t points = each.staged_bytes(lanes, 1);
      if (each.most_points != 0 && depth * points > each.most_points) depth = each.most_points / points;
    }
    return depth > 1 && depth * level_bytes > spare_bytes ? spare_bytes / level_bytes : depth;
  }

  LAMINA_INLINE void run_block(const routine& task, bool along, bool pads_tail, const source* sources,
                               cursor* cursors, std::int64_t first, std::int64_t level,
                               const block_shape& block) {
    const phase& work = *task.work;
    const std::int64_t lanes = block.length * block.runs;
    const int count = work.operands.size();
    char* room = staging_;
    int first_staged_output = count;
    for (int position = 0; position < count; ++position) {
      const source& from = sources[position];
      cursor& reader = cursors[position];
      reader.start = from.start_at(first, level);
      reader.advance = from.advance;
      std::int64_t lane_step = from.place.lane_step;
      std::int64_t depth_step = from.place.depth_step;
      if (from.is_staged(pads_tail)) {
        const std::int64_t size = work.operands[position].size;
        const std::int64_t pitch = from.staged_bytes(lanes, work.operands[position].size);
        const std::int64_t depth = depth_step == 0 ? 1 : block.depth;
        stage_operand(task, position, from, reader.start, {block.length, block.runs, depth}, room);
        if (work.operands[position].is_output() && position < first_staged_output)
          first_staged_output = position;
        reader.start = address_of(room);
        reader.advance = 0;
        lane_step = from.shape == form::repeated ? 0 : size;
        depth_step = depth == 1 ? 0 : from.shape == form::streamed ? lanes * size : pitch;
        room += depth * pitch;
      }
      reader.lane_step = lane_step;
      (along ? reader.inner_step : reader.line_step) = lane_step * simd::lanes;
      (along ? reader.line_step : reader.inner_step) = depth_step;
    }
    const std::int64_t vectors = (pads_tail ? whole_vectors(lanes) : lanes) / simd::lanes;
    frame loops{&context_,
                along ? block.depth : vectors,
                along ? vectors : block.depth,
                static_cast<int>(least(lanes, simd::lanes)),
                0,
                cursors};
    const bool overlaps = !pads_tail && lanes % simd::lanes != 0;
    if (overlaps && work.takes_tail()) loops.repeated_lanes = static_cast<int>(-lanes & (simd::lanes - 1));
    calls_.run_body(task, loops);
    if (overlaps && !work.takes_tail()) run_last_vector(task, loops, lanes);
    for (int position = first_staged_output; position < count; ++position) {
      const source& to = sources[position];
      if (!work.operands[position].is_output() || !to.is_staged(pads_tail)) continue;
      const block_copier scatter =
          to.shape == form::streamed ? streams_->write : task.movers[position].each_lane;
      calls_.copy(scatter, context_, work.operands[position], to, to.start_at(first, level), block,
                  pointer_to(cursors[position].start));
    }
  }

  [[gnu::noinline]] void run_last_vector(const routine& task, const frame& whole, std::int64_t lanes) {
    auto* const cursors = LAMINA_ON_STACK(cursor, task.work->operands.size());
    for (int position = 0; position < task.work->operands.size(); ++position) {
      cursors[position] = whole.cursors[position];
      cursors[position].start += (lanes - simd::lanes) * cursors[position].lane_step;
    }
    calls_.run_body(task, {&context_, whole.lines, 1, simd::lanes,
                           static_cast<int>(-lanes & (simd::lanes - 1)), cursors});
  }

  LAMINA_INLINE void stage_operand(const routine& task, int position, const source& from, address start,
                                   const block_shape& block, char* room) {
    const operand& each = task.work->operands[position];
    // One pass after another reads the same short rows, which need transposing only once.
    if (room == staging_ && each.kind == operand_kind::load && from.shape == form::scattered) {
      const staged_load wanted{each.symbol, start, from.place, block};
      if (wanted == first_staged_) return;
      first_staged_ = wanted;
    } else if (room == staging_) {
      first_staged_.access_id = none;
    }
    if (from.shape == form::streamed)
      return calls_.copy(streams_->prefetch, context_, each, from, start, block, room);
    if (each.is_output()) return;
    const copiers& movers = task.movers[position];
    calls_.copy(from.shape == form::repeated ? movers.one_lane : movers.each_lane, context_, each, from,
                start, block, room);
  }

  // Evaluates each derived node over those loops of the block that it depends on, unless it just has been.
  void derive(const routine& task, const box& points, source* sources, std::int64_t first, std::int64_t level,
              const block_shape& block) {
    if (derived_for_ != &task) known_ = 0;
    derived_for_ = &task;
    for (int position = 0; position < task.work->operands.size(); ++position) {
      const operand& each = task.work->operands[position];
      if (each.kind != operand_kind::derived) continue;
      const index_set indices = task.derived[each.symbol]->work->indices;
      const bool by_lane = depends(indices, points.lanes);
      const bool by_depth = depends(indices, points.depth);
      const loop lanes = by_lane ? loop{points.lanes.index, block.length} : single_step;
      const loop depth = by_depth ? loop{points.depth.index, block.depth} : single_step;

      derived_key& key = keys_[each.symbol];
      const auto same = [](loop a, loop b) { return a.index == b.index && a.extent == b.extent; };
      bool is_known = has(known_, each.symbol) && same(key.lanes, lanes) && same(key.depth, depth);
      for (const int index : members{indices}) {
        const std::int64_t origin =
            points.origin[index] + (index == lanes.index ? first : 0) + (index == depth.index ? level : 0);
        is_known = is_known && key.origin[index] == origin;
        key.origin[index] = origin;
      }
      key.lanes = lanes;
      key.depth = depth;
      known_ |= only(each.symbol);

      const buffer values{derived_ + std::int64_t{each.symbol} * room_.bytes_of_each_derived(*task.work), 1,
                          whole_vectors(lanes.extent), true};
      if (!is_known)
        sweep(*task.derived[each.symbol], by_lane ? box{key.origin, lanes, depth} : box{key.origin, depth},
              &values);
      source& from = sources[position];
      if (by_lane && by_depth) from.place.depth_step = values.depth_stride * each.size;
      from.start += address_of(values.data) - from.start_at(first, level);
    }
  }

  const call& context_;
  sweeper_room room_;
  const streaming* streams_;
  char* derived_;
  char* staging_;
  recorder own_calls_;
  recorder& calls_;
  staged_load first_staged_{none, 0, {}, {}};
  const routine* derived_for_ = nullptr;
  std::uint32_t known_ = 0;  // a bit for each derived node whose key is valid
  derived_key keys_[max_derived];
};

inline void derive_all(const routine& task, const derivation& where) {
  where.evaluator.derive(task, where.points, where.sources, where.first, where.level, where.block);
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
