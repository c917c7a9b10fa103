// Arithmetic under the numeric contract: integers wrap and floor, NaN passes, conversions saturate.
#pragma once

#include <limits>

#include <lamina/kokkos/simd/primitives.hpp>

namespace lamina::detail::inline LAMINA_ISA::simd {

template <class V>
inline constexpr bool is_float = std::is_floating_point_v<element<V>>;

template <class V>
using bits_of = std::conditional_t<is_wide<V>, std::uint64_t, std::uint32_t>;

// Lifts a primitive on one register to vectors of one or two.
#define LAMINA_LIFT(name, primitive)                                                   \
  template <class V, class... More>                                                    \
  LAMINA_INLINE V name(V first, More... more) {                                        \
    if constexpr (is_wide<V>) {                                                        \
      return {primitive(first.low, more.low...), primitive(first.high, more.high...)}; \
    } else {                                                                           \
      return primitive(first, more...);                                                \
    }                                                                                  \
  }
LAMINA_LIFT(multiply_add, native_multiply_add)
LAMINA_LIFT(fence, native_fence)
LAMINA_LIFT(sqrt, native_sqrt)
LAMINA_LIFT(rint, native_rint)
LAMINA_LIFT(floor, native_floor)
LAMINA_LIFT(trunc, native_trunc)
LAMINA_LIFT(at_least, native_at_least)
LAMINA_LIFT(at_most, native_at_most)
#undef LAMINA_LIFT

// One byte of each lane, counted from the lowest.
template <int Byte>
LAMINA_INLINE i32 byte_of_lanes(u32 words) {
#if defined(LAMINA_SIMD_AVX2) || defined(LAMINA_SIMD_AVX512)
  if constexpr (Byte == 1 || Byte == 2) {
    const u32 picks = __builtin_convertvector(lane_numbers % 4 * 4 + Byte, u32) | 0x80808000U;
    return reinterpret<i32>(shuffle_bytes(reinterpret<bytes>(words), reinterpret<bytes>(picks)));
  }
#endif
  return as<std::int32_t>(words >> 8 * Byte & 0xFFU);
}

// Integers as unsigned, for which overflow is defined.
template <class V>
LAMINA_INLINE auto wrapping(V value) {
  if constexpr (is_float<V>) {
    return value;
  } else {
    return as<bits_of<V>>(value);
  }
}

template <class V>
LAMINA_INLINE V add(V a, V b) {
  return as<element<V>>(wrapping(a) + wrapping(b));
}

template <class V>
LAMINA_INLINE V subtract(V a, V b) {
  return as<element<V>>(wrapping(a) - wrapping(b));
}

template <class V>
LAMINA_INLINE V multiply(V a, V b) {
  return as<element<V>>(wrapping(a) * wrapping(b));
}

template <class V>
LAMINA_INLINE V negate(V x) {
  return as<element<V>>(-wrapping(x));
}

// a * b + c with a single rounding on every instruction set.
template <class V>
LAMINA_INLINE V fused_multiply_add(V a, V b, V c) {
  if constexpr (has_fused_multiply_add) {
    return multiply_add(a, b, c);
  } else if constexpr (is_wide<V>) {
    return per_lane([](double x, double y, double z) { return __builtin_fma(x, y, z); }, a, b, c);
  } else {
    return per_lane([](float x, float y, float z) { return __builtin_fmaf(x, y, z); }, a, b, c);
  }
}

template <class V>
LAMINA_INLINE V abs(V x) {
  if constexpr (is_float<V>) {
    return as<element<V>>(as<bits_of<V>>(x) & splat(~bits_of<V>{} >> 1));
  } else {
    return select(x < V{}, negate(x), x);
  }
}

// `size`, whose sign bit is clear, with the sign of `sign`.
template <class V>
LAMINA_INLINE V signed_like(V size, V sign) {
  using bits = bits_of<V>;
  return as<element<V>>(as<bits>(size) | (as<bits>(sign) & splat(~(~bits{} >> 1))));
}

template <class V>
LAMINA_INLINE mask is_nan(V x) {
  return x != x;
}

// `value`, or NaN in the lanes where `x` is.
template <class V>
LAMINA_INLINE V nan_where_nan(V x, V value) {
  if constexpr (is_wide<V>) {
    return select(is_nan(x), x, value);
  } else {
    return as<float>(as<std::int32_t>(value) | is_nan(x));
  }
}

template <class V>
LAMINA_INLINE V max(V a, V b) {
  if constexpr (is_float<V>) {
    return nan_where_nan(a, at_least(a, b));
  } else if constexpr (is_wide<V>) {
    return {a.low > b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
  } else {
    return a > b ? a : b;
  }
}

template <class V>
LAMINA_INLINE V min(V a, V b) {
  if constexpr (is_float<V>) {
    return nan_where_nan(a, at_most(a, b));
  } else if constexpr (is_wide<V>) {
    return {a.low < b.low ? a.low : b.low, a.high < b.high ? a.high : b.high};
  } else {
    return a < b ? a : b;
  }
}

template <class V>
LAMINA_INLINE V ceil(V x) {
  return -floor(-x);
}

// Ties away from zero. Adding exactly 0.5 would carry the largest value below 0.5 up to 1.
template <class V>
LAMINA_INLINE V round(V x) {
  constexpr auto under_half = static_cast<element<V>>(is_wide<V> ? 0.5 - 0x1p-54 : 0.5 - 0x1p-25);
  return trunc(x + signed_like(splat(under_half), x));
}

// Rounds down; a zero divisor gives 0.
template <class V>
LAMINA_INLINE V floor_divide(V a, V b) {
  using T = element<V>;
  // Dividing by -1 is negation, which may wrap.
  const mask negating = std::is_signed_v<T> ? b == splat(static_cast<T>(-1)) : mask{};
  const V divisor = select((b == V{}) | negating, splat(T{1}), b);
  V quotient;
  if constexpr (is_wide<V>) {
    quotient = per_lane([](T x, T y) { return x / y - static_cast<T>(x % y != 0 && (x < 0) != (y < 0)); }, a,
                        divisor);
  } else {
    // A quotient of 32-bit integers is never so near a whole number that a double rounds onto it.
    quotient = convert<T>(floor(convert<double>(a) / convert<double>(divisor)));
  }
  return select(b == V{}, V{}, select(negating, negate(a), quotient));
}

// Has the divisor's sign; a zero divisor gives 0.
template <class V>
LAMINA_INLINE V floor_remainder(V a, V b) {
  return select(b == V{}, V{}, subtract(a, multiply(floor_divide(a, b), b)));
}

// Truncates a float towards zero and clamps it to the range of the integer type To; NaN gives 0.
template <class To, class V>
LAMINA_INLINE vec<To> saturate(V x) {
  using T = element<V>;
  using limits = std::numeric_limits<To>;
  constexpr T lowest = static_cast<T>(limits::min());
  constexpr T past_highest = static_cast<T>(To{1} << (limits::digits - 1)) * 2;
  constexpr To highest = limits::max();
  const V inside = select(x < splat(past_highest), at_least(splat(lowest), x), V{});
  return select(x >= splat(past_highest), splat(highest), convert<To>(inside));
}

}  // namespace lamina::detail::inline LAMINA_ISA::simd
