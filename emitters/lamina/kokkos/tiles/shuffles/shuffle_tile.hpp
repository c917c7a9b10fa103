// Some lines of a map that moves values about, and the operations on them.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lamina/kokkos/tiles/shuffles/recipe.hpp>
#include <lamina/kokkos/tiles/tiling.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::shuffles {

using std::int64_t;

class geometry {
 public:
  bool fits = false;  // if not, the stage has to run as an ordinary map
  loop_nest nest;
  index_set keys = 0;  // the indices whose positions decide the shuffles
  bool keys_decide_subscripts = false;
  sweeper_room room;
  int64_t longest = 0;  // side of a tile

  [[gnu::noinline]] geometry(const recipe& made, const stage& step, const call& context)
      : nest(order_loops(step, context.sizes, step.outer, step.stores[0].target)),
        room(context.room_bytes / 2,
             made.plain->needs.with(made.by_tables->needs).with(made.subscripts->needs), false) {
    const loop lanes = from_inside(nest, 0), lines = from_inside(nest, 1);
    if (2 * lanes.extent <= simd::lanes || lines.extent < tuning::least_shuffled_lines) return;
    for (const shuffled_load& each : made.loads) {
      const access& place = context.code.accesses[each.access];
      const tensor_argument& view = context.values.tensors[place.tensor];
      const int last = place.rank - 1;
      if (view.strides[last] != 1 || view.extents[last] < simd::lanes) return;
      keys |= each.coupled[lanes.index] | only(lanes.index);
      // A vector has to stay on the last axis, and clamping does not distribute over a sum.
      for (int axis = 0; axis <= last; ++axis) {
        const index_set indices = context.code.nodes[place.axes[axis].value].indices;
        const bool is_clamped = !has(context.sizes.accesses[each.access].inside, axis);
        if (axis == last || (is_clamped && has(indices, lanes.index))) keys |= indices;
      }
    }
    keys_decide_subscripts = includes(keys, made.subscript_indices);
    point_bytes_ =
        made.loads.size() * int64_t{sizeof(address) + shuffle_bytes_per_lane} + 4 * made.subscript_count;
    longest = (context.room_bytes - room.bytes()) / point_bytes_ & -cache_line_bytes;
    fits = longest > 0 && !has(keys, lines.index);
  }

  int64_t worker_bytes() const { return room.bytes() + longest * point_bytes_; }

  static constexpr int64_t shuffle_bytes_per_lane = sizeof(lane_shuffle) / simd::lanes;

 private:
  int64_t point_bytes_ = 0;
};

// One worker's. It keeps the shuffles for as long as its tiles have the same.
class shuffle_tile {
 public:
  // `memory` has cuts.worker_bytes(), aligned to a cache line.
  shuffle_tile(const recipe& made, const geometry& cuts, const stage& step, const call& context,
               std::byte* memory)
      : made_(made), cuts_(cuts), step_(step), context_(context), evaluator_(context, cuts.room, memory) {
    memory += cuts.room.bytes();
    const auto take = [&](int64_t bytes_each) {
      return (memory += bytes_each * cuts.longest) - bytes_each * cuts.longest;
    };
    for (int each = 0; each < made.loads.size(); ++each) {
      tables_[2 * each] = {take(geometry::shuffle_bytes_per_lane), geometry::shuffle_bytes_per_lane, 0, true};
      tables_[2 * each + 1] = {take(sizeof(address)), 0, sizeof(address), true};
    }
    subscripts_ = reinterpret_cast<std::int32_t*>(memory);
  }

  void go_to(const tiling& tiles, int64_t number) {
    int64_t origin[max_indices]{};
    part_ = tiles.locate(number, origin);
    for (const int index : members{step_.outer}) {
      knows_shuffles_ = knows_shuffles_ && (origin[index] == origin_[index] || !has(cuts_.keys, index));
      origin_[index] = origin[index];
    }
  }

  // Works out how each vector of a line is shuffled, and where each line starts.
  friend void map(shuffle_tile& self) {
    if (!self.knows_shuffles_) self.has_shuffles_ = self.list_shuffles();
    self.knows_shuffles_ = true;
    if (self.has_shuffles_) self.list_lines();
  }

  // Loads, computes and stores each point.
  friend void store(shuffle_tile& self) {
    self.evaluator_.sweep(self.has_shuffles_ ? *self.made_.by_tables : *self.made_.plain,
                          {self.origin_, self.part_.inner, self.part_.next}, self.tables_);
  }

 private:
  template <class T>
  T* table(int number) const {
    return pointer_to<T>(address_of(tables_[number].data));
  }

  [[gnu::noinline]] void evaluate_subscripts(loop along) {
    auto* const buffers = LAMINA_ON_STACK(buffer, made_.subscript_count);
    for (int each = 0; each < made_.subscript_count; ++each)
      buffers[each] = {subscripts_ + each * cuts_.longest, 1, 0, true};
    evaluator_.sweep(*made_.subscripts, {origin_, along}, buffers);
  }

