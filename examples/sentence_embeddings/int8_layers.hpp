#pragma once

// A dense layer on 8-bit integers, in three parts.

#include <cstdint>

#include <lamina/lamina.hpp>

namespace examples::embeddings {

namespace lm = lamina;

// A few of BERT's features are tens of times larger than the rest, and would take all of a row's 8 bits.
// Scaling feature i down in x and up in the weights leaves the product alone, and shares the range out.
inline constexpr auto balance_features = [] {
  lm::index<"r"> r;
  lm::index<"o"> o;
  lm::index<"i"> i;
  lm::tensor<"x", float, 2> x;
  lm::tensor<"weights", float, 2> weights;
  lm::tensor<"for_x", float, 1> for_x;
  lm::tensor<"for_weights", float, 1> for_weights;
  // The floor on x allows for features that are quiet in this sample, but not in other text.
  auto ratio = sqrt(max(maximum(r, abs(x(r, i))), 0.5F) / max(maximum(o, abs(weights(o, i))), 1e-6F));
  return lm::layer("balance_features", for_x(i) = 1 / ratio, for_weights(i) = ratio);
}();

// Gives each row its own step. Serves for tokens and for weights alike.
inline constexpr auto quantize_rows = [] {
  lm::index<"r"> r;
  lm::index<"i"> i;
  lm::tensor<"x", float, 2> x;
  lm::tensor<"balance", float, 1> balance;
  lm::tensor<"codes", std::int8_t, 2> codes;
  lm::tensor<"steps", float, 1> steps;
  auto value = x(r, i) * balance(i);
  auto step = max(maximum(i, abs(value)), 1e-30F) / 127;
  return lm::layer("quantize_rows", codes(r, i) = lm::saturate<std::int8_t>(rint(value * (1 / step))),
                   steps(r) = step);
}();

template <auto Activation>
inline constexpr auto int8_product = [] {
  lm::index<"r"> r;
  lm::index<"o"> o;
  lm::index<"i"> i;
  lm::tensor<"x", std::int8_t, 2> x;
  lm::tensor<"weights", std::int8_t, 2> weights;
  lm::tensor<"x_steps", float, 1> x_steps;
  lm::tensor<"weight_steps", float, 1> weight_steps;
  lm::tensor<"bias", float, 1> bias;
  lm::tensor<"y", float, 2> y;
  auto product = dot(i, x(r, i), weights(o, i)) * x_steps(r) * weight_steps(o);
  return lm::layer("int8_product", y(r, o) = Activation(product + bias(o)));
}();

}  // namespace examples::embeddings
