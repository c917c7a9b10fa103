// The descriptors of the instruction set in use.
#pragma once

#include <lamina/support/isa.hpp>

#if defined(LAMINA_SIMD_AVX512)
#include <lamina/kokkos/microkernels/avx512.hpp>
#elif defined(LAMINA_SIMD_AVX2)
#include <lamina/kokkos/microkernels/avx2.hpp>
#elif defined(LAMINA_SIMD_NEON)
#include <lamina/kokkos/microkernels/neon.hpp>
#else
#include <lamina/kokkos/microkernels/baseline.hpp>
#endif

#if !defined(LAMINA_SIMD_BFLOAT16)
namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {
using bfloat16_descriptor = void;
}
#endif
