#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include <lamina/expr/expr.hpp>
#include <lamina/expr/mistakes.hpp>
#include <lamina/expr/name.hpp>
#include <lamina/ir/convert.hpp>

namespace lamina {
namespace detail::language {

constexpr written_node named_node(op code, const char* text, type element = type::none, int rank = 0) {
  written_node leaf = operation_node(code, element);
  leaf.name = text;
  leaf.rank = rank;
  return leaf;
}

constexpr expr index_with_extent(const char* text, const expr& extent) {
  return {named_node(op::index, text), {&extent}};
}

template <auto Pack, class Members>
struct index_pack;

template <auto Pack, std::size_t... Members>
struct index_pack<Pack, std::index_sequence<Members...>> {
  static constexpr int size = sizeof...(Members);
  static constexpr const char* names[size + 1] = {member_name<Pack, Members>.text..., nullptr};
};

template <class T>
concept pack = requires { T::names; };

template <class T>
inline constexpr int width_of = 1;
template <pack T>
inline constexpr int width_of<T> = T::size;

// Calls `use(operands, count)` with the items as expressions, packs expanded.
template <class... Items>
constexpr expr with_expanded(auto&& use, const Items&... items) {
  constexpr std::size_t count = (0 + ... + width_of<Items>);
  const auto at = [&](int position) {
    expr found = 0;
    [[maybe_unused]] const auto look = [&]<class Item>(const Item& item) {
      if (position >= 0 && position < width_of<Item>) {
        if constexpr (pack<Item>) {
          found = expr(named_node(op::index, Item::names[position]));
        } else {
          found = item;
        }
      }
      position -= width_of<Item>;
    };
    (look(items), ...);
    return found;
  };
  return [&]<std::size_t... Positions>(std::index_sequence<Positions...>) {
    const expr expanded[] = {at(Positions)..., 0};
    const expr* const operands[] = {&expanded[Positions]..., nullptr};
    return use(operands, static_cast<int>(count));
  }(std::make_index_sequence<count>{});
}

template <class... Items>
constexpr expr combine_expanded(const written_node& top, const Items&... items) {
  if constexpr ((pack<Items> || ...)) {
    return with_expanded([&](const expr* const* operands, int count) { return expr(top, operands, count); },
                         items...);
  } else {
    return [&](const std::conditional_t<true, expr, Items>&... operands) {
      return expr(top, {&operands...});
    }(items...);
  }
}

template <name Name, int Rank, class... Subscripts>
constexpr void check_subscripts() {
  constexpr int count = (0 + ... + width_of<Subscripts>);
  if constexpr (count != Rank) {
    mistakes::report<mistakes::wrong_number_of_subscripts<Name, mistakes::expected_rank<Rank>,
                                                          mistakes::given_rank<count>>>();
  }
}

template <auto Name, class T, int Rank>
struct tensor_base {
  static_assert(type_of<T> != type::none,
                "a tensor holds double, float, half, bfloat16, an 8-, 16- or 32-bit integer, or int64_t");
  static_assert(Rank >= 0 && Rank <= max_rank, "a tensor has a rank from 0 to 6");

  template <class... Subscripts>
  constexpr expr operator()(const Subscripts&... subscripts) const {
    check_subscripts<Name, Rank, Subscripts...>();
    return combine_expanded(named_node(op::load, Name.text, type_of<T>, Rank), subscripts...);
  }
};

template <auto Name, class T, int Rank>
struct padded_tensor {
  expr fill;

  template <class... Subscripts>
  constexpr expr operator()(const Subscripts&... subscripts) const {
    check_subscripts<Name, Rank, Subscripts...>();
    return combine_expanded(named_node(op::load, Name.text, type_of<T>, Rank), subscripts..., fill);
  }
};

template <auto Name, class T, int Rank>
constexpr padded_tensor<Name, T, Rank> padded(const tensor_base<Name, T, Rank>& /*source*/,
                                              const expr& fill) {
  return {fill};
}

constexpr expr extent(const expr& index) { return combine(op::extent, {&index}); }

template <auto Name, class T, int Rank>
constexpr expr extent(const tensor_base<Name, T, Rank>& /*source*/, int axis) {
  written_node leaf = named_node(op::axis_extent, Name.text, type_of<T>, Rank);
  leaf.constant.integer = axis;
  return expr(leaf);
}

template <class T>
[[gnu::always_inline]] constexpr number scalar_value(T value, type declared) {
  if constexpr (std::is_integral_v<T>) {
    return converted({static_cast<std::int64_t>(+value), 0}, type::i64, compute_type(declared));
  } else {
    return converted({0, static_cast<double>(value)}, type::f64, compute_type(declared));
  }
}

}  // namespace detail::language

// A loop. Its extent comes from the axes that it subscripts alone, or is given: as `Extent`, or to the
// constructor as an expression of integer scalars and extents.
template <detail::name Name, int Extent = -1>
struct index : expr {
  static_assert(Extent >= -1, "an index's extent cannot be negative");

  constexpr index()
      : expr(Extent < 0 ? expr(detail::language::named_node(detail::op::index, Name.text))
                        : detail::language::index_with_extent(Name.text, Extent)) {}

  constexpr explicit index(const expr& extent)
    requires(Extent < 0)
      : expr(detail::language::index_with_extent(Name.text, extent)) {}
};

// `Count` indices that stand together wherever subscripts or a reduction's indices do.
template <detail::name Name, int Count>
struct indices : detail::language::index_pack<Name, std::make_index_sequence<(Count < 0 ? 0 : Count)>> {
  static_assert(Count >= 0 && Count <= detail::max_rank, "a pack has 0 to 6 indices");
};

template <detail::name Name, class T, int Rank>
struct tensor : detail::language::tensor_base<Name, T, Rank> {};

// A number that is passed with each call. With a default, it may be left out. Without a type it is a float
// that, like a literal, is a double where it meets one.
template <detail::name Name, class T = void>
struct scalar : expr {
 private:
  using value_type = std::conditional_t<std::is_void_v<T>, double, T>;
  static_assert(detail::type_of<value_type> != detail::type::none && std::is_arithmetic_v<value_type>,
                "a scalar is a double, a float, an 8-, 16- or 32-bit integer, or an int64_t");

 public:
  constexpr scalar() : expr(declaration()) {}
  constexpr explicit scalar(value_type default_value) : expr(with_default(default_value)) {}

 private:
  static constexpr detail::written_node declaration() {
    return detail::language::named_node(detail::op::scalar, Name.text, detail::type_of<T>);
  }
  static constexpr detail::written_node with_default(value_type value) {
    detail::written_node leaf = declaration();
    leaf.rank = 1;
    leaf.constant = detail::language::scalar_value(value, detail::type_of<value_type>);
    return leaf;
  }
};

using detail::language::extent;
using detail::language::padded;

}  // namespace lamina
