// A box of a window stage's points, and the operations on one.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lamina/kokkos/tiles/windows/border.hpp>
#include <lamina/kokkos/tiles/windows/patch_loader.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::windows {

// One worker's. It goes from tile to tile, and keeps a patch for as long as they read the same one.
class window_tile {
 public:
  static int64_t bytes_for(const recipe& made, const geometry& cuts) {
    return cuts.bytes + cuts.room.bytes() + (cuts.clips_taps ? cuts.table_bytes() : 0) +
           (made.reading_count + made.result_count) * int64_t{sizeof(tap_cursor) + sizeof(buffer)};
  }

  // `memory` has bytes_for(made, cuts), aligned to a cache line.
  window_tile(const recipe& made, const geometry& cuts, const tap_table* taps, const stage& step,
              const call& context, std::byte* memory)
      : made_(made),
        cuts_(cuts),
        taps_(taps),
        context_(context),
        memory_(reinterpret_cast<char*>(memory)),
        evaluator_(context, cuts.room, memory + cuts.bytes),
        cursors_(reinterpret_cast<tap_cursor*>(memory + cuts.bytes + cuts.room.bytes())),
        buffers_(reinterpret_cast<buffer*>(cursors_ + made.reading_count + made.result_count)),
        clipped_runs_(reinterpret_cast<std::int32_t*>(buffers_ + made.reading_count + made.result_count)),
        output_(step.stores[0].target),
        may_repeat_(!works_in_place(step, context)) {
    // Spare lanes are computed too, and stale bits in them could be subnormal, and so slow.
    __builtin_memset(memory, 0, static_cast<std::size_t>(cuts.bytes));
    if (!cuts.clips_taps) return;
    const patch& main = cuts.patches[cuts.main_patch];
    main.read->copy({0,
                     {simd::lanes, 0, 0, 0},
                     {1, 0, 0, 0},
                     fill_,
                     int64_t{simd::lanes} * main.element_bytes,
                     1,
                     0,
                     0,
                     main.fill});
  }

  void start_at(int64_t number) { cuts_.locate(number, next_); }

  // Goes to the first tile, or on to the next. While its taps are reduced, its outputs and the inputs of the
  // one after it are on their way.
  void advance() {
    moved_ = 0;
    int64_t points = 1;
    for (const int index : cuts_.order) {
      moved_ |= next_[index] != origin_[index] ? only(index) : 0;
      origin_[index] = next_[index];
      lengths_.along[index] = least(cuts_.tile.along[index], context_.sizes.extents[index] - origin_[index]);
      result_strides_[index] = points;
      points *= lengths_.along[index];
    }
    cuts_.advance(next_);
    if (cuts_.input_runs.count == 0) return;
    const int64_t size = size_of(element_of(context_.code, output_));
    const int64_t written = context_.elements_to(output_, ~index_set{0}, origin_);
    cuts_.input_runs.aim(ahead_.left, cuts_.patches[cuts_.main_patch].source_at(next_), cuts_.blocks);
    cuts_.output_runs.aim(ahead_.output, context_.origin_of(output_, size) + written * size, cuts_.blocks);
  }

  // Copies what the tile reads into its patches.
  friend void load(window_tile& self) {
    for (int each = 0; each < self.cuts_.patch_count; ++each) self.load_patch(each);
    self.is_loaded_ = true;
  }

  // Leaves each reduction's result as a value at each point.
  friend void reduce_taps(window_tile& self) {
    if (self.made_.reduce == nullptr) return;
    loop_nest planes = self.loops_from(1, self.cuts_.lines);
    const loop inner = planes.empty() || self.cuts_.clips_taps ? single_step : planes.pop_back();
    self.for_each_point(planes, [&](const int64_t* steps) { self.reduce_planes(inner, steps); });
  }

