#pragma once

// Named arguments that are kept for later calls.

#include <type_traits>
#include <utility>

// Beside the map itself, the operations on one that the manual names.
#include <boost/hana/at_key.hpp>
#include <boost/hana/contains.hpp>
#include <boost/hana/erase_key.hpp>
#include <boost/hana/map.hpp>
#include <boost/hana/pair.hpp>
#include <boost/hana/unpack.hpp>

#include <lamina/expr/flatten.hpp>
#include <lamina/expr/mistakes.hpp>
#include <lamina/expr/named.hpp>
#include <lamina/expr/reference_to.hpp>
#include <lamina/views/view.hpp>

namespace lamina {
namespace detail {

// A std::array is trivially copyable too, but its elements are as const as it is.
template <class T>
concept holds_its_elements =
    std::is_array_v<T> || (contiguous<T> && !requires(T& container, const T& constant) {
      requires std::is_same_v<decltype(container.data()), decltype(constant.data())>;
    });

template <class T>
concept kokkos_view = requires(const T& view) {
  typename T::memory_space;
  view.use_count();
};

// Numbers and views: a copy of one means the same as the original.
template <class T>
concept kept_by_value = !holds_its_elements<T> && std::is_copy_constructible_v<T> &&
                        (std::is_trivially_copyable_v<T> || mdspan_like<T> || kokkos_view<T>);

inline namespace LAMINA_ISA {

template <int TimesGiven, auto Name, class Reference>
constexpr auto bundle_entry(const named_argument<Name, Reference>& given) {
  if constexpr (TimesGiven > 1) mistakes::report<mistakes::argument_given_twice<Name>>();
  if constexpr (std::is_lvalue_reference_v<Reference> && !kept_by_value<std::remove_cvref_t<Reference>>) {
    return boost::hana::make_pair(arg<Name>, reference_to<std::remove_reference_t<Reference>>(given.value));
  } else {
    return boost::hana::make_pair(arg<Name>, static_cast<Reference>(given.value));
  }
}

template <class... Named>
constexpr auto bundle_of(const Named&... given) {
  return boost::hana::make_map(detail::bundle_entry<times_given<Named...>(Named::label.text)>(given)...);
}

}  // namespace LAMINA_ISA
}  // namespace detail

inline namespace LAMINA_ISA {

// Keeps named arguments, and those of other bundles, in a boost::hana::map with keys like "x"_a.
// Numbers and views are copied, and temporaries moved in. Any other lvalue, such as a container or packed
// weights, is referred to, and must outlive the bundle's last use.
template <class... Named>
[[nodiscard]] constexpr auto bundle(Named&&... given) {
  static_assert((detail::named<Named> && ...), "a bundle holds named arguments, like \"x\"_a = view");
  if constexpr ((detail::named<Named> && ...)) {
    return boost::hana::unpack(detail::flatten(std::forward<Named>(given)...),
                               [](const auto&... each) { return detail::bundle_of(each...); });
  } else {
    return boost::hana::make_map();
  }
}

}  // namespace LAMINA_ISA
}  // namespace lamina
