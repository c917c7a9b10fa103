#pragma once

// What Lamina asks of a type that is shaped like std::mdspan.

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <lamina/views/layout.hpp>

// Defined wherever an accessor names one of Kokkos's memory spaces, and not needed anywhere else.
// NOLINTBEGIN(readability-identifier-naming)
namespace Kokkos {
class HostSpace;
template <class AccessSpace, class MemorySpace>
struct SpaceAccessibility;
}  // namespace Kokkos
// NOLINTEND(readability-identifier-naming)

namespace lamina::detail {

template <class Span>
using handle_of_mdspan = std::remove_cvref_t<decltype(std::declval<const Span&>().data_handle())>;

template <class Span>
concept has_accessor = requires {
  typename Span::accessor_type::element_type;
  typename Span::accessor_type::reference;
};

template <class Span>
concept mdspan_like = requires(const Span& span) {
  requires std::is_pointer_v<handle_of_mdspan<Span>> || has_accessor<Span>;
  std::integral_constant<int, static_cast<int>(Span::rank())>{};
  span.extent(0);
};

template <mdspan_like Span>
struct mdspan_element : std::remove_pointer<handle_of_mdspan<Span>> {};
template <mdspan_like Span>
  requires has_accessor<Span>
struct mdspan_element<Span> : std::type_identity<typename Span::accessor_type::element_type> {};

template <class Span>
using element_of_mdspan = typename mdspan_element<Span>::type;

template <class Span>
concept handle_converts_to_pointer =
    requires(const Span& span) { static_cast<element_of_mdspan<Span>*>(span.data_handle()); };

template <class Span>
concept handle_is_smart_pointer = requires(const Span& span) {
  requires std::is_convertible_v<decltype(span.data_handle().get()), element_of_mdspan<Span>*>;
};

template <class Span>
concept refers_to_elements =
    std::is_same_v<typename Span::accessor_type::reference, element_of_mdspan<Span>&>;

template <class Span>
concept refers_to_elements_atomically =
    requires(typename Span::accessor_type::reference element) { element.exchange(element.load()); };

// Any other accessor may scale, decode or fetch a value, so that the memory does not hold what it shows.
template <class Span>
concept holds_plain_elements =
    (handle_converts_to_pointer<Span> || handle_is_smart_pointer<Span>) &&
    (!has_accessor<Span> || refers_to_elements<Span> || refers_to_elements_atomically<Span>);

template <class Span>
concept is_beyond_the_host = requires {
  typename Span::accessor_type::memory_space::execution_space;
  requires !Kokkos::SpaceAccessibility<Kokkos::HostSpace,
                                       typename Span::accessor_type::memory_space>::accessible;
};

template <class Span>
concept has_mapping = requires(const Span& span) { span.mapping().is_strided(); };

// std::mdspan declares `stride` whatever its layout, so the mapping decides.
template <class Span>
concept has_strides = Span::rank() == 0 || (has_mapping<Span> ? requires(const Span& span) {
                        span.mapping().stride(0);
                      } : requires(const Span& span) { span.stride(0); });

template <holds_plain_elements Span>
constexpr element_of_mdspan<Span>* memory_of_mdspan(const Span& span) {
  if constexpr (handle_converts_to_pointer<Span>) {
    return static_cast<element_of_mdspan<Span>*>(span.data_handle());
  } else {
    return span.data_handle().get();
  }
}

template <mdspan_like Span>
constexpr status check_mdspan([[maybe_unused]] const Span& span) {
  if constexpr (has_mapping<Span>) {
    if (!span.mapping().is_strided())
      return failure("view", {"the mdspan's layout has no strides at these extents"});
  }
  return {};
}

// Precondition: check_mdspan accepts it.
template <has_strides Span, std::size_t... Axes>
constexpr auto layout_of_mdspan(const Span& span, std::index_sequence<Axes...> /*axes*/) {
  layout<sizeof...(Axes)> places;
  ((places.extents[Axes] = static_cast<std::int64_t>(span.extent(Axes))), ...);
  if constexpr (has_mapping<Span>) {
    // A strided mapping need not start at the handle.
    if (((places.extents[Axes] > 0) && ...))
      places.offset = static_cast<std::int64_t>(span.mapping()((static_cast<void>(Axes), 0)...));
  }
  ((places.strides[Axes] = static_cast<std::int64_t>(span.stride(Axes))), ...);
  return places;
}

}  // namespace lamina::detail
