// The element-wise operations on one value, as ir/arithmetic.hpp defines them.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include <lamina/ir/op.hpp>
#include <lamina/ir/type.hpp>
#include <lamina/support/host_device.hpp>

// The state of a work-item can be in registers only if all of this is one function.
#define LAMINA_ITEM_INLINE [[gnu::always_inline]] LAMINA_HOST_DEVICE inline

namespace lamina::detail::item {

// Device code may name these, but may not call the functions behind them.
template <type Type>
inline constexpr std::int64_t lowest = range_of(Type).low;
template <type Type>
inline constexpr std::int64_t highest = range_of(Type).high;
template <op Code>
inline constexpr bool converts = is_conversion(Code);
template <op Code>
inline constexpr bool compares = is_comparison(Code);
template <op Code>
inline constexpr int operand_count = arity(Code);

template <class T>
concept short_float = std::is_same_v<T, half> || std::is_same_v<T, bfloat16>;

// Between an element and its compute type, either way.
template <class To, class From>
LAMINA_ITEM_INLINE To as(From value) {
  if constexpr (short_float<To> || short_float<From>) {
    return To(static_cast<float>(value));
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): an int8 is a number
  }
}

// No flag lets the compiler fuse this with an addition.
template <class T>
LAMINA_ITEM_INLINE T rounded_product(T a, T b) {
#if defined(__CUDA_ARCH__)
  return sizeof(T) == 4 ? __fmul_rn(a, b) : __dmul_rn(a, b);
#else
  T product = a * b;
#if defined(__x86_64__)
  asm("" : "+x"(product));
#elif defined(__aarch64__)
  asm("" : "+w"(product));
#else
  asm("" : "+m"(product));
#endif
  return product;
#endif
}

// Exact under --use_fast_math too.
template <class T>
LAMINA_ITEM_INLINE T rounded_quotient(T a, T b) {
#if defined(__CUDA_ARCH__)
  return sizeof(T) == 4 ? __fdiv_rn(a, b) : __ddiv_rn(a, b);
#else
  return a / b;
#endif
}

template <class T>
LAMINA_ITEM_INLINE T multiply_add(T a, T b, T c) {
#if defined(__CUDA_ARCH__) || defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  return std::fma(a, b, c);
#else
  return rounded_product(a, b) + c;
#endif
}

template <op Code, class T>
LAMINA_ITEM_INLINE T on_floats(T a, [[maybe_unused]] T b = 0, [[maybe_unused]] T c = 0) {
  // clang-format off
  if constexpr (Code == op::negate) return -a;
  else if constexpr (Code == op::abs) return std::fabs(a);
  else if constexpr (Code == op::add) return a + b;
  else if constexpr (Code == op::subtract) return a - b;
  else if constexpr (Code == op::multiply) return rounded_product(a, b);
  else if constexpr (Code == op::divide) return rounded_quotient(a, b);
  else if constexpr (Code == op::min) return a < b || a != a ? a : b;
  else if constexpr (Code == op::max) return a > b || a != a ? a : b;
  else if constexpr (Code == op::fma) return std::fma(a, b, c);
  else if constexpr (Code == op::floor) return std::floor(a);
  else if constexpr (Code == op::ceil) return std::ceil(a);
  else if constexpr (Code == op::round) return std::round(a);
  else if constexpr (Code == op::rint) return std::rint(a);
  else if constexpr (Code == op::sqrt) return std::sqrt(a);
  else if constexpr (Code == op::rsqrt) return 1 / std::sqrt(a);
  else if constexpr (Code == op::exp) return std::exp(a);
  else if constexpr (Code == op::expm1) return std::expm1(a);
  else if constexpr (Code == op::log) return std::log(a);
  else if constexpr (Code == op::log1p) return std::log1p(a);
  else if constexpr (Code == op::log2) return std::log2(a);
  else if constexpr (Code == op::tanh) return std::tanh(a);
  else if constexpr (Code == op::erf) return std::erf(a);
  else if constexpr (Code == op::erfc) return std::erfc(a);
  else if constexpr (Code == op::sin) return std::sin(a);
  else if constexpr (Code == op::cos) return std::cos(a);
  else if constexpr (Code == op::tan) return std::tan(a);
  else if constexpr (Code == op::asin) return std::asin(a);
  else if constexpr (Code == op::acos) return std::acos(a);
  else if constexpr (Code == op::atan) return std::atan(a);
  else if constexpr (Code == op::sinh) return std::sinh(a);
  else if constexpr (Code == op::cosh) return std::cosh(a);
  else if constexpr (Code == op::pow) return std::pow(a, b);
  else static_assert(sizeof(T) == 0, "this operation has no definition for a work-item");
  // clang-format on
}

