// Pairs of layers that compute the same, and so have to take the same form. The tests check that they do, and
// bench/spellings times them. The first of each pair was the faster before there was a canonical form.
#pragma once

#include <cstdint>

#include <lamina/lamina.hpp>

namespace lamina::spellings {

inline constexpr index<"n"> n;
inline constexpr index<"g"> g;
inline constexpr index<"r"> r;
inline constexpr index<"o"> o;
inline constexpr index<"c"> c;
inline constexpr index<"i"> i;
inline constexpr index<"j"> j;
inline constexpr index<"k"> k;
inline constexpr index<"ky"> ky;
inline constexpr index<"kx"> kx;

template <int Rank>
inline constexpr tensor<"x", float, Rank> x{};
template <int Rank>
inline constexpr tensor<"w", float, Rank> w{};
template <int Rank>
inline constexpr tensor<"y", float, Rank> y{};

// A 3x3 convolution in groups of 16 channels.
constexpr expr pixel(const expr& channel) { return padded(x<4>, 0)(n, channel, i + ky - 1, j + kx - 1); }
inline constexpr auto group_index =
    layer("group_index", y<5>(n, g, r, i, j) = sum(c, ky, kx, pixel(g * 16 + c) * w<5>(g, r, c, ky, kx)));
inline constexpr auto group_quotient =
    layer("group_quotient", y<4>(n, o, i, j) = sum(c, ky, kx, pixel(o / 16 * 16 + c) * w<4>(o, c, ky, kx)));

// Attention scores, with three query heads for each head of keys.
inline constexpr auto head_pairs =
    layer("head_pairs", y<4>(g, r, i, j) = dot(k, x<4>(g, r, i, k), w<3>(g, j, k)));
inline constexpr auto head_quotient =
    layer("head_quotient", y<3>(o, i, j) = dot(k, x<3>(o, i, k), w<3>(o / 3, j, k)));

// Two 4-bit weights to a byte, with a scale for every 32, and the outputs innermost in memory.
constexpr expr int4_term(const expr& even, const expr& odd) {
  const expr pair = tensor<"codes", std::uint8_t, 2>{}(k, o);
  return (even * ((pair & 15) - 8) + odd * ((pair >> 4) - 8)) * w<2>(k / 16, o);
}
inline constexpr auto int4_vector =
    layer("int4_vector", y<1>(o) = sum(k, int4_term(x<1>(2 * k), x<1>(2 * k + 1))));
inline constexpr auto int4_batch =
    layer("int4_batch", y<2>(n, o) = sum(k, int4_term(x<2>(n, 2 * k), x<2>(n, 2 * k + 1))));

// A small matrix for each vector, and one for all of them.
inline constexpr auto small_plus_zero =
    layer("small_plus_zero", y<2>(n, i) = sum(k, w<3>(n, i, k) * x<2>(n, k) + 0));
inline constexpr auto small_products =
    layer("small_products", y<2>(n, i) = sum(k, w<3>(n, i, k) * x<2>(n, k)));
inline constexpr auto shared_plus_zero =
    layer("shared_plus_zero", y<2>(n, i) = sum(k, w<2>(i, k) * x<2>(n, k) + 0));
inline constexpr auto shared_matrix = layer("shared_matrix", y<2>(n, i) = sum(k, w<2>(i, k) * x<2>(n, k)));

// A Gaussian kernel summed over pairs of points. The weights are 1 or -1, so that both give the same.
constexpr expr nearness() {
  const expr difference = x<2>(i, k) - x<2>(j, k);
  return exp(-sum(k, difference * difference));
}
constexpr expr sign_of(const expr& value) { return select(value < 0, -1.0, 1.0); }
inline constexpr auto pairs_divided = layer("pairs_divided", y<1>(i) = sum(j, nearness() / sign_of(w<1>(j))));
inline constexpr auto pairs_weighted =
    layer("pairs_weighted", y<1>(i) = sum(j, nearness() * sign_of(w<1>(j))));

// A dense layer with a scale and a sign.
inline constexpr scalar<"scale", float> scale{3};
inline constexpr auto scaled_outside =
    layer("scaled_outside", y<2>(n, o) = -dot(k, x<2>(n, k), w<2>(o, k)) / scale);
inline constexpr auto scaled_inside =
    layer("scaled_inside", y<2>(n, o) = sum(k, -(x<2>(n, k) * w<2>(o, k)) / scale));

}  // namespace lamina::spellings
