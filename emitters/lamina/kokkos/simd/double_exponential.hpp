// exp, log and the functions built on them, for double. Each is within 4 ULP, and erfc within 6.
#pragma once

#include <lamina/kokkos/simd/arithmetic.hpp>
#include <lamina/kokkos/simd/double_polynomials.hpp>

// These work on one register, V, which spares the shuffles between a `mask` and two halves. They are
// templates so that a file pays only for those that it uses.
namespace lamina::detail::inline LAMINA_ISA::simd::of_doubles {

using bits = native<std::uint64_t>;

inline constexpr double infinity = __builtin_inf();
inline constexpr double log2_e = 1.4426950408889634;
// ln 2 in two parts. The first has few digits, so that its product with an exponent is exact.
inline constexpr double ln2_leading = 0x1.62e42feep-1;
inline constexpr double ln2_trailing = 1.9082149292705877e-10;
inline constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63;

LAMINA_INLINE native<double> all(double value) { return value - native<double>{}; }

template <class V>
LAMINA_INLINE V magnitude(V x) {
  return reinterpret<V>(reinterpret<bits>(x) & ~sign_bit);
}

template <class V>
LAMINA_INLINE V signed_like(V size, V sign) {
  return reinterpret<V>(reinterpret<bits>(magnitude(size)) | (reinterpret<bits>(sign) & sign_bit));
}

// The even and the odd powers go side by side, which halves the chain of dependent instructions. The largest
// terms come last, so that their roundings are the only ones that count.
template <class V, int Count>
LAMINA_INLINE V polynomial(V x, const double (&terms)[Count]) {
  constexpr int paired_from = 2 + Count % 2;
  const V square = x * x;
  V lower = all(terms[Count - 2]), upper = all(terms[Count - 1]);
#pragma GCC unroll 16
  for (int power = Count - 4; power >= paired_from; power -= 2) {
    lower = native_multiply_add(lower, square, all(terms[power]));
    upper = native_multiply_add(upper, square, all(terms[power + 1]));
  }
  V total = native_multiply_add(upper, x, lower);
#pragma GCC unroll 3
  for (int power = paired_from - 1; power >= 0; --power)
    total = native_multiply_add(total, x, all(terms[power]));
  return total;
}

// Adding this rounds to a whole number, and leaves that number plus the bias in the low bits.
template <int Bias>
inline constexpr double shifter = 0x1.8p52 + Bias;

// 2^(n + Bias - 1023), of n + shifter<Bias>.
template <class V>
LAMINA_INLINE V power_of_two(V shifted) {
  return reinterpret<V>(reinterpret<bits>(shifted) << 52);
}

// exp(x - n ln 2) - 1, for an n that leaves little.
template <class V>
LAMINA_INLINE V expm1_of_remainder(V x_less_leading, V n) {
  const V r = native_multiply_add(n, all(-ln2_trailing), x_less_leading);
  return native_multiply_add(r * r, polynomial(r, double_expm1_terms), r);
}

template <class V>
LAMINA_INLINE V exp(V x) {
  const V bounded = native_at_most(all(710), x);
  const V shifted = native_multiply_add(bounded, all(log2_e), all(shifter<2046>));
  const V n = shifted - shifter<2046>;
  const V fraction = expm1_of_remainder(native_multiply_add(n, all(-ln2_leading), bounded), n) + 1;
  // Lanes that underflow are zeroed before they are scaled, since making a subnormal is slow on some
  // processors and masked scores get here all the time.
  const auto vanishes = x < -746;
#if defined(LAMINA_SIMD_AVX512)
  return scaled_by_power_of_two(vanishes ? V{} : fraction, n);
#else
  // 2^n may not be a double, but its two halves are.
  const bits twice_biased = reinterpret<bits>(vanishes ? all(shifter<2046>) : shifted);
  const bits first = twice_biased >> 1;
  return (vanishes ? V{} : fraction) * reinterpret<V>(first << 52) *
         reinterpret<V>((twice_biased - first) << 52);
#endif
}

// exp(x) - 1 for |x| up to 708, or NaN.
template <class V>
LAMINA_INLINE V expm1_in_range(V x) {
  const V shifted = native_multiply_add(x, all(log2_e), all(shifter<1023>));
  const V n = shifted - shifter<1023>;
  const V scale = power_of_two(shifted);
  return native_multiply_add(expm1_of_remainder(native_multiply_add(n, all(-ln2_leading), x), n), scale,
                             scale - 1);
}

template <class V>
LAMINA_INLINE V expm1(V x) {
  // Above 100 the 1 no longer counts, and exp(x) is the square of exp(x / 2).
  const auto large = x > 100;
  const V inner = expm1_in_range(native_at_least(all(-60), large ? native_at_most(all(400), x * 0.5) : x));
  return signed_like(large ? inner * inner : inner, x);
}

template <class V>
LAMINA_INLINE V tanh(V x) {
  const V size = native_at_most(all(20), magnitude(x));
  const V grown = expm1_in_range(size + size);
  return signed_like(grown / (grown + 2), x);
}

template <class V>
LAMINA_INLINE V erf(V x) {
  const V size = native_at_most(all(6), magnitude(x));
  return signed_like(expm1_in_range(native_multiply_add(-size, polynomial(size, double_erf_terms), -size)),
                     x);
}

// -x^2 - n ln2_leading. Rounding x^2 first would cost exp(-x^2) hundreds of ULP.
template <class V>
LAMINA_INLINE V negated_square_less(V x, V n) {
  if constexpr (has_fused_multiply_add) {
    return native_multiply_add(-x, x, native_fence(n * -ln2_leading));
  } else {
    const V high = reinterpret<V>(reinterpret<bits>(x) >> 27 << 27);
    return (n * -ln2_leading - high * high) - (x - high) * (x + high);
  }
}

template <class V>
LAMINA_INLINE V erfc(V x) {
  // Past these bounds the result is 2 or 0, and is made without a subnormal, which would be slow.
  const V size = magnitude(native_at_least(all(-6), native_at_most(all(27.3), x)));
  // The power of two is 2^128 too large, so that only the last product can be subnormal.
  const V shifted = native_multiply_add(size * size, all(-log2_e), all(shifter<1023 + 128>));
  const V n = shifted - shifter<1023 + 128>;
  const V decay_less_one = expm1_of_remainder(negated_square_less(size, n), n);
  const V reciprocal = 1 / (size + 3);
  const V scaled = polynomial(native_multiply_add(size, reciprocal, all(-0.5)), double_erfc_terms) *
                   reciprocal * power_of_two(shifted);
  const V tail =
      native_fence(native_multiply_add(decay_less_one, scaled, scaled) * (x < 27.3 ? all(0x1p-128) : V{}));
  return x < 0 ? 2 - tail : tail;
}

// x = 2^exponent * mantissa, with the mantissa between sqrt(1/2) and sqrt(2).
template <class V>
struct split_double {
  V exponent;
  V log_of_mantissa;
};

// For positive, finite x.
template <class V>
LAMINA_INLINE split_double<V> split_logarithm(V x) {
  constexpr std::uint64_t root_half = 0x3FE6A09E667F3BCD, one = 0x3FF0000000000000;
  const auto subnormal = x < 0x1p-1022;
  const bits raised = reinterpret<bits>(subnormal ? x * 0x1p54 : x) + (one - root_half);
  // Only AVX-512 converts 64-bit integers, so the exponent is made the low bits of a double.
  const V biased = reinterpret<V>((raised >> 52) | reinterpret<bits>(all(0x1p52)));
  const V f = reinterpret<V>((raised << 12 >> 12) + root_half) - 1;
  // 2 s is f - s f, in which the large part is exact.
  const V s = f / (f + 2), square = s * s;
  const V rest = native_multiply_add(square, polynomial(square, double_log_terms), -f);
  return {biased - (subnormal ? all(0x1p52 + 1023 + 54) : all(0x1p52 + 1023)),
          native_multiply_add(s, rest, f)};
}

// Any logarithm of x, given its value where x is positive and finite.
template <class V>
LAMINA_INLINE V with_logarithm_limits(V x, V ordinary) {
  const V not_positive = x == 0 ? all(-infinity) : all(__builtin_nan(""));
  return x > 0 ? (x < infinity ? ordinary : x) : not_positive;
}

template <class V>
LAMINA_INLINE V log(V x) {
  const auto [n, of_mantissa] = split_logarithm(x);
  const V small = native_multiply_add(n, all(ln2_trailing), of_mantissa);
  return with_logarithm_limits(x, native_multiply_add(n, all(ln2_leading), small));
}

template <class V>
LAMINA_INLINE V log2(V x) {
  const auto [n, of_mantissa] = split_logarithm(x);
  return with_logarithm_limits(x, native_multiply_add(of_mantissa, all(log2_e), n));
}

template <class V>
LAMINA_INLINE V log1p(V x) {
  const V sum = x + 1;
  const V lost_in_sum = (x - (sum - 1)) / sum;
  return sum == 1 ? x : log(sum) + (sum > 0 ? (sum < 0x1p53 ? lost_in_sum : V{}) : V{});
}

}  // namespace lamina::detail::inline LAMINA_ISA::simd::of_doubles

#define LAMINA_OF_EACH_HALF(name)                               \
  template <class T>                                            \
  LAMINA_INLINE wide<T> name(wide<T> x) {                       \
    return {of_doubles::name(x.low), of_doubles::name(x.high)}; \
  }

namespace lamina::detail::inline LAMINA_ISA::simd {

LAMINA_OF_EACH_HALF(exp)
LAMINA_OF_EACH_HALF(expm1)
LAMINA_OF_EACH_HALF(tanh)
LAMINA_OF_EACH_HALF(erf)
LAMINA_OF_EACH_HALF(erfc)
LAMINA_OF_EACH_HALF(log)
LAMINA_OF_EACH_HALF(log2)
LAMINA_OF_EACH_HALF(log1p)

}  // namespace lamina::detail::inline LAMINA_ISA::simd

#undef LAMINA_OF_EACH_HALF
