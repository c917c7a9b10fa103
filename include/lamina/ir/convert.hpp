#pragma once

#include <cstdint>

#include <lamina/ir/type.hpp>

namespace lamina::detail {

[[gnu::always_inline]] constexpr double rounded_to(type result, double value) {
  if (result == type::f64 || value != value) return value;
  // Constant evaluation refuses a conversion that overflows.
  constexpr double rounds_to_infinity = 0x1.ffffffp127;
  if (value >= rounds_to_infinity) return __builtin_inf();
  return value <= -rounds_to_infinity ? -__builtin_inf() : static_cast<float>(value);
}

constexpr std::int64_t wrapped_to(type storage, std::int64_t value) {
  switch (storage) {
    case type::i8: return static_cast<std::int8_t>(value);
    case type::u8: return static_cast<std::uint8_t>(value);
    case type::i16: return static_cast<std::int16_t>(value);
    case type::u16: return static_cast<std::uint16_t>(value);
    case type::i32: return static_cast<std::int32_t>(value);
    case type::u32: return static_cast<std::uint32_t>(value);
    default: return value;
  }
}

// What op::convert computes.
[[gnu::always_inline]] constexpr number converted(number value, type from, type to) {
  if (!is_float(to)) return {wrapped_to(to, value.integer), 0};
  if (is_float(from)) return {0, rounded_to(to, value.real)};
  return {0, to == type::f32 ? static_cast<float>(value.integer) : static_cast<double>(value.integer)};
}

}  // namespace lamina::detail
