// Batches of very small matrices. PyTorch's side is small_products.py.

#include "operands.hpp"

namespace bench::field {
namespace {

constexpr auto batched_product = [] {
  tensor<"x", float, 3> x;
  tensor<"w", float, 3> w;
  tensor<"y", float, 3> y;
  return lm::layer("batched_product", y(b, i, j) = dot(k, x(b, i, k), w(b, k, j)));
}();

constexpr auto batched_matrix_by_vector = [] {
  tensor<"w", double, 3> w;
  tensor<"x", double, 2> x;
  tensor<"y", double, 2> y;
  return lm::layer("batched_matrix_by_vector", y(b, i) = dot(k, w(b, i, k), x(b, k)));
}();

const bool small_products_listed = list_layers<batched_product, batched_matrix_by_vector>();

}  // namespace
}  // namespace bench::field
