// A product with weights of four bits. PyTorch's side is int4.py.

#include "operands.hpp"

namespace bench::field {
namespace {

constexpr auto dense_int4 = [] {
  tensor<"x", real, 2> x;
  tensor<"w", u8, 2> w;
  tensor<"step", lm::half, 2> step;
  tensor<"y", real, 2> y;
  const auto nibble = (w(o, k / 2) >> (4 * (k % 2))) & 15;
  const auto weight = lm::cast<real>(lm::dequantize(nibble, step(o, k / 32), 8));
  return lm::layer("dense_int4", y(b, o) = dot(k, x(b, k), weight));
}();

const bool int4_listed = list_layers<dense_int4>();

}  // namespace
}  // namespace bench::field