  // Evaluates the stage's outputs and writes them.
  friend void store(window_tile& self) {
    loop lanes{self.cuts_.lanes(), self.lengths_.along[self.cuts_.lanes()]};
    loop_nest rest = self.loops_from(1, none);
    while (!rest.empty() && self.continues(lanes, from_inside(rest, 0)))
      lanes.extent *= rest.pop_back().extent;
    const loop depth = rest.empty() ? single_step : rest.pop_back();
    self.for_each_point(rest, [&](const int64_t* steps) { self.finish(lanes, depth, steps); });
  }

 private:
  bool reads_only_own_lanes() const {
    const int64_t length = lengths_.along[cuts_.lanes()];
    return length % simd::lanes == 0 || (length > simd::lanes && cuts_.lines != cuts_.lanes());
  }

  void load_patch(int number) {
    const patch& copy = cuts_.patches[number];
    if (is_loaded_ && (copy.indices & moved_) == 0) return;
    in_tensor_ &= ~only(number);
    // The epilogue can read at any strides.
    const bool may_stay = made_.reduce == nullptr ||
                          (number == cuts_.main_patch && cuts_.may_read_in_place && reads_only_own_lanes());
    if (may_stay && (cuts_.clips_taps || copy.lies_in_tensor(origin_, lengths_))) {
      in_tensor_ |= only(number);
      starts_[number] = copy.source_at(origin_);
      return;
    }
    starts_[number] = address_of(memory_) + copy.offset;
    // A patch that lacks the lanes' index repeats its values for all of the longest tile's lanes.
    tile_lengths lengths = lengths_;
    if (!has(copy.indices, cuts_.lanes())) lengths.along[cuts_.lanes()] = cuts_.tile.along[cuts_.lanes()];
    if (copy.read->evaluate == nullptr) return patch_loader(copy).copy(origin_, lengths, memory_);
    patch_loader(copy).evaluate(origin_, lengths, memory_, evaluator_);
  }

  // The tile's loops from a level outwards, without `skipped` and those of one step.
  loop_nest loops_from(int level, int skipped) const {
    loop_nest nest;
    nest.count = 0;
    for (int place = cuts_.order.size() - 1; place >= level; --place) {
      const int index = cuts_.order[place];
      if (index != skipped && lengths_.along[index] > 1) nest.push_back({index, lengths_.along[index]});
    }
    return nest;
  }

  // Calls `visit` with the steps from the tile's origin along each index.
  template <class Visit>
  static void for_each_point(const loop_nest& nest, const Visit& visit) {
    int64_t steps[max_indices]{};
    for (int level = 0; level >= 0;) {
      visit(steps);
      for (level = nest.size() - 1; level >= 0 && ++steps[nest[level].index] == nest[level].extent; --level)
        steps[nest[level].index] = 0;
    }
  }

  // Whether the epilogue can take both loops as one line.
  bool continues(loop inner, loop outer) const {
    return made_.reading_count == made_.tap_reading_count &&
           can_merge(made_.finishing, context_.sizes, outer, inner);
  }

  residence residence_of(int number) const {
    return has(in_tensor_, number) ? residence::tensor : residence::copy;
  }

  buffer values_of(int reading, const int64_t* steps, int depth) const {
    const auto& [number, shifts] = cuts_.placements[reading];
    return cuts_.patches[number].values_at(starts_[number], residence_of(number), shifts, steps,
                                           cuts_.lanes(), depth);
  }

  // Calls `visit(result, start, element bytes)` for each reduction.
  template <class Visit>
  void for_each_result(const int64_t* steps, const Visit& visit) const {
    int64_t points = 0;
    for (const int index : cuts_.order) points += steps[index] * result_strides_[index];
    address start = address_of(memory_) + cuts_.results_offset;
    for (int result = 0; result < made_.result_count; ++result) {
      const int64_t size = made_.result_bytes(result);
      visit(result, start + points * size, size);
      start += cuts_.result_points * size;
    }
  }

  int64_t result_stride(int index) const { return index == none ? 0 : result_strides_[index]; }

