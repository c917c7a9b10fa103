// Which extents are known at compile time, from the arguments' types and the layer's literals.
#pragma once

#include <cstdint>

#include <lamina/ir/arithmetic.hpp>

namespace lamina::detail::item {

// The extents of a call's tensors, or 0 for one that only the call will tell.
struct fixed_shapes {
  int of[max_arguments][max_rank];
  std::uint32_t arrays;  // the tensors that are passed as arrays, rather than as views
};

class fixed_extents {
 public:
  constexpr fixed_extents(const program& code, const fixed_shapes& shapes) : shapes_(shapes) {
    while (share_along_axes(code) || fold_given_extents(code)) {
    }
  }

  // These two give 0 unless the extent is fixed.
  constexpr int of_index(int index) const { return indices_[index]; }
  constexpr int of_axis(int tensor, int axis) const { return shapes_.of[tensor][axis]; }

  constexpr bool is_array(int tensor) const { return has(shapes_.arrays, tensor); }
  constexpr index_set fixed_indices() const { return fixed_; }

  // INT32_MAX if there are more, or an extent is not fixed.
  constexpr int points(index_set indices) const {
    if (!includes(fixed_, indices)) return INT32_MAX;
    std::int64_t total = 1;
    for (const int index : members{indices}) total = least(total * indices_[index], INT32_MAX);
    return static_cast<int>(total);
  }

  // An index for which two fixed extents differ, or none.
  constexpr int conflict() const { return conflict_; }

 private:
  struct folded {
    bool is_known;
    number value;
  };

  constexpr bool learn(int index, int extent) {
    if (extent == 0 || indices_[index] == extent) return false;
    if (has(fixed_, index)) return conflict_ = index, false;
    indices_[index] = extent;
    fixed_ |= only(index);
    return true;
  }

  constexpr bool share_along_axes(const program& code) {
    bool learnt = false;
    for (const access& place : code.accesses) {
      for (int axis = 0; axis < place.rank; ++axis) {
        if (!is_plain_axis(place, axis)) continue;
        const int index = code.nodes[place.axes[axis].value].symbol;
        int& extent = shapes_.of[place.tensor][axis];
        learnt = learn(index, extent) || learnt || (extent == 0 && has(fixed_, index));
        if (extent == 0) extent = indices_[index];
      }
    }
    return learnt;
  }

  constexpr bool fold_given_extents(const program& code) {
    folded values[max_nodes] = {};
    for (const int id : code.host_nodes) values[id] = fold(code, code.nodes[id], values);
    bool learnt = false;
    for (int index = 0; index < code.indices.size(); ++index) {
      if (code.indices[index].extent == none) continue;
      const auto [is_known, value] = values[code.indices[index].extent];
      if (is_known && value.integer > 0 && value.integer <= INT32_MAX)
        learnt = learn(index, static_cast<int>(value.integer)) || learnt;
    }
    return learnt;
  }

  constexpr folded fold(const program& code, const node& each, const folded* values) const {
    if (!each.uniform || is_float(each.result) || each.code == op::scalar) return {};
    if (each.code == op::constant) return {true, each.constant};
    if (is_leaf(each.code)) {
      const int extent =
          each.code == op::extent ? indices_[each.symbol] : shapes_.of[each.symbol][each.constant.integer];
      return {extent != 0, {extent, 0}};
    }
    number operands[3] = {};
    for (int position = 0; position < arity(each.code); ++position) {
      if (!values[each.operands[position]].is_known) return {};
      operands[position] = values[each.operands[position]].value;
    }
    return {true, evaluate(code, each, operands[0], operands[1], operands[2])};
  }

  fixed_shapes shapes_;
  int indices_[max_indices] = {};
  index_set fixed_ = 0;
  int conflict_ = none;
};

}  // namespace lamina::detail::item
