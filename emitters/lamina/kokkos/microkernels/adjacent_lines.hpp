// Reads a factor that is contiguous along its lines rather than along the depth, such as a transposed matrix
// or a convolution's pixels. Loads at a few depths make one step of a vector of lines.
#pragma once

#include <cstdint>
#include <type_traits>

#include <lamina/kokkos/microkernels/jobs.hpp>
#include <lamina/kokkos/simd/transpose.hpp>
#include <lamina/support/integers.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// Some lines that follow each other in memory. They are read with their neighbours, as a whole vector where
// there are enough.
struct line_piece {
  int64_t source;                      // the offset of the first line that is read
  int64_t target;                      // the offset of the first line's row, or of the panel's vector
  int target_pitch;                    // in a panel, the bytes from one step to the next
  std::int8_t loaded, skipped, count;  // of the lines that are read, `count` after `skipped` are wanted
  std::int8_t first_lane;              // in the panel's vector
};

// Offsets are in bytes.
struct adjacent_job {
  const char* base;
  const line_piece* pieces;
  int64_t piece_count;
  const int64_t* depth_offsets;
  int64_t depth;
  int64_t first_step;  // of the target, where this depth starts
  char* target;
  int64_t row_bytes;      // for rows
  std::uint32_t filling;  // for what lies past the depth
};

template <int ElementBytes>
struct adjacent_lines {
  static constexpr int step_bytes = ElementBytes == 8 ? 8 : 4;
  static constexpr int group = step_bytes / ElementBytes;
  static constexpr int lanes = simd::register_bytes / step_bytes;
  using vector = simd::native<std::conditional_t<ElementBytes == 8, std::uint64_t, std::uint32_t>>;

  LAMINA_INLINE static vector read_whole(const void* source) {
    if constexpr (group == 1) {
      return simd::read<vector>(source);
    } else {
      using narrow = std::conditional_t<ElementBytes == 1, std::uint8_t, std::uint16_t>;
      return simd::as<std::uint32_t>(simd::load_widened<narrow>(source));
    }
  }

  LAMINA_INLINE static vector read_whole_step(const char* first, const int64_t* depth_offsets) {
    vector step = read_whole(first + depth_offsets[0]);
#pragma GCC unroll 3
    for (int each = 1; each < group; ++each)
      step |= read_whole(first + depth_offsets[each]) << (8 * ElementBytes * each);
    return step;
  }

  // For fewer lines than a vector has, or a step at the end of the depth.
  LAMINA_INLINE static vector read_any_step(const adjacent_job& job, const line_piece& piece, int64_t at) {
    vector step{};
    for (int each = 0; each < group; ++each) {
      const int shift = 8 * ElementBytes * each;
      if (at + each >= job.depth) return step | (job.filling >> shift << shift);
      const simd::bytes part = simd::load_first_bytes(
          job.base + (piece.source + job.depth_offsets[at + each]), piece.loaded * ElementBytes);
      step |= read_whole(&part) << shift;
    }
    return step;
  }

  // Writes whole vectors along each line, so that it is contiguous.
  static void to_rows(const adjacent_job& given) {
    const adjacent_job job = given;
    for (int64_t at = 0; at < job.depth; at += lanes * group) {
      for (const line_piece* piece = job.pieces; piece < job.pieces + job.piece_count; ++piece) {
        const char* const first = job.base + piece->source;
        const int64_t whole_steps = piece->loaded == lanes ? (job.depth - at) / group : 0;
        vector rest[lanes];
        for (int64_t step = whole_steps; step < lanes; ++step) {
          rest[step] = at + step * group < job.depth ? read_any_step(job, *piece, at + step * group)
                                                     : vector{} + job.filling;
        }
        vector square[lanes];
#pragma GCC unroll 16
        for (int step = 0; step < lanes; ++step) {
          square[step] =
              step < whole_steps ? read_whole_step(first, job.depth_offsets + at + step * group) : rest[step];
        }
        simd::transpose(square);
        const int begin = piece->skipped, end = begin + piece->count;
        char* row = job.target + piece->target + job.first_step * step_bytes + at * ElementBytes;
#pragma GCC unroll 16
        for (int line = 0; line < lanes; ++line) {
          if (line < begin || line >= end) continue;
          simd::write(row, square[line]);
          row += job.row_bytes;
        }
      }
    }
  }

  // Goes through all the pieces at each step, as they lie in memory. The first piece of a vector clears the
  // rest of it.
  static void to_panels(const adjacent_job& given) {
    constexpr int words = step_bytes / 4;
    constexpr int64_t depth_ahead = 8;
    const adjacent_job job = given;
    for (int64_t at = 0; at < job.depth; at += group) {
      const int64_t step = job.first_step + at / group;
      const bool is_whole = at + group <= job.depth;
      int64_t offsets[group], ahead[group];
#pragma GCC unroll 4
      for (int each = 0; each < group; ++each) {
        offsets[each] = job.depth_offsets[least(at + each, job.depth - 1)];
        ahead[each] = job.depth_offsets[least(at + each + depth_ahead, job.depth - 1)];
      }
      for (const line_piece* piece = job.pieces; piece < job.pieces + job.piece_count; ++piece) {
        const char* const first = job.base + piece->source;
#pragma GCC unroll 4
        for (int each = 0; each < group; ++each) __builtin_prefetch(first + ahead[each]);
        auto values =
            simd::reinterpret<simd::u32>(is_whole && piece->loaded == lanes ? read_whole_step(first, offsets)
                                                                            : read_any_step(job, *piece, at));
        char* const target = job.target + piece->target + step * piece->target_pitch;
        if (piece->count != lanes) {
          const simd::i32 line = simd::lane_numbers - piece->first_lane * words;
          values = simd::permute(values, (line + piece->skipped * words) & (simd::lanes - 1));
          values = simd::select((line >= 0) & (line < piece->count * words), values,
                                piece->first_lane == 0 ? simd::u32{} : simd::read<simd::u32>(target));
        }
        simd::write(target, values);
      }
    }
  }
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
