#pragma once

#include <cstdint>
#include <type_traits>

#include <lamina/layers/activations.hpp>
#include <lamina/layers/scales.hpp>

namespace lamina::layers {

enum class domain : std::uint8_t {
  real,       // dequantise, apply the activation in float, quantise
  quantized,  // clamp the code itself, then rescale: for relu, bounded_relu and lower_upper_bounded_relu
};

namespace detail {

template <class T, auto Activation>
constexpr expr clamp_code(const expr& code, const expr& scale, const expr& zero) {
  using given = const decltype(Activation);
  const auto bound = [&](const expr& real) { return quantize<T>(real, scale, zero, ties_away); };
  if constexpr (std::is_same_v<given, decltype(relu)>) {
    return max(code, zero);
  } else if constexpr (std::is_same_v<given, decltype(bounded_relu)>) {
    return clamp(code, zero, bound(scalar<"upper">{6}));
  } else {
    static_assert(std::is_same_v<given, decltype(lower_upper_bounded_relu)>,
                  "the quantized domain takes relu, bounded_relu or lower_upper_bounded_relu");
    return clamp(code, bound(scalar<"lower">{}), bound(scalar<"upper">{}));
  }
}

}  // namespace detail

// int16_t has no zero points.
template <class T, int Rank, auto Activation, domain Domain = domain::real>
inline constexpr auto quantized_activation = [] {
  static_assert(
      std::is_same_v<T, std::uint8_t> || std::is_same_v<T, std::int8_t> || std::is_same_v<T, std::int16_t>,
      "quantized_activation takes uint8_t, int8_t or int16_t");
  indices<"i", Rank> i;
  tensor<"x", T, Rank> x;
  tensor<"y", T, Rank> y;
  scalar<"x_scale", float> x_scale;
  scalar<"y_scale", float> y_scale;
  const expr x_zero = sizeof(T) == 1 ? expr(scalar<"x_zero_point", T>{0}) : expr(0);
  const expr y_zero = sizeof(T) == 1 ? expr(scalar<"y_zero_point", T>{0}) : expr(0);
  expr code = x(i);
  if constexpr (Domain == domain::real) {
    code = quantize<T>(Activation(dequantize(code, x_scale, x_zero)), y_scale, y_zero, ties_away);
  } else {
    code = detail::clamp_code<T, Activation>(code, x_scale, x_zero);
    code = saturate<T>(round((code - x_zero) * (x_scale / y_scale) + y_zero));
  }
  return layer("quantized_activation", y(i) = code,
               require(detail::is_valid_scale(x_scale), "x_scale must be positive and finite"),
               require(detail::is_valid_scale(y_scale), "y_scale must be positive and finite"));
}();

}  // namespace lamina::layers
