// Primitives for AVX-512 (F, BW, DQ and VL); baseline.hpp documents them.
#pragma once

#include <lamina/kokkos/simd/x86.hpp>

namespace lamina::detail::inline LAMINA_ISA::simd {

inline constexpr const char* instruction_set_name = "AVX-512";

LAMINA_INLINE bool any(mask condition) { return __builtin_ia32_cvtd2mask512(condition) != 0; }

// any(a > b), for which GCC would move the mask to a vector and back.
LAMINA_INLINE bool any_above(i32 a, i32 b) {
  constexpr int above = 6;
  return __builtin_ia32_cmpd512_mask(a, b, above, 0xFFFF) != 0;
}

// x * 2^n, for a whole n.
LAMINA_INLINE f32 scaled_by_power_of_two(f32 x, f32 n) {
  f32 scaled;
  asm("vscalefps %2, %1, %0" : "=v"(scaled) : "v"(x), "v"(n));
  return scaled;
}

LAMINA_INLINE native<double> scaled_by_power_of_two(native<double> x, native<double> n) {
  native<double> scaled;
  asm("vscalefpd %2, %1, %0" : "=v"(scaled) : "v"(x), "v"(n));
  return scaled;
}

template <int Size>
LAMINA_INLINE void store_narrowed(void* target, i32 value) {
  raw<std::uint8_t, lanes * Size> narrowed;
  if constexpr (Size == 1) {
    asm("vpmovdb %1, %0" : "=v"(narrowed) : "v"(value));
  } else {
    asm("vpmovdw %1, %0" : "=v"(narrowed) : "v"(value));
  }
  write(target, narrowed);
}

LAMINA_INLINE std::uint64_t first_bits(int count) {
  return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
}

LAMINA_INLINE bytes load_first_bytes(const void* source, int size) {
  bytes value;
  asm("vmovdqu8 (%1), %0%{%2%}%{z%}" : "=v"(value) : "r"(source), "Yk"(first_bits(size)) : "memory");
  return value;
}

LAMINA_INLINE void store_first_bytes(void* target, bytes value, int size) {
  asm volatile("vmovdqu8 %1, (%0)%{%2%}" : : "r"(target), "v"(value), "Yk"(first_bits(size)) : "memory");
}

#if defined(__AVX512VBMI__)
class byte_table {
 public:
  explicit byte_table(const std::uint8_t* entries) { __builtin_memcpy(quarters_, entries, sizeof quarters_); }

  LAMINA_INLINE bytes operator()(bytes codes) const {
    return reinterpret<native<std::int8_t>>(codes) < 0 ? from_half(2, codes) : from_half(0, codes);
  }

 private:
  LAMINA_INLINE bytes from_half(int first, bytes codes) const {
    asm("vpermi2b %2, %1, %0" : "+v"(codes) : "v"(quarters_[first]), "v"(quarters_[first + 1]));
    return codes;
  }

  bytes quarters_[4];
};
#endif

}  // namespace lamina::detail::inline LAMINA_ISA::simd
