#pragma once

// A layer's arguments as types, for code that binds any layer.

#include <string_view>
#include <type_traits>
#include <utility>

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/tuple.hpp>
#include <boost/hana/unpack.hpp>

#include <lamina/expr/bundle.hpp>
#include <lamina/expr/layer.hpp>
#include <lamina/expr/named.hpp>

namespace lamina {
namespace detail {

enum class argument_kind { input, output, scalar, scalar_with_default };

// Every member is static, so that `if constexpr` can ask an entry that was passed by value.
template <name Name, class T, int Rank, argument_kind Kind>
struct signature_entry {
  using type = T;
  static constexpr argument_name<Name> name{};
  static constexpr std::string_view text = Name.text;
  static constexpr int rank = Rank;
  static constexpr bool is_tensor = Kind == argument_kind::input || Kind == argument_kind::output;
  static constexpr bool is_scalar = !is_tensor;
  static constexpr bool is_output = Kind == argument_kind::output;
  static constexpr bool is_input = !is_output;
  static constexpr bool has_default = Kind == argument_kind::scalar_with_default;
};

// The tensors come first, and then the scalars.
template <const auto& Layer, int Position>
constexpr auto signature_entry_at() {
  using enum argument_kind;
  if constexpr (Position < count_arguments(Layer.code)) {
    constexpr tensor_symbol symbol = Layer.code.tensors[Position];
    return signature_entry<name_from<length_of(symbol.name)>(symbol.name), cpp_type<symbol.element>,
                           symbol.rank, symbol.use == role::output ? output : input>{};
  } else {
    constexpr scalar_symbol symbol = Layer.code.scalars[Position - count_arguments(Layer.code)];
    return signature_entry<name_from<length_of(symbol.name)>(symbol.name), cpp_type<symbol.declared>, 0,
                           symbol.has_default ? scalar_with_default : scalar>{};
  }
}

template <const auto& Layer>
inline constexpr int argument_count =
    is_valid<Layer> ? count_arguments(Layer.code) + Layer.code.scalars.size() : 0;

template <const auto& Layer, int... Positions>
constexpr auto signature_of(std::integer_sequence<int, Positions...> /*positions*/) {
  return boost::hana::make_tuple(signature_entry_at<Layer, Positions>()...);
}

inline namespace LAMINA_ISA {

// A named argument, or an empty bundle if `provide` returns nothing for this entry.
template <class Entry, class Provide>
constexpr auto provided(Entry entry, Provide& provide) {
  if constexpr (std::is_void_v<decltype(provide(entry))>) {
    provide(entry);
    return lamina::bundle();
  } else {
    return Entry::name = provide(entry);
  }
}

}  // namespace LAMINA_ISA
}  // namespace detail

// A boost::hana::tuple with an entry for each of the layer's tensors and scalars.
template <const auto& Layer>
inline constexpr auto signature =
    detail::signature_of<Layer>(std::make_integer_sequence<int, detail::argument_count<Layer>>{});

inline namespace LAMINA_ISA {

// A bundle of what `provide(entry)` returns for each entry of the layer's signature, asked in that order.
// An entry for which it returns void is left out.
template <const auto& Layer, class Provide>
[[nodiscard]] constexpr auto bundle_for(Provide&& provide) {
  return boost::hana::unpack(signature<Layer>, [&](auto... entries) {
    // Braces fix the order of the calls.
    boost::hana::basic_tuple<decltype(detail::provided(entries, provide))...> parts{
        detail::provided(entries, provide)...};
    return boost::hana::unpack(std::move(parts), []<class... Parts>(Parts&&... each) {
      return lamina::bundle(std::forward<Parts>(each)...);
    });
  });
}

}  // namespace LAMINA_ISA
}  // namespace lamina
