// Partial and streamed accesses, for instruction sets that have no instructions for them. Arm cores detect a
// run of whole-line writes by themselves.
#pragma once

#include <lamina/kokkos/simd/vector.hpp>

namespace lamina::detail::inline LAMINA_ISA::simd {

// The first `size` bytes, at most a register's, followed by zeros.
LAMINA_INLINE bytes load_first_bytes(const void* source, int size) {
  bytes value{};
  copy_in_two_pieces(&value, source, size);
  return value;
}

LAMINA_INLINE void store_first_bytes(void* target, bytes value, int size) {
  copy_in_two_pieces(target, &value, size);
}

// Writes a register to an aligned address, past the caches where the hardware can.
LAMINA_INLINE void stream(void* target, bytes value) { write(target, value); }

// Orders streamed writes before later ones.
LAMINA_INLINE void finish_streaming() {}

}  // namespace lamina::detail::inline LAMINA_ISA::simd
