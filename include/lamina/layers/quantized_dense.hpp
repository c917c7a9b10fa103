#pragma once

#include <cstdint>

#include <lamina/layers/quantized_products.hpp>

namespace lamina::layers {

struct quantized_dense_options {
  bool bias = true;
  bool per_output = false;  // the weights' scale and zero point are tensors, with an entry for each output
  bool weights_zero_point = true;
  requantization requantize{};  // lamina::round_once or round_twice, for a multiplier and a shift
};

namespace detail {

template <class Input, class Weight, quantized_dense_options Options>
constexpr expr quantized_accumulator(const expr& b, const expr& o) {
  static_assert(sizeof(Input) == 1 && sizeof(Weight) == 1, "quantized_dense reads int8_t or uint8_t");
  index<"i"> i;
  tensor<"x", Input, 2> x;
  tensor<"weights", Weight, 2> weights;
  scalar<"x_zero_point", Input> x_zero{0};
  return with_bias<Options>(dot(i, x(b, i) - x_zero, centred_weight<Weight, Options>(weights(o, i), o)), o);
}

}  // namespace detail

// An activation applies to the real value, before it is quantised.
template <class Input, class Weight, class Output, auto Activation = identity,
          quantized_dense_options Options = quantized_dense_options{}>
inline constexpr auto quantized_dense = [] {
  index<"b"> b;
  index<"o"> o;
  tensor<"y", Output, 2> y;
  auto total = detail::quantized_accumulator<Input, Weight, Options>(b, o);
  const auto [code, checks] = detail::scaled<Output, Activation, Options>(total, o);
  return layer("quantized_dense", y(b, o) = code, checks[0], checks[1], checks[2]);
}();

// The int32 accumulator itself.
template <class Input, class Weight, quantized_dense_options Options = quantized_dense_options{}>
inline constexpr auto quantized_dense_raw = [] {
  index<"b"> b;
  index<"o"> o;
  tensor<"y", std::int32_t, 2> y;
  return layer("quantized_dense_raw", y(b, o) = detail::quantized_accumulator<Input, Weight, Options>(b, o));
}();

}  // namespace lamina::layers
