#pragma once

#include <cstdint>

#include <lamina/layers/activations.hpp>
#include <lamina/layers/axis.hpp>

namespace lamina::layers {

enum class scale_table : std::uint8_t {
  repeating,    // of any length: feature f takes entry f modulo that length
  per_feature,  // exactly one entry for each feature, which spares the remainder
  none,
};

struct normalize_options {
  // Sum over the positions as well: every axis but the first, or all of them if the features are first.
  bool across_spatial = false;
  scale_table scale = scale_table::repeating;
};

// `Axis` holds the features.
template <class T, int Rank, int Axis = -1, auto Activation = identity,
          normalize_options Options = normalize_options{}>
inline constexpr auto normalize = [] {
  constexpr int axis = detail::axis_of<Rank, Axis>;
  indices<"b", (axis > 0 ? 1 : 0)> b;
  indices<"outer", (axis > 0 ? axis - 1 : 0)> outer;
  index<"f"> f;
  indices<"inner", Rank - axis - 1> inner;
  tensor<"x", T, Rank> x;
  tensor<"scale", T, 1> scale;
  tensor<"y", T, Rank> y;
  scalar<"epsilon"> epsilon{1e-10};
  scalar<"threshold"> threshold{1e-4};
  auto value = x(b, outer, f, inner);
  auto total =
      epsilon + (Options.across_spatial ? sum(outer, f, inner, value * value) : sum(f, value * value));
  auto result = select(total <= threshold, 0, 1 / sqrt(total)) * value;
  if (Options.scale == scale_table::repeating) result *= scale(f % extent(scale, 0));
  if (Options.scale == scale_table::per_feature) result *= scale(f);
  return layer("normalize", y(b, outer, f, inner) = Activation(result));
}();

}  // namespace lamina::layers
