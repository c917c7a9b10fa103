// Transposes within registers.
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

// Transposes a square of 32-bit or 64-bit values. Each round exchanges the blocks of one size that lie across
// a diagonal.
template <int Distance = 1, class V, int Side>
LAMINA_INLINE void transpose(V (&rows)[Side]) {
  if constexpr (Distance == 1 && sizeof(element<V>) == 4) {
#pragma GCC unroll 4
    for (int row = 0; row < Side; row += 4)
      transpose_quads(rows[row], rows[row + 1], rows[row + 2], rows[row + 3]);
    transpose<4>(rows);
  } else if constexpr (Distance < Side) {
#pragma GCC unroll 16
    for (int row = 0; row < Side; ++row) {
      if ((row & Distance) != 0) continue;
      const V upper = rows[row], lower = rows[row + Distance];
      rows[row] =
          shuffle<Side>(upper, lower, [](int i) { return (i & Distance) != 0 ? Side + i - Distance : i; });
      rows[row + Distance] =
          shuffle<Side>(upper, lower, [](int i) { return (i & Distance) != 0 ? Side + i : i + Distance; });
    }
    transpose<2 * Distance>(rows);
  }
}

// Takes the lanes of some vectors as a matrix with rows of `Width`, and gives one vector of its transpose.
template <int Width, int Which, int Count>
LAMINA_INLINE f32 regrouped(const f32 (&parts)[Count]) {
  struct origin {
    static constexpr int of(int lane) {
      constexpr int height = Count * lanes / Width;
      const int place = Which * lanes + lane;
      return place % height * Width + place / height;
    }
  };
  const f32 first = shuffle(parts[0], parts[1], [](int i) { return origin::of(i) % (2 * lanes); });
  if constexpr (Count == 2) {
    return first;
  } else if constexpr (Count == 3) {
    return shuffle(first, parts[2],
                   [](int i) { return origin::of(i) < 2 * lanes ? i : origin::of(i) - lanes; });
  } else {
    const f32 second = shuffle(parts[2], parts[3], [](int i) { return origin::of(i) % (2 * lanes); });
    return shuffle(first, second, [](int i) { return origin::of(i) < 2 * lanes ? i : lanes + i; });
  }
}

// The whole of that transpose, for two to four vectors.
template <int Width, int Count>
LAMINA_INLINE void regroup(f32 (&parts)[Count]) {
  [&]<int... Which>(std::integer_sequence<int, Which...>) __attribute__((always_inline)) {
    const f32 results[] = {regrouped<Width, Which>(parts)...};
    ((parts[Which] = results[Which]), ...);
  }(std::make_integer_sequence<int, Count>{});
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
