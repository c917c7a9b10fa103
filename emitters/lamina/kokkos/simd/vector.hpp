// Vector types. Every compute type has the same number of lanes, so that expressions can mix them.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include <lamina/support/isa.hpp>

// Unoptimised builds call these functions, which compiles much faster than inlining them.
#if defined(__OPTIMIZE__)
#define LAMINA_INLINE [[gnu::always_inline]] inline
#define LAMINA_INLINE_LAMBDA __attribute__((always_inline))
#else
#define LAMINA_INLINE inline
#define LAMINA_INLINE_LAMBDA
#endif

namespace lamina::detail::inline LAMINA_ISA::simd {

#if defined(LAMINA_SIMD_AVX512)
inline constexpr int register_bytes = 64;
#elif defined(LAMINA_SIMD_AVX2)
inline constexpr int register_bytes = 32;
#else
inline constexpr int register_bytes = 16;
#endif

inline constexpr int lanes = register_bytes / 4;

#if defined(LAMINA_SIMD_AVX512) || defined(LAMINA_SIMD_NEON)
inline constexpr int register_count = 32;
#else
inline constexpr int register_count = 16;
#endif

template <class T, int Count>
struct raw_vector {
  using type [[gnu::vector_size(Count * sizeof(T))]] = T;
};

template <class T, int Count>
using raw = typename raw_vector<T, Count>::type;

// One full register of T.
template <class T>
using native = raw<T, register_bytes / sizeof(T)>;

// Each lane is -1 (true) or 0 (false).
using mask = native<std::int32_t>;

// `lanes` 64-bit values. GCC would keep a single vector of that size in memory.
template <class T>
struct wide {
  native<T> low;
  native<T> high;
};

template <class T>
using vec = std::conditional_t<sizeof(T) == 8, wide<T>, native<T>>;

using f32 = vec<float>;
using f64 = vec<double>;
using i32 = vec<std::int32_t>;
using u32 = vec<std::uint32_t>;
using i64 = vec<std::int64_t>;
using bytes = native<std::uint8_t>;

template <class V>
inline constexpr bool is_wide = sizeof(V) > register_bytes;

template <class V>
struct element_of {
  using type = std::remove_cvref_t<decltype(std::declval<V>()[0])>;
};

template <class T>
struct element_of<wide<T>> {
  using type = T;
};

template <class V>
using element = typename element_of<V>::type;

template <class To, class From>
LAMINA_INLINE To reinterpret(From from) {
  return __builtin_bit_cast(To, from);
}

// nvcc loses a pack expansion among the arguments of __builtin_shufflevector.
#define LAMINA_PICK_2(from) Pick{}(from), Pick{}((from) + 1)
#define LAMINA_PICK_4(from) LAMINA_PICK_2(from), LAMINA_PICK_2((from) + 2)
#define LAMINA_PICK_8(from) LAMINA_PICK_4(from), LAMINA_PICK_4((from) + 4)
#define LAMINA_PICK_16(from) LAMINA_PICK_8(from), LAMINA_PICK_8((from) + 8)
#define LAMINA_PICK_32(from) LAMINA_PICK_16(from), LAMINA_PICK_16((from) + 16)

// Lane i of the result is lane `pick(i)` of `first` followed by `second`. `pick` captures nothing.
template <int Count = lanes, class V, class Pick>
LAMINA_INLINE auto shuffle(V first, V second, Pick) {
  // clang-format off
  if constexpr (Count == 1) return __builtin_shufflevector(first, second, Pick{}(0));
  else if constexpr (Count == 2) return __builtin_shufflevector(first, second, LAMINA_PICK_2(0));
  else if constexpr (Count == 4) return __builtin_shufflevector(first, second, LAMINA_PICK_4(0));
  else if constexpr (Count == 8) return __builtin_shufflevector(first, second, LAMINA_PICK_8(0));
  else if constexpr (Count == 16) return __builtin_shufflevector(first, second, LAMINA_PICK_16(0));
  else if constexpr (Count == 32) return __builtin_shufflevector(first, second, LAMINA_PICK_32(0));
  else if constexpr (Count == 64) return __builtin_shufflevector(first, second, LAMINA_PICK_32(0), LAMINA_PICK_32(32));
  // clang-format on
}

#undef LAMINA_PICK_2
#undef LAMINA_PICK_4
#undef LAMINA_PICK_8
#undef LAMINA_PICK_16
#undef LAMINA_PICK_32

template <class V>
LAMINA_INLINE auto lower_half(V whole) {
  return shuffle<sizeof(V) / sizeof(whole[0]) / 2>(whole, whole, [](int lane) { return lane; });
}

template <class V>
LAMINA_INLINE auto upper_half(V whole) {
  constexpr int count = sizeof(V) / sizeof(whole[0]) / 2;
  return shuffle<count>(whole, whole, [](int lane) { return lane + count; });
}

template <class V>
LAMINA_INLINE auto join(V low, V high) {
  return shuffle<sizeof(V) / sizeof(low[0]) * 2>(low, high, [](int lane) { return lane; });
}

LAMINA_INLINE mask narrow_mask(native<std::int64_t> low, native<std::int64_t> high) {
  return shuffle(reinterpret<mask>(low), reinterpret<mask>(high), [](int lane) { return 2 * lane; });
}

#define LAMINA_WIDE_ARITHMETIC(op)                          \
  template <class T>                                        \
  LAMINA_INLINE wide<T> operator op(wide<T> a, wide<T> b) { \
    return {a.low op b.low, a.high op b.high};              \
  }
#define LAMINA_WIDE_COMPARISON(op)                                           \
  template <class T>                                                         \
  LAMINA_INLINE mask operator op(wide<T> a, wide<T> b) {                     \
    return narrow_mask(reinterpret<native<std::int64_t>>(a.low op b.low),    \
                       reinterpret<native<std::int64_t>>(a.high op b.high)); \
  }
LAMINA_WIDE_ARITHMETIC(+)
LAMINA_WIDE_ARITHMETIC(-)
LAMINA_WIDE_ARITHMETIC(*)
LAMINA_WIDE_ARITHMETIC(/)
LAMINA_WIDE_ARITHMETIC(&)
LAMINA_WIDE_ARITHMETIC(|)
LAMINA_WIDE_ARITHMETIC(^)
LAMINA_WIDE_ARITHMETIC(<<)
LAMINA_WIDE_ARITHMETIC(>>)
LAMINA_WIDE_COMPARISON(==)
LAMINA_WIDE_COMPARISON(!=)
LAMINA_WIDE_COMPARISON(<)
LAMINA_WIDE_COMPARISON(<=)
LAMINA_WIDE_COMPARISON(>)
LAMINA_WIDE_COMPARISON(>=)
#undef LAMINA_WIDE_ARITHMETIC
#undef LAMINA_WIDE_COMPARISON

template <class T>
LAMINA_INLINE wide<T> operator-(wide<T> a) {
  return {-a.low, -a.high};
}

template <class T>
LAMINA_INLINE wide<T> operator~(wide<T> a) {
  return {~a.low, ~a.high};
}

// The same bits as another type of the same width.
template <class To, class V>
LAMINA_INLINE vec<To> as(V from) {
  if constexpr (is_wide<V>) {
    return {reinterpret<native<To>>(from.low), reinterpret<native<To>>(from.high)};
  } else {
    return reinterpret<vec<To>>(from);
  }
}

template <class T>
LAMINA_INLINE vec<T> splat(T value) {
  const native<T> all = value - native<T>{};  // Adding zero would turn -0.0 into 0.0.
  if constexpr (sizeof(T) == 8) {
    return {all, all};
  } else {
    return all;
  }
}

// nvcc cannot make a constant vector from a pack.
#if defined(LAMINA_SIMD_AVX512)
inline constexpr i32 lane_numbers = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
#elif defined(LAMINA_SIMD_AVX2)
inline constexpr i32 lane_numbers = {0, 1, 2, 3, 4, 5, 6, 7};
#else
inline constexpr i32 lane_numbers = {0, 1, 2, 3};
#endif

template <class V>
LAMINA_INLINE element<V> lane(V vector, int number) {
  if constexpr (is_wide<V>) {
    return number < lanes / 2 ? vector.low[number] : vector.high[number - lanes / 2];
  } else {
    return vector[number];
  }
}

// Applies a scalar function to each lane.
template <class Function, class V, class... More>
LAMINA_INLINE V per_lane(Function function, V first, More... more) {
  element<V> results[lanes];
  for (int i = 0; i < lanes; ++i) results[i] = function(lane(first, i), lane(more, i)...);
  V packed;
  __builtin_memcpy(&packed, results, sizeof packed);
  return packed;
}

// A template of its mask too, since nvcc crashes on a `?:` of which only the values are dependent.
template <class Mask, class V>
LAMINA_INLINE V blend(Mask condition, V when_true, V when_false) {
  return condition < 0 ? when_true : when_false;
}

template <class V>
LAMINA_INLINE V select(mask condition, V when_true, V when_false) {
  if constexpr (is_wide<V>) {
    using wide_mask = native<std::int64_t>;
    const auto low = reinterpret<wide_mask>(shuffle(condition, condition, [](int i) { return i / 2; }));
    const auto high =
        reinterpret<wide_mask>(shuffle(condition, condition, [](int i) { return (lanes + i) / 2; }));
    return {blend(low, when_true.low, when_false.low), blend(high, when_true.high, when_false.high)};
  } else {
    return blend(condition, when_true, when_false);
  }
}

// Lane i of the result is lane `picks[i]`, which is below `lanes`.
template <class V>
LAMINA_INLINE V permute(V values, i32 picks) {
#if defined(__clang__)
  return __builtin_shufflevector(values, picks);
#else
  return __builtin_shuffle(values, picks);
#endif
}

// The same for `first` followed by `second`.
template <class V>
LAMINA_INLINE V permute(V first, V second, i32 picks) {
#if defined(__clang__)
  return picks < lanes ? permute(first, picks & (lanes - 1)) : permute(second, picks & (lanes - 1));
#else
  return __builtin_shuffle(first, second, picks);
#endif
}

// Exchanges the lanes whose numbers differ in the bit `Distance`.
template <int Distance, class V>
LAMINA_INLINE V swap_lanes(V values) {
  if constexpr (!is_wide<V>) {
    return shuffle<sizeof(V) / sizeof(values[0])>(values, values, [](int i) { return i ^ Distance; });
  } else if constexpr (Distance == lanes / 2) {
    return {values.high, values.low};
  } else {
    return {swap_lanes<Distance>(values.low), swap_lanes<Distance>(values.high)};
  }
}

#if defined(LAMINA_SIMD_AVX512)
// g++ 12 crashes on its own form of this conversion when the operand is in memory, as it is at -O0.
template <class Half>
LAMINA_INLINE native<double> to_doubles(Half integers) {
  native<double> converted;
  if constexpr (std::is_signed_v<element<Half>>) {
    asm("vcvtdq2pd %1, %0" : "=v"(converted) : "v"(integers));
  } else {
    asm("vcvtudq2pd %1, %0" : "=v"(converted) : "v"(integers));
  }
  return converted;
}
#endif

// `static_cast` of each lane. A float must fit the integer type.
template <class To, class V>
LAMINA_INLINE vec<To> convert(V from) {
  if constexpr (is_wide<V> && sizeof(To) == 8) {
    return {__builtin_convertvector(from.low, native<To>), __builtin_convertvector(from.high, native<To>)};
  } else if constexpr (is_wide<V>) {
    using part = raw<To, lanes / 2>;
    return join(__builtin_convertvector(from.low, part), __builtin_convertvector(from.high, part));
#if defined(LAMINA_SIMD_AVX512)
  } else if constexpr (std::is_same_v<To, double> && std::is_integral_v<element<V>>) {
    return {to_doubles(lower_half(from)), to_doubles(upper_half(from))};
#endif
  } else if constexpr (sizeof(To) == 8) {
    // GCC widens a whole register in two instructions, but half of one in pieces.
    const auto whole = __builtin_convertvector(from, raw<To, lanes>);
    wide<To> halves;
    __builtin_memcpy(&halves, &whole, sizeof halves);
    return halves;
  } else {
    return __builtin_convertvector(from, native<To>);
  }
}

// Reads a V from any address.
template <class V>
LAMINA_INLINE V read(const void* source) {
  V value;
  __builtin_memcpy(&value, source, sizeof value);
  return value;
}

template <class V>
LAMINA_INLINE void write(void* target, V value) {
  __builtin_memcpy(target, &value, sizeof value);
}

// Copies up to a register's bytes without a loop: the two pieces overlap.
template <int Piece = register_bytes / 2>
LAMINA_INLINE void copy_in_two_pieces(void* target, const void* source, int size) {
  if (size >= Piece) {
    __builtin_memcpy(target, source, Piece);
    const int last = size - Piece;
    __builtin_memcpy(static_cast<char*>(target) + last, static_cast<const char*>(source) + last, Piece);
  } else if constexpr (Piece > 1) {
    copy_in_two_pieces<Piece / 2>(target, source, size);
  }
}

}  // namespace lamina::detail::inline LAMINA_ISA::simd
