// Weights in formats that no header has, written as users would.
#pragma once

#include <cstdint>

#include <lamina/formats.hpp>

namespace lamina::testing::block_layers {

inline constexpr index<"t"> t;
inline constexpr index<"o"> o;
inline constexpr index<"k"> k;
inline constexpr tensor<"w", std::uint8_t, 2> w;
inline constexpr tensor<"y", float, 2> y;

constexpr expr floats() { return tensor<"x", float, 2>{}(t, k); }
constexpr expr bytes() {
  return tensor<"x", std::int8_t, 2>{}(t, k) * tensor<"steps", float, 2>{}(t, k / 32);
}
constexpr auto product(const expr& activation, const expr& weight) {
  return layer("product", y(t, o) = dot(k, activation, weight));
}

// 64 weights in 28 bytes: two low bits, then a third that is stored inverted, then a bfloat16 step and
// minimum.
constexpr expr three_bits(const auto& memory, const expr& row, const expr& position) {
  const auto byte = [&](const expr& place) { return memory(row, position / 64 * 28 + place); };
  const auto number = [&](int place) { return bit_cast<bfloat16>(byte(place) + 256 * byte(place + 1)); };
  const expr i = position % 64;
  const expr code = (byte(i / 4) >> 2 * (i % 4) & 3) + select((byte(16 + i % 8) & 1 << i / 8) != 0, 0, 4);
  return number(24) * code + number(26);
}

// GGUF's Q5_1, which has 32 weights in 24 bytes: a half step and minimum, the fifth bits, and two planes of
// nibbles.
constexpr expr five_bits(const auto& memory, const expr& row, const expr& position) {
  const auto byte = [&](const expr& place) { return memory(row, position / 32 * 24 + place); };
  const auto number = [&](int place) { return bit_cast<half>(byte(place) + 256 * byte(place + 1)); };
  const expr i = position % 32;
  return number(0) * ((byte(8 + i % 16) >> i / 16 * 4 & 15) + 16 * (byte(4 + i / 8) >> i % 8 & 1)) +
         number(2);
}

constexpr expr nibble() { return w(o, k / 2) >> 4 * (k % 2) & 15; }

inline constexpr auto q4_0_by_floats = product(floats(), formats::q4_0(w, o, k));
inline constexpr auto q8_0_by_bytes = product(bytes(), formats::q8_0(w, o, k));
inline constexpr auto q5_0_by_bytes = product(bytes(), formats::q5_0(w, o, k));
inline constexpr auto q4_k_by_bytes = product(bytes(), formats::q4_k(w, o, k));
inline constexpr auto q6_k_by_bytes = product(bytes(), formats::q6_k(w, o, k));
inline constexpr auto three_bits_by_floats = product(floats(), three_bits(w, o, k));

// Rounded to half, so that matrix units can take them.
inline constexpr auto nibbles_by_halves =
    product(tensor<"x", half, 2>{}(t, k),
            cast<half>(dequantize(nibble(), tensor<"scales", half, 2>{}(o, k / 32), 8)));

inline constexpr auto looked_up =
    product(floats(), tensor<"table", float, 1>{}(nibble())*tensor<"scales", float, 2>{}(o / 2, k / 64));

// As GPTQ has them: eight codes to a word, columns innermost, and zero points packed along the columns.
inline constexpr auto words_with_zeros = [] {
  const expr code = tensor<"w", std::int32_t, 2>{}(k / 8, o) >> 4 * (k % 8) & 15;
  const expr zero = tensor<"zeros", std::int32_t, 2>{}(k / 128, o / 8) >> 4 * (o % 8) & 15;
  return product(bytes(), dequantize(code, tensor<"scales", half, 2>{}(k / 128, o), zero));
}();

// The integer sum of each block is spelt out.
inline constexpr auto nested_sums = [] {
  const index<"g"> g;
  const index<"j", 32> j;
  const expr code = (tensor<"w", std::uint8_t, 3>{}(o, g, j % 16) >> 4 * (j / 16) & 15) - 8;
  const expr block = dot(j, code, tensor<"x", std::int8_t, 3>{}(t, g, j));
  return layer("nested", y(t, o) = sum(g, tensor<"scales", float, 2>{}(o, g) *
                                              tensor<"steps", float, 2>{}(t, g) * block));
}();

inline constexpr auto experts =
    product(floats(), tensor<"w", float, 3>{}(tensor<"ids", std::int32_t, 1>{}(t), o, k));

inline constexpr auto half_experts =
    product(tensor<"x", half, 2>{}(t, k), tensor<"w", half, 3>{}(tensor<"ids", std::int32_t, 1>{}(t), k, o));

// Each token takes a weighted sum of two experts, each of which is a product of two matrices of bytes.
inline constexpr auto mixed_experts = [] {
  const index<"j", 2> j;
  const expr expert = tensor<"ids", std::int32_t, 2>{}(t, j);
  const tensor<"w", std::int8_t, 4> matrices;
  const auto projected = [&](int which) {
    return dot(k, floats(), matrices(expert, which, o, k) - tensor<"zeros", std::int8_t, 1>{}(o));
  };
  return layer("mixed",
               y(t, o) = sum(j, tensor<"shares", float, 2>{}(t, j) * max(projected(0), projected(1))));
}();

}  // namespace lamina::testing::block_layers
