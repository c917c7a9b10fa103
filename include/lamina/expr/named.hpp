#pragma once

#include <type_traits>

#include <lamina/expr/name.hpp>

namespace lamina {
namespace detail {

// An lvalue is held by reference, so that a reference-counted view or a container is not copied.
template <name Name, class Value>
struct named_argument {
  static constexpr auto label = Name;
  Value value;
};

template <name Name>
struct argument_name {
  template <class Value>
  [[nodiscard, gnu::always_inline]] constexpr named_argument<Name, Value> operator=(Value&& value) const {
    return {static_cast<Value&&>(value)};
  }
};

template <class T>
inline constexpr bool is_named_argument = false;
template <name Name, class Value>
inline constexpr bool is_named_argument<named_argument<Name, Value>> = true;

template <class T>
concept named = is_named_argument<std::remove_cvref_t<T>>;

}  // namespace detail

// `arg<"x"> = view` passes `view` as the layer's x.
template <detail::name Name>
inline constexpr detail::argument_name<Name> arg{};

namespace literals {

// `"x"_a` is `arg<"x">`.
template <detail::name Name>
constexpr detail::argument_name<Name> operator""_a() {
  return {};
}

}  // namespace literals
}  // namespace lamina
