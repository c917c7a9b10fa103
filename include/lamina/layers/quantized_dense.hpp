#pragma once

#include <cstdint>
#include <type_traits>

#include <lamina/layers/activations.hpp>
#include <lamina/layers/scales.hpp>

namespace lamina::layers {

struct quantized_dense_options {
  bool bias = true;
  bool per_output = false;  // the weights' scale and zero point are tensors, with an entry for each output
};

namespace detail {

template <class Input, class Weight, quantized_dense_options Options>
constexpr expr quantized_accumulator(const expr& b, const expr& o) {
  static_assert(sizeof(Input) == 1 && sizeof(Weight) == 1, "quantized_dense reads int8_t or uint8_t");
  index<"i"> i;
  tensor<"x", Input, 2> x;
  tensor<"weights", Weight, 2> weights;
  tensor<"bias", std::int32_t, 1> bias;
  scalar<"x_zero_point", Input> x_zero{0};
  auto weights_zero = Options.per_output ? tensor<"weights_zero_point", Weight, 1>{}(o)
                                         : expr(scalar<"weights_zero_point", Weight>{0});
  auto total = dot(i, x(b, i) - x_zero, weights(o, i) - weights_zero);
  return Options.bias ? total + bias(o) : total;
}

}  // namespace detail

// An activation applies to the real value, before it is quantised.
template <class Input, class Weight, class Output, auto Activation = identity,
          quantized_dense_options Options = quantized_dense_options{}>
inline constexpr auto quantized_dense = [] {
  index<"b"> b;
  index<"o"> o;
  tensor<"y", Output, 2> y;
  scalar<"x_scale", float> x_scale;
  scalar<"weights_scale", float> one_scale;
  scalar<"y_scale", float> y_scale;
  scalar<"y_zero_point", Output> y_zero{0};
  auto total = detail::quantized_accumulator<Input, Weight, Options>(b, o);
  auto step = x_scale * (Options.per_output ? tensor<"weights_scale", float, 1>{}(o) : expr(one_scale));
  constexpr bool plain = std::is_same_v<const decltype(Activation), decltype(identity)>;
  auto code = plain ? quantize<Output>(total * (step / y_scale), 1, y_zero)
                    : quantize<Output>(Activation(total * step), y_scale, y_zero);
  return layer("quantized_dense", y(b, o) = code,
               require(detail::is_valid_scale(x_scale), "x_scale must be positive and finite"),
               require(Options.per_output ? expr(true) : detail::is_valid_scale(one_scale),
                       "weights_scale must be positive and finite"),
               require(detail::is_valid_scale(y_scale), "y_scale must be positive and finite"));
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
