#pragma once

#include <cstdint>
#include <type_traits>

#include <lamina/layers/activations.hpp>

namespace lamina::layers {

enum class bias_kind : std::uint8_t { none, per_output, per_element };

enum class weights_layout : std::uint8_t {
  row_major,  // (output, input)
  blocked,    // os_is_yx_osv16_isv4, as (output / 16, input / 4, output % 16, input % 4): see blocked_weights
};

struct imad_dense_options {
  bias_kind bias = bias_kind::per_output;
  bool calibration_per_output = true;  // otherwise "calibration" is a scalar
  weights_layout layout = weights_layout::row_major;
};

namespace detail {

template <class Input, weights_layout Layout>
constexpr expr imad_accumulator(const expr& b, const expr& o) {
  static_assert(std::is_integral_v<Input> && sizeof(Input) == 1, "imad_dense reads int8_t or uint8_t");
  index<"i"> i;
  tensor<"x", Input, 2> x;
  tensor<"weights", std::int8_t, 2> row_major;
  tensor<"weights", std::int8_t, 4> blocked;
  return dot(i, x(b, i),
             Layout == weights_layout::blocked ? blocked(o / 16, i / 4, o % 16, i % 4) : row_major(o, i));
}

// No index subscripts an axis of blocked weights alone, so binding would take any that are too large.
template <weights_layout Layout>
constexpr auto imad_layer(const char* name, const auto& assignment) {
  if constexpr (Layout == weights_layout::blocked) {
    tensor<"weights", std::int8_t, 4> weights;
    const auto blocks = [](const expr& along, int size) { return (extent(along) - 1) / size + 1; };
    return layer(name, assignment,
                 require(extent(weights, 0) == blocks(index<"o">{}, 16) &&
                             extent(weights, 1) == blocks(index<"i">{}, 4) && extent(weights, 2) == 16 &&
                             extent(weights, 3) == 4,
                         "blocked weights must be ceil(outputs / 16) x ceil(inputs / 4) x 16 x 4"));
  } else {
    return layer(name, assignment);
  }
}

}  // namespace detail

template <class Input, class Output, auto Activation = identity,
          imad_dense_options Options = imad_dense_options{}>
inline constexpr auto imad_dense = [] {
  index<"b"> b;
  index<"o"> o;
  tensor<"weight_steps", float, 1> weight_steps;
  scalar<"input_step", float> input_step;
  tensor<"y", Output, 2> y;
  auto real = detail::imad_accumulator<Input, Options.layout>(b, o) * weight_steps(o) * input_step;
  if (Options.bias == bias_kind::per_output) real += tensor<"bias", float, 1>{}(o);
  if (Options.bias == bias_kind::per_element) real += tensor<"bias", float, 2>{}(b, o);
  real *= Options.calibration_per_output ? tensor<"calibration", float, 1>{}(o)
                                         : expr(scalar<"calibration", float>{});
  auto code = saturate<Output>(round(real));
  return detail::imad_layer<Options.layout>("imad_dense",
                                            y(b, o) = saturate<Output>(round(Activation(code))));
}();

// The int32 accumulator itself.
template <class Input, weights_layout Layout = weights_layout::row_major>
inline constexpr auto imad_dense_raw = [] {
  index<"b"> b;
  index<"o"> o;
  tensor<"y", std::int32_t, 2> y;
  return detail::imad_layer<Layout>("imad_dense_raw",
                                    y(b, o) = detail::imad_accumulator<Input, Layout>(b, o));
}();

}  // namespace lamina::layers
