#pragma once

#include <cstdint>

#include <lamina/support/host_device.hpp>

namespace lamina {

// IEEE binary16, for storage only: arithmetic happens in float. Conversion rounds to nearest, ties to even.
struct half {
  std::uint16_t bits;

  half() = default;
  [[gnu::always_inline]] LAMINA_HOST_DEVICE constexpr explicit half(float value) : bits(0) {
    const auto word = __builtin_bit_cast(std::uint32_t, value);
    const std::uint32_t magnitude = word & 0x7FFFFFFFU;
    std::uint32_t result = 0;
    if (magnitude > 0x7F800000U) {
      result = 0x7E00U;
    } else if (magnitude >= 0x47800000U) {
      result = 0x7C00U;
    } else if (magnitude >= 0x38800000U) {
      result = (magnitude - 0x38000000U + 0xFFFU + ((magnitude >> 13) & 1U)) >> 13;
    } else {
      // Floats next to 0.5 are 2^-24 apart, as subnormal halves are, so the addition does the rounding.
      result = __builtin_bit_cast(std::uint32_t, __builtin_bit_cast(float, magnitude) + 0.5F) - 0x3F000000U;
    }
    bits = static_cast<std::uint16_t>(result | ((word >> 16) & 0x8000U));
  }

  [[gnu::always_inline]] LAMINA_HOST_DEVICE constexpr operator float() const {
    const std::uint32_t magnitude = bits & 0x7FFFU;
    std::uint32_t word = (magnitude << 13) + (magnitude >= 0x7C00U ? 0x70000000U : 0x38000000U);
    if (magnitude < 0x400U)
      word = __builtin_bit_cast(std::uint32_t, static_cast<float>(magnitude) * 0x1p-24F);
    return __builtin_bit_cast(float, word | ((bits & 0x8000U) << 16));
  }
};

// The upper half of a float, for storage only. Conversion rounds to nearest, ties to even.
struct bfloat16 {
  std::uint16_t bits;

  bfloat16() = default;
  [[gnu::always_inline]] LAMINA_HOST_DEVICE constexpr explicit bfloat16(float value) : bits(0) {
    const auto word = __builtin_bit_cast(std::uint32_t, value);
    const bool is_nan = (word & 0x7FFFFFFFU) > 0x7F800000U;
    bits =
        static_cast<std::uint16_t>((is_nan ? word | 0x400000U : word + 0x7FFFU + ((word >> 16) & 1U)) >> 16);
  }

  [[gnu::always_inline]] LAMINA_HOST_DEVICE constexpr operator float() const {
    return __builtin_bit_cast(float, static_cast<std::uint32_t>(bits) << 16);
  }
};

}  // namespace lamina