  void reduce_planes(loop planes, const int64_t* steps) {
    const int lanes = cuts_.lanes(), lines = cuts_.lines;
    const int64_t line_length = lines == lanes ? simd::lanes : 1;
    const int count = made_.tap_reading_count;
    const tap_table& taps = taps_[static_cast<int>(residence_of(cuts_.main_patch))];
    for (int reading = 0; reading < count; ++reading) {
      const patch& copy = cuts_.patch_of(reading);
      const residence where = residence_of(cuts_.placements[reading].patch);
      cursors_[reading] = {address_of(values_of(reading, steps, none).data),
                           copy.step_of(lines, where) * line_length, copy.step_of(planes.index, where),
                           taps.step_in(copy, where)};
    }
    for_each_result(steps, [&](int result, address start, int64_t size) {
      cursors_[count + result] = {start, result_stride(lines) * line_length * size,
                                  result_stride(planes.index) * size, 0};
    });
    tap_frame job{&context_,
                  lengths_.along[lanes],
                  lines == none ? 1 : lengths_.along[lines],
                  planes.extent,
                  taps.first,
                  taps.end,
                  address_of(fill_),
                  in_tensor_ == 0,
                  cuts_.repeats_fixed,
                  cursors_,
                  &ahead_};
    if (cuts_.clips_taps) return reduce_by_border(job, row_border(cuts_, taps, origin_, steps));
    if (lines != lanes) return made_.reduce(job);
    // The lines are the lanes' whole vectors, and the rest is a line of its own.
    const int64_t rest = job.lanes % simd::lanes;
    job.lines = job.lanes / simd::lanes;
    job.lanes = simd::lanes;
    reduce_and_move_on(job);
    job.lines = 1;
    job.lanes = rest;
    if (rest != 0) made_.reduce(job);
  }

  void reduce_by_border(tap_frame& job, const row_border& border) {
    job.runs = clipped_runs_;
    for (int64_t line = 0, count = job.lines; line < count; line += job.lines) {
      job.lines = border.lines_alike(line, count - line);
      job.runs_end = border.list_runs(line, cursors_, made_.tap_reading_count, clipped_runs_);
      reduce_and_move_on(job);
    }
  }

  void reduce_and_move_on(const tap_frame& job) {
    made_.reduce(job);
    for (int each = 0; each < made_.tap_reading_count + made_.result_count; ++each)
      cursors_[each].start += job.lines * cursors_[each].line_step;
  }

  void finish(loop lanes, loop depth, const int64_t* steps) {
    for_each_result(steps, [&](int result, address start, int64_t) {
      buffers_[result] = {pointer_to(start), 1, result_stride(depth.index), true};
    });
    for (int reading = made_.tap_reading_count; reading < made_.reading_count; ++reading)
      buffers_[made_.result_count + reading - made_.tap_reading_count] =
          values_of(reading, steps, depth.index);
    int64_t origin[max_indices];
    for (int index = 0; index < max_indices; ++index) origin[index] = origin_[index] + steps[index];
    evaluator_.sweep(*made_.epilogue,
                     {.origin = origin, .lanes = lanes, .depth = depth, .may_repeat = may_repeat_}, buffers_);
  }

  const recipe& made_;
  const geometry& cuts_;
  const tap_table* taps_;  // for each residence of the main patch
  const call& context_;
  char* memory_;
  sweeper evaluator_;
  tap_cursor* cursors_;
  buffer* buffers_;
  std::int32_t* clipped_runs_;
  alignas(cache_line_bytes) char fill_[2 * simd::register_bytes];
  contraction::lookahead ahead_;
  int output_;
  bool may_repeat_;
  bool is_loaded_ = false;
  index_set moved_ = 0;          // the indices along which this tile lies elsewhere than the last
  std::uint32_t in_tensor_ = 0;  // a bit for each patch that this tile need not copy
  address starts_[max_patches]{};
  int64_t origin_[max_indices]{};
  int64_t next_[max_indices]{};
  tile_lengths lengths_{};
  int64_t result_strides_[max_indices]{};
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::windows
