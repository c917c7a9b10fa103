// Puts bytes that lie apart into the words that the kernels read, for a vector of positions at a time.
#pragma once

#include <cstdint>

#include <lamina/kokkos/microkernels/adjacent_lines.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

struct strand {
  int64_t offsets[4];  // of the bytes of its word, from a position
  int64_t extra;       // positions past the job's
};

struct interleaving_job {
  address first;
  int64_t positions;
  const strand* strands;
  int64_t strand_count;
  std::uint32_t flip;
  char* target;
  int64_t pitch;  // from one strand to the next, in bytes
};

// Writes at least a vector of each strand.
template <class Descriptor>
void interleave_bytes(const interleaving_job& given) {
  const interleaving_job job = given;
  const simd::u32 flip = Descriptor::left_plane(simd::splat(job.flip), 0);
  for (int64_t number = 0; number < job.strand_count; ++number) {
    const strand bytes = job.strands[number];
    const int64_t last = job.positions + bytes.extra - simd::lanes;
    char* const target = job.target + number * job.pitch;
    const auto put = [&](int64_t position, auto is_short) {
      simd::u32 words = flip;
#pragma GCC unroll 4
      for (int each = 0; each < 4 / Descriptor::planes; ++each) {
        const char* const source = pointer_to(job.first + position + bytes.offsets[each]);
        const simd::bytes part =
            is_short ? simd::load_first_bytes(source, static_cast<int>(last + simd::lanes)) : simd::bytes{};
        words ^= adjacent_lines<1>::read_whole(is_short ? static_cast<const void*>(&part) : source)
                 << (8 * Descriptor::planes * each);
      }
      simd::write(target + 4 * position, words);
    };
    for (int64_t position = 0; position < last; position += simd::lanes) put(position, std::false_type{});
    last >= 0 ? put(last, std::false_type{}) : put(0, std::true_type{});
  }
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
