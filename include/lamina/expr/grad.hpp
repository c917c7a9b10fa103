#pragma once

#include <type_traits>

#include <lamina/expr/layer.hpp>
#include <lamina/ir/gradient/reverse.hpp>

namespace lamina {
namespace detail {

template <const auto& Layer, name... Inputs>
inline constexpr gradient_names names_of_gradient = [] {
  static_assert(std::is_same_v<decltype(Layer), const layer_definition&>,
                "this is not the result of lamina::layer");
  static_assert(sizeof...(Inputs) > 0,
                "name the inputs to differentiate by, as in lamina::grad<Layer, \"x\">");
  const char* const inputs[] = {Inputs.text..., ""};
  return gradient_names(Layer.code, {inputs, sizeof...(Inputs)});
}();

}  // namespace detail

// The backward pass of a layer, as a layer. It takes the layer's inputs and "y.grad" for each float output y,
// and writes "x.grad" for each input x that is named. docs/gradients.md has the rules.
template <const auto& Layer, detail::name... Inputs>
inline constexpr detail::layer_definition grad{
    detail::differentiate(Layer.code, detail::names_of_gradient<Layer, Inputs...>)};

}  // namespace lamina
