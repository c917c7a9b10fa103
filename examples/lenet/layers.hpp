#pragma once

// The layers that LeNet needs besides the stock ones.

#include <cstdint>

#include <lamina/lamina.hpp>

namespace examples::lenet {

namespace lm = lamina;

inline constexpr float pixel_step = 1.0F / 255;

inline constexpr auto scale_pixels = [] {
  lm::index<"p"> p;
  lm::tensor<"pixels", std::uint8_t, 1> pixels;
  lm::tensor<"y", float, 1> y;
  return lm::layer("scale_pixels", y(p) = pixels(p) * pixel_step);
}();

// A convolution, ReLU and 2x2 max pooling as one kernel: the unpooled image never reaches memory.
// `finish` turns the largest sum of a window, for output channel o, into the result.
template <class Input, class Weight>
constexpr auto pooled_convolution(const char* name, auto finish) {
  lm::index<"n"> n;
  lm::index<"o"> o;
  lm::index<"c"> c;
  lm::index<"py"> py;
  lm::index<"px"> px;
  lm::index<"wy", 2> wy;
  lm::index<"wx", 2> wx;
  lm::index<"ky"> ky;
  lm::index<"kx"> kx;
  lm::tensor<"x", Input, 4> x;
  lm::tensor<"weights", Weight, 4> weights;
  lm::tensor<"y", Input, 4> y;
  lm::scalar<"padding", std::int32_t> padding;
  auto pixel = padded(x, 0)(n, c, 2 * py + wy + ky - padding, 2 * px + wx + kx - padding);
  auto largest = maximum(wy, wx, sum(c, ky, kx, pixel * weights(o, c, ky, kx)));
  return lm::layer(name, y(n, o, py, px) = finish(largest, o));
}

inline constexpr auto conv_pool = pooled_convolution<float, float>("conv_pool", [](auto largest, auto o) {
  lm::tensor<"bias", float, 1> bias;
  return max(largest + bias(o), 0);
});

// Rescales as imad_dense does. Saturating to an unsigned type is the ReLU.
inline constexpr auto int8_conv_pool =
    pooled_convolution<std::uint8_t, std::int8_t>("int8_conv_pool", [](auto largest, auto o) {
      lm::tensor<"weight_steps", float, 1> weight_steps;
      lm::tensor<"bias", float, 1> bias;
      lm::scalar<"input_step", float> input_step;
      lm::scalar<"calibration", float> calibration;
      return lm::saturate<std::uint8_t>(
          round((largest * weight_steps(o) * input_step + bias(o)) * calibration));
    });

inline constexpr auto sums_to_logits = [] {
  lm::index<"b"> b;
  lm::index<"o"> o;
  lm::tensor<"sums", std::int32_t, 2> sums;
  lm::tensor<"weight_steps", float, 1> weight_steps;
  lm::tensor<"bias", float, 1> bias;
  lm::tensor<"y", float, 2> y;
  lm::scalar<"input_step", float> input_step;
  return lm::layer("sums_to_logits", y(b, o) = sums(b, o) * weight_steps(o) * input_step + bias(o));
}();

}  // namespace examples::lenet
