// A patch is a dense copy of all that one tile reads through an access, with the padding filled in.
//
// It has a direction for each of the access's outer indices, in which one step is one step of that index.
// Taps and neighbouring accesses only lengthen those directions by a halo. Where a window has a stride, its
// taps fall into phases, as the even and the odd columns do, and the phase is a further direction.
#pragma once

#include <cstdint>

#include <lamina/analysis/host_values.hpp>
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

class patch {
 public:
  fixed_vector<direction, max_directions> directions;  // innermost first, once arranged
  fixed_vector<tap_fold, max_rank> folds;
  index_set indices;  // the outer ones
  int element_bytes;
  int64_t offset;  // in a worker's memory

  // False if a patch cannot hold the reading. `shortest` is about the least length of a tile along an index.
  [[gnu::noinline]] bool describe(const reading& read, const stage& step, const call& context,
                                  host_values& host, const tile_lengths& shortest) {
    const node& value = context.code.nodes[read.node];
    copy_ = read.copy;
    indices = value.indices & step.outer;
    element_bytes = size_of(buffer_type(value));
    directions.count = folds.count = 0;
    if (value.code == op::index) {
      place_ = nullptr;
      source_ = 0;
      tested_ = 0;
      fill_ = {};
      widens_ = true;
      add_direction(value.symbol, none, 0, 1, step, context.sizes);
      return true;
    }
    place_ = &context.code.accesses[value.symbol];
    view_ = &context.values.tensors[place_->tensor];
    source_ = context.origin_of(value.symbol);
    tested_ = ~context.sizes.accesses[value.symbol].inside & (only(place_->rank) - 1);
    fill_ = place_->padded() ? host.value(place_->fill) : number{};
    widens_ = size_of(element_of(context.code, value.symbol)) != element_bytes;
    if (!add_directions(value.symbol, step, context, host)) return false;
    for (direction& each : directions) {
      if (has(step.window.taps, each.index)) fold(each, shortest);
    }
    return true;
  }

  // Takes in another reading whose elements are a few steps from this one's, if it is such. `steps` gets how
  // many along each index.
  [[gnu::noinline]] bool absorb(const patch& other, std::int8_t* steps) {
    if (!reads_like(other)) return false;
    int64_t apart[max_rank];
    for (int axis = 0; axis < place_->rank; ++axis) apart[axis] = other.subscripts_[axis] - subscripts_[axis];
    int64_t shifts[max_indices]{};
    for (const direction& each : directions) {
      if (!has(indices, each.index) || each.axis_step == 0 || apart[each.axis] % each.axis_step != 0)
        continue;
      shifts[each.index] = apart[each.axis] / each.axis_step;
      if (magnitude(shifts[each.index]) > tuning::furthest_neighbour) return false;
      apart[each.axis] = 0;
    }
    for (int axis = 0; axis < place_->rank; ++axis) {
      if (apart[axis] != 0) return false;
    }
    for (int place = 0; place < directions.size(); ++place) {
      direction& own = directions[place];
      const direction& theirs = other.directions[place];
      const int64_t shift = shifts[own.index];
      const int64_t after = greatest(own.extra - own.before, theirs.extra - theirs.before + shift);
      own.before = greatest(own.before, theirs.before - shift);
      own.extra = own.before + after;
      steps[own.index] = static_cast<std::int8_t>(shift);
    }
    tested_ |= other.tested_;
    return true;
  }

  // Puts `lanes` innermost, and `lines` next. Without lanes, the order is the one that is quickest to copy.
  [[gnu::noinline]] void arrange(int lanes, int lines) {
    is_vectors_ = lanes != none;
    for (direction& each : directions) {
      if (each.axis != none && !has(tested_, each.axis)) each.axis = none;
    }
    if (lanes != none && direction_of(lanes) == nullptr) directions.push_back({lanes, none, 0, 0, 0, 0, 0});
    while (directions.size() < 2) directions.push_back(unit_direction);
    move_to(0, [&](const direction& each) { return each.index == lanes ? -1 : distance_of(each); });
    move_to(1, [&](const direction& each) { return each.index == lines ? -1 : distance_of(each); });
    // The bounds of a slab's two directions have to be independent.
    if (directions[0].axis != none && directions[0].axis == directions[1].axis) {
      directions.push_back(directions[1]);
      directions[1] = unit_direction;
    }
    // One slab can take many planes, so a direction that needs no test comes next.
    for (int place = 2; place < directions.size(); ++place)
      move_to(place, [&](const direction& each) {
        return place == 2 && each.axis != none ? INT64_MAX : distance_of(each);
      });
  }

