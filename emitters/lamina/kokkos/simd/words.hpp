// Between 32-bit words and 64-bit integers, without moving anything far across a register. A `dealt` value
// has the even lanes in its first register and the odd ones in its second, so only operations that treat all
// lanes alike apply to it.
#pragma once

#include <cstdint>

#include <lamina/kokkos/simd/arithmetic.hpp>

namespace lamina::detail::inline LAMINA_ISA::simd {

using dealt = i64;

// Only the low word of each lane is defined.
template <class V>
LAMINA_INLINE dealt deal_words(V words) {
  using part = native<std::int64_t>;
  return {reinterpret<part>(words), reinterpret<part>(shuffle(words, words, [](int i) { return i | 1; }))};
}

LAMINA_INLINE dealt deal(u32 words) {
  const auto pairs = reinterpret<native<std::uint64_t>>(words);
  return as<std::int64_t>(wide<std::uint64_t>{pairs & 0xFFFFFFFFU, pairs >> 32});
}

LAMINA_INLINE dealt deal(i32 words) {
  using part = native<std::int64_t>;
  const i32 signs = words >> 31;
  return {reinterpret<part>(shuffle(words, signs, [](int i) { return i % 2 == 0 ? i : lanes + i - 1; })),
          reinterpret<part>(shuffle(words, signs, [](int i) { return i % 2 == 0 ? i + 1 : lanes + i; }))};
}

// The low word of each lane.
LAMINA_INLINE i32 collect(dealt values) {
  return shuffle(reinterpret<i32>(values.low), reinterpret<i32>(values.high),
                 [](int i) { return i % 2 == 0 ? i : lanes + i - 1; });
}

// The 32 bits of each lane from bit `first` on, which is at most 32.
LAMINA_INLINE i32 collect_from(dealt values, u32 first) {
  const auto bits = wrapping(values), counts = wrapping(deal(first));
  return shuffle(reinterpret<i32>(bits.low >> counts.low), reinterpret<i32>(bits.high << (32 - counts.high)),
                 [](int i) { return i % 2 == 0 ? i : lanes + i; });
}

// The whole products of the signed low words.
LAMINA_INLINE i64 multiply_words(i64 a, i64 b) {
  return {multiply_low_words(a.low, b.low), multiply_low_words(a.high, b.high)};
}

}  // namespace lamina::detail::inline LAMINA_ISA::simd
