#pragma once

namespace lamina::layers::detail {

// A negative axis counts from the end.
template <int Rank, int Axis>
inline constexpr int axis_of = [] {
  static_assert(-Rank <= Axis && Axis < Rank, "the axis must be from -Rank to Rank - 1");
  return Axis < 0 ? Axis + Rank : Axis;
}();

}  // namespace lamina::layers::detail
