// Works out the directions of a patch from the subscripts of its reading.
#pragma once

#include <cstdint>

#include <lamina/analysis/host_values.hpp>
#include <lamina/kokkos/tiles/windows/patch.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::windows {

// Its steps come in this order: describe, absorb any others, arrange.
class patch_maker {
 public:
  explicit patch_maker(patch& made) : made_(made) {}

  // False if a patch cannot hold the reading. `shortest` is about the least length of a tile along an index.
  [[gnu::noinline]] bool describe(const reading& read, const stage& step, const call& context,
                                  host_values& host, const tile_lengths& shortest) {
    const node& value = context.code.nodes[read.node];
    made_.read = &read;
    made_.indices = value.indices & step.outer;
    made_.element_bytes = size_of(buffer_type(value));
    made_.directions.count = made_.folds.count = 0;
    if (value.code == op::index) {
      made_.place = nullptr;
      made_.source = 0;
      made_.tested = 0;
      made_.fill = {};
      made_.is_converted = true;
      add_direction(value.symbol, none, 0, 1, step, context.sizes);
      return true;
    }
    made_.place = &context.code.accesses[value.symbol];
    made_.view = &context.values.tensors[made_.place->tensor];
    made_.source = context.origin_of(value.symbol);
    made_.tested = ~context.sizes.accesses[value.symbol].inside & (only(made_.place->rank) - 1);
    made_.fill = made_.place->padded() ? host.value(made_.place->fill) : number{};
    made_.is_converted = size_of(element_of(context.code, value.symbol)) != made_.element_bytes;
    if (!add_directions(value.symbol, step, context, host)) return false;
    for (direction& each : made_.directions) {
      if (has(step.window.taps, each.index)) fold(each, shortest);
    }
    if (read.evaluate == nullptr) return true;
    // Computed subscripts are clamped, but nothing would keep the others inside.
    for (const int axis : members{made_.tested}) {
      if (!made_.place->evaluates(axis)) return false;
    }
    made_.tested = 0;
    made_.is_converted = true;
    return true;
  }

  // Takes in another reading whose elements are a few steps from this one's, if it is such. `steps` gets how
  // many along each index.
  [[gnu::noinline]] bool absorb(const patch& other, std::int8_t* steps) {
    if (!reads_like(other)) return false;
    int64_t apart[max_rank];
    for (int axis = 0; axis < made_.place->rank; ++axis)
      apart[axis] = other.first_subscripts[axis] - made_.first_subscripts[axis];
    int64_t shifts[max_indices]{};
    for (const direction& each : made_.directions) {
      if (!has(made_.indices, each.index) || each.axis_step == 0 || apart[each.axis] % each.axis_step != 0)
        continue;
      shifts[each.index] = apart[each.axis] / each.axis_step;
      if (magnitude(shifts[each.index]) > tuning::furthest_neighbour) return false;
      apart[each.axis] = 0;
    }
    for (int axis = 0; axis < made_.place->rank; ++axis) {
      if (apart[axis] != 0) return false;
    }
    for (int place = 0; place < made_.directions.size(); ++place) {
      direction& own = made_.directions[place];
      const direction& theirs = other.directions[place];
      const int64_t shift = shifts[own.index];
      const int64_t after = greatest(own.extra - own.before, theirs.extra - theirs.before + shift);
      own.before = greatest(own.before, theirs.before - shift);
      own.extra = own.before + after;
      steps[own.index] = static_cast<std::int8_t>(shift);
    }
    made_.tested |= other.tested;
    return true;
  }

  // Puts `lanes` innermost, and `lines` next. Without lanes, the order is the one that is quickest to copy.
  [[gnu::noinline]] void arrange(int lanes, int lines) {
    made_.is_vectors = lanes != none;
    for (direction& each : made_.directions) {
      if (each.axis != none && !has(made_.tested, each.axis)) each.axis = none;
    }
    if (lanes != none && made_.direction_of(lanes) == nullptr)
      made_.directions.push_back({lanes, none, 0, 0, 0, 0, 0});
    while (made_.directions.size() < 2) made_.directions.push_back(unit_direction);
    move_to(0, [&](const direction& each) { return each.index == lanes ? -1 : distance_of(each); });
    move_to(1, [&](const direction& each) { return each.index == lines ? -1 : distance_of(each); });
    // The bounds of a slab's two directions have to be independent.
    if (made_.directions[0].axis != none && made_.directions[0].axis == made_.directions[1].axis) {
      made_.directions.push_back(made_.directions[1]);
      made_.directions[1] = unit_direction;
    }
    // One slab can take many planes, so a direction that needs no test comes next.
    for (int place = 2; place < made_.directions.size(); ++place)
      move_to(place, [&](const direction& each) {
        return place == 2 && each.axis != none ? INT64_MAX : distance_of(each);
      });
  }

