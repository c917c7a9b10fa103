#pragma once

#include <type_traits>

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/bool.hpp>
#include <boost/hana/keys.hpp>
#include <boost/hana/map.hpp>
#include <boost/hana/type.hpp>

#include <lamina/expr/name.hpp>
#include <lamina/ir/program.hpp>
#include <lamina/support/host_device.hpp>

namespace lamina {
namespace detail {

// An lvalue is held by reference, so that a reference-counted view or a container is not copied.
template <auto Name, class Value>
struct named_argument {
  static constexpr auto label = Name;
  Value value;
};

struct argument_name_tag {};

template <auto Name>
struct argument_name {
  using hana_tag = argument_name_tag;

  template <class Value>
  [[nodiscard, gnu::always_inline]] LAMINA_HOST_DEVICE constexpr named_argument<Name, Value> operator=(
      Value&& value) const {
    return {static_cast<Value&&>(value)};
  }
};

template <auto Left, auto Right>
constexpr bool operator==(argument_name<Left> /*left*/, argument_name<Right> /*right*/) {
  return std::is_same_v<argument_name<Left>, argument_name<Right>>;
}

template <class T>
inline constexpr bool is_named_argument = false;
template <auto Name, class Value>
inline constexpr bool is_named_argument<named_argument<Name, Value>> = true;

template <auto... Names>
void takes_names(boost::hana::basic_tuple<argument_name<Names>...> keys);

// A boost::hana::map whose keys are argument names, whoever made it.
template <class T>
concept is_bundle = std::is_same_v<typename std::remove_cvref_t<T>::hana_tag, boost::hana::map_tag> &&
                    requires(T& map) { detail::takes_names(boost::hana::keys(map)); };

// What may stand among a call's arguments.
template <class T>
concept named = is_named_argument<std::remove_cvref_t<T>> || is_bundle<T>;

template <class... Named>
constexpr int times_given([[maybe_unused]] const char* wanted) {
  return (0 + ... + same_name(Named::label.text, wanted));
}

}  // namespace detail

// `arg<"x"> = view` passes `view` as the layer's x.
template <detail::name Name>
inline constexpr detail::argument_name<Name> arg{};

namespace literals {

// `"x"_a` is `arg<"x">`.
template <detail::name Name>
LAMINA_HOST_DEVICE constexpr detail::argument_name<Name> operator""_a() {
  return {};
}

}  // namespace literals
}  // namespace lamina

// These let a name be the key of a map.
template <>
struct boost::hana::hash_impl<lamina::detail::argument_name_tag> {
  template <class Name>
  static constexpr auto apply(Name /*name*/) {
    return hana::type_c<Name>;
  }
};

template <>
struct boost::hana::equal_impl<lamina::detail::argument_name_tag, lamina::detail::argument_name_tag> {
  template <class Left, class Right>
  static constexpr auto apply(Left /*left*/, Right /*right*/) {
    return hana::bool_c<std::is_same_v<Left, Right>>;
  }
};
