#pragma once

#include <lamina/layers/activations.hpp>
#include <lamina/layers/axis.hpp>

namespace lamina::layers {

struct rms_norm_options {
  bool gain = true;
};

// Over all axes from `Axis` onward.
template <class T, int Rank, int Axis = -1, auto Activation = identity,
          rms_norm_options Options = rms_norm_options{}>
inline constexpr auto rms_norm = [] {
  constexpr int axis = detail::axis_of<Rank, Axis>;
  indices<"b", axis> b;
  indices<"f", Rank - axis> f;
  tensor<"x", T, Rank> x;
  tensor<"gain", T, Rank - axis> gain;
  tensor<"y", T, Rank> y;
  scalar<"epsilon"> epsilon{1e-5};
  auto result = x(b, f) * rsqrt(mean(f, x(b, f) * x(b, f)) + epsilon);
  if (Options.gain) result *= gain(f);
  return layer("rms_norm", y(b, f) = Activation(result));
}();

}  // namespace lamina::layers
