// A descriptor says all that the engine knows of a multiply-add instruction. Each instruction set's file
// derives three from those here: `lane_descriptor<T>`, `byte_descriptor`, and that one's `for_small_bytes`.
// Some have a `bfloat16_descriptor` too.
//
// `multiply_add(left, right, sums)` adds to each lane of `sums` the products of `group` pairs of factors,
// which lie side by side in that lane of its two operands. With several `planes`, each operand is first
// spread over that many vectors, by `left_plane` and `right_plane`, and the multiply-add is done for each.
#pragma once

#include <cstdint>
#include <type_traits>

#include <lamina/kokkos/simd/primitives.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

using std::int64_t;

struct matrix_unit;

// One factor to a lane: floats, and integers of 32 or 64 bits, which are taken as unsigned so that they wrap.
// A register tile is `tile_rows` by `tile_vectors`, and its sums should take three registers in four.
template <class Sum, int TileVectors>
struct whole_lanes {
  using sum = Sum;
  using vector = simd::native<Sum>;
  static constexpr int lanes = simd::register_bytes / sizeof(Sum);
  static constexpr int group = 1;
  static constexpr int planes = 1;
  static constexpr int tile_rows = 6;
  static constexpr int tile_vectors = TileVectors;
  // A faster descriptor that reads the same panels, if no byte in them exceeds largest_small_byte; or void.
  using for_small_bytes = void;
  // An instruction that multiplies whole matrices from the same panels, or null.
  static constexpr const matrix_unit* unit() { return nullptr; }

  static constexpr int panel_vector_bytes = simd::register_bytes;
  LAMINA_INLINE static vector read_panel(const char* source) { return simd::read<vector>(source); }

  LAMINA_INLINE static vector left_plane(vector operand, int) { return operand; }
  LAMINA_INLINE static vector right_plane(vector operand, int) { return operand; }
  LAMINA_INLINE static vector multiply_add(vector left, vector right, vector sums) {
    if constexpr (std::is_floating_point_v<Sum>) {
      return simd::native_multiply_add(left, right, sums);
    } else {
      return left * right + sums;
    }
  }
};

// Four bytes to a lane, of which the right ones are signed. It needs a multiply_add of its own.
template <int TileVectors, bool LeftIsSigned>
struct four_bytes : whole_lanes<std::uint32_t, TileVectors> {
  static constexpr int group = 4;
  static constexpr bool left_is_signed = LeftIsSigned;

  static simd::u32 multiply_add(simd::u32 left, simd::u32 right, simd::u32 sums) = delete;
};

// Without an instruction for bytes, the even ones and the odd ones are widened to 16 bits, which is exact for
// all values. Its multiply_add has to add each lane's two products of signed 16-bit numbers.
template <int TileVectors>
struct widened_bytes : four_bytes<TileVectors, false> {
  static constexpr int planes = 2;
  static constexpr int tile_rows = TileVectors == 2 ? 4 : 6;

  LAMINA_INLINE static simd::u32 left_plane(simd::u32 operand, int which) {
    return (which == 0 ? operand : operand >> 8) & 0x00FF00FFU;
  }
  LAMINA_INLINE static simd::u32 right_plane(simd::u32 operand, int which) {
    auto pairs = simd::reinterpret<simd::native<std::uint16_t>>(operand);
    if (which == 0) pairs <<= 8;
    return simd::reinterpret<simd::u32>(simd::reinterpret<simd::native<std::int16_t>>(pairs) >> 8);
  }
};

// The largest magnitude of a small byte: 2 * 255 * 64 fits 16 bits.
inline constexpr int largest_small_byte = 64;

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
