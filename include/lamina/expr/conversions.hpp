#pragma once

#include <cstdint>

#include <lamina/expr/functions.hpp>

namespace lamina {

// Where quantize sends a value that lies halfway between two integers.
enum class ties : std::uint8_t { to_even, away };
inline constexpr ties ties_to_even = ties::to_even;
inline constexpr ties ties_away = ties::away;

namespace detail::language {

// Integers become the float type of whatever they meet; floats stay as they are.
constexpr expr as_float(const expr& value) { return combine(op::convert, {&value}); }

template <class T>
constexpr expr cast(const expr& value) {
  static_assert(type_of<T> != type::none, "cast<T> takes a type that a tensor can hold");
  return {operation_node(op::convert, type_of<T>), {&value}};
}

template <class T>
constexpr expr bit_cast(const expr& value) {
  static_assert(type_of<T> != type::none, "bit_cast<T> takes a type that a tensor can hold");
  return {operation_node(op::bit_cast, type_of<T>), {&value}};
}

template <class T>
constexpr expr saturate(const expr& value) {
  static_assert(is_integer(type_of<T>),
                "saturate<T> and quantize<T> take an integer type that a tensor can hold");
  return {operation_node(op::saturate, type_of<T>), {&value}};
}

template <class T>
constexpr expr quantize(const expr& value, const expr& scale, const expr& zero_point,
                        ties rule = ties_to_even) {
  static_assert(sizeof(T) <= 4, "quantize<T> takes an integer of up to 32 bits");
  const expr steps = as_float(value) / scale;
  const expr whole = rule == ties_away ? round(steps) : rint(steps);
  // Clamped first so that adding the zero point cannot wrap. NaN passes the clamp, and then saturates to 0.
  if constexpr (sizeof(T) < 4) {
    return saturate<T>(saturate<std::int32_t>(clamp(whole, -0x1p30, 0x1p30)) + zero_point);
  } else {
    return saturate<T>(saturate<std::int64_t>(clamp(whole, -0x1p62, 0x1p62)) + zero_point);
  }
}

constexpr expr dequantize(const expr& code, const expr& scale, const expr& zero_point) {
  return as_float(code - zero_point) * scale;
}

}  // namespace detail::language

template <class T>
inline constexpr auto cast = [](const expr& value) { return detail::language::cast<T>(value); };

// The low bits of an integer as a T, or the bits of a float or a double as an integer.
template <class T>
inline constexpr auto bit_cast = [](const expr& value) { return detail::language::bit_cast<T>(value); };

template <class T>
inline constexpr auto saturate = [](const expr& value) { return detail::language::saturate<T>(value); };

template <class T>
inline constexpr auto quantize =
    [](const expr& value, const expr& scale, const expr& zero_point, ties rule = ties_to_even) {
      return detail::language::quantize<T>(value, scale, zero_point, rule);
    };

inline constexpr auto dequantize = [](const expr& code, const expr& scale, const expr& zero_point) {
  return detail::language::dequantize(code, scale, zero_point);
};

}  // namespace lamina
