#pragma once

// Opens the bundles among a call's arguments.

#include <type_traits>
#include <utility>

#include <boost/hana/first.hpp>
#include <boost/hana/flatten.hpp>
#include <boost/hana/map.hpp>
#include <boost/hana/second.hpp>
#include <boost/hana/tuple.hpp>
#include <boost/hana/unpack.hpp>

#include <lamina/expr/named.hpp>
#include <lamina/support/isa.hpp>

namespace lamina::detail {
inline namespace LAMINA_ISA {

template <class Pair>
using key_of = std::remove_cvref_t<decltype(boost::hana::first(std::declval<Pair>()))>;

template <auto Name, class Value>
constexpr named_argument<Name, Value&&> refer_to(argument_name<Name> /*key*/, Value&& value) {
  return {std::forward<Value>(value)};
}

// A tuple of named references to the values in one argument. What a temporary owns stays an rvalue.
template <named Given>
constexpr auto references_in(Given&& given) {
  if constexpr (is_bundle<Given>) {
    return boost::hana::unpack(std::forward<Given>(given), []<class... Pairs>(Pairs&&... pairs) {
      return boost::hana::make_tuple(
          detail::refer_to(key_of<Pairs>{}, boost::hana::second(std::forward<Pairs>(pairs)))...);
    });
  } else {
    return boost::hana::make_tuple(
        detail::refer_to(arg<std::remove_cvref_t<Given>::label>, std::forward<Given>(given).value));
  }
}

template <named... Given>
constexpr auto flatten(Given&&... given) {
  return boost::hana::flatten(boost::hana::make_tuple(detail::references_in(std::forward<Given>(given))...));
}

// What a call sees in place of these arguments: a boost::hana::tuple of plain named arguments.
template <named... Given>
using flattened = decltype(detail::flatten(std::declval<const Given&>()...));

}  // namespace LAMINA_ISA
}  // namespace lamina::detail
