// The descriptors for AVX-512, which has 32 registers.
#pragma once

#include <lamina/kokkos/microkernels/x86.hpp>

#if defined(LAMINA_SIMD_AMX)
#include <lamina/kokkos/microkernels/amx.hpp>
#endif

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

template <class Sum>
using lane_descriptor = fused_lanes<Sum, 4>;

#if defined(__AVX512VNNI__)
struct byte_descriptor : four_bytes<4, false> {
  LAMINA_INLINE static vector multiply_add(vector left, vector right, vector sums) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right));
    return sums;
  }
#if defined(LAMINA_SIMD_AMX)
  template <class = void>
  static constexpr const matrix_unit* unit() {
    return &amx::unit<amx::left_factors::unsigned_bytes, amx::left_factors::signed_bytes>;
  }
#endif
};
#else
using byte_descriptor = bytes_without_vnni<4>;
#endif

#if defined(LAMINA_SIMD_BFLOAT16)
// Two factors to a lane. Like AMX, it takes denormal factors as zero, and flushes denormal sums.
struct bfloat16_descriptor : whole_lanes<float, 4> {
  static constexpr int group = 2;

  LAMINA_INLINE static vector multiply_add(vector left, vector right, vector sums) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right));
    return sums;
  }
#if defined(LAMINA_SIMD_AMX)
  template <class = void>
  static constexpr const matrix_unit* unit() {
    return &amx::unit<amx::left_factors::bfloat16, amx::left_factors::bfloat16>;
  }
#endif
};
#endif

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
