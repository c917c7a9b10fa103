#pragma once

#include <array>
#include <bit>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <limits>
#include <string>

#include <lamina/opencl/print/dialect.hpp>

namespace lamina::opencl::detail {

// The shortest text that gives back the same bits, in any locale.
template <std::floating_point Real>
LAMINA_COLD std::string real_literal(Real value) {
  constexpr bool single = sizeof(Real) == sizeof(float);
  std::array<char, 32> digits{};
  std::string text(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
  if (text.ends_with("inf"))
    return format("{}{}INFINITY", text[0] == '-' ? "-" : "", single ? "" : "(double)");
  if (text.ends_with("nan")) {
    // The macro NAN leaves the bits to the compiler.
    const auto bits = std::bit_cast<std::conditional_t<single, std::uint32_t, std::uint64_t>>(value);
    text.assign(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), bits, 16).ptr);
    return format(dialect::bit_cast, c_type(type_of<Real>), format(single ? "0x{}u" : "0x{}ul", text));
  }
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  if (single) text += 'f';
  return text;
}

// C has no literal for the lowest value of a type: its magnitude is too large.
LAMINA_COLD inline std::string int_literal(std::int32_t value) {
  return value == std::numeric_limits<std::int32_t>::min() ? "INT_MIN" : format("{}", value);
}

LAMINA_COLD inline std::string long_literal(std::int64_t value) {
  return value == std::numeric_limits<std::int64_t>::min() ? "LONG_MIN" : format("{}L", value);
}

LAMINA_COLD inline std::string hexadecimal(std::uint32_t bits) {
  std::array<char, 8> digits{};
  return format("0x{}u",
                std::string_view(digits.data(),
                                 std::to_chars(digits.data(), digits.data() + digits.size(), bits, 16).ptr));
}

}  // namespace lamina::opencl::detail
