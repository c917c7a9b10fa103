// The whole SIMD layer. It needs no Kokkos.
#pragma once

#include <lamina/kokkos/simd/arithmetic.hpp>
#include <lamina/kokkos/simd/double_exponential.hpp>
#include <lamina/kokkos/simd/exponential.hpp>
#include <lamina/kokkos/simd/library.hpp>
#include <lamina/kokkos/simd/memory.hpp>
#include <lamina/kokkos/simd/transpose.hpp>
#include <lamina/kokkos/simd/trigonometric.hpp>
#include <lamina/kokkos/simd/words.hpp>
