#pragma once

#include <lamina/layers/activations.hpp>
#include <lamina/layers/axis.hpp>

namespace lamina::layers {
namespace detail {

// Over `Count` axes from `First`.
template <class T, int Rank, int First, int Count, auto Activation, bool Logarithm>
inline constexpr auto softmax_over = [] {
  indices<"outer", First> outer;
  indices<"c", Count> c;
  indices<"inner", Rank - First - Count> inner;
  tensor<"x", T, Rank> x;
  tensor<"y", T, Rank> y;
  auto shifted = x(outer, c, inner) - maximum(c, x(outer, c, inner));
  auto total = sum(c, exp(shifted));
  auto result = Logarithm ? shifted - log(total) : exp(shifted) * (1 / total);
  return layer(Logarithm ? "log_softmax" : "softmax", y(outer, c, inner) = Activation(result));
}();

}  // namespace detail

// Over one axis.
template <class T, int Rank, int Axis = -1, auto Activation = identity>
inline constexpr auto softmax =
    detail::softmax_over<T, Rank, detail::axis_of<Rank, Axis>, 1, Activation, false>;

template <class T, int Rank, int Axis = -1, auto Activation = identity>
inline constexpr auto log_softmax =
    detail::softmax_over<T, Rank, detail::axis_of<Rank, Axis>, 1, Activation, true>;

// Over all axes from `Axis` onward.
template <class T, int Rank, int Axis, auto Activation = identity>
inline constexpr auto softmax_from =
    detail::softmax_over<T, Rank, detail::axis_of<Rank, Axis>, Rank - detail::axis_of<Rank, Axis>, Activation,
                         false>;

template <class T, int Rank, int Axis, auto Activation = identity>
inline constexpr auto log_softmax_from =
    detail::softmax_over<T, Rank, detail::axis_of<Rank, Axis>, Rank - detail::axis_of<Rank, Axis>, Activation,
                         true>;

}  // namespace lamina::layers
