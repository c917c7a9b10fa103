// Short rows that write a row and a number. PyTorch's side is short_rows.py.

#include "operands.hpp"

namespace bench::field {
namespace {

constexpr auto quantize_blocks = [] {
  tensor<"x", real, 2> x;
  tensor<"y", i8, 2> y;
  tensor<"step", float, 1> step;
  const auto size = maximum(f, abs(x(b, f))) / 127;
  return lm::layer("quantize_blocks", y(b, f) = lm::quantize<i8>(x(b, f), size, 0), step(b) = size);
}();

constexpr auto quantize_ranges = [] {
  tensor<"x", real, 2> x;
  tensor<"y", u8, 2> y;
  tensor<"step", float, 1> step;
  tensor<"low", float, 1> low;
  const auto least = minimum(f, x(b, f));
  const auto size = (maximum(f, x(b, f)) - least) / 255;
  return lm::layer("quantize_ranges", y(b, f) = lm::quantize<u8>(x(b, f) - least, size, 0), step(b) = size,
                   low(b) = least);
}();

constexpr auto directions = [] {
  tensor<"x", float, 2> x;
  tensor<"y", float, 2> y;
  tensor<"length", float, 1> length;
  const auto size = sqrt(sum(f, x(b, f) * x(b, f)));
  return lm::layer("directions", y(b, f) = x(b, f) / size, length(b) = size);
}();

const bool short_rows_listed = list_layers<quantize_blocks, quantize_ranges, directions>();

}  // namespace
}  // namespace bench::field
