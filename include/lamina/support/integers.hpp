#pragma once

#include <cstdint>

#include <lamina/support/isa.hpp>

namespace lamina::detail {
inline namespace LAMINA_ISA {

// Precondition: the divisor is not 0, and the quotient fits.
[[gnu::always_inline]] constexpr std::int64_t floor_divide(std::int64_t dividend, std::int64_t divisor) {
  return dividend / divisor - (dividend % divisor != 0 && (dividend < 0) != (divisor < 0) ? 1 : 0);
}

// For a count that is not negative.
constexpr std::int64_t divide_up(std::int64_t count, std::int64_t step) {
  return count / step + (count % step != 0 ? 1 : 0);
}
constexpr std::int64_t rounded_up(std::int64_t count, std::int64_t step) {
  return divide_up(count, step) * step;
}

// In place of std::min and std::max, of which the linker may keep a copy built for another instruction set.
constexpr std::int64_t least(std::int64_t a, std::int64_t b) { return a < b ? a : b; }
constexpr std::int64_t greatest(std::int64_t a, std::int64_t b) { return a < b ? b : a; }
constexpr std::int64_t magnitude(std::int64_t a) { return a < 0 ? -a : a; }

// Sets `product`, which wraps.
[[gnu::always_inline]] constexpr bool product_overflows(std::int64_t a, std::int64_t b,
                                                        std::int64_t& product) {
#if defined(__NVCC__)  // Its builtin is no constant expression.
  product = static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
  return a == -1 ? b == INT64_MIN : a != 0 && product / a != b;
#else
  return __builtin_mul_overflow(a, b, &product);
#endif
}

// No count of elements or points may pass this, which leaves room to add a few and to count them in bytes.
inline constexpr std::int64_t max_count = std::int64_t{1} << 56;

// Multiplies `total` by `factor`, unless the result would be past max_count either way.
[[gnu::always_inline]] inline bool multiply_within_limit(std::int64_t& total, std::int64_t factor) {
  return !__builtin_mul_overflow(total, factor, &total) && total <= max_count && total >= -max_count;
}

}  // namespace LAMINA_ISA
}  // namespace lamina::detail
