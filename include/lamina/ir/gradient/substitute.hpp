// Evaluates a node with expressions in place of some of its free indices.
#pragma once

#include <lamina/ir/gradient/keeper.hpp>

namespace lamina::detail {

struct index_map {
  int values[max_indices];
  index_set mapped;
  index_set unbounded;  // those whose value may lie outside their extent; a load then gives 0

  constexpr void set(int index, int value, bool may_lie_outside) {
    values[index] = value;
    mapped |= only(index);
    if (may_lie_outside) unbounded |= only(index);
  }
};

class substitution {
 public:
  constexpr substitution(gradient_workspace& build, value_keeper& keeper, const index_map& map)
      : build_(build), keeper_(keeper), map_(map) {}

  // For a node whose result is known to be `result`.
  constexpr void decide(int id, int result) { results_[id] = result + 1; }

  constexpr int operator()(int id) {
    if (results_[id] != 0) return results_[id] - 1;
    if ((build_.indices_of(id) & map_.mapped) == 0 || build_.failed()) return id;
    const int result = replace(id);
    decide(id, result);
    return result;
  }

 private:
  constexpr int replace(int id) {
    const node each = build_[id];
    if (each.code == op::index) return map_.values[each.symbol];
    if (each.code == op::load) return replace_in_load(each);
    if (is_ordered(each.code)) return (*this)(keeper_.keep(id));
    if (is_reduction(each.code)) return replace_in_reduction(each);
    return add_with_inputs(build_, build_.code(), each, *this);
  }

  constexpr int replace_in_load(const node& load) {
    access place = build_.code().accesses[load.symbol];
    const bool gains_padding = !place.padded() && (place.indices & map_.unbounded) != 0;
    for (int axis = 0; axis < place.rank; ++axis) {
      int& value = place.axes[axis].value;
      value = (*this)(value);
      if (gains_padding && place.axes[axis].kind == subscript_kind::computed)
        value = build_.clamped(value, place.tensor, axis);
    }
    if (place.padded()) place.fill = (*this)(place.fill);
    if (gains_padding) place.fill = build_.constant(load.result, {});
    return build_.load(place);
  }

  // An index that it binds is renamed if a value brings that in from outside.
  constexpr int replace_in_reduction(node reduction) {
    index_map inner = map_;
    inner.mapped &= reduction.indices;
    inner.unbounded &= reduction.indices;
    index_set incoming = 0;
    for (const int index : members{inner.mapped}) incoming |= build_.indices_of(inner.values[index]);
    for (const int index : members{reduction.bound & incoming}) {
      const int twin =
          build_.twin_of(index, incoming | reduction.bound | (reduction.indices & ~inner.mapped));
      inner.set(index, build_.index(twin), false);
      reduction.bound = (reduction.bound & ~only(index)) | only(twin);
    }
    reduction.written_as = {};
    return add_with_inputs(build_, build_.code(), reduction, substitution(build_, keeper_, inner));
  }

  gradient_workspace& build_;
  value_keeper& keeper_;
  index_map map_;
  int results_[max_nodes] = {};  // one more than each, or 0
};

}  // namespace lamina::detail
