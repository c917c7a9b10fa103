// Maps that move elements about. PyTorch's side is layout.py.

#include "operands.hpp"

namespace bench::field {
namespace {

constexpr auto transpose = [] {
  tensor<"x", float, 2> x;
  tensor<"y", float, 2> y;
  return lm::layer("transpose", y(i, j) = x(j, i));
}();

constexpr auto bytes_to_planes = [] {
  tensor<"x", u8, 4> x;
  tensor<"centre", float, 1> centre;
  tensor<"scale", float, 1> scale;
  tensor<"y", float, 4> y;
  return lm::layer("bytes_to_planes", y(n, c, i, j) = (x(n, i, j, c) - centre(c)) * scale(c));
}();

constexpr auto rope_halves = [] {
  tensor<"x", real, 3> x;
  tensor<"cosine", float, 2> cosine;
  tensor<"sine", float, 2> sine;
  tensor<"y", real, 3> y;
  const auto half = extent(f) / 2;
  const auto turned = select(f < half, -1, 1) * x(t, h, (f + half) % extent(f));
  return lm::layer("rope_halves", y(t, h, f) = x(t, h, f) * cosine(t, f) + turned * sine(t, f));
}();

constexpr auto upsample = [] {
  tensor<"x", float, 4> x;
  tensor<"y", float, 4> y;
  return lm::layer("upsample", y(n, c, i, j) = x(n, c, i / 2, j / 2));
}();

constexpr auto to_channels_last = [] {
  tensor<"x", float, 4> x;
  tensor<"y", float, 4> y;
  return lm::layer("to_channels_last", y(n, i, j, c) = x(n, c, i, j));
}();

constexpr auto split_heads = [] {
  tensor<"x", real, 4> x;
  tensor<"y", real, 4> y;
  return lm::layer("split_heads", y(b, h, t, d) = x(b, t, h, d));
}();

constexpr auto transpose_half = [] {
  tensor<"x", lm::half, 2> x;
  tensor<"y", lm::half, 2> y;
  return lm::layer("transpose_half", y(i, j) = x(j, i));
}();

constexpr auto symmetrise = [] {
  tensor<"x", float, 2> x;
  tensor<"y", float, 2> y;
  return lm::layer("symmetrise", y(i, j) = x(i, j) + x(j, i));
}();

constexpr auto planes_to_bytes = [] {
  tensor<"x", float, 4> x;
  tensor<"y", u8, 4> y;
  return lm::layer("planes_to_bytes", y(n, i, j, c) = lm::saturate<u8>(rint(x(n, c, i, j) * 255)));
}();

constexpr auto pixel_shuffle = [] {
  tensor<"x", float, 4> x;
  tensor<"y", float, 4> y;
  return lm::layer("pixel_shuffle", y(n, c, i, j) = x(n, 4 * c + 2 * (i % 2) + j % 2, i / 2, j / 2));
}();

constexpr auto pixel_unshuffle = [] {
  tensor<"x", float, 4> x;
  tensor<"y", float, 4> y;
  return lm::layer("pixel_unshuffle", y(n, c, i, j) = x(n, c / 4, 2 * i + c / 2 % 2, 2 * j + c % 2));
}();

constexpr auto rope_pairs = [] {
  tensor<"x", real, 3> x;
  tensor<"cosine", float, 2> cosine;
  tensor<"sine", float, 2> sine;
  tensor<"y", real, 3> y;
  const auto turned = select(f % 2 == 0, -1, 1) * x(t, h, f ^ 1);
  return lm::layer("rope_pairs", y(t, h, f) = x(t, h, f) * cosine(t, f / 2) + turned * sine(t, f / 2));
}();

constexpr auto bilinear = [] {
  tensor<"x", float, 4> x;
  tensor<"y", float, 4> y;
  const auto row = max((i + 0.5) / 2 - 0.5, 0);
  const auto column = max((j + 0.5) / 2 - 0.5, 0);
  const auto top = lm::cast<i32>(row);
  const auto left = lm::cast<i32>(column);
  const auto down = row - top;
  const auto across = column - left;
  const auto upper = (1 - across) * x(n, c, top, left) + across * x(n, c, top, left + 1);
  const auto lower = (1 - across) * x(n, c, top + 1, left) + across * x(n, c, top + 1, left + 1);
  return lm::layer("bilinear", y(n, c, i, j) = (1 - down) * upper + down * lower);
}();

constexpr auto transpose_each = [] {
  tensor<"x", float, 3> x;
  tensor<"y", float, 3> y;
  return lm::layer("transpose_each", y(b, i, j) = x(b, j, i));
}();

const bool layout_listed =
    list_layers<transpose, bytes_to_planes, rope_halves, upsample, to_channels_last, split_heads,
                transpose_half, symmetrise, planes_to_bytes, pixel_shuffle, pixel_unshuffle, rope_pairs,
                bilinear, transpose_each>();

}  // namespace
}  // namespace bench::field