template <op Code, class T>
LAMINA_ITEM_INLINE T floor_division(T a, T b) {
  if constexpr (std::is_signed_v<T>) {
    if (b == 0) return 0;
    if (b == -1) return Code == op::divide ? static_cast<T>(0 - static_cast<std::make_unsigned_t<T>>(a)) : 0;
    const T rest = a % b;
    const bool was_rounded_up = rest != 0 && (rest < 0) != (b < 0);
    return Code == op::divide ? a / b - (was_rounded_up ? 1 : 0) : rest + (was_rounded_up ? b : 0);
  } else {
    return b == 0 ? 0 : (Code == op::divide ? a / b : a % b);
  }
}

template <op Code, class T>
LAMINA_ITEM_INLINE T on_integers(T a, T b = 0) {
  using bits = std::make_unsigned_t<T>;
  [[maybe_unused]] const auto left = static_cast<bits>(a), right = static_cast<bits>(b);
  // clang-format off
  if constexpr (Code == op::negate) return static_cast<T>(0 - left);
  else if constexpr (Code == op::abs) return std::is_unsigned_v<T> || a > 0 ? a : static_cast<T>(0 - left);
  else if constexpr (Code == op::add) return static_cast<T>(left + right);
  else if constexpr (Code == op::subtract) return static_cast<T>(left - right);
  else if constexpr (Code == op::multiply) return static_cast<T>(left * right);
  else if constexpr (Code == op::divide || Code == op::remainder) return floor_division<Code>(a, b);
  else if constexpr (Code == op::min) return a < b ? a : b;
  else if constexpr (Code == op::max) return a < b ? b : a;
  else if constexpr (Code == op::bit_not) return ~a;
  else if constexpr (Code == op::bit_and) return a & b;
  else if constexpr (Code == op::bit_or) return a | b;
  else if constexpr (Code == op::bit_xor) return a ^ b;
  else if constexpr (Code == op::shift_left) return static_cast<T>(left << right % (8 * sizeof(T)));
  else if constexpr (Code == op::shift_right) return a >> right % (8 * sizeof(T));
  else static_assert(sizeof(T) == 0, "this operation has no definition for a work-item");
  // clang-format on
}

template <op Code>
LAMINA_ITEM_INLINE bool on_booleans(bool a, bool b = false) {
  return Code == op::bit_not ? !a : (Code == op::bit_and ? a && b : (Code == op::bit_or ? a || b : a != b));
}

template <op Code, class T>
LAMINA_ITEM_INLINE bool compared(T a, T b) {
  return Code == op::less ? a < b : (Code == op::less_equal ? a <= b : (a == b) == (Code == op::equal));
}

template <class T>
LAMINA_ITEM_INLINE T either(bool condition, T when_true, T when_false) {
  return condition ? when_true : when_false;
}

template <type Storage, class T>
LAMINA_ITEM_INLINE cpp_type<Storage> clamped_to(T value) {
  using result = cpp_type<Storage>;
  using wide = std::conditional_t<std::is_floating_point_v<T>, T, std::int64_t>;
  const auto exact = static_cast<wide>(value);
  if (exact <= static_cast<wide>(lowest<Storage>)) return static_cast<result>(lowest<Storage>);
  if (exact >= static_cast<wide>(highest<Storage>)) return static_cast<result>(highest<Storage>);
  return exact != exact ? 0 : static_cast<result>(exact);  // NOLINT(misc-redundant-expression): NaN
}

template <op Code, type Storage, class T>
LAMINA_ITEM_INLINE cpp_type<Storage> conversion(T value) {
  if constexpr (Code == op::saturate) {
    return clamped_to<Storage>(value);
  } else if constexpr (Code != op::bit_cast) {
    return as<cpp_type<Storage>>(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    return __builtin_bit_cast(cpp_type<Storage>, value);
  } else {
    constexpr auto size = sizeof(cpp_type<Storage>);
    using bits = std::conditional_t<size == 2, std::uint16_t,
                                    std::conditional_t<size == 4, std::uint32_t, std::uint64_t>>;
    return __builtin_bit_cast(cpp_type<Storage>, static_cast<bits>(value));
  }
}

template <op Code, class Result, type Storage, class First, class... Rest>
LAMINA_ITEM_INLINE Result operate(First a, Rest... rest) {
  if constexpr (Code == op::convert) {
    return static_cast<Result>(a);
  } else if constexpr (converts<Code>) {
    return as<Result>(conversion<Code, Storage>(a));
  } else if constexpr (compares<Code>) {
    return compared<Code>(a, rest...);
  } else if constexpr (Code == op::select) {
    return either(a, rest...);
  } else if constexpr (std::is_same_v<Result, bool>) {
    return on_booleans<Code>(a, rest...);
  } else if constexpr (std::is_floating_point_v<Result>) {
    return on_floats<Code>(a, rest...);
  } else {
    return on_integers<Code>(a, static_cast<Result>(rest)...);
  }
}

}  // namespace lamina::detail::item
