// The primitives that AVX2 and AVX-512 share; baseline.hpp documents them.
// They are assembly because <immintrin.h> adds a second to every file that includes it, and because the
// built-ins behind it differ between compilers. The assembler picks the width from the operands.
#pragma once

#include <lamina/kokkos/simd/vector.hpp>

#if defined(LAMINA_SIMD_AVX512)
#define LAMINA_X86_ROUND "vrndscale"
#else
#define LAMINA_X86_ROUND "vround"
#endif

// Runs the single- or double-precision form of an instruction, whichever suits `result`.
#define LAMINA_X86_FLOAT(name, operands, result, ...)      \
  if constexpr (sizeof((result)[0]) == 4) {                \
    asm(name "ps " operands : "=v"(result) : __VA_ARGS__); \
  } else {                                                 \
    asm(name "pd " operands : "=v"(result) : __VA_ARGS__); \
  }

namespace lamina::detail::inline LAMINA_ISA::simd {

template <class V>
LAMINA_INLINE V native_multiply_add(V a, V b, V c) {
  // Built-ins leave the compiler free to choose which operand is overwritten or read from memory.
#if defined(__clang__)
  return __builtin_elementwise_fma(a, b, c);
#elif defined(LAMINA_SIMD_AVX512)
  constexpr int current_rounding = 4;
  if constexpr (sizeof(a[0]) == 4) {
    return __builtin_ia32_vfmaddps512_mask(a, b, c, -1, current_rounding);
  } else {
    return __builtin_ia32_vfmaddpd512_mask(a, b, c, 0xFF, current_rounding);
  }
#else
  if constexpr (sizeof(a[0]) == 4) {
    return __builtin_ia32_vfmaddps256(a, b, c);
  } else {
    return __builtin_ia32_vfmaddpd256(a, b, c);
  }
#endif
}

inline constexpr bool has_fused_multiply_add = true;

template <class V>
LAMINA_INLINE V native_fence(V value) {
  asm("" : "+v"(value));
  return value;
}

template <class V>
LAMINA_INLINE V native_sqrt(V x) {
  V root;
  LAMINA_X86_FLOAT("vsqrt", "%1, %0", root, "v"(x))
  return root;
}

template <int Direction, class V>
LAMINA_INLINE V round_towards(V x) {
  constexpr int no_exception = 8;
  V whole;
  LAMINA_X86_FLOAT(LAMINA_X86_ROUND, "%2, %1, %0", whole, "v"(x), "n"(Direction | no_exception))
  return whole;
}

template <class V>
LAMINA_INLINE V native_rint(V x) {
  return round_towards<0>(x);
}

template <class V>
LAMINA_INLINE V native_floor(V x) {
  return round_towards<1>(x);
}

template <class V>
LAMINA_INLINE V native_trunc(V x) {
  return round_towards<3>(x);
}

template <class V>
LAMINA_INLINE V native_at_least(V bound, V x) {
  V larger;
  LAMINA_X86_FLOAT("vmax", "%2, %1, %0", larger, "v"(bound), "v"(x))
  return larger;
}

template <class V>
LAMINA_INLINE V native_at_most(V bound, V x) {
  V smaller;
  LAMINA_X86_FLOAT("vmin", "%2, %1, %0", smaller, "v"(bound), "v"(x))
  return smaller;
}

LAMINA_INLINE native<std::int64_t> multiply_low_words(native<std::int64_t> a, native<std::int64_t> b) {
  native<std::int64_t> products;
  asm("vpmuldq %2, %1, %0" : "=v"(products) : "v"(a), "v"(b));
  return products;
}

// `Size` bytes in the smallest register that holds them.
template <int Size>
LAMINA_INLINE auto read_register(const void* source) {
  if constexpr (Size == 8) {
    return raw<std::uint64_t, 2>{read<std::uint64_t>(source), 0};
  } else {
    return read<raw<std::uint64_t, Size / 8>>(source);
  }
}

template <class Narrow>
LAMINA_INLINE i32 load_widened(const void* source) {
  const auto narrow = read_register<lanes * sizeof(Narrow)>(source);
  i32 widened;
  if constexpr (std::is_same_v<Narrow, std::int8_t>) {
    asm("vpmovsxbd %1, %0" : "=v"(widened) : "v"(narrow));
  } else if constexpr (std::is_same_v<Narrow, std::uint8_t>) {
    asm("vpmovzxbd %1, %0" : "=v"(widened) : "v"(narrow));
  } else if constexpr (std::is_same_v<Narrow, std::int16_t>) {
    asm("vpmovsxwd %1, %0" : "=v"(widened) : "v"(narrow));
  } else {
    asm("vpmovzxwd %1, %0" : "=v"(widened) : "v"(narrow));
  }
  return widened;
}

LAMINA_INLINE f32 load_half(const void* source) {
  f32 widened;
  asm("vcvtph2ps %1, %0" : "=v"(widened) : "v"(read_register<lanes * 2>(source)));
  return widened;
}

LAMINA_INLINE void store_half(void* target, f32 value) {
  raw<std::uint16_t, lanes> halves;
  asm("vcvtps2ph $0, %1, %0" : "=v"(halves) : "v"(value));
  write(target, halves);
}

LAMINA_INLINE void stream(void* target, bytes value) {
  asm volatile("vmovntdq %1, %0" : "=m"(*static_cast<char(*)[register_bytes]>(target)) : "v"(value));
}

LAMINA_INLINE void finish_streaming() { asm volatile("sfence" ::: "memory"); }

// Picks from each group of 16 bytes by the low four bits of `codes`; a set top bit gives 0.
LAMINA_INLINE bytes shuffle_bytes(bytes entries, bytes codes) {
  bytes picked;
  asm("vpshufb %2, %1, %0" : "=v"(picked) : "v"(entries), "v"(codes));
  return picked;
}

#if defined(LAMINA_SIMD_AVX2) || !defined(__AVX512VBMI__)
// Each half of the table is eight shuffles. Subtracting 16 from the codes between them makes every
// shuffle past a code's own row give 0, and the rows hold differences, so the rest add up to its entry.
class byte_table {
 public:
  explicit byte_table(const std::uint8_t* entries) {
    using row_bytes = raw<std::uint8_t, 16>;
    for (int row = 0; row < 16; ++row) {
      auto difference = read<row_bytes>(entries + 16 * row);
      if (row % 8 != 0) difference ^= read<row_bytes>(entries + 16 * (row - 1));
      for (int at = 0; at < register_bytes; at += 16) {
        write(reinterpret_cast<char*>(&rows_[row]) + at, difference);
      }
    }
  }

  LAMINA_INLINE bytes operator()(bytes codes) const {
    bytes remaining = codes & 0x7F;
    bytes low = shuffle_bytes(rows_[0], remaining);
    bytes high = shuffle_bytes(rows_[8], remaining);
#pragma GCC unroll 7
    for (int row = 1; row < 8; ++row) {
      remaining = native_fence(remaining - 16);  // One constant, where GCC would hold seven.
      low ^= shuffle_bytes(rows_[row], remaining);
      high ^= shuffle_bytes(rows_[8 + row], remaining);
    }
    return reinterpret<native<std::int8_t>>(codes) < 0 ? high : low;
  }

 private:
  bytes rows_[16];
};
#endif

}  // namespace lamina::detail::inline LAMINA_ISA::simd

#undef LAMINA_X86_FLOAT
#undef LAMINA_X86_ROUND
