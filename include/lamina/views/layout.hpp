#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <lamina/ir/arguments.hpp>
#include <lamina/support/error.hpp>
#include <lamina/support/host_device.hpp>
#include <lamina/support/integers.hpp>

namespace lamina::detail {

// Lets one pair of braces hold integers of different types. `const any_integer (&)[Rank]` deduces the rank.
struct any_integer {
  std::int64_t value;

  template <class T>
    requires std::is_integral_v<T>
  [[gnu::always_inline]] LAMINA_HOST_DEVICE constexpr any_integer(T integer)
      : value(static_cast<std::int64_t>(integer)) {}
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
  [[gnu::always_inline]] LAMINA_HOST_DEVICE static constexpr layout of(const Integer* new_extents,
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

  constexpr status_or<std::int64_t> size() const {
    std::int64_t count = 1;
    for (int axis = 0; axis < Rank; ++axis) {
      if (extents[axis] < 0 || product_overflows(count, extents[axis], count)) {
        return failure("view",
                       {"the extent ", extents[axis], " on axis ", axis, " is negative or too large"});
      }
    }
    return count;
  }

  constexpr status check_axis(int axis) const {
    if (axis < 0 || axis >= Rank)
      return failure("view", {"there is no axis ", axis, " in a view of rank ", Rank});
    return {};
  }

  constexpr status_or<layout> slice(int axis, std::int64_t begin, std::int64_t end, std::int64_t step) const {
    LAMINA_TRY(check_axis(axis));
    if (begin < 0 || begin > end || end > extents[axis] || step < 1) {
      return failure("slice", {begin, " to ", end, " by ", step, " is not a forward range within the ",
                               extents[axis], " elements of axis ", axis});
    }
    layout result = *this;
    result.extents[axis] = begin == end ? 0 : (end - begin - 1) / step + 1;
    if (begin < end) result.offset += begin * strides[axis];
    if (result.extents[axis] > 1) result.strides[axis] *= step;
    return result;
  }

  template <int NewRank = Rank - 1>
  constexpr status_or<layout<NewRank>> at(int axis, std::int64_t position) const {
    LAMINA_TRY(check_axis(axis));
    if (position < 0 || position >= extents[axis]) {
      return failure("at", {position, " is not within the ", extents[axis], " elements of axis ", axis});
    }
    layout<NewRank> result;
    result.offset = offset + position * strides[axis];
    for (int kept = 0; kept < Rank - 1; ++kept) {
      result.extents[kept] = extents[kept < axis ? kept : kept + 1];
      result.strides[kept] = strides[kept < axis ? kept : kept + 1];
    }
    return result;
  }

  constexpr status_or<layout> permute(const any_integer* order) const {
    layout result = *this;
    index_set seen = 0;
    for (int axis = 0; axis < Rank; ++axis) {
      const std::int64_t from = order[axis].value;
      if (from < 0 || from >= Rank || has(seen, static_cast<int>(from))) {
        return failure("permute", {"the order must name each axis from 0 to ", Rank - 1, " once"});
      }
      seen |= only(static_cast<int>(from));
      result.extents[axis] = extents[from];
      result.strides[axis] = strides[from];
    }
    return result;
  }

  // Each new axis takes its elements from a run of old ones, which has to be evenly spaced.
  template <int NewRank>
  constexpr status_or<layout<NewRank>> reshape(const any_integer* new_extents) const {
    auto result = layout<NewRank>::of(new_extents);
    result.offset = offset;
    const status_or<std::int64_t> wanted = result.size(), held = size();
    LAMINA_TRY(wanted);
    LAMINA_TRY(held);
    if (*wanted != *held) return failure("reshape", {"the view has ", *held, " elements, not ", *wanted});
    if (*held == 0) return result;
    int old_axis = Rank;
    std::int64_t run = 1;
    std::int64_t stride = 1;
    for (int axis = NewRank - 1; axis >= 0; --axis) {
      while (run % result.extents[axis] != 0) {
        if (extents[--old_axis] == 1) continue;
        if (run == 1) stride = strides[old_axis];
        if (strides[old_axis] != run * stride)
          return failure("reshape", {"the view's strides allow this shape only as a copy"});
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

  constexpr status_or<std::int64_t> try_extent(int axis) const {
    LAMINA_TRY(layout_.check_axis(axis));
    return layout_.extents[axis];
  }

  constexpr status_or<std::int64_t> try_stride(int axis) const {
    LAMINA_TRY(layout_.check_axis(axis));
    return layout_.strides[axis];
  }

  constexpr status_or<std::int64_t> try_size() const { return layout_.size(); }

  // Positions begin, begin + step, ... below end, along one axis.
  constexpr status_or<View> try_slice(int axis, any_integer begin, any_integer end,
                                      any_integer step = 1) const {
    return rearranged(layout_.slice(axis, begin.value, end.value, step.value));
  }

  // One position along an axis, which is dropped.
  constexpr auto try_at(int axis, any_integer position) const
    requires(Rank > 0)
  {
    return rearranged(layout_.at(axis, position.value));
  }

  // Axis k of the result is axis order[k] of this view.
  template <std::size_t Count>
    requires(Count == Rank)
  constexpr status_or<View> try_permute(const extents_list<Count>& order) const {
    return rearranged(layout_.permute(order));
  }

  // The same elements in the same order. It fails if that would need a copy.
  template <std::size_t NewRank>
  constexpr auto try_reshape(const extents_list<NewRank>& extents) const {
    return rearranged(layout_.template reshape<NewRank>(extents));
  }

  LAMINA_RAISES constexpr std::int64_t extent(int axis) const { return try_extent(axis).value(); }
  LAMINA_RAISES constexpr std::int64_t stride(int axis) const { return try_stride(axis).value(); }
  LAMINA_RAISES constexpr std::int64_t size() const { return try_size().value(); }

  LAMINA_RAISES constexpr View slice(int axis, any_integer begin, any_integer end,
                                     any_integer step = 1) const {
    return try_slice(axis, begin, end, step).value();
  }

  LAMINA_RAISES constexpr auto at(int axis, any_integer position) const
    requires(Rank > 0)
  {
    return try_at(axis, position).value();
  }

  template <std::size_t Count>
    requires(Count == Rank)
  LAMINA_RAISES constexpr View permute(const extents_list<Count>& order) const {
    return try_permute(order).value();
  }

  template <std::size_t NewRank>
  LAMINA_RAISES constexpr auto reshape(const extents_list<NewRank>& extents) const {
    return try_reshape(extents).value();
  }

  [[gnu::always_inline]] LAMINA_HOST_DEVICE friend constexpr const layout<Rank>& layout_of(
      const view_operations& view) {
    return view.layout_;
  }

 protected:
  constexpr view_operations() = default;
  [[gnu::always_inline]] LAMINA_HOST_DEVICE constexpr explicit view_operations(const layout<Rank>& places)
      : layout_(places) {}

 private:
  template <int NewRank>
  [[gnu::always_inline]] constexpr auto rearranged(const status_or<layout<NewRank>>& places) const {
    const View& self = static_cast<const View&>(*this);
    using made = status_or<decltype(self.with(*places))>;
    return places.ok() ? made(self.with(*places)) : made(places);
  }

  layout<Rank> layout_;
};

}  // namespace lamina::detail
