#pragma once

// The layers of a training step. The image's number n is the innermost axis of every tensor of values, since
// six channels or five pixels would not fill a vector.

#include <cstdint>

#include <lamina/layers.hpp>

#include "lenet/layers.hpp"
#include "lenet/parameters.hpp"

namespace examples::lenet {

// The images that `order` names, as floats with a border of zeros.
inline constexpr auto gather_batch = [] {
  lm::index<"iy"> iy;
  lm::index<"ix"> ix;
  lm::index<"n"> n;
  lm::tensor<"pixels", std::uint8_t, 3> pixels;
  lm::tensor<"order", std::int32_t, 1> order;
  lm::tensor<"y", float, 3> y;
  auto pixel = padded(pixels, 0)(order(n), iy - conv1_padding, ix - conv1_padding);
  return lm::layer("gather_batch", y(iy, ix, n) = pixel * pixel_step);
}();

// With a window of one pixel, this is a dense layer.
inline constexpr auto convolution = [] {
  lm::index<"o"> o;
  lm::index<"c"> c;
  lm::index<"oy"> oy;
  lm::index<"ox"> ox;
  lm::index<"ky"> ky;
  lm::index<"kx"> kx;
  lm::index<"n"> n;
  lm::tensor<"x", float, 4> x;
  lm::tensor<"weights", float, 4> weights;
  lm::tensor<"bias", float, 1> bias;
  lm::tensor<"y", float, 4> y;
  auto total = sum(c, ky, kx, x(c, oy + ky, ox + kx, n) * weights(o, c, ky, kx));
  return lm::layer("convolution", y(o, oy, ox, n) = total + bias(o));
}();

// A layer of its own, so that its gradient need not compute the convolution again. With a window of one
// pixel, this is just the ReLU.
inline constexpr auto relu_pool = [] {
  lm::index<"c"> c;
  lm::index<"py"> py;
  lm::index<"px"> px;
  lm::index<"wy"> wy;
  lm::index<"wx"> wx;
  lm::index<"n"> n;
  lm::tensor<"x", float, 6> x;
  lm::tensor<"y", float, 4> y;
  return lm::layer("relu_pool", y(c, py, px, n) = lm::relu(maximum(wy, wx, x(c, py, wy, px, wx, n))));
}();

inline constexpr auto cross_entropy = [] {
  lm::index<"o"> o;
  lm::index<"n"> n;
  lm::tensor<"logits", float, 2> logits;
  lm::tensor<"labels", std::uint8_t, 1> labels;
  lm::tensor<"order", std::int32_t, 1> order;
  lm::tensor<"loss", float, 1> loss;
  auto shifted = logits(o, n) - maximum(o, logits(o, n));
  auto of_label = sum(o, select(o == labels(order(n)), shifted, 0));
  return lm::layer("cross_entropy", loss(n) = log(sum(o, exp(shifted))) - of_label);
}();

inline constexpr auto cross_entropy_backward = lm::grad<cross_entropy, "logits">;
inline constexpr auto relu_pool_backward = lm::grad<relu_pool, "x">;
// Two layers, since the first convolution needs no gradient of its pixels.
inline constexpr auto convolution_to_parameters = lm::grad<convolution, "weights", "bias">;
inline constexpr auto convolution_to_input = lm::grad<convolution, "x">;

inline constexpr double mean_decay = 0.9;
inline constexpr double square_decay = 0.999;

// Each correction is 1 / (1 - decay ^ steps), since the running means start from zero.
inline constexpr auto adam = [] {
  lm::index<"p"> p;
  lm::tensor<"gradient", float, 1> gradient;
  lm::tensor<"value", float, 1> value;
  lm::tensor<"mean", float, 1> mean;
  lm::tensor<"square", float, 1> square;
  lm::tensor<"next_value", float, 1> next_value;
  lm::tensor<"next_mean", float, 1> next_mean;
  lm::tensor<"next_square", float, 1> next_square;
  lm::scalar<"rate", float> rate;
  lm::scalar<"mean_correction", float> mean_correction;
  lm::scalar<"square_correction", float> square_correction;
  auto new_mean = mean_decay * mean(p) + (1 - mean_decay) * gradient(p);
  auto new_square = square_decay * square(p) + (1 - square_decay) * gradient(p) * gradient(p);
  auto change = rate * mean_correction * new_mean / (sqrt(square_correction * new_square) + 1e-8);
  return lm::layer("adam", next_value(p) = value(p) - change, next_mean(p) = new_mean,
                   next_square(p) = new_square);
}();

}  // namespace examples::lenet
