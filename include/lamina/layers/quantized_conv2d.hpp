#pragma once

#include <lamina/layers/convolution.hpp>
#include <lamina/layers/quantized_products.hpp>

namespace lamina::layers {

// Those of conv2d, and then those of quantized_dense.
struct quantized_conv2d_options {
  bool bias = true;
  bool channels_last = false;
  bool grouped = false;
  bool per_output = false;
  bool weights_zero_point = true;
  requantization requantize{};
};

template <class Input, class Weight, class Output, auto Activation = identity,
          quantized_conv2d_options Options = quantized_conv2d_options{}>
inline constexpr auto quantized_conv2d = [] {
  static_assert(sizeof(Input) == 1 && sizeof(Weight) == 1, "quantized_conv2d reads int8_t or uint8_t");
  const detail::convolution<Options.grouped> conv{detail::image_layout{Options.channels_last}};
  tensor<"x", Input, 4> x;
  tensor<"weights", Weight, 4> weights;
  tensor<"y", Output, 4> y;
  scalar<"x_zero_point", Input> x_zero{0};
  scalar<"extra_padding_y", int> below{0};
  scalar<"extra_padding_x", int> right{0};
  auto weight = detail::centred_weight<Weight, Options>(conv.weight(weights), conv.o);
  auto total = conv.total((conv.pixel(padded(x, x_zero)) - x_zero) * weight);
  const auto [code, checks] =
      detail::scaled<Output, Activation, Options>(detail::with_bias<Options>(total, conv.o), conv.o);
  return conv.checked_layer("quantized_conv2d", x, conv.layout.height(x) + below,
                            conv.layout.width(x) + right, conv.output(y) = code, checks[0], checks[1],
                            checks[2],
                            require(below >= 0 && right >= 0, "the extra padding must not be negative"));
}();

}  // namespace lamina::layers
