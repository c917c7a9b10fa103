#pragma once

#include <cstdint>
#include <type_traits>

#include <lamina/support/half.hpp>

namespace lamina::detail {

// Values are computed in boolean, i32, u32, i64, f32 or f64. The others exist only in memory.
// Stored OpenCL tunings depend on the numbering.
enum class type : std::uint8_t { none, boolean, i8, u8, i16, u16, i32, u32, i64, f16, bf16, f32, f64 };

constexpr bool is_float(type t) { return t >= type::f16; }
constexpr bool is_integer(type t) { return t >= type::i8 && t <= type::i64; }

constexpr type compute_type(type t) {
  if (t >= type::i8 && t <= type::u16) return type::i32;
  return t == type::f16 || t == type::bf16 ? type::f32 : t;
}

constexpr int size_of(type t) {
  if (t <= type::u8) return 1;
  if (t == type::i64 || t == type::f64) return 8;
  return t == type::i32 || t == type::u32 || t == type::f32 ? 4 : 2;
}

constexpr const char* name_of(type t) {
  constexpr const char* names[] = {"none",   "bool",  "int8", "uint8",    "int16", "uint16", "int32",
                                   "uint32", "int64", "half", "bfloat16", "float", "double"};
  return names[static_cast<int>(t)];
}

// Inclusive bounds of an integer.
struct range {
  std::int64_t low;
  std::int64_t high;
};

constexpr bool includes(range outer, range inner) {
  return outer.low <= inner.low && inner.high <= outer.high;
}

constexpr range range_of(type t) {
  switch (t) {
    case type::boolean: return {0, 1};
    case type::i8: return {INT8_MIN, INT8_MAX};
    case type::u8: return {0, UINT8_MAX};
    case type::i16: return {INT16_MIN, INT16_MAX};
    case type::u16: return {0, UINT16_MAX};
    case type::i32: return {INT32_MIN, INT32_MAX};
    case type::u32: return {0, UINT32_MAX};
    default: return {INT64_MIN, INT64_MAX};
  }
}

// A value of a compute type. Floats use `real` (a float is held exactly), all others `integer`.
struct number {
  std::int64_t integer;
  double real;
};

// The storage type that T stands for, or type::none.
template <class T>
inline constexpr type type_of = [] {
  using plain = std::remove_cv_t<T>;
  if constexpr (std::is_integral_v<plain> && !std::is_same_v<plain, bool> && !std::is_same_v<plain, char>) {
    constexpr bool is_signed = std::is_signed_v<plain>;
    if (sizeof(plain) == 1) return is_signed ? type::i8 : type::u8;
    if (sizeof(plain) == 2) return is_signed ? type::i16 : type::u16;
    if (sizeof(plain) == 4) return is_signed ? type::i32 : type::u32;
    return sizeof(plain) == 8 && is_signed ? type::i64 : type::none;
  } else {
    if (std::is_same_v<plain, half>) return type::f16;
    if (std::is_same_v<plain, bfloat16>) return type::bf16;
    if (std::is_same_v<plain, float>) return type::f32;
    return std::is_same_v<plain, double> ? type::f64 : type::none;
  }
}();

template <type Type, class First, class... Rest>
constexpr auto value_of_type() {
  if constexpr (type_of<First> == Type || sizeof...(Rest) == 0) {
    return First{};
  } else {
    return value_of_type<Type, Rest...>();
  }
}

// The inverse of type_of.
template <type Type>
using cpp_type =
    decltype(value_of_type<Type, float, double, std::int32_t, std::int8_t, std::uint8_t, std::int16_t,
                           std::uint16_t, std::uint32_t, std::int64_t, half, bfloat16, bool>());

}  // namespace lamina::detail
