// Transcendental functions in double precision. PyTorch's side is double_functions.py.

#include "operands.hpp"

namespace bench::field {
namespace {

constexpr auto double_softmax = [] {
  tensor<"x", double, 2> x;
  tensor<"y", double, 2> y;
  const auto weight = exp(x(b, f) - maximum(f, x(b, f)));
  return lm::layer("double_softmax", y(b, f) = weight / sum(f, weight));
}();

constexpr auto double_gelu = [] {
  tensor<"x", double, 2> x;
  tensor<"y", double, 2> y;
  return lm::layer("double_gelu", y(b, f) = 0.5 * x(b, f) * (1 + erf(x(b, f) * 0.7071067811865476)));
}();

constexpr auto softplus_by_tanh = [] {
  tensor<"x", double, 2> x;
  tensor<"y", double, 2> y;
  return lm::layer("softplus_by_tanh", y(b, f) = log(1 + exp(x(b, f))) * tanh(x(b, f)));
}();

const bool double_functions_listed = list_layers<double_softmax, double_gelu, softplus_by_tanh>();

}  // namespace
}  // namespace bench::field
