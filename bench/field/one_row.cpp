// Products that only stream their weights. PyTorch's side is one_row.py.

#include "operands.hpp"

namespace bench::field {
namespace {

constexpr auto bfloat16_rows = [] {
  tensor<"x", lm::bfloat16, 2> x;
  tensor<"w", lm::bfloat16, 2> w;
  tensor<"y", lm::bfloat16, 2> y;
  return lm::layer("bfloat16_rows", y(b, o) = dot(k, x(b, k), w(o, k)));
}();

constexpr auto half_rows = [] {
  tensor<"x", lm::half, 2> x;
  tensor<"w", lm::half, 2> w;
  tensor<"y", lm::half, 2> y;
  return lm::layer("half_rows", y(b, o) = dot(k, x(b, k), w(o, k)));
}();

constexpr auto vector_by_matrix = [] {
  tensor<"x", real, 1> x;
  tensor<"w", real, 2> w;
  tensor<"y", real, 1> y;
  return lm::layer("vector_by_matrix", y(o) = dot(k, x(k), w(k, o)));
}();

const bool one_row_listed = list_layers<bfloat16_rows, half_rows, vector_by_matrix>();

}  // namespace
}  // namespace bench::field
