#pragma once

// How the tensor copy engine can bring a factor's tiles: from where the factor lies if its layout allows
// that, and otherwise from a prepared copy.

#include <cstddef>
#include <cstdint>

#include <lamina/opencl/patterns/contraction/problem.hpp>

namespace lamina::opencl::detail {

class copy_planner {
 public:
  // `lines` are the indices of the factor's side, and `inner` is the index that steps are blocks of.
  copy_planner(const stage_call& call, const factor& own, int leader, const index_order& lines, int inner)
      : call_(call),
        code_(call.layer_plan.code),
        value_(code_.nodes[own.core]),
        is_load_(value_.code == op::load && element_of(code_, value_.symbol) == own.storage),
        leader_(is_load_ ? value_.symbol : leader),
        element_bytes_(size_of(own.storage)),
        lines_(lines),
        inner_(inner) {}

  // It does not exist if there is no way.
  [[nodiscard]] operand_copy plan() const {
    index_set needed = only(inner_);
    for (const int index : lines_) needed |= only(index);
    if (!includes(value_.indices, needed) || leader_ == none) return {};
    for (const bool turned : {false, true}) {
      // The matrix units cannot turn bytes.
      if (turned && element_bytes_ == 1) break;
      if (const operand_copy copy = over_indices(turned); copy.exists() && indices_suit(copy)) return copy;
      if (const operand_copy copy = over_axes(turned); copy.exists() && axes_suit(copy)) return copy;
    }
    if (const operand_copy copy = over_indices(false); copy.exists() && !grows_if_prepared())
      return prepared(copy, operand_source::prepared_factor);
    const operand_copy copy = over_axes(false);
    const bool is_aligned =
        copy.exists() && place().axes[copy.axis(0).tensor_axis].kind == subscript_kind::bare;
    return is_aligned ? prepared(copy, operand_source::prepared_tensor) : operand_copy{};
  }

  // Of the values along an axis.
  [[nodiscard]] std::int64_t extent_of(const copy_axis& axis) const {
    return axis.tensor_axis == none ? call_.bound.extents[axis.index] : view().extents[axis.tensor_axis];
  }

 private:
  static constexpr int step_bytes = 128;
  static constexpr int longest_skip = 8;

  [[nodiscard]] const access& place() const { return code_.accesses[leader_]; }
  [[nodiscard]] const tensor_argument& view() const { return *call_.argument_of(leader_); }
  [[nodiscard]] bool never_pads() const {
    return !place().padded() || stays_inside(code_, call_.bound, leader_);
  }

  // The indices that move within one copy, in the order that the tile needs.
  [[nodiscard]] index_order boxed_indices(bool turned) const {
    index_order order{};
    if (turned) order.push_back(lines_[lines_.size() - 1]);
    order.push_back(static_cast<std::int8_t>(inner_));
    for (int level = lines_.size() - 1; level >= 0 && !turned; --level) {
      if (call_.bound.extents[lines_[level]] > 1) order.push_back(lines_[level]);
    }
    return order;
  }

  static void append(operand_copy& copy, int tensor_axis, int index, std::int64_t step) {
    copy.axes[static_cast<std::size_t>(copy.rank++)] = {static_cast<std::int8_t>(tensor_axis),
                                                        static_cast<std::int8_t>(index),
                                                        static_cast<std::int8_t>(step), 0};
  }

  // With an axis for each of the factor's indices.
  [[nodiscard]] operand_copy over_indices(bool turned) const {
    if (count_of(value_.indices) > most_copy_axes) return {};
    operand_copy copy{};
    copy.turned = turned;
    index_set others = value_.indices;
    for (const int index : boxed_indices(turned)) {
      append(copy, none, index, 1);
      others &= ~only(index);
    }
    for (const int index : members{others}) append(copy, none, index, 1);
    return copy;
  }

  [[nodiscard]] bool indices_suit(const operand_copy& copy) const {
    if (!is_load_ || !is_affine(place()) || !never_pads()) return false;
    const std::int64_t* strides = call_.bound.accesses[leader_].strides;
    for (const int index : members{value_.indices}) {
      if (call_.bound.extents[index] > 1 && strides[index] <= 0) return false;
    }
    const int first = copy.axis(0).index;
    return strides[first] == 1 && call_.alignment(leader_, only(first)) >= chunk_bytes;
  }

  [[nodiscard]] bool pads_with_zeros() const {
    if (never_pads()) return true;
    const node& fill = code_.nodes[place().fill];
    if (fill.code != op::constant) return false;
    return is_float(fill.result) ? fill.constant.real == 0 && __builtin_signbit(fill.constant.real) == 0
                                 : fill.constant.integer == 0;
  }

