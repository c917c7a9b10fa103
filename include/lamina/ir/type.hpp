#pragma once

#include <cstdint>
#include <type_traits>

#include <lamina/support/enum_table.hpp>
#include <lamina/support/half.hpp>

namespace lamina::detail {

// Values are computed in boolean, i32, u32, i64, f32 or f64. The others exist only in memory.
// Stored OpenCL tunings hold the numbers, so a new type goes at the end. Nothing else depends on the order.
enum class type : std::uint8_t { none, boolean, i8, u8, i16, u16, i32, u32, i64, f16, bf16, f32, f64, count };

// Inclusive bounds of an integer.
struct range {
  std::int64_t low;
  std::int64_t high;
};

constexpr bool includes(range outer, range inner) {
  return outer.low <= inner.low && inner.high <= outer.high;
}

enum class number_kind : std::uint8_t { other, integer, real };

struct type_properties {
  type key;
  const char* name;
  std::uint8_t bytes;
  number_kind kind;
  type computed_in;
  std::uint8_t precedence;  // mixed operands take the compute type for which it is highest
  range values;             // all of int64 for a float
};

inline constexpr enum_table<type_properties> types = [] {
  using enum number_kind;
  constexpr range any{INT64_MIN, INT64_MAX};
  return enum_table<type_properties>({
      {type::none, "none", 1, other, type::none, 0, any},
      {type::boolean, "bool", 1, other, type::boolean, 0, {0, 1}},
      {type::i8, "int8", 1, integer, type::i32, 1, {INT8_MIN, INT8_MAX}},
      {type::u8, "uint8", 1, integer, type::i32, 1, {0, UINT8_MAX}},
      {type::i16, "int16", 2, integer, type::i32, 1, {INT16_MIN, INT16_MAX}},
      {type::u16, "uint16", 2, integer, type::i32, 1, {0, UINT16_MAX}},
      {type::i32, "int32", 4, integer, type::i32, 1, {INT32_MIN, INT32_MAX}},
      {type::u32, "uint32", 4, integer, type::u32, 2, {0, UINT32_MAX}},
      {type::i64, "int64", 8, integer, type::i64, 3, any},
      {type::f16, "half", 2, real, type::f32, 4, any},
      {type::bf16, "bfloat16", 2, real, type::f32, 4, any},
      {type::f32, "float", 4, real, type::f32, 4, any},
      {type::f64, "double", 8, real, type::f64, 5, any},
  });
}();

[[gnu::always_inline]] constexpr bool is_float(type t) { return types[t].kind == number_kind::real; }
[[gnu::always_inline]] constexpr bool is_integer(type t) { return types[t].kind == number_kind::integer; }
[[gnu::always_inline]] constexpr type compute_type(type t) { return types[t].computed_in; }
[[gnu::always_inline]] constexpr int size_of(type t) { return types[t].bytes; }
[[gnu::always_inline]] constexpr range range_of(type t) { return types[t].values; }
constexpr const char* name_of(type t) { return types[t].name; }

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
