// The descriptors for AVX2, which has 16 registers.
#pragma once

#include <lamina/kokkos/microkernels/x86.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

template <class Sum>
using lane_descriptor = fused_lanes<Sum, 2>;

#if defined(__AVXVNNI__)
struct byte_descriptor : four_bytes<2, false> {
  LAMINA_INLINE static vector multiply_add(vector left, vector right, vector sums) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(left), "x"(right));
    return sums;
  }
};
#else
using byte_descriptor = bytes_without_vnni<2>;
#endif

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
