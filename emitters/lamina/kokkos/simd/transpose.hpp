// Transposes of 32-bit lanes.
#pragma once

#include <lamina/kokkos/simd/vector.hpp>

namespace lamina::detail::inline LAMINA_ISA::simd {

// Transposes the 4x4 block in each 128-bit part of four vectors. Such shuffles are the cheap ones.
template <class V>
LAMINA_INLINE void transpose_quads(V& a, V& b, V& c, V& d) {
  constexpr auto low_singles = [](int i) { return i / 4 * 4 + i % 4 / 2 + i % 2 * lanes; };
  constexpr auto high_singles = [](int i) { return i / 4 * 4 + i % 4 / 2 + i % 2 * lanes + 2; };
  constexpr auto low_pairs = [](int i) { return i / 4 * 4 + i % 2 + i % 4 / 2 * lanes; };
  constexpr auto high_pairs = [](int i) { return i / 4 * 4 + i % 2 + i % 4 / 2 * lanes + 2; };
  const V ab_low = shuffle(a, b, low_singles);
  const V ab_high = shuffle(a, b, high_singles);
  const V cd_low = shuffle(c, d, low_singles);
  const V cd_high = shuffle(c, d, high_singles);
  a = shuffle(ab_low, cd_low, low_pairs);
  b = shuffle(ab_low, cd_low, high_pairs);
  c = shuffle(ab_high, cd_high, low_pairs);
  d = shuffle(ab_high, cd_high, high_pairs);
}

// A vector made of groups of four lanes that lie `step` bytes apart.
template <int Count = lanes>
LAMINA_INLINE raw<float, Count> read_quads(const char* source, std::int64_t step) {
  if constexpr (Count == 4) {
    return read<raw<float, 4>>(source);
  } else {
    return join(read_quads<Count / 2>(source, step), read_quads<Count / 2>(source + Count / 8 * step, step));
  }
}

template <class V>
LAMINA_INLINE void write_quads(char* target, std::int64_t step, V value) {
  if constexpr (sizeof(V) == 16) {
    write(target, value);
  } else {
    write_quads(target, step, lower_half(value));
    write_quads(target + static_cast<std::int64_t>(sizeof(V) / 32) * step, step, upper_half(value));
  }
}

// Reads four 32-bit elements from each of `lanes` rows that lie `row_bytes` apart.
// Lane r of `columns[c]` is element c of row r.
LAMINA_INLINE void load_columns(const void* first_row, std::int64_t row_bytes, f32 (&columns)[4]) {
  const auto* source = static_cast<const char*>(first_row);
#pragma GCC unroll 4
  for (int row = 0; row < 4; ++row) columns[row] = read_quads(source + row * row_bytes, 4 * row_bytes);
  transpose_quads(columns[0], columns[1], columns[2], columns[3]);
}

// The inverse of load_columns. It overwrites `columns`.
LAMINA_INLINE void store_columns(void* first_row, std::int64_t row_bytes, f32 (&columns)[4]) {
  auto* target = static_cast<char*>(first_row);
  transpose_quads(columns[0], columns[1], columns[2], columns[3]);
#pragma GCC unroll 4
  for (int row = 0; row < 4; ++row) write_quads(target + row * row_bytes, 4 * row_bytes, columns[row]);
}

}  // namespace lamina::detail::inline LAMINA_ISA::simd
