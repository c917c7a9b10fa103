// The multiply-add at the heart of each kind of contraction, for the instruction set in use.
//
// An arithmetic adds to each lane of a vector of sums the products of `group` pairs of factors, which lie
// side by side in that lane of its two operands. With several `planes`, each operand is first spread over
// that many vectors, and the multiply-add is done for each.
#pragma once

#include <cstdint>
#include <type_traits>

#include <lamina/kokkos/simd/primitives.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

using std::int64_t;

// A register tile is this many vectors wide. With six rows, its sums take three registers in four.
#if defined(LAMINA_SIMD_AVX512) || defined(LAMINA_SIMD_NEON)
inline constexpr int tile_vectors = 4;
#else
inline constexpr int tile_vectors = 2;
#endif

// Floats, and integers of 32 or 64 bits, which are taken as unsigned so that they wrap.
template <class T>
struct lane_arithmetic {
  using sum = T;
  using vector = simd::native<T>;
  static constexpr int lanes = simd::register_bytes / sizeof(T);
  static constexpr int group = 1;
  static constexpr int planes = 1;
  static constexpr int tile_rows = 6;

  LAMINA_INLINE static vector plane(vector operand, int) { return operand; }
  LAMINA_INLINE static vector multiply_add(vector left, vector right, vector sums) {
    if constexpr (std::is_floating_point_v<T>) {
#if defined(LAMINA_SIMD_AVX2) || defined(LAMINA_SIMD_AVX512)
      // Left to choose, GCC moves the sums between registers and reloads the operands for every use.
      if constexpr (sizeof(T) == 4) {
        asm("vfmadd231ps %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right));
      } else {
        asm("vfmadd231pd %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right));
      }
      return sums;
#else
      return simd::native_multiply_add(left, right, sums);
#endif
    } else {
      return left * right + sums;
    }
  }
};

// Four bytes to a lane. The right ones are signed, and the left ones unsigned unless `left_is_signed`.
struct byte_layout {
  using sum = std::uint32_t;
  using vector = simd::u32;
  static constexpr int lanes = simd::lanes;
  static constexpr int group = 4;
  static constexpr int planes = 1;
  static constexpr int tile_rows = 6;

  LAMINA_INLINE static vector plane(vector operand, int) { return operand; }
};

#if defined(__ARM_FEATURE_DOTPROD) && defined(LAMINA_SIMD_NEON)

inline constexpr bool left_is_signed = true;

struct byte_arithmetic : byte_layout {
  LAMINA_INLINE static vector multiply_add(vector left, vector right, vector sums) {
    asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(left), "w"(right));
    return sums;
  }
};

using small_byte_arithmetic = byte_arithmetic;

#elif (defined(__AVX512VNNI__) && defined(LAMINA_SIMD_AVX512)) || \
    (defined(__AVXVNNI__) && defined(LAMINA_SIMD_AVX2))

inline constexpr bool left_is_signed = false;

struct byte_arithmetic : byte_layout {
  LAMINA_INLINE static vector multiply_add(vector left, vector right, vector sums) {
#if defined(LAMINA_SIMD_AVX512)
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(left), "x"(right));
#endif
    return sums;
  }
};

using small_byte_arithmetic = byte_arithmetic;

#else

inline constexpr bool left_is_signed = false;

// Adds, in each lane, the products of its two pairs of signed 16-bit numbers.
LAMINA_INLINE simd::u32 add_pair_products(simd::u32 left, simd::u32 right, simd::u32 sums) {
#if defined(LAMINA_SIMD_AVX2) || defined(LAMINA_SIMD_AVX512)
  simd::u32 products;
  // One statement, or the compiler would put off the additions and run out of registers.
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sums), "=v"(products) : "v"(left), "v"(right));
  return sums;
#elif defined(__SSE2__)
  using shorts = simd::native<short>;
  return sums + simd::reinterpret<simd::u32>(__builtin_ia32_pmaddwd128(simd::reinterpret<shorts>(left),
                                                                       simd::reinterpret<shorts>(right)));
#else
  const auto high = [](simd::u32 pairs) {
    return simd::as<std::uint32_t>(simd::as<std::int32_t>(pairs) >> 16);
  };
  return sums + high(left << 16) * high(right << 16) + high(left) * high(right);
#endif
}

// Widens the even bytes and the odd bytes to 16 bits, and so is exact for all values.
struct byte_arithmetic : byte_layout {
  static constexpr int planes = 2;
  static constexpr int tile_rows = tile_vectors == 2 ? 4 : 6;

  // Of the right operand. The left one's planes are made in advance.
  LAMINA_INLINE static vector plane(vector operand, int which) {
    auto pairs = simd::reinterpret<simd::native<std::uint16_t>>(operand);
    if (which == 0) pairs <<= 8;
    return simd::reinterpret<vector>(simd::reinterpret<simd::native<std::int16_t>>(pairs) >> 8);
  }
  LAMINA_INLINE static vector multiply_add(vector left, vector right, vector sums) {
    return add_pair_products(left, right, sums);
  }
};

#if defined(LAMINA_SIMD_AVX2) || defined(LAMINA_SIMD_AVX512)
// Passes through a saturating 16-bit sum of two products, which small right bytes cannot overflow.
struct small_byte_arithmetic : byte_layout {
  static constexpr int tile_rows = byte_arithmetic::tile_rows;

  LAMINA_INLINE static vector multiply_add(vector left, vector right, vector sums) {
    vector pairs;
    asm("vpmaddubsw %2, %1, %0" : "=v"(pairs) : "v"(left), "v"(right));
    return add_pair_products(pairs, simd::splat(0x00010001U), sums);
  }
};
#else
using small_byte_arithmetic = byte_arithmetic;
#endif

#endif

// The largest magnitude of a right byte for small_byte_arithmetic: 2 * 255 * 64 fits 16 bits.
inline constexpr int largest_small_byte = 64;

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
