#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <lamina/ir/arguments.hpp>
#include <lamina/support/error.hpp>

namespace lamina::detail {

// Lets one pair of braces hold integers of different types. `const any_integer (&)[Rank]` deduces the rank.
struct any_integer {
  std::int64_t value;

  template <class T>
    requires std::is_integral_v<T>
  [[gnu::always_inline]] constexpr any_integer(T integer) : value(static_cast<std::int64_t>(integer)) {}
};

template <std::size_t Rank>
using extents_list = any_integer[Rank];

// The braces of a view of rank 0.
struct no_extents {};

// Where a view's elements are, in elements from its memory's start, whatever that memory is.
template <int Rank>
struct layout {
  static_assert(Rank >= 0 && Rank <= max_rank, "a view has a rank from 0 to 6");

  std::int64_t offset = 0;
  std::int64_t extents[Rank > 0 ? Rank : 1] = {};
  std::int64_t strides[Rank > 0 ? Rank : 1] = {};

  // Not an aggregate: `host_view<float, 2>(data, {2, 3})` would compile, with 2 as its offset.
  constexpr layout() = default;

  // Row-major without strides. Sizes that overflow wrap here, and are refused when the view is used.
  template <class Integer>
  [[gnu::always_inline]] static constexpr layout of(const Integer* new_extents,
                                                    const Integer* new_strides = nullptr) {
    layout result;
    std::uint64_t inner = 1;
    for (int axis = Rank - 1; axis >= 0; --axis) {
      result.extents[axis] = any_integer(new_extents[axis]).value;
      result.strides[axis] =
          new_strides != nullptr ? any_integer(new_strides[axis]).value : static_cast<std::int64_t>(inner);
      inner *= static_cast<std::uint64_t>(result.extents[axis]);
    }
    return result;
  }

  [[gnu::always_inline]] constexpr void describe(tensor_argument& argument) const {
    for (int axis = 0; axis < Rank; ++axis) {
      argument.extents[axis] = extents[axis];
      argument.strides[axis] = strides[axis];
    }
  }

  constexpr std::int64_t size() const {
    std::int64_t count = 1;
    for (int axis = 0; axis < Rank; ++axis) {
      if (extents[axis] < 0 || __builtin_mul_overflow(count, extents[axis], &count)) {
        fail("view", {"the extent ", extents[axis], " on axis ", axis, " is negative or too large"});
      }
    }
    return count;
  }

  constexpr int checked(int axis) const {
    if (axis < 0 || axis >= Rank) fail("view", {"there is no axis ", axis, " in a view of rank ", Rank});
    return axis;
  }

  constexpr layout slice(int axis, std::int64_t begin, std::int64_t end, std::int64_t step) const {
    if (begin < 0 || begin > end || end > extents[checked(axis)] || step < 1) {
      fail("slice", {begin, " to ", end, " by ", step, " is not a forward range within the ",
                     extents[checked(axis)], " elements of axis ", axis});
    }
    layout result = *this;
    result.extents[axis] = begin == end ? 0 : (end - begin - 1) / step + 1;
    if (begin < end) result.offset += begin * strides[axis];
    if (result.extents[axis] > 1) result.strides[axis] *= step;
    return result;
  }

  constexpr auto at(int axis, std::int64_t position) const {
    if (position < 0 || position >= extents[checked(axis)]) {
      fail("at", {position, " is not within the ", extents[checked(axis)], " elements of axis ", axis});
    }
    layout<Rank - 1> result;
    result.offset = offset + position * strides[axis];
    for (int kept = 0; kept < Rank - 1; ++kept) {
      result.extents[kept] = extents[kept < axis ? kept : kept + 1];
      result.strides[kept] = strides[kept < axis ? kept : kept + 1];
    }
    return result;
  }

  constexpr layout permute(const any_integer* order) const {
    layout result = *this;
    index_set seen = 0;
    for (int axis = 0; axis < Rank; ++axis) {
      const std::int64_t from = order[axis].value;
      if (from < 0 || from >= Rank || has(seen, static_cast<int>(from))) {
        fail("permute", {"the order must name each axis from 0 to ", Rank - 1, " once"});
      }
      seen |= only(static_cast<int>(from));
      result.extents[axis] = extents[from];
      result.strides[axis] = strides[from];
    }
    return result;
  }

  // Each new axis takes its elements from a run of old ones, which has to be evenly spaced.
  template <int NewRank>
  constexpr layout<NewRank> reshape(const any_integer* new_extents) const {
    auto result = layout<NewRank>::of(new_extents);
    result.offset = offset;
    if (result.size() != size()) fail("reshape", {"the view has ", size(), " elements, not ", result.size()});
    if (size() == 0) return result;
    int old_axis = Rank;
    std::int64_t run = 1;
    std::int64_t stride = 1;
    for (int axis = NewRank - 1; axis >= 0; --axis) {
      while (run % result.extents[axis] != 0) {
        if (extents[--old_axis] == 1) continue;
        if (run == 1) stride = strides[old_axis];
        if (strides[old_axis] != run * stride)
          fail("reshape", {"the view's strides allow this shape only as a copy"});
        run *= extents[old_axis];
      }
      result.strides[axis] = stride;
      stride *= result.extents[axis];
      run /= result.extents[axis];
    }
    return result;
  }
};

// What all views can do. `View<T, Rank>` derives from this, and has a function `with(layout)` that gives the
// view of the same memory with another layout.
template <class View, int Rank>
class view_operations {
 public:
  static constexpr int rank = Rank;

  constexpr std::int64_t extent(int axis) const { return layout_.extents[layout_.checked(axis)]; }
  constexpr std::int64_t stride(int axis) const { return layout_.strides[layout_.checked(axis)]; }
  constexpr std::int64_t size() const { return layout_.size(); }

  // Positions begin, begin + step, ... below end, along one axis.
  constexpr View slice(int axis, any_integer begin, any_integer end, any_integer step = 1) const {
    return rearranged(layout_.slice(axis, begin.value, end.value, step.value));
  }

  // One position along an axis, which is dropped.
  constexpr auto at(int axis, any_integer position) const
    requires(Rank > 0)
  {
    return rearranged(layout_.at(axis, position.value));
  }

  // Axis k of the result is axis order[k] of this view.
  template <std::size_t Count>
    requires(Count == Rank)
  constexpr View permute(const extents_list<Count>& order) const {
    return rearranged(layout_.permute(order));
  }

  // The same elements in the same order. Throws lamina::error if that would need a copy.
  template <std::size_t NewRank>
  constexpr auto reshape(const extents_list<NewRank>& extents) const {
    return rearranged(layout_.template reshape<NewRank>(extents));
  }

  [[gnu::always_inline]] friend constexpr const layout<Rank>& layout_of(const view_operations& view) {
    return view.layout_;
  }

 protected:
  constexpr view_operations() = default;
  [[gnu::always_inline]] constexpr explicit view_operations(const layout<Rank>& places) : layout_(places) {}

 private:
  template <int NewRank>
  constexpr auto rearranged(const layout<NewRank>& places) const {
    return static_cast<const View&>(*this).with(places);
  }

  layout<Rank> layout_;
};

}  // namespace lamina::detail