 private:
  static int64_t distance_of(const direction& each) {
    return each.source_step == 0 ? INT64_MAX : magnitude(each.source_step);
  }

  // Swaps the direction with the least key, among those from `place` on, into that place.
  template <class Key>
  void move_to(int place, const Key& key) {
    int best = place;
    for (int other = place + 1; other < made_.directions.size(); ++other)
      best = key(made_.directions[other]) < key(made_.directions[best]) ? other : best;
    const direction chosen = made_.directions[best];
    made_.directions[best] = made_.directions[place];
    made_.directions[place] = chosen;
  }

  void add_direction(int index, int axis, int64_t axis_step, int64_t source_step, const stage& step,
                     const binding& sizes) {
    if (sizes.extents[index] == 1) return;
    const int64_t extra = has(step.window.taps, index) ? sizes.extents[index] : 0;
    made_.directions.push_back({index, axis, axis_step, source_step, 0, extra, 0});
  }

  bool add_directions(int access_id, const stage& step, const call& context, host_values& host) {
    // Arranging may add two.
    if (count_of(made_.place->indices) > max_directions - 2) return false;
    const int64_t* const strides = context.sizes.accesses[access_id].strides;
    const int64_t size = size_of(element_of(context.code, access_id));
    index_set seen = 0;
    for (int axis = 0; axis < made_.place->rank; ++axis) {
      const int id = made_.place->axes[axis].value;
      const index_set own = context.code.nodes[id].indices;
      if ((own & seen) != 0) return false;
      seen |= own;
      affine_form subscript;
      const bool is_computed = made_.place->axes[axis].kind == subscript_kind::computed;
      if (!host.find_affine_form(is_computed ? made_.read->cores[axis] : id, subscript)) return false;
      made_.first_subscripts[axis] = subscript.constant;
      for (const int index : members{own})
        add_direction(index, axis, subscript.coefficients[index], strides[index] * size, step, context.sizes);
    }
    // A temporary has no subscripts.
    for (const int index : members{made_.place->indices & ~seen})
      add_direction(index, none, 0, strides[index] * size, step, context.sizes);
    return true;
  }

  // Lets the taps share the direction of an outer index in their subscript, where that makes the patch
  // smaller.
  void fold(direction& tap, const tile_lengths& shortest) {
    for (direction& outer : made_.directions) {
      if (!has(made_.indices, outer.index) || outer.axis != tap.axis || outer.axis_step == 0 ||
          tap.axis_step == 0)
        continue;
      int64_t phases = 1;
      while (phases < tap.extra && phases * tap.axis_step % outer.axis_step != 0) ++phases;
      const int64_t shift = phases * tap.axis_step / outer.axis_step;
      const int64_t halo = (tap.extra - 1) / phases * magnitude(shift);
      if (phases == tap.extra || made_.folds.full() ||
          phases * halo > (tap.extra - phases) * shortest.along[outer.index])
        continue;
      made_.folds.push_back({tap.index, outer.index, phases, shift});
      outer.extra += halo;
      outer.before += shift < 0 ? halo : 0;
      tap.extra = phases;
      // The last phase may have fewer taps, so its halo can leave even a tensor that has no padding.
      if (phases > 1) made_.tested |= only(tap.axis);
      return;
    }
  }

  bool reads_like(const patch& other) const {
    if (made_.place == nullptr || other.place == nullptr || made_.place->rank == 0) return false;
    bool same = made_.read->evaluate == nullptr && other.read->evaluate == nullptr &&
                made_.place->tensor == other.place->tensor && made_.place->fill == other.place->fill &&
                made_.directions.size() == other.directions.size();
    for (int place = 0; same && place < made_.directions.size(); ++place) {
      const direction &own = made_.directions[place], &theirs = other.directions[place];
      same = own.index == theirs.index && own.axis == theirs.axis && own.axis_step == theirs.axis_step;
    }
    return same;
  }

  patch& made_;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::windows
