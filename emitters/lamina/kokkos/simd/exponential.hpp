// exp, log and the functions built on them, for float. Each is within 4 ULP, and erfc within 6.
#pragma once

#include <lamina/kokkos/simd/arithmetic.hpp>
#include <lamina/support/polynomials.hpp>

namespace lamina::detail::inline LAMINA_ISA::simd {

inline constexpr float infinity = __builtin_inff();
inline constexpr float log2_e = 1.44269504F;
// ln 2 in two parts. The first has few digits, so that its product with an exponent is exact.
inline constexpr float ln2_leading = 0x1.62e4p-1F;
inline constexpr float ln2_trailing = 1.42860682e-6F;

template <int Power = 0, int Count>
LAMINA_INLINE f32 polynomial(f32 x, const float (&terms)[Count]) {
  if constexpr (Power == Count - 1) {
    return splat(terms[Power]);
  } else {
    return native_multiply_add(polynomial<Power + 1>(x, terms), x, splat(terms[Power]));
  }
}

// The same with half the chain of dependent instructions: the even and the odd powers go side by side.
template <int Count>
LAMINA_INLINE f32 long_polynomial(f32 x, const float (&terms)[Count]) {
  static_assert(Count % 2 == 0);
  const f32 square = x * x;
  f32 even = splat(terms[Count - 2]), odd = splat(terms[Count - 1]);
#pragma GCC unroll 8
  for (int power = Count - 4; power > 0; power -= 2) {
    even = native_multiply_add(even, square, splat(terms[power]));
    odd = native_multiply_add(odd, square, splat(terms[power + 1]));
  }
  // The largest terms come last, so that their roundings are the only ones that count.
  return native_multiply_add(native_multiply_add(native_multiply_add(odd, x, even), x, splat(terms[1])), x,
                             splat(terms[0]));
}

// x = n ln 2 + remainder.
struct reduced_exponent {
  u32 biased;  // n plus a bias, in the low bits.
  f32 n;
  f32 remainder;
};

template <int Bias = 127>
LAMINA_INLINE reduced_exponent reduce_exponent(f32 x) {
  // Adding this rounds to a whole number, and leaves that number plus the bias in the low bits.
  constexpr float shifter = 0x1.8p23F + Bias;
  const f32 shifted = native_multiply_add(x, splat(log2_e), splat(shifter));
  const f32 n = shifted - shifter;
  const f32 rough = native_multiply_add(n, splat(-ln2_leading), x);
  return {as<std::uint32_t>(shifted), n, native_multiply_add(n, splat(-ln2_trailing), rough)};
}

// In pairs of terms: loops around exp are bound by the length of its chain of dependent instructions.
LAMINA_INLINE f32 exp_near_zero(f32 r) {
  const f32 square = r * r;
  const f32 low = native_multiply_add(r, splat(exp_terms[1]), splat(exp_terms[0]));
  const f32 high = native_multiply_add(r, splat(exp_terms[3]), splat(exp_terms[2]));
  return native_multiply_add(native_multiply_add(high, square, low), square, r + 1.0F);
}

LAMINA_INLINE f32 exp(f32 x) {
  const reduced_exponent parts = reduce_exponent<0>(x);
  const f32 fraction = exp_near_zero(parts.remainder);
  // Integer instructions leave the multipliers to the polynomial. As an integer, NaN is large.
  const i32 size = as<std::int32_t>(abs(x)), limit = as<std::int32_t>(splat(87.0F));
#if defined(LAMINA_SIMD_AVX512)
  if (!any_above(size, limit)) [[likely]]
    return scaled_by_power_of_two(fraction, parts.n);
#else
  if (!any(size > limit)) [[likely]]
    return as<float>(as<std::uint32_t>(fraction) + (parts.biased << 23));
#endif
  // 2^n may not be a float, but its two halves are. Lanes that underflow are zeroed before the product,
  // since making a subnormal is slow on some processors and masked scores get here all the time.
  const u32 twice_biased = (parts.biased + 254) & 0x1FF;
  const u32 first = twice_biased >> 1;
  const mask vanishes = x < -104.0F;
  const f32 scale = select(vanishes, f32{}, as<float>(first << 23));
  const f32 scaled = fraction * scale * as<float>((twice_biased - first) << 23);
  return select(vanishes, f32{}, select(x > 89.0F, splat(infinity), scaled));
}

// exp(x) - 1 for |x| up to 87, or NaN.
LAMINA_INLINE f32 expm1_in_range(f32 x) {
  const reduced_exponent parts = reduce_exponent(x);
  const f32 r = parts.remainder;
  const f32 scale = as<float>(parts.biased << 23);
  return native_multiply_add(native_multiply_add(r * r, polynomial(r, expm1_terms), r), scale, scale - 1.0F);
}

LAMINA_INLINE f32 expm1(f32 x) {
  // Above 44 the 1 no longer counts, and exp(x) is the square of exp(x / 2).
  const mask large = x > 44.0F;
  const f32 inner =
      expm1_in_range(at_least(splat(-30.0F), select(large, at_most(splat(60.0F), x * 0.5F), x)));
  return signed_like(abs(select(large, inner * inner, inner)), x);
}

LAMINA_INLINE f32 tanh(f32 x) {
  const f32 size = at_most(splat(10.0F), abs(x));
  const f32 grown = expm1_in_range(size + size);
  return signed_like(grown / (grown + 2.0F), x);
}

LAMINA_INLINE f32 erf(f32 x) {
  const f32 size = at_most(splat(4.0F), abs(x));
  const f32 decay = native_multiply_add(-size, polynomial(size, erf_terms), -size);
  return signed_like(abs(expm1_in_range(decay)), x);
}

// -x^2 - n ln 2, for an n that leaves little. Rounding x^2 first would cost exp(-x^2) up to 60 ULP.
LAMINA_INLINE f32 negated_square_less(f32 x, f32 n) {
  f32 rough;
  if constexpr (has_fused_multiply_add) {
    rough = native_multiply_add(-x, x, native_fence(n * -ln2_leading));
  } else {
    const f32 high = as<float>(as<std::uint32_t>(x) & 0xFFFFF000U);
    rough = (n * -ln2_leading - high * high) - (x - high) * (x + high);
  }
  return native_multiply_add(n, splat(-ln2_trailing), rough);
}

LAMINA_INLINE f32 erfc(f32 x) {
  // Past these bounds the result is 2 or 0, and is made without a subnormal, which would be slow.
  const f32 size = abs(at_least(splat(-4.0F), at_most(splat(10.1F), x)));
  // The power of two is 2^32 too large, so that only the last product can be subnormal.
  const reduced_exponent parts = reduce_exponent<127 + 32>(-size * size);
  const f32 r = negated_square_less(size, parts.n);
  const f32 decay_less_one = native_multiply_add(r * r, polynomial(r, expm1_terms), r);
  const f32 reciprocal = 1.0F / (size + 2.0F);
  const f32 rest = long_polynomial(size * reciprocal, erfc_terms);
  const f32 scaled = native_multiply_add(rest, reciprocal, reciprocal) * as<float>(parts.biased << 23);
  const f32 unscaling = select(x < 10.1F, splat(0x1p-32F), f32{});
  const f32 tail = native_fence(native_multiply_add(decay_less_one, scaled, scaled) * unscaling);
  return select(x < 0.0F, 2.0F - tail, tail);
}

// x = 2^exponent * mantissa, with the mantissa between sqrt(1/2) and sqrt(2).
struct split_float {
  i32 exponent;
  f32 mantissa;
};

// For positive, finite x.
LAMINA_INLINE split_float split_exponent(f32 x) {
  constexpr std::uint32_t root_half = 0x3F3504F3;
  const mask subnormal = x < 0x1p-126F;
  const u32 above = as<std::uint32_t>(select(subnormal, x * 0x1p24F, x)) - root_half;
  return {(as<std::int32_t>(above) >> 23) - (subnormal & 24), as<float>((above & 0x7FFFFF) + root_half)};
}

LAMINA_INLINE f32 log_near_one(f32 mantissa) {
  const f32 f = mantissa - 1.0F;
  return native_multiply_add(f * f, polynomial(f, log_terms), f);
}

// Any logarithm of x, given its value where x is positive and finite.
LAMINA_INLINE f32 with_logarithm_limits(f32 x, f32 ordinary) {
  const f32 not_positive = select(x == 0.0F, splat(-infinity), splat(__builtin_nanf("")));
  return select(x > 0.0F, select(x < infinity, ordinary, x), not_positive);
}

LAMINA_INLINE f32 log(f32 x) {
  const split_float parts = split_exponent(x);
  const f32 n = convert<float>(parts.exponent);
  const f32 small = native_multiply_add(n, splat(ln2_trailing), log_near_one(parts.mantissa));
  return with_logarithm_limits(x, native_multiply_add(n, splat(ln2_leading), small));
}

LAMINA_INLINE f32 log2(f32 x) {
  const split_float parts = split_exponent(x);
  const f32 n = convert<float>(parts.exponent);
  return with_logarithm_limits(x, native_multiply_add(log_near_one(parts.mantissa), splat(log2_e), n));
}

LAMINA_INLINE f32 log1p(f32 x) {
  const f32 sum = x + 1.0F;
  const f32 lost_in_sum = (x - (sum - 1.0F)) / sum;
  return select(sum == 1.0F, x, log(sum) + select((sum > 0.0F) & (sum < 0x1p24F), lost_in_sum, f32{}));
}

inline constexpr double ln2 = 0.6931471805599453;

// For positive, finite x, to ten digits.
LAMINA_INLINE f64 precise_log(f32 x) {
  const split_float parts = split_exponent(x);
  const f64 mantissa = convert<double>(parts.mantissa);
  const f64 ratio = (mantissa - splat(1.0)) / (mantissa + splat(1.0));
  f64 series = splat(2.0 / 11);
#pragma GCC unroll 5
  for (int odd = 9; odd > 0; odd -= 2) series = multiply_add(series, ratio * ratio, splat(2.0 / odd));
  return multiply_add(convert<double>(parts.exponent), splat(ln2), series * ratio);
}

// For |x| below 87. It has nine digits before it is rounded.
LAMINA_INLINE f32 precise_exp(f64 x) {
  const reduced_exponent parts = reduce_exponent(convert<float>(x));
  const f64 remainder = multiply_add(convert<double>(parts.n), splat(-ln2), x);
  double coefficient = 1.0 / 40320;
  f64 fraction = splat(coefficient);
#pragma GCC unroll 8
  for (int order = 8; order > 0; --order)
    fraction = multiply_add(fraction, remainder, splat(coefficient *= order));
  return convert<float>(fraction) * as<float>(parts.biased << 23);
}

// Out of line, like every function that may call the C library, whose calls clobber all vector registers.
// It works in double: the exponent magnifies the logarithm's error, and a power that a float holds exactly,
// like 15^2, has to come out exact.
[[gnu::noinline]] inline f32 pow(f32 base, f32 exponent) {
  const f64 power = convert<double>(exponent) * precise_log(abs(base));
  const mask vanishes = (base == 0.0F) & (exponent > 0.0F);
  const f32 size = select(vanishes, f32{}, precise_exp(power));

  const mask is_whole = rint(exponent) == exponent;
  const mask is_odd = is_whole & (rint(exponent * 0.5F) * 2.0F != exponent);
  const f32 result = select(is_odd, signed_like(size, base), size);
  const mask has_logarithm = ((base > 0.0F) | ((base < 0.0F) & is_whole)) & (abs(base) < infinity);
  const mask ordinary = vanishes | (has_logarithm & (abs(convert<float>(power)) < 87.0F));
  if (!any(~ordinary)) return result;
  return select(ordinary, result,
                per_lane([](float x, float y) { return __builtin_powf(x, y); }, base, exponent));
}

}  // namespace lamina::detail::inline LAMINA_ISA::simd
