// Which views the Kokkos emitter takes as arguments.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include <lamina/call/gather.hpp>
#include <lamina/expr/bundle.hpp>
#include <lamina/ir/arguments.hpp>
#include <lamina/kokkos/runtime/packed.hpp>
#include <lamina/kokkos/runtime/replacements.hpp>
#include <lamina/views/view.hpp>

// Defined wherever one is passed, so that <lamina/evaluate.hpp> needs none of Kokkos's headers.
// NOLINTBEGIN(readability-identifier-naming)
namespace Kokkos {
template <class DataType, class... Properties>
class View;
}  // namespace Kokkos
// NOLINTEND(readability-identifier-naming)

namespace lamina::detail::inline LAMINA_ISA::cpu {

struct kokkos_memory {
  template <class View>
  struct traits : host_memory::traits<View> {};

  template <class T, int Rank>
  struct traits<kokkos::packed<T, Rank>> : packed_traits<T, Rank> {};

  template <class Data, class... Properties>
  struct traits<Kokkos::View<Data, Properties...>> {
    using view_type = Kokkos::View<Data, Properties...>;
    using element = typename view_type::value_type;
    static constexpr int rank = view_type::rank;

    static_assert(Kokkos::SpaceAccessibility<Kokkos::HostSpace, typename view_type::memory_space>::accessible,
                  "this View is in memory that the host cannot reach: pass a host mirror of it");

    static tensor_argument describe(const view_type& source) {
      return host_memory::traits<host_view<element, rank>>::describe(detail::view_of_kokkos_view(source));
    }
  };
};

template <class Named>
inline constexpr bool holds_packed = is_packed<passed_by<Named>>;
template <class... Named>
inline constexpr bool holds_packed<boost::hana::tuple<Named...>> = (holds_packed<Named> || ...);
template <is_bundle Bundle>
inline constexpr bool holds_packed<Bundle> = holds_packed<flattened<Bundle>>;

// Whether an argument is a temporary that owns its elements, given the type that `flatten` has for it.
template <class Flattened>
inline constexpr bool ends_with_the_call = false;
template <auto Name, class Value>
inline constexpr bool ends_with_the_call<named_argument<Name, Value&&>> =
    is_packed<std::remove_const_t<Value>> || holds_its_elements<std::remove_const_t<Value>>;
template <class... Named>
inline constexpr bool ends_with_the_call<boost::hana::tuple<Named...>> = (ends_with_the_call<Named> || ...);

// The arguments that these name. Empty, with a compile error, if one is unknown, repeated or of a wrong type.
template <const auto& Layer, class... Named>
constexpr argument_set named_by(boost::hana::tuple<Named...>* /*flattened*/) {
  constexpr naming_mistake found = check_names<Named...>(Layer.code);
  argument_set all;
  if constexpr (found.kind == naming_mistake::unknown || found.kind == naming_mistake::repeated) {
    names_are_right<Layer, Named...>();
  } else if constexpr ((argument_is_right<Layer, kokkos_memory, Named>() && ...)) {
    for (const char* const label : std::initializer_list<const char*>{Named::label.text...}) {
      const int tensor = find_symbol(Layer.code.tensors, label);
      (tensor != none ? all.tensors : all.scalars) |=
          only(tensor != none ? tensor : find_symbol(Layer.code.scalars, label));
    }
  }
  return all;
}

template <const auto& Layer, class... Named>
status gather_arguments(arguments& values, const Named&... named) {
  LAMINA_TRY(gather_into<Layer, kokkos_memory>(values, named...));
  if constexpr (names_are_right<Layer, Named...>()) {
    if constexpr ((holds_packed<Named> || ...)) {
      const auto& sites = contraction::packing_sites<plan_of<Layer>>;
      return contraction::accept_packed(plan_of<Layer>.code, values, sites.items, sites.size());
    }
  }
  return {};
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
