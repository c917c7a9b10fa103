// The descriptors for any processor. NEON without its dot product takes the one for bytes too.
#pragma once

#include <lamina/kokkos/microkernels/descriptor.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

template <int TileVectors>
struct portable_bytes : widened_bytes<TileVectors> {
  LAMINA_INLINE static simd::u32 multiply_add(simd::u32 left, simd::u32 right, simd::u32 sums) {
#if defined(__SSE2__)
    using shorts = simd::native<short>;
    return sums + simd::reinterpret<simd::u32>(__builtin_ia32_pmaddwd128(simd::reinterpret<shorts>(left),
                                                                         simd::reinterpret<shorts>(right)));
#else
    const auto high = [](simd::u32 pairs) {
      return simd::as<std::uint32_t>(simd::as<std::int32_t>(pairs) >> 16);
    };
    return sums + high(left << 16) * high(right << 16) + high(left) * high(right);
#endif
  }
};

#if !defined(LAMINA_SIMD_NEON)
template <class Sum>
using lane_descriptor = whole_lanes<Sum, 2>;
using byte_descriptor = portable_bytes<2>;
#endif

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
