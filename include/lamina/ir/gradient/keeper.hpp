// Puts values into kept tensors, so that they are computed once and can be read at any subscripts.
#pragma once

#include <lamina/ir/gradient/workspace.hpp>

namespace lamina::detail {

// A node, and the load that can stand for it anywhere.
struct kept_value {
  int value;
  int load;
};

using kept_values = fixed_vector<kept_value, max_stores>;

class value_keeper {
 public:
  constexpr explicit value_keeper(gradient_workspace& build) : build_(build), code_(build.code()) {}

  constexpr const kept_values& shared() const { return shared_; }

  // It leaves room for the outputs' stores.
  constexpr bool can_keep(int id) const {
    return count_of(build_.indices_of(id)) <= max_rank && build_[id].result != type::boolean &&
           code_.stores.size() < max_stores - max_outputs && !code_.tensors.full();
  }

  // Whether a tensor over these indices is no larger than one of the layer's own.
  constexpr bool is_small(index_set indices) const { return covering_access(indices) != none; }

  // Returns a load of the value. The two indices in `swapped`, if any, trade their axes.
  constexpr int keep(int id, index_set swapped = 0) {
    if (build_[id].code == op::load && is_kept(code_, build_[id].symbol)) return id;
    for (const kept_value& each : all_) {
      if (each.value == id) return each.load;
    }
    if (!can_keep(id))
      build_.report(mistake_kind::too_large, "16 values of up to 6 indices that a gradient keeps");
    if (build_.failed()) return id;
    const node value = build_[id];
    const bool rounds = value.code == op::narrow && is_float(value.result);
    access place = place_over(value.indices, value.code == op::load ? value.symbol : none);
    for (int axis = 0; axis < place.rank; ++axis) {
      const index_set own = build_.indices_of(place.axes[axis].value);
      if ((own & swapped) != 0) place.axes[axis].value = build_.index(*members{swapped & ~own});
    }
    place.tensor = code_.tensors.push_back({"", is_float(value.result) ? value.storage : value.result,
                                            role::kept, place.rank, value.indices, 0});
    const int target = build_.add_access(place);
    code_.stores.push_back({target, rounds ? value.operands[0] : id, store_mode::write});
    const int load = build_.load(place);
    all_.push_back({id, load});
    return load;
  }

  // The same, and every other use of the value is to read it too, rounded if it is.
  constexpr int share(int id) {
    const int count = all_.size(), load = keep(id);
    if (all_.size() > count) shared_.push_back({code_.stores[code_.stores.size() - 1].value, load});
    return load;
  }

 private:
  constexpr int covering_access(index_set indices) const {
    for (int id = 0; id < code_.accesses.size(); ++id) {
      const access& place = code_.accesses[id];
      bool covers = code_.tensors[place.tensor].is_argument() && includes(place.indices, indices);
      for (int axis = 0; covers && axis < place.rank; ++axis) {
        const index_set own = build_.indices_of(place.axes[axis].value) & indices;
        covers = own == 0 || (count_of(own) == 1 && place.axes[axis].kind != subscript_kind::computed);
      }
      if (covers) return id;
    }
    return none;
  }

  // With the axes in the order of the access `model`; if that is none, of one that the layer has.
  constexpr access place_over(index_set indices, int model) {
    access place{0, 0, none, 0, {}};
    if (model == none) model = covering_access(indices);
    for (int id = 0; id < code_.accesses.size() && model == none; ++id) {
      if (includes(code_.accesses[id].indices, indices)) model = id;
    }
    const auto append = [&](index_set next) {
      for (const int symbol : members{next}) place.axes[place.rank++].value = build_.index(symbol);
      indices &= ~next;
    };
    for (int axis = 0; model != none && axis < code_.accesses[model].rank; ++axis)
      append(build_.indices_of(code_.accesses[model].axes[axis].value) & indices);
    append(indices);
    return place;
  }

  gradient_workspace& build_;
  program& code_;
  kept_values all_{};
  kept_values shared_{};
};

}  // namespace lamina::detail
