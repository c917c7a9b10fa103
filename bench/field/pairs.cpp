// Reductions over pairs of rows that are no sums of products. PyTorch's side is pairs.py.

#include "operands.hpp"

namespace bench::field {
namespace {

constexpr auto l1_distances = [] {
  tensor<"x", float, 2> x;
  tensor<"w", float, 2> w;
  tensor<"y", float, 2> y;
  return lm::layer("l1_distances", y(b, o) = sum(k, abs(x(b, k) - w(o, k))));
}();

constexpr auto squared_distances = [] {
  tensor<"x", float, 2> x;
  tensor<"w", float, 2> w;
  tensor<"y", float, 2> y;
  const auto difference = x(b, k) - w(o, k);
  return lm::layer("squared_distances", y(b, o) = sum(k, difference * difference));
}();

constexpr auto chebyshev_distances = [] {
  tensor<"x", float, 2> x;
  tensor<"w", float, 2> w;
  tensor<"y", float, 2> y;
  return lm::layer("chebyshev_distances", y(b, o) = maximum(k, abs(x(b, k) - w(o, k))));
}();

constexpr auto min_plus = [] {
  tensor<"x", float, 2> x;
  tensor<"w", float, 2> w;
  tensor<"y", float, 2> y;
  return lm::layer("min_plus", y(i, j) = minimum(k, x(i, k) + w(k, j)));
}();

const bool pairs_listed = list_layers<l1_distances, squared_distances, chebyshev_distances, min_plus>();

}  // namespace
}  // namespace bench::field
