// Primitives for 64-bit Arm; baseline.hpp documents them.
#pragma once

#include <arm_neon.h>

#include <lamina/kokkos/simd/plain_memory.hpp>

namespace lamina::detail::inline LAMINA_ISA::simd {

inline constexpr const char* instruction_set_name = "NEON";
inline constexpr bool has_fused_multiply_add = true;

using double_pair = native<double>;

LAMINA_INLINE f32 native_multiply_add(f32 a, f32 b, f32 c) { return vfmaq_f32(c, a, b); }
LAMINA_INLINE double_pair native_multiply_add(double_pair a, double_pair b, double_pair c) {
  return vfmaq_f64(c, a, b);
}
LAMINA_INLINE f32 native_sqrt(f32 x) { return vsqrtq_f32(x); }
LAMINA_INLINE double_pair native_sqrt(double_pair x) { return vsqrtq_f64(x); }
LAMINA_INLINE f32 native_rint(f32 x) { return vrndnq_f32(x); }
LAMINA_INLINE double_pair native_rint(double_pair x) { return vrndnq_f64(x); }
LAMINA_INLINE f32 native_floor(f32 x) { return vrndmq_f32(x); }
LAMINA_INLINE double_pair native_floor(double_pair x) { return vrndmq_f64(x); }
LAMINA_INLINE f32 native_trunc(f32 x) { return vrndq_f32(x); }
LAMINA_INLINE double_pair native_trunc(double_pair x) { return vrndq_f64(x); }
LAMINA_INLINE f32 native_at_least(f32 bound, f32 x) { return vmaxq_f32(bound, x); }
LAMINA_INLINE double_pair native_at_least(double_pair bound, double_pair x) { return vmaxq_f64(bound, x); }
LAMINA_INLINE f32 native_at_most(f32 bound, f32 x) { return vminq_f32(bound, x); }
LAMINA_INLINE double_pair native_at_most(double_pair bound, double_pair x) { return vminq_f64(bound, x); }

template <class V>
LAMINA_INLINE V native_fence(V value) {
  asm("" : "+w"(value));
  return value;
}

LAMINA_INLINE bool any(mask condition) { return vminvq_s32(condition) != 0; }

LAMINA_INLINE native<std::int64_t> multiply_low_words(native<std::int64_t> a, native<std::int64_t> b) {
  return vmull_s32(vmovn_s64(a), vmovn_s64(b));
}

template <class Narrow>
LAMINA_INLINE i32 load_widened(const void* source) {
  if constexpr (std::is_same_v<Narrow, std::int8_t>) {
    return vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(read<std::uint32_t>(source)))));
  } else if constexpr (std::is_same_v<Narrow, std::uint8_t>) {
    return reinterpret<i32>(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(read<std::uint32_t>(source))))));
  } else if constexpr (std::is_same_v<Narrow, std::int16_t>) {
    return vmovl_s16(read<int16x4_t>(source));
  } else {
    return reinterpret<i32>(vmovl_u16(read<uint16x4_t>(source)));
  }
}

template <int Size>
LAMINA_INLINE void store_narrowed(void* target, i32 value) {
  const int16x4_t shorts = vmovn_s32(value);
  if constexpr (Size == 1) {
    write(target, vget_lane_u32(vreinterpret_u32_s8(vmovn_s16(vcombine_s16(shorts, shorts))), 0));
  } else {
    write(target, shorts);
  }
}

LAMINA_INLINE f32 load_half(const void* source) { return vcvt_f32_f16(read<float16x4_t>(source)); }
LAMINA_INLINE void store_half(void* target, f32 value) { write(target, vcvt_f16_f32(value)); }

class byte_table {
 public:
  explicit byte_table(const std::uint8_t* entries) { __builtin_memcpy(quarters_, entries, sizeof quarters_); }

  // A code outside a quarter leaves its lane as it is.
  LAMINA_INLINE bytes operator()(bytes codes) const {
    uint8x16_t found = vqtbl4q_u8(quarters_[0], codes);
    found = vqtbx4q_u8(found, quarters_[1], codes - 64);
    found = vqtbx4q_u8(found, quarters_[2], codes - 128);
    return vqtbx4q_u8(found, quarters_[3], codes - 192);
  }

 private:
  uint8x16x4_t quarters_[4];
};

}  // namespace lamina::detail::inline LAMINA_ISA::simd
