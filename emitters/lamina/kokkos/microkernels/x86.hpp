// The descriptors that AVX2 and AVX-512 share, each at its own width.
#pragma once

#include <type_traits>

#include <lamina/kokkos/microkernels/descriptor.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

template <class Sum, int TileVectors>
struct fused_lanes : whole_lanes<Sum, TileVectors> {
  // For a register of any width. Left to choose, GCC moves the sums between registers and reloads the
  // operands for every use.
  template <class Vector>
  LAMINA_INLINE static Vector multiply_add(Vector left, Vector right, Vector sums) {
    if constexpr (std::is_same_v<Sum, float>) {
      asm("vfmadd231ps %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right));
    } else if constexpr (std::is_same_v<Sum, double>) {
      asm("vfmadd231pd %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right));
    } else {
      sums += left * right;
    }
    return sums;
  }
};

// Adds, in each lane, the products of its two pairs of signed 16-bit numbers.
LAMINA_INLINE simd::u32 add_pair_products(simd::u32 left, simd::u32 right, simd::u32 sums) {
  [[maybe_unused]] simd::u32 products;
  // One statement, or the compiler would put off the additions and run out of registers.
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sums), "=v"(products) : "v"(left), "v"(right));
  return sums;
}

// Passes through a saturating 16-bit sum of two products, which small right bytes cannot overflow.
template <int TileVectors>
struct saturating_bytes : four_bytes<TileVectors, false> {
  static constexpr int tile_rows = widened_bytes<TileVectors>::tile_rows;

  LAMINA_INLINE static simd::u32 multiply_add(simd::u32 left, simd::u32 right, simd::u32 sums) {
    return widened(pairs_of(left, right), 1, sums);
  }

  // Its steps, for factors so small that several products fit 16 bits.
  LAMINA_INLINE static simd::u32 pairs_of(simd::u32 left, simd::u32 right) {
    simd::u32 pairs;
    asm("vpmaddubsw %2, %1, %0" : "=v"(pairs) : "v"(left), "v"(right));
    return pairs;
  }
  LAMINA_INLINE static simd::u32 add_pairs(simd::u32 left, simd::u32 right, simd::u32 pairs) {
    simd::u32 more;
    asm("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0" : "+v"(pairs), "=v"(more) : "v"(left), "v"(right));
    return pairs;
  }
  LAMINA_INLINE static simd::u32 widened(simd::u32 pairs, std::uint32_t weight, simd::u32 sums) {
    return add_pair_products(pairs, simd::splat(weight * 0x00010001U), sums);
  }
};

template <int TileVectors>
struct bytes_without_vnni : widened_bytes<TileVectors> {
  using for_small_bytes = saturating_bytes<TileVectors>;

  LAMINA_INLINE static simd::u32 multiply_add(simd::u32 left, simd::u32 right, simd::u32 sums) {
    return add_pair_products(left, right, sums);
  }
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