  // The one axis whose subscript has the index, if that is affine. Otherwise none.
  [[nodiscard]] int axis_of(int index) const {
    int found = none;
    for (int axis = 0; axis < place().rank; ++axis) {
      if (!has(code_.nodes[place().axes[axis].value].indices, index)) continue;
      if (found != none || place().axes[axis].kind == subscript_kind::computed) return none;
      found = axis;
    }
    return found;
  }

  // With the axes of the factor's tensor, each of which may have one index of the box.
  [[nodiscard]] operand_copy over_axes(bool turned) const {
    if (!is_load_ || call_.argument_of(leader_) == nullptr || place().rank > most_copy_axes ||
        is_empty(view(), place().rank) || !pads_with_zeros())
      return {};
    operand_copy copy{};
    copy.turned = turned;
    index_set others = only(place().rank) - 1;
    for (const int index : boxed_indices(turned)) {
      const int axis = axis_of(index);
      if (axis == none || !has(others, axis) || view().strides[axis] == 0) return {};
      const std::int64_t step = call_.bound.accesses[leader_].strides[index] / view().strides[axis];
      if (step < 1 || step > (copy.rank == 0 ? 1 : longest_skip)) return {};
      if (index == inner_ && !depth_suits(axis, step)) return {};
      append(copy, axis, index, step);
      others &= ~only(axis);
    }
    for (const int axis : members{others}) append(copy, axis, none, 1);
    return copy;
  }

  // A last step that is not whole must find zeros beyond the index's end.
  [[nodiscard]] bool depth_suits(int axis, std::int64_t step) const {
    const std::int64_t extent = call_.bound.extents[inner_];
    const int values = step_bytes / element_bytes_;
    const bool ends_with_axis =
        place().axes[axis].kind == subscript_kind::bare && view().extents[axis] <= extent;
    return values * step <= longest_copy_box && (extent % values == 0 || ends_with_axis);
  }

  [[nodiscard]] bool axes_suit(const operand_copy& copy) const {
    for (int position = 1; position < copy.rank; ++position) {
      const int axis = copy.axis(position).tensor_axis;
      const std::int64_t bytes = view().strides[axis] * element_bytes_;
      if (view().extents[axis] > 1 && (bytes <= 0 || bytes % chunk_bytes != 0)) return false;
    }
    const copy_axis& first = copy.axis(0);
    return view().strides[first.tensor_axis] == 1 && view().address % chunk_bytes == 0 &&
           call_.alignment(leader_, only(first.index)) >= chunk_bytes;
  }

  // Whether the factor has several times the values of its tensor, as a window or a packed field does.
  [[nodiscard]] bool grows_if_prepared() const {
    const index_set depth = call_.step.contraction.depth;
    for (int axis = 0; axis < place().rank; ++axis) {
      index_set moving = 0;
      for (const int index : members{code_.nodes[place().axes[axis].value].indices})
        moving |= call_.bound.extents[index] > 1 ? only(index) : 0;
      if ((moving & depth) != 0 && (moving & ~depth & ~call_.step.contraction.batch) != 0) return true;
    }
    for (const int index : members{place().indices & depth}) {
      if (motion_along(code_, place(), index, 1).divisor > 1) return true;
    }
    return false;
  }

  // The copy keeps the order that the other axes have in memory.
  [[nodiscard]] operand_copy prepared(operand_copy copy, operand_source source) const {
    const auto distance = [&](int position) {
      const copy_axis& axis = copy.axis(position);
      if (axis.tensor_axis == none) return call_.distance(leader_, axis.index);
      return extent_of(axis) > 1 ? magnitude(view().strides[axis.tensor_axis]) : INT64_MAX;
    };
    copy.source = source;
    copy.made_along_depth = true;
    for (int position = 1; position < copy.rank; ++position) {
      if (distance(position) < distance(0)) copy.made_along_depth = false;
      for (int other = 1; other < copy.rank; ++other) {
        if (distance(other) > distance(position) ||
            (distance(other) == distance(position) && other > position))
          ++copy.axes[static_cast<std::size_t>(position)].order;
      }
    }
    return copy;
  }

  const stage_call& call_;
  const program& code_;
  const node& value_;
  bool is_load_;
  // The factor's own access, or the one that brings most of its side's data.
  int leader_;
  int element_bytes_;
  const index_order& lines_;
  int inner_;
};

}  // namespace lamina::opencl::detail
