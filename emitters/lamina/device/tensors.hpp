// What a work-item takes as a tensor. Each `tensor_traits` has:
//   element           const if it is read-only
//   rank
//   fixed_extent      of an axis, or 0 unless the type tells
//   extent<Axis>, at  which device code may call
//   on_host           the same elements as a host_view, which is only for checking them
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <lamina/device/operations.hpp>
#include <lamina/expr/bundle.hpp>
#include <lamina/views/view.hpp>

namespace lamina::detail::item {

template <class T>
struct tensor_traits {
  using element = void;
};

template <class T>
concept is_tensor = !std::is_void_v<typename tensor_traits<T>::element>;

// A variable is a tensor of rank 0.
template <class T>
  requires(type_of<T> != type::none)
struct tensor_traits<T> {
  using element = T;
  static constexpr int rank = 0;

  static constexpr int fixed_extent(int /*axis*/) { return 0; }
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): an argument outlives its call.
  LAMINA_ITEM_INLINE static T& at(T& value) { return value; }
  static host_view<T, 0> on_host(T& value) { return lamina::view(&value); }
};

// `Count` parts in a row, which are all that `Array` holds.
template <class Array, class Part, int Count>
struct array_traits {
  using element = typename tensor_traits<Part>::element;
  static constexpr int rank = tensor_traits<Part>::rank + 1;

  static constexpr int fixed_extent(int axis) {
    return axis == 0 ? Count : tensor_traits<Part>::fixed_extent(axis - 1);
  }

  // Not through std::array's members, which device code may not call.
  template <class... Rest>
  LAMINA_ITEM_INLINE static element& at(Array& array, int first, Rest... rest) {
    if constexpr (std::is_array_v<Array>) {
      return tensor_traits<Part>::at(array[first], rest...);
    } else {
      return tensor_traits<Part>::at(reinterpret_cast<Part*>(&array)[first], rest...);
    }
  }

  static host_view<element, rank> on_host(Array& array) {
    int extents[rank];
    for (int axis = 0; axis < rank; ++axis) extents[axis] = fixed_extent(axis);
    return {reinterpret_cast<element*>(&array), layout<rank>::of(extents)};
  }
};

// An element, or an array of them, rather than a view.
template <class T>
concept nests_elements = is_tensor<T> && (type_of<T> != type::none || std::is_aggregate_v<T>);

template <nests_elements Part, std::size_t Count>
struct tensor_traits<Part[Count]> : array_traits<Part[Count], Part, Count> {};

template <class Array>
using part_of =
    std::conditional_t<std::is_const_v<Array>, const typename Array::value_type, typename Array::value_type>;

// std::array, Kokkos::Array and their like.
template <class Array>
  requires std::is_aggregate_v<Array> && nests_elements<part_of<Array>> &&
           (Array{}.size() * sizeof(part_of<Array>) == sizeof(Array))
struct tensor_traits<Array> : array_traits<Array, part_of<Array>, sizeof(Array) / sizeof(part_of<Array>)> {};

template <class T, int Rank>
struct tensor_traits<const host_view<T, Rank>> {
  using element = T;
  static constexpr int rank = Rank;

  static constexpr int fixed_extent(int /*axis*/) { return 0; }

  template <int Axis>
  LAMINA_ITEM_INLINE static int extent(const host_view<T, Rank>& view) {
    return static_cast<int>(layout_of(view).extents[Axis]);
  }
  template <class... Subscripts>
  LAMINA_ITEM_INLINE static T& at(const host_view<T, Rank>& view, Subscripts... subscripts) {
    return view(subscripts...);
  }
  static host_view<T, Rank> on_host(const host_view<T, Rank>& view) { return view; }
};

template <class T, int Rank>
struct tensor_traits<host_view<T, Rank>> : tensor_traits<const host_view<T, Rank>> {};

// A View's own subscripting knows its layout at compile time.
template <kokkos_view View>
struct tensor_traits<View> {
  using element = typename View::value_type;
  static constexpr int rank = View::rank;

  static_assert(std::is_const_v<element> || std::is_reference_v<typename View::reference_type>,
                "a layer's additions are not atomic: pass a View without that trait");

  // Kokkos has two marks for an extent that is not fixed, 0 and the greatest size_t.
  static constexpr int fixed_extent(int axis) {
    return View::static_extent(axis) <= INT32_MAX ? static_cast<int>(View::static_extent(axis)) : 0;
  }

  template <int Axis>
  LAMINA_ITEM_INLINE static int extent(const View& view) {
    return static_cast<int>(view.extent(Axis));
  }
  template <class... Subscripts>
  LAMINA_ITEM_INLINE static decltype(auto) at(const View& view, Subscripts... subscripts) {
    return view(subscripts...);
  }

  static host_view<element, rank> on_host(const View& view) { return detail::view_of_kokkos_view(view); }
};

}  // namespace lamina::detail::item
