// The descriptors for 64-bit Arm, which has 32 registers.
#pragma once

#include <lamina/kokkos/microkernels/baseline.hpp>

#if defined(LAMINA_SIMD_I8MM)
#include <lamina/kokkos/microkernels/i8mm.hpp>
#endif

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

template <class Sum>
using lane_descriptor = whole_lanes<Sum, 4>;

#if defined(__ARM_FEATURE_DOTPROD)
struct byte_descriptor : four_bytes<4, true> {
  LAMINA_INLINE static vector multiply_add(vector left, vector right, vector sums) {
    asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(left), "w"(right));
    return sums;
  }
#if defined(LAMINA_SIMD_I8MM)
  template <class = void>
  static constexpr const matrix_unit* unit() {
    return &i8mm::unit<>;
  }
#endif
};
#else
using byte_descriptor = portable_bytes<4>;
#endif

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
