#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <lamina/views/layout.hpp>
#include <lamina/views/mdspan.hpp>

namespace lamina {

// Elements in host memory, which the view does not own. Made by lamina::view.
template <class T, int Rank>
class host_view : public detail::view_operations<host_view<T, Rank>, Rank> {
  using operations = detail::view_operations<host_view, Rank>;
  friend operations;

 public:
  using element_type = T;

  constexpr host_view() = default;
  [[gnu::always_inline]] LAMINA_HOST_DEVICE constexpr host_view(T* memory, const detail::layout<Rank>& places)
      : operations(places), memory_(memory) {}

  template <class Writable>
    requires(std::is_same_v<const Writable, T> && !std::is_const_v<Writable>)
  constexpr host_view(const host_view<Writable, Rank>& other)
      : host_view(other.data() - layout_of(other).offset, layout_of(other)) {}

  // The element at subscripts 0.
  [[gnu::always_inline]] LAMINA_HOST_DEVICE constexpr T* data() const {
    return memory_ + layout_of(*this).offset;
  }

  // Unchecked.
  template <class... Subscripts>
    requires(sizeof...(Subscripts) == Rank)
  LAMINA_HOST_DEVICE constexpr T& operator()(Subscripts... subscripts) const {
    [[maybe_unused]] int axis = 0;
    std::int64_t position = 0;
    ((position += static_cast<std::int64_t>(subscripts) * layout_of(*this).strides[axis++]), ...);
    return data()[position];
  }

 private:
  template <int NewRank>
  constexpr host_view<T, NewRank> with(const detail::layout<NewRank>& places) const {
    return {memory_, places};
  }

  T* memory_ = nullptr;
};

namespace detail {

// std::vector, std::array, std::span and their like: not a Kokkos::View, whose elements may be strided.
template <class T>
concept contiguous = requires(T& container) {
  requires std::is_pointer_v<decltype(container.data())>;
  container.size();
  container.begin();
};

template <class T>
using element_of_container = std::remove_pointer_t<decltype(std::declval<T&>().data())>;

// A temporary std::span may be viewed, as its elements outlive it; a temporary std::vector may not.
template <class T>
concept borrowed_container =
    contiguous<std::remove_reference_t<T>> &&
    (std::is_lvalue_reference_v<T> || std::is_same_v<element_of_container<T>, element_of_container<const T>>);

}  // namespace detail

// Extents and strides count elements. Without strides a view is row-major.
template <class T, std::size_t Rank>
[[gnu::always_inline]] LAMINA_HOST_DEVICE constexpr host_view<T, Rank> view(
    T* data, const detail::extents_list<Rank>& extents) {
  return {data, detail::layout<Rank>::of(extents)};
}

template <class T, std::size_t Rank>
[[gnu::always_inline]] LAMINA_HOST_DEVICE constexpr host_view<T, Rank> view(
    T* data, const detail::extents_list<Rank>& extents, const detail::extents_list<Rank>& strides) {
  return {data, detail::layout<Rank>::of(extents, strides)};
}

// Extents from an array, where their number depends on a template argument.
template <class T, class Integer, std::size_t Rank>
  requires std::is_integral_v<Integer>
constexpr host_view<T, Rank> view(T* data, const std::array<Integer, Rank>& extents) {
  return {data, detail::layout<Rank>::of(extents.data())};
}

template <class T, class Integer, std::size_t Rank>
  requires std::is_integral_v<Integer>
constexpr host_view<T, Rank> view(T* data, const std::array<Integer, Rank>& extents,
                                  const std::array<Integer, Rank>& strides) {
  return {data, detail::layout<Rank>::of(extents.data(), strides.data())};
}

// One element, as a tensor of rank 0: `view(&total)` or `view(&total, {})`.
template <class T>
LAMINA_HOST_DEVICE constexpr host_view<T, 0> view(T* const& element, detail::no_extents /*extents*/ = {}) {
  return {element, {}};
}

// A container as a tensor of rank 1.
template <detail::borrowed_container Container>
constexpr auto view(Container&& container) {
  return lamina::view(container.data(), {container.size()});
}

// The first elements of a container, row-major. It fails if there are too few.
template <detail::borrowed_container Container, std::size_t Rank>
constexpr status_or<host_view<detail::element_of_container<Container>, Rank>> try_view(
    Container&& container, const detail::extents_list<Rank>& extents) {
  const auto result = lamina::view(container.data(), extents);
  const auto available = static_cast<std::int64_t>(container.size());
  const status_or<std::int64_t> needed = result.try_size();
  LAMINA_TRY(needed);
  if (*needed <= available) return result;
  return detail::failure("view",
                         {"the extents need ", *needed, " elements, but the container has ", available});
}

template <detail::borrowed_container Container, std::size_t Rank>
LAMINA_RAISES constexpr auto view(Container&& container, const detail::extents_list<Rank>& extents) {
  return lamina::try_view(container, extents).value();
}

namespace detail {

template <class Span>
using view_for_mdspan = host_view<element_of_mdspan<Span>, static_cast<int>(Span::rank())>;

// Precondition: check_mdspan accepts it.
template <mdspan_like Span>
constexpr view_for_mdspan<Span> view_of_mdspan(const Span& span) {
  static_assert(
      holds_plain_elements<Span>,
      "this mdspan's accessor does not refer to plain elements behind a pointer: pass a copy of them");
  static_assert(has_strides<Span>, "this mdspan's layout has no strides: pass a strided copy of it");
  static_assert(!is_beyond_the_host<Span>,
                "this View or mdspan is in memory that the host cannot reach: pass a host mirror of it");
  if constexpr (holds_plain_elements<Span> && has_strides<Span>) {
    return {detail::memory_of_mdspan(span),
            detail::layout_of_mdspan(span, std::make_index_sequence<Span::rank()>{})};
  } else {
    return {};
  }
}

}  // namespace detail

// Anything with std::mdspan's data_handle, rank, extent and stride.
template <detail::mdspan_like Span>
constexpr status_or<detail::view_for_mdspan<Span>> try_view(const Span& span) {
  LAMINA_TRY(detail::check_mdspan(span));
  return detail::view_of_mdspan(span);
}

template <detail::mdspan_like Span>
LAMINA_RAISES constexpr detail::view_for_mdspan<Span> view(const Span& span) {
  return lamina::try_view(span).value();
}

namespace detail {

// The elements of a Kokkos::View, whether or not the host can reach them.
template <class View>
host_view<typename View::value_type, View::rank> view_of_kokkos_view(const View& source) {
  constexpr int rank = View::rank;
  layout<rank> places{};
  if constexpr (rank > 0) {
    for (int axis = 0; axis < rank; ++axis) {
      places.extents[axis] = static_cast<std::int64_t>(source.extent(axis));
      places.strides[axis] = static_cast<std::int64_t>(source.stride(axis));
    }
  }
  return {source.data(), places};
}

// How gather reads host views.
struct host_memory {
  template <class View>
  struct traits {
    using element = void;
  };

  template <class T, int Rank>
  struct traits<host_view<T, Rank>> {
    using element = T;
    static constexpr int rank = Rank;

    [[gnu::always_inline]] static tensor_argument describe(const host_view<T, Rank>& source) {
      tensor_argument argument;
      argument.data = const_cast<std::remove_const_t<T>*>(source.data());
      argument.offset = 0;
      argument.allocation = nullptr;
      argument.address = reinterpret_cast<std::intptr_t>(argument.data);
      argument.packed = nullptr;
      layout_of(source).describe(argument);
      return argument;
    }
  };
};

}  // namespace detail
}  // namespace lamina
