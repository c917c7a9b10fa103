#pragma once

#include <lamina/layers/activations.hpp>
#include <lamina/layers/axis.hpp>

namespace lamina::layers {

struct layer_norm_options {
  bool gain = true;
  bool bias = true;
};

// Over all axes from `Axis` onward.
template <class T, int Rank, int Axis = -1, auto Activation = identity,
          layer_norm_options Options = layer_norm_options{}>
inline constexpr auto layer_norm = [] {
  constexpr int axis = detail::axis_of<Rank, Axis>;
  indices<"b", axis> b;
  indices<"f", Rank - axis> f;
  tensor<"x", T, Rank> x;
  tensor<"gain", T, Rank - axis> gain;
  tensor<"bias", T, Rank - axis> bias;
  tensor<"y", T, Rank> y;
  scalar<"epsilon"> epsilon{1e-5};
  auto centred = x(b, f) - mean(f, x(b, f));
  auto result = centred * rsqrt(mean(f, centred * centred) + epsilon);
  if (Options.gain) result *= gain(f);
  if (Options.bias) result += bias(f);
  return layer("layer_norm", y(b, f) = Activation(result));
}();

}  // namespace lamina::layers
