// Primitives for any target without a file of its own, x86-64 before AVX2 among them.
// Every other instruction set's file defines the same names, which are documented here and in
// plain_memory.hpp.
#pragma once

#include <lamina/kokkos/simd/plain_memory.hpp>

namespace lamina::detail::inline LAMINA_ISA::simd {

inline constexpr const char* instruction_set_name = "baseline";

// a * b + c, rounded once where the hardware can.
template <class V>
LAMINA_INLINE V native_multiply_add(V a, V b, V c) {
  return a * b + c;
}

inline constexpr bool has_fused_multiply_add = false;

// Hides where a value came from, so that the compiler cannot fuse its product into a later sum.
template <class V>
LAMINA_INLINE V native_fence(V value) {
#if defined(__SSE2__)
  asm("" : "+x"(value));
#else
  asm("" : "+m"(value));
#endif
  return value;
}

template <class V>
LAMINA_INLINE V native_sqrt(V x) {
#if defined(__SSE2__)
  if constexpr (sizeof(x[0]) == 4) {
    asm("sqrtps %0, %0" : "+x"(x));
  } else {
    asm("sqrtpd %0, %0" : "+x"(x));
  }
#else
  for (unsigned i = 0; i < sizeof x / sizeof x[0]; ++i) x[i] = static_cast<element<V>>(__builtin_sqrt(x[i]));
#endif
  return x;
}

template <class V>
LAMINA_INLINE V with_sign_of(V magnitude, V sign) {
  const auto sign_bit = reinterpret<u32>(-V{});
  return reinterpret<V>((reinterpret<u32>(magnitude) & ~sign_bit) | (reinterpret<u32>(sign) & sign_bit));
}

template <class V>
LAMINA_INLINE V native_rint(V x) {
  // From here on every value is a whole number, so adding it rounds the fraction away.
  constexpr auto whole = static_cast<element<V>>(sizeof(x[0]) == 4 ? 0x1p23 : 0x1p52);
  const V size = with_sign_of(x, V{});
  return size < whole ? with_sign_of((size + whole) - whole, x) : x;
}

template <class V>
LAMINA_INLINE V native_floor(V x) {
  const V nearest = native_rint(x);
  return nearest > x ? nearest - 1 : nearest;
}

template <class V>
LAMINA_INLINE V native_trunc(V x) {
  return with_sign_of(native_floor(with_sign_of(x, V{})), x);
}

// The larger of `bound`, which is not NaN, and `x`, which may be.
template <class V>
LAMINA_INLINE V native_at_least(V bound, V x) {
  return bound > x ? bound : x;
}

template <class V>
LAMINA_INLINE V native_at_most(V bound, V x) {
  return bound < x ? bound : x;
}

LAMINA_INLINE bool any(mask condition) {
  const auto pairs = reinterpret<native<std::uint64_t>>(condition);
  return (pairs[0] | pairs[1]) != 0;
}

// The whole products of the signed low words of 64-bit lanes.
LAMINA_INLINE native<std::int64_t> multiply_low_words(native<std::int64_t> a, native<std::int64_t> b) {
  const auto product = [&](int lane) {
    return std::int64_t{static_cast<std::int32_t>(a[lane])} * static_cast<std::int32_t>(b[lane]);
  };
  return native<std::int64_t>{product(0), product(1)};
}

// Reads `lanes` 8- or 16-bit integers.
template <class Narrow>
LAMINA_INLINE i32 load_widened(const void* source) {
  return __builtin_convertvector(read<raw<Narrow, lanes>>(source), i32);
}

// Writes the low `Size` bytes of each lane.
template <int Size>
LAMINA_INLINE void store_narrowed(void* target, i32 value) {
  using narrow = std::conditional_t<Size == 1, std::uint8_t, std::uint16_t>;
  write(target, __builtin_convertvector(value, raw<narrow, lanes>));
}

LAMINA_INLINE f32 load_half(const void* source) {
  const auto bits = as<std::uint32_t>(load_widened<std::uint16_t>(source));
  const u32 size = bits & 0x7FFF;
  const u32 normal = (size << 13) + (112U << 23);
  const u32 special = (size << 13) | 0x7F800000U;
  const auto subnormal = as<std::uint32_t>(convert<float>(as<std::int32_t>(size)) * 0x1p-24F);
  return as<float>((size >= 0x7C00 ? special : size < 0x400 ? subnormal : normal) | ((bits & 0x8000) << 16));
}

// Rounds to nearest, ties to even.
LAMINA_INLINE void store_half(void* target, f32 value) {
  const auto bits = as<std::uint32_t>(value);
  const u32 size = bits & 0x7FFFFFFFU;
  const u32 normal = (size - (112U << 23) + 0xFFF + ((size >> 13) & 1)) >> 13;
  const u32 subnormal = as<std::uint32_t>(as<float>(size) + 0.5F) & 0x7FF;  // 0.5 has an ULP of 2^-24.
  const u32 special = size > 0x7F800000U ? splat(0x7E00U) : splat(0x7C00U);
  const u32 half = size >= (143U << 23) ? special : size < (113U << 23) ? subnormal : normal;
  store_narrowed<2>(target, as<std::int32_t>(half | ((bits >> 16) & 0x8000)));
}

// A function of one byte.
class byte_table {
 public:
  explicit byte_table(const std::uint8_t* entries) { __builtin_memcpy(entries_, entries, sizeof entries_); }

  LAMINA_INLINE bytes operator()(bytes codes) const {
    for (int i = 0; i < register_bytes; ++i) codes[i] = entries_[codes[i]];
    return codes;
  }

 private:
  std::uint8_t entries_[256];
};

}  // namespace lamina::detail::inline LAMINA_ISA::simd
