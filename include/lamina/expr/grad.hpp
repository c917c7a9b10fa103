#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include <lamina/expr/layer.hpp>
#include <lamina/ir/gradient/reverse.hpp>

namespace lamina {
namespace detail {

template <const auto& Layer, name... Inputs>
inline constexpr auto names_of_gradient = [] {
  static_assert(std::is_same_v<decltype(Layer), const layer_definition&>,
                "this is not the result of lamina::layer");
  static_assert(sizeof...(Inputs) > 0,
                "name the inputs to differentiate by, as in lamina::grad<Layer, \"x\">");
  const char* const input_names[] = {Inputs.text..., ""};
  return gradient_names(Layer.code, {input_names, sizeof...(Inputs)});
}();

template <char... Letters>
inline constexpr char spelt[] = {Letters..., '\0'};

// In a plain array, since g++ 12 warns of a missing terminator in a text that is part of an object.
template <const gradient_names& Names>
constexpr gradient_names in_static_text() {
  return []<std::size_t... Places>(std::index_sequence<Places...>) {
    return Names.within(spelt<Names.text()[Places]...>);
  }(std::make_index_sequence<Names.text().size()>{});
}

}  // namespace detail

// The backward pass of a layer, as a layer. It takes the layer's inputs and "y.grad" for each float output y,
// and writes "x.grad" for each input x that is named. docs/gradients.md has the rules.
template <const auto& Layer, detail::name... Inputs>
inline constexpr auto grad = detail::layer_definition{
    detail::differentiate(Layer.code, detail::in_static_text<detail::names_of_gradient<Layer, Inputs...>>())};

}  // namespace lamina
