// The rarer functions, which the C library computes a lane at a time.
#pragma once

#include <lamina/kokkos/simd/vector.hpp>

// Templates, so that a file pays only for those that it uses.
#define LAMINA_FROM_LIBRARY(name, Vector, function)                                      \
  template <class... More>                                                               \
  [[gnu::noinline]] inline Vector name(Vector first, More... more) {                     \
    return per_lane([](auto... values) { return function(values...); }, first, more...); \
  }

namespace lamina::detail::inline LAMINA_ISA::simd {

LAMINA_FROM_LIBRARY(pow, f64, __builtin_pow)
LAMINA_FROM_LIBRARY(sin, f64, __builtin_sin)
LAMINA_FROM_LIBRARY(cos, f64, __builtin_cos)
LAMINA_FROM_LIBRARY(tan, f64, __builtin_tan)
LAMINA_FROM_LIBRARY(asin, f64, __builtin_asin)
LAMINA_FROM_LIBRARY(acos, f64, __builtin_acos)
LAMINA_FROM_LIBRARY(atan, f64, __builtin_atan)
LAMINA_FROM_LIBRARY(sinh, f64, __builtin_sinh)
LAMINA_FROM_LIBRARY(cosh, f64, __builtin_cosh)
LAMINA_FROM_LIBRARY(tan, f32, __builtin_tanf)
LAMINA_FROM_LIBRARY(asin, f32, __builtin_asinf)
LAMINA_FROM_LIBRARY(acos, f32, __builtin_acosf)
LAMINA_FROM_LIBRARY(atan, f32, __builtin_atanf)
LAMINA_FROM_LIBRARY(sinh, f32, __builtin_sinhf)
LAMINA_FROM_LIBRARY(cosh, f32, __builtin_coshf)

}  // namespace lamina::detail::inline LAMINA_ISA::simd

#undef LAMINA_FROM_LIBRARY
