// The primitives of the instruction set that this file is compiled for.
#pragma once

#include <lamina/kokkos/simd/vector.hpp>

#if defined(LAMINA_SIMD_AVX512)
#include <lamina/kokkos/simd/avx512.hpp>
#elif defined(LAMINA_SIMD_AVX2)
#include <lamina/kokkos/simd/avx2.hpp>
#elif defined(LAMINA_SIMD_NEON)
#include <lamina/kokkos/simd/neon.hpp>
#else
#include <lamina/kokkos/simd/baseline.hpp>
#endif