  // Sets the pitches, and returns the bytes that it takes.
  [[gnu::noinline]] int64_t lay_out(const tile_lengths& tile) {
    constexpr int64_t too_large = int64_t{1} << 30;
    int64_t bytes = element_bytes;
    for (direction& each : directions) {
      each.pitch = bytes;
      const int64_t count = least(count_along(each, tile), too_large);
      bytes = least(bytes * (is_vectors_ && &each == directions.begin() ? whole_vectors(count) : count),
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
    return !widens_ && directions[0].source_step == element_bytes && reach <= INT32_MAX;
  }

  bool has_no_border() const { return tested_ == 0; }

  // Of the tensor's element that the patch starts with.
  address source_at(const int64_t* origin) const {
    address source = source_;
    for (const direction& each : directions) source += first_along(each, origin) * each.source_step;
    return source;
  }

  // Whether some tile has to fill in padding along an index.
  bool may_leave_along(int index) const {
    const direction* const along = direction_of(index);
    return along != nullptr && along->axis != none && has(tested_, along->axis);
  }

  // Whether the tensor itself can stand for the patch: its elements need no widening, and none is padding.
  bool lies_in_tensor(const int64_t* origin, const tile_lengths& tile) const {
    for (const int axis : members{tested_}) {
      range taken{subscripts_[axis], subscripts_[axis]};
      for (const direction& each : directions) {
        if (each.axis != axis) continue;
        const int64_t first = first_along(each, origin) * each.axis_step;
        const int64_t reach = (count_along(each, tile) - 1) * each.axis_step;
        taken = {taken.low + first + least(reach, 0), taken.high + first + greatest(reach, 0)};
      }
      if (taken.low < 0 || taken.high >= view_->extents[axis]) return false;
    }
    return !widens_;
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

  [[gnu::noinline]] void load(const int64_t* origin, const tile_lengths& tile, char* memory) const {
    int64_t subscripts[max_rank];
    for (const int axis : members{tested_}) subscripts[axis] = subscripts_[axis];
    for (const direction& each : directions) {
      if (each.axis != none) subscripts[each.axis] += first_along(each, origin) * each.axis_step;
    }
    // Planes that need no test of their own go into one slab.
    const bool has_planes = directions.size() > 2 && directions[2].axis == none;
    const direction& planes = has_planes ? directions[2] : unit_direction;
    slab job{source_at(origin),
             {count_along(directions[0], tile), 0, 0, directions[0].source_step},
             {count_along(directions[1], tile), 0, 0, directions[1].source_step},
             memory + offset,
             directions[1].pitch,
             count_along(planes, tile),
             planes.source_step,
             planes.pitch,
             fill_};
    load_from(directions.size() - 1, has_planes ? 2 : 1, tile, subscripts, job);
  }

 private:
  static constexpr direction unit_direction{none, none, 0, 0, 0, 1, 0};

  static int64_t count_along(const direction& each, const tile_lengths& tile) {
    return each.extra + (each.index == none ? 0 : tile.along[each.index]);
  }

  int64_t first_along(const direction& each, const int64_t* origin) const {
    return (each.index != none && has(indices, each.index) ? origin[each.index] : 0) - each.before;
  }

  static int64_t distance_of(const direction& each) {
    return each.source_step == 0 ? INT64_MAX : magnitude(each.source_step);
  }

  const direction* direction_of(int index) const {
    for (const direction& each : directions) {
      if (each.index == index && index != none) return &each;
    }
    return nullptr;
  }

  int64_t in_elements(int64_t bytes) const { return element_bytes == 8 ? bytes / 8 : bytes / 4; }

  // Swaps the direction with the least key, among those from `place` on, into that place.
  template <class Key>
  void move_to(int place, const Key& key) {
    int best = place;
    for (int other = place + 1; other < directions.size(); ++other)
      best = key(directions[other]) < key(directions[best]) ? other : best;
    const direction chosen = directions[best];
    directions[best] = directions[place];
    directions[place] = chosen;
  }

  void add_direction(int index, int axis, int64_t axis_step, int64_t source_step, const stage& step,
                     const binding& sizes) {
    if (sizes.extents[index] == 1) return;
    const int64_t extra = has(step.window.taps, index) ? sizes.extents[index] : 0;
    directions.push_back({index, axis, axis_step, source_step, 0, extra, 0});
  }

  bool add_directions(int access_id, const stage& step, const call& context, host_values& host) {
    // Arranging may add two.
    if (count_of(place_->indices) > max_directions - 2) return false;
    const int64_t* const strides = context.sizes.accesses[access_id].strides;
    const int64_t size = size_of(element_of(context.code, access_id));
    index_set seen = 0;
    for (int axis = 0; axis < place_->rank; ++axis) {
      const int id = place_->axes[axis].value;
      const index_set own = context.code.nodes[id].indices;
      if ((own & seen) != 0) return false;
      seen |= own;
      affine_form subscript;
      host.find_affine_form(id, subscript);
      subscripts_[axis] = subscript.constant;
      for (const int index : members{own})
        add_direction(index, axis, subscript.coefficients[index], strides[index] * size, step, context.sizes);
    }
    // A temporary has no subscripts.
    for (const int index : members{place_->indices & ~seen})
      add_direction(index, none, 0, strides[index] * size, step, context.sizes);
    return true;
  }

  // Lets the taps share the direction of an outer index in their subscript, where that makes the patch
  // smaller.
  void fold(direction& tap, const tile_lengths& shortest) {
    for (direction& outer : directions) {
      if (!has(indices, outer.index) || outer.axis != tap.axis || outer.axis_step == 0 || tap.axis_step == 0)
        continue;
      int64_t phases = 1;
      while (phases < tap.extra && phases * tap.axis_step % outer.axis_step != 0) ++phases;
      const int64_t shift = phases * tap.axis_step / outer.axis_step;
      const int64_t halo = (tap.extra - 1) / phases * magnitude(shift);
      if (phases == tap.extra || folds.full() ||
          phases * halo > (tap.extra - phases) * shortest.along[outer.index])
        continue;
      folds.push_back({tap.index, outer.index, phases, shift});
      outer.extra += halo;
      outer.before += shift < 0 ? halo : 0;
      tap.extra = phases;
      // The last phase may have fewer taps, so its halo can leave even a tensor that has no padding.
      if (phases > 1) tested_ |= only(tap.axis);
      return;
    }
  }

  bool reads_like(const patch& other) const {
    if (place_ == nullptr || other.place_ == nullptr || place_->rank == 0) return false;
    bool same = place_->tensor == other.place_->tensor && place_->fill == other.place_->fill &&
                directions.size() == other.directions.size();
    for (int place = 0; same && place < directions.size(); ++place) {
      const direction &own = directions[place], &theirs = other.directions[place];
      same = own.index == theirs.index && own.axis == theirs.axis && own.axis_step == theirs.axis_step;
    }
    return same;
  }

  void clip(slab_side& side, const direction& along, const int64_t* subscripts) const {
    side.first = 0;
    side.end = side.count;
    if (along.axis == none || along.axis_step == 0) return;
    const int64_t start = subscripts[along.axis], last = view_->extents[along.axis] - 1;
    const int64_t step = magnitude(along.axis_step);
    const int64_t entry = along.axis_step > 0 ? -start : start - last, leaving = entry + last;
    if (entry > 0) side.first = least(side.count, step == 1 ? entry : divide_up(entry, step));
    if (leaving < (side.count - 1) * step) side.end = greatest(side.first, floor_divide(leaving, step) + 1);
  }

  void find_inside(slab& job, const int64_t* subscripts) const {
    clip(job.lanes, directions[0], subscripts);
    clip(job.lines, directions[1], subscripts);
    for (const int axis : members{tested_}) {
      const auto is_clipped = [&](const direction& each) { return each.axis == axis && each.axis_step != 0; };
      const bool is_outside = subscripts[axis] < 0 || subscripts[axis] >= view_->extents[axis];
      if (is_outside && !is_clipped(directions[0]) && !is_clipped(directions[1])) job.lines.end = 0;
    }
  }

  // Goes through the directions from `place` in, down to those of a slab. Leaves its arguments where they
  // were.
  void load_from(int place, int in_slab, const tile_lengths& tile, int64_t* subscripts, slab& job) const {
    if (place == in_slab) {
      find_inside(job, subscripts);
      return copy_(job);
    }
    const direction& along = directions[place];
    const auto advance = [&](int64_t steps) {
      job.source += steps * along.source_step;
      job.target += steps * along.pitch;
      if (along.axis != none) subscripts[along.axis] += steps * along.axis_step;
    };
    const int64_t count = count_along(along, tile);
    for (int64_t done = 0; done < count; ++done, advance(1))
      load_from(place - 1, in_slab, tile, subscripts, job);
    advance(-count);
  }

  slab_copier copy_;
  const access* place_;  // null for an index as a value
  const tensor_argument* view_;
  address source_;                // with every index at 0
  int64_t subscripts_[max_rank];  // likewise
  std::uint32_t tested_;          // a bit for each axis that the patch may leave
  number fill_;
  bool widens_;
  bool is_vectors_;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::windows
