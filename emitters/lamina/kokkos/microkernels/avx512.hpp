// The descriptors for AVX-512, which has 32 registers.
#pragma once

#include <lamina/kokkos/microkernels/x86.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

template <class Sum>
using lane_descriptor = fused_lanes<Sum, 4>;

#if defined(__AVX512VNNI__)
struct byte_descriptor : four_bytes<4, false> {
  LAMINA_INLINE static vector multiply_add(vector left, vector right, vector sums) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right));
    return sums;
  }
};
#else
using byte_descriptor = bytes_without_vnni<4>;
#endif

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
