// Puts factors in the form in which a descriptor's kernels read them.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lamina/kokkos/microkernels/jobs.hpp>
#include <lamina/support/integers.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

inline constexpr std::uint32_t top_bits = 0x80808080U;

// Each lane's four bytes, as unsigned numbers, added up.
LAMINA_INLINE simd::u32 add_bytes(simd::u32 groups) {
  const simd::u32 pairs = (groups & 0x00FF00FFU) + ((groups >> 8) & 0x00FF00FFU);
  return (pairs & 0xFFFFU) + (pairs >> 16);
}

// Reads less than a vector of bytes, and leaves the rest 0.
[[gnu::noinline]] inline simd::u32 read_flipped(const char* line, int64_t count, std::uint32_t flip) {
  const simd::u32 flips = simd::splat(flip);
  const int size = static_cast<int>(count);
  return simd::reinterpret<simd::u32>(simd::load_first_bytes(line, size) ^
                                      simd::load_first_bytes(&flips, size));
}

// Copies `bytes` of each row, and fills the copy up with zeros to a whole vector.
[[gnu::noinline]] inline void pad_left_rows(const left_rows& rows, int64_t bytes, char* target,
                                            int64_t row_bytes) {
  const int64_t whole = bytes & -simd::register_bytes;
  for (int64_t row = 0; row < rows.count; ++row, target += row_bytes) {
    const char* const line = rows.base + rows.offsets[row];
    if (whole != 0) __builtin_memcpy(target, line, static_cast<std::size_t>(whole));
    if (whole != bytes)
      simd::write(target + whole, simd::load_first_bytes(line + whole, static_cast<int>(bytes - whole)));
  }
}

// The same for bytes, with the bits of `flip` inverted and each plane `plane_bytes` after the one before it.
// The rows may be the target's own.
template <class Descriptor>
void pack_left_bytes(left_rows rows, int64_t count, std::uint32_t flip, char* target, int64_t row_bytes,
                     int64_t plane_bytes) {
  const auto put = [plane_bytes](char* place, simd::u32 groups) {
#pragma GCC unroll 2
    for (int plane = 0; plane < Descriptor::planes; ++plane)
      simd::write(place + plane * plane_bytes, Descriptor::left_plane(groups, plane));
  };
  const int64_t whole = count & -simd::register_bytes;
  for (int64_t row = 0; row < rows.count; ++row) {
    const char* const line = rows.base + rows.offsets[row];
    for (int64_t at = 0; at < whole; at += simd::register_bytes)
      put(target + row * row_bytes + at, simd::read<simd::u32>(line + at) ^ flip);
  }
  // A loop of its own, since a call in the one above would push its constants out of their registers.
  for (int64_t row = 0; row < rows.count && whole < count; ++row)
    put(target + row * row_bytes + whole,
        read_flipped(rows.base + rows.offsets[row] + whole, count - whole, flip));
}

// Makes a panel's bytes signed, and writes its columns' sums after its last step. Returns whether all its
// bytes are small. Precondition: the bytes past `depth` are 0.
inline bool finish_byte_panel(char* panel, int64_t row_bytes, int64_t depth, std::uint32_t flip) {
  const int64_t steps = divide_up(depth, 4);
  const std::uint32_t last_flip = flip >> (8 * (4 * steps - depth));
  simd::bytes highest{};
  for (char* column = panel; column < panel + row_bytes; column += simd::register_bytes) {
    simd::u32 totals{};
    for (int64_t step = 0; step < steps; ++step) {
      const simd::u32 groups =
          simd::read<simd::u32>(column + step * row_bytes) ^ (step + 1 < steps ? flip : last_flip);
      simd::write(column + step * row_bytes, groups);
      totals += add_bytes(groups ^ top_bits) - 4 * 128;
      const simd::bytes raised = simd::reinterpret<simd::bytes>(groups) + largest_small_byte;
      highest = raised > highest ? raised : highest;
    }
    simd::write(column + steps * row_bytes, totals);
  }
  return !simd::any(simd::reinterpret<simd::mask>(highest > 2 * largest_small_byte) != 0);
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
