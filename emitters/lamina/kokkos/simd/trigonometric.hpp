// sin and cos for float, within 4 ULP.
#pragma once

#include <lamina/kokkos/simd/exponential.hpp>

namespace lamina::detail::inline LAMINA_ISA::simd {

// sin(x + QuarterTurns * pi / 2).
template <int QuarterTurns>
[[gnu::noinline]] inline f32 shifted_sine(f32 x) {
  // pi / 2 in two parts. The first has 33 bits, so that its product with a count below 2^20 is exact.
  constexpr double leading = 0x1.921fb544p0;
  constexpr double trailing = 6.077100506506192e-11;
  const mask moderate = abs(x) < 1e6F;
  const f64 angle = convert<double>(select(moderate, x, f32{}));
  const f64 turns = rint(angle * splat(1 / leading));
  const f32 r =
      convert<float>(multiply_add(turns, splat(-trailing), multiply_add(turns, splat(-leading), angle)));
  const u32 quadrant = as<std::uint32_t>(convert<std::int32_t>(turns) + QuarterTurns);

  const f32 square = r * r;
  const f32 sine = select(x == 0.0F, x, native_multiply_add(r * square, polynomial(square, sin_terms), r));
  const f32 cosine = native_multiply_add(square, polynomial(square, cos_terms), splat(1.0F));
  const f32 size = select(as<std::int32_t>(quadrant << 31) >> 31, cosine, sine);
  const f32 result = as<float>(as<std::uint32_t>(size) ^ ((quadrant & 2) << 30));
  if (!any(~moderate)) return result;
  const auto from_library = [](float large) {
    return QuarterTurns == 0 ? __builtin_sinf(large) : __builtin_cosf(large);
  };
  return select(moderate, result, per_lane(from_library, x));
}

LAMINA_INLINE f32 sin(f32 x) { return shifted_sine<0>(x); }
LAMINA_INLINE f32 cos(f32 x) { return shifted_sine<1>(x); }

}  // namespace lamina::detail::inline LAMINA_ISA::simd
