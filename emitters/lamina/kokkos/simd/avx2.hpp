// Primitives for AVX2 with FMA and F16C; baseline.hpp documents them.
#pragma once

#include <lamina/kokkos/simd/x86.hpp>

namespace lamina::detail::inline LAMINA_ISA::simd {

inline constexpr const char* instruction_set_name = "AVX2";

LAMINA_INLINE bool any(mask condition) { return __builtin_ia32_movmskps256(as<float>(condition)) != 0; }

template <int Size>
LAMINA_INLINE void store_narrowed(void* target, i32 value) {
  // A byte shuffle stays within its 128-bit half, so the two halves are packed apart and then joined.
  if constexpr (Size == 1) {
    const auto packed =
        reinterpret<i32>(shuffle_bytes(reinterpret<bytes>(value), reinterpret<bytes>(splat(0x0C080400))));
    // g++ 12 would take the upper half by a shuffle of the whole register, which is slower on AMD processors.
    raw<std::int32_t, 4> upper;
    asm("vextracti128 $1, %1, %0" : "=x"(upper) : "x"(packed));
    const auto joined = shuffle<4>(lower_half(packed), upper, [](int i) { return i / 2 + i % 2 * 4; });
    write(target, reinterpret<raw<std::uint64_t, 2>>(joined)[0]);
  } else {
    const auto order = reinterpret<bytes>(splat(std::int64_t{0x0D0C090805040100}).low);
    const auto packed = reinterpret<native<std::uint64_t>>(shuffle_bytes(reinterpret<bytes>(value), order));
    write(target, lower_half(shuffle<4>(packed, packed, [](int i) { return i % 2 * 2; })));
  }
}

LAMINA_INLINE bytes load_first_bytes(const void* source, int size) {
  if (size % 4 == 0) {
    return reinterpret<bytes>(
        __builtin_ia32_maskloadd256(static_cast<const i32*>(source), lane_numbers < size / 4));
  }
  bytes value{};
  copy_in_two_pieces(&value, source, size);
  return value;
}

// AVX2's masked store takes some twenty operations on AMD processors.
LAMINA_INLINE void store_first_bytes(void* target, bytes value, int size) {
  copy_in_two_pieces(target, &value, size);
}

}  // namespace lamina::detail::inline LAMINA_ISA::simd