  const std::int32_t* subscripts_of(const shuffled_load& load, int axis) const {
    return subscripts_ + load.subscripts[axis] * cuts_.longest;
  }

  static int64_t clamped(int64_t subscript, int64_t extent) {
    return greatest(0, least(subscript, extent - 1));
  }

  // Of each point along the loop whose subscripts were last evaluated.
  [[gnu::noinline]] void list_places(const shuffled_load& load, loop along, address* places) const {
    const access& place = context_.code.accesses[load.access];
    const tensor_argument& view = context_.values.tensors[place.tensor];
    const int64_t size = size_of(element_of(context_.code, load.access));
    address first = context_.origin_of(load.access, size) +
                    context_.elements_to(load.access, step_.outer, origin_) * size;
    std::uint32_t moving = 0;
    for (int axis = 0; axis < place.rank; ++axis) {
      if (!place.evaluates(axis) || view.extents[axis] == 1) continue;
      if (has(context_.code.nodes[place.axes[axis].value].indices, along.index)) {
        moving |= only(axis);
      } else {
        first += clamped(*subscripts_of(load, axis), view.extents[axis]) * view.strides[axis] * size;
      }
    }
    const int64_t stride = context_.sizes.accesses[load.access].strides[along.index] * size;
    for (int64_t step = 0; step < along.extent; ++step) places[step] = first + step * stride;
    for (const int axis : members{moving}) {
      const int64_t extent = view.extents[axis], axis_step = view.strides[axis] * size;
      const std::int32_t* const subscripts = subscripts_of(load, axis);
      for (int64_t step = 0; step < along.extent; ++step)
        places[step] += clamped(subscripts[step], extent) * axis_step;
    }
  }

  void list_lines() {
    // Subscripts that only the keys decide are still there from the shuffles.
    if (!cuts_.keys_decide_subscripts) evaluate_subscripts(part_.next);
    const int64_t count = part_.next.extent;
    for (int each = 0; each < made_.loads.size(); ++each) {
      auto* const places = table<address>(2 * each + 1);
      list_places(made_.loads[each], part_.next, places);
      // The next tile is likely to go on as this one does.
      const address step = places[least(count - 1, 1)] - places[0];
      for (int64_t line = count; line < count + tuning::shuffled_lines_ahead; ++line)
        places[line] = places[line - 1] + step;
    }
  }

  // False if some vector's elements do not lie in two.
  bool list_shuffles() {
    evaluate_subscripts(part_.inner);
    for (int each = 0; each < made_.loads.size(); ++each) {
      auto* const places = table<address>(2 * each + 1);
      list_places(made_.loads[each], part_.inner, places);
      for (int64_t first = 0; first < part_.inner.extent; first += simd::lanes) {
        lane_shuffle& found = table<lane_shuffle>(2 * each)[first / simd::lanes];
        if (!find_shuffle(made_.loads[each], places, first, found)) return false;
      }
    }
    return true;
  }

  // Each of the two vectors starts at the lowest place that is left, or else ends with the last axis.
  bool find_shuffle(const shuffled_load& load, const address* places, int64_t first,
                    lane_shuffle& found) const {
    const access& place = context_.code.accesses[load.access];
    const int64_t extent = context_.values.tensors[place.tensor].extents[place.rank - 1];
    const int shift = size_of(element_of(context_.code, load.access)) / 2;  // for 1, 2 or 4 bytes
    auto left = static_cast<std::uint32_t>(
        only(static_cast<int>(least(part_.inner.extent - first, simd::lanes))) - 1);
    found.picks = simd::i32{};
    for (int source = 0; source < 2 && left != 0; ++source) {
      int64_t lowest = first + *members{left};
      for (const int lane : members{left})
        lowest = places[first + lane] < places[lowest] ? first + lane : lowest;
      const int64_t overhang =
          clamped(subscripts_of(load, place.rank - 1)[lowest], extent) + simd::lanes - extent;
      const address start = places[lowest] - (greatest(overhang, 0) << shift);
      found.offsets[1] = found.offsets[source] = start - places[0];
      for (const int lane : members{left}) {
        const int64_t pick = (places[first + lane] - start) >> shift;
        if (pick >= simd::lanes) continue;
        found.picks[lane] = static_cast<std::int32_t>(source * int64_t{simd::lanes} + pick);
        left &= ~only(lane);
      }
    }
    return left == 0;
  }

  const recipe& made_;
  const geometry& cuts_;
  const stage& step_;
  const call& context_;
  sweeper evaluator_;
  buffer tables_[2 * max_loads];
  std::int32_t* subscripts_;
  int64_t origin_[max_indices]{};
  tile part_{};
  bool knows_shuffles_ = false;
  bool has_shuffles_ = false;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::shuffles
