// What comes before and after the sum in quantized_dense and quantized_conv2d. `Options` is that of either,
// and `o` is the index of the outputs.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include <lamina/layers/activations.hpp>
#include <lamina/layers/scales.hpp>

namespace lamina::layers {

// How sums are scaled: in float by default, and in fixed point if this is given a rounding.
struct requantization {
  bool is_fixed_point = false;
  rounding rule = round_once;

  constexpr requantization() = default;
  constexpr requantization(rounding chosen) : is_fixed_point(true), rule(chosen) {}
  // nvcc spells out a template argument member by member.
  constexpr requantization(bool fixed, rounding chosen) : is_fixed_point(fixed), rule(chosen) {}
};

namespace detail {

template <auto Activation, auto Other>
inline constexpr bool is_activation = std::is_same_v<decltype(Activation), decltype(Other)>;

template <class Weight, auto Options>
constexpr expr centred_weight(const expr& weight, const expr& o) {
  if (!Options.weights_zero_point) return weight;
  return weight - (Options.per_output ? tensor<"weights_zero_point", Weight, 1>{}(o)
                                      : expr(scalar<"weights_zero_point", Weight>{0}));
}

template <auto Options>
constexpr expr with_bias(const expr& total, const expr& o) {
  return Options.bias ? total + tensor<"bias", std::int32_t, 1>{}(o) : total;
}

// An output's value, and what its scalars have to meet.
struct scaled_sum {
  expr code;
  lamina::detail::language::written_requirement checks[3];
};

template <class Output, auto Activation, auto Options>
constexpr scaled_sum scaled_in_float(const expr& total, const expr& o) {
  scalar<"x_scale", float> x_scale;
  scalar<"weights_scale", float> one_scale;
  scalar<"y_scale", float> y_scale;
  scalar<"y_zero_point", Output> y_zero{0};
  auto step = x_scale * (Options.per_output ? tensor<"weights_scale", float, 1>{}(o) : expr(one_scale));
  auto code = is_activation<Activation, identity>
                  ? quantize<Output>(total * (step / y_scale), 1, y_zero)
                  : quantize<Output>(Activation(total * step), y_scale, y_zero);
  return {code,
          {require(is_valid_scale(x_scale), "x_scale must be positive and finite"),
           require(Options.per_output ? expr(true) : is_valid_scale(one_scale),
                   "weights_scale must be positive and finite"),
           require(is_valid_scale(y_scale), "y_scale must be positive and finite")}};
}

template <class Output, auto Activation, auto Options>
constexpr scaled_sum scaled_in_fixed_point(const expr& total, const expr& o) {
  static_assert(is_activation<Activation, identity> || is_activation<Activation, relu>,
                "a requantising layer takes identity or relu; give any other clamp as y_min and y_max");
  static_assert(sizeof(Output) <= 2, "a requantising layer writes integers of 8 or 16 bits");
  scalar<"multiplier", std::int32_t> one_multiplier;
  scalar<"shift", std::int32_t> one_shift;
  scalar<"y_zero_point", Output> y_zero{0};
  scalar<"y_min", Output> y_min{std::numeric_limits<Output>::min()};
  scalar<"y_max", Output> y_max{std::numeric_limits<Output>::max()};
  auto multiplier = Options.per_output ? tensor<"multiplier", std::int32_t, 1>{}(o) : expr(one_multiplier);
  auto shift = Options.per_output ? tensor<"shift", std::int32_t, 1>{}(o) : expr(one_shift);
  auto steps = times_fixed_point(total, multiplier, shift, Options.requantize.rule, /*takes_least=*/false);
  auto lowest = is_activation<Activation, relu> ? max(y_min, y_zero) : expr(y_min);
  // Clamped first, so that adding the zero point cannot wrap.
  auto code = cast<Output>(clamp(steps, lowest - y_zero, y_max - y_zero) + y_zero);
  return {code,
          {require(Options.per_output ? expr(true) : one_multiplier >= 0, "multiplier must not be negative"),
           require(Options.per_output ? expr(true) : one_shift >= -31 && one_shift <= 30,
                   "shift must be from -31 to 30"),
           require(y_min <= y_max, "y_min must not be above y_max")}};
}

template <class Output, auto Activation, auto Options>
constexpr scaled_sum scaled(const expr& total, const expr& o) {
  if constexpr (Options.requantize.is_fixed_point) {
    return scaled_in_fixed_point<Output, Activation, Options>(total, o);
  } else {
    return scaled_in_float<Output, Activation, Options>(total, o);
  }
}

}  // namespace detail
}  // namespace lamina::layers
