// Copies between a strided operand and a buffer of whole vectors, so that loop bodies need only one form.
#pragma once

#include <cstdint>

#include <lamina/kokkos/evaluator/call.hpp>
#include <lamina/kokkos/simd/primitives.hpp>
#include <lamina/kokkos/simd/transpose.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// The steps between an operand's elements, in bytes. For an index as a value, those between its values.
struct layout {
  std::int64_t lane_step;
  std::int64_t run_step;
  std::int64_t depth_step;

  bool operator==(const layout&) const = default;
};

// `runs` runs of `length` points fill the lanes, one after another, at each of `depth` levels.
// In a buffer, each level is padded to whole vectors.
struct block_shape {
  std::int64_t length;
  std::int64_t runs;
  std::int64_t depth;

  bool operator==(const block_shape&) const = default;
};

enum class direction : std::uint8_t { gather, scatter };

template <direction Way>
inline void copy_bytes(address outside, char* buffer, std::int64_t size) {
  std::int64_t done = 0;
  for (; done + simd::register_bytes <= size; done += simd::register_bytes) {
    char* const far = pointer_to(outside + done);
    char* const near = buffer + done;
    // The fence keeps the loop from becoming a call to memcpy, which is slow to start.
    simd::write(Way == direction::gather ? near : far,
                simd::native_fence(simd::read<simd::f32>(Way == direction::gather ? far : near)));
  }
  const auto rest = static_cast<int>(size - done);
  if (rest == 0) return;
  // Buffers are followed by a register of slack, and are filled in ascending order.
  if constexpr (Way == direction::gather) {
    simd::write(buffer + done, simd::load_first_bytes(pointer_to(outside + done), rest));
  } else {
    simd::store_first_bytes(pointer_to(outside + done), simd::read<simd::bytes>(buffer + done), rest);
  }
}

// For 32-bit elements that are contiguous in depth, of which there are at least four. `length` is whole
// vectors.
template <direction Way>
inline void copy_transposed(address outside, std::int64_t lane_step, std::int64_t length, std::int64_t depth,
                            char* buffer, std::int64_t pitch) {
  for (std::int64_t lane = 0; lane < length; lane += simd::lanes) {
    for (std::int64_t next = 0; next < depth; next += 4) {
      const std::int64_t level = least(next, depth - 4);  // The last four overlap those before them.
      char* const far = pointer_to(outside + lane * lane_step + level * 4);
      char* const near = buffer + level * pitch + lane * 4;
      simd::f32 columns[4];
      if constexpr (Way == direction::gather) simd::load_columns(far, lane_step, columns);
#pragma GCC unroll 4
      for (int column = 0; column < 4; ++column) {
        if constexpr (Way == direction::gather) {
          simd::write(near + column * pitch, columns[column]);
        } else {
          columns[column] = simd::read<simd::f32>(near + column * pitch);
        }
      }
      if constexpr (Way == direction::scatter) simd::store_columns(far, lane_step, columns);
    }
  }
}

// For at least a vector of 32-bit elements.
inline void gather_words(address outside, std::int64_t step, std::int64_t length, char* buffer) {
  for (std::int64_t next = 0; next < length; next += simd::lanes) {
    const std::int64_t lane =
        least(next, length - simd::lanes);  // The last vector overlaps the one before it.
    const address first = outside + lane * step;
    simd::write(buffer + lane * 4,
                simd::load_each<float>([=](int i) { return pointer_to(first + i * step); }));
  }
}

// Stale bits in them could be subnormal, and so slow.
template <int Size>
LAMINA_INLINE void clear_spare_lanes(const block_shape& block, char* buffer) {
  const std::int64_t lanes = block.length * block.runs, pitch = whole_vectors(lanes) * Size;
  for (std::int64_t level = 1, depth = block.depth; level <= depth && lanes % simd::lanes != 0; ++level)
    __builtin_memset(buffer + level * pitch - std::int64_t{simd::lanes} * Size, 0,
                     std::size_t{simd::lanes} * Size);
}

template <direction Way, int Size>
void copy_block(address start, const layout& place, const block_shape& block, char* buffer) {
  const auto [lane_step, run_step, depth_step] = place;
  const auto [length, runs, depth] = block;
  const std::int64_t pitch = whole_vectors(length * runs) * Size;
  if constexpr (Way == direction::gather) clear_spare_lanes<Size>(block, buffer);
  std::int64_t transposed = 0;
  if constexpr (Size == 4) {
    if (lane_step != Size && depth_step == Size && depth >= 4 && runs == 1) {
      transposed = length & -simd::lanes;
      copy_transposed<Way>(start, lane_step, transposed, depth, buffer, pitch);
    }
  }
  for (std::int64_t level = 0; level < depth && transposed < length; ++level) {
    for (std::int64_t run = 0; run < runs; ++run) {
      const address far = start + level * depth_step + run * run_step;
      char* const near = buffer + level * pitch + run * length * Size;
      if (lane_step == Size) {
        copy_bytes<Way>(far, near, length * Size);
        continue;
      }
      if constexpr (Way == direction::gather && Size == 4) {
        if (transposed == 0 && length >= simd::lanes) {
          gather_words(far, lane_step, length, near);
          continue;
        }
      }
      for (std::int64_t lane = transposed; lane < length; ++lane) {
        if constexpr (Way == direction::gather) {
          __builtin_memcpy(near + lane * Size, pointer_to(far + lane * lane_step), Size);
        } else {
          __builtin_memcpy(pointer_to(far + lane * lane_step), near + lane * Size, Size);
        }
      }
    }
  }
}

// For an operand that is the same in every lane: one vector at each level.
template <int Size>
void repeat_block(address start, const layout& place, const block_shape& block, char* buffer) {
  const auto [lane_step, run_step, depth_step] = place;
  for (std::int64_t level = 0, depth = block.depth; level < depth; ++level) {
    const char* const source = pointer_to(start + level * depth_step);
    char* const target = buffer + level * simd::lanes * Size;
    if constexpr (Size == 8) {
      simd::write(target, simd::splat(simd::read<std::int64_t>(source)));
    } else {
      using word = std::conditional_t<Size == 1, std::uint8_t,
                                      std::conditional_t<Size == 2, std::uint16_t, std::uint32_t>>;
      simd::write(target, simd::read<word>(source) + simd::raw<word, simd::lanes>{});
    }
  }
}

// For an index as a value.
inline void count_block(address start, const layout& place, const block_shape& block, char* buffer) {
  const auto [lane_step, run_step, depth_step] = place;
  const auto [length, runs, depth] = block;
  const simd::u32 ramp = simd::as<std::uint32_t>(simd::lane_numbers) * static_cast<std::uint32_t>(lane_step);
  for (std::int64_t level = 0; level < depth; ++level) {
    for (std::int64_t run = 0; run < runs; ++run) {
      char* const target = buffer + (level * whole_vectors(length * runs) + run * length) * 4;
      const std::int64_t first = start + level * depth_step + run * run_step;
      for (std::int64_t lane = 0; lane < length; lane += simd::lanes) {
        simd::write(target + lane * 4, ramp + static_cast<std::uint32_t>(first + lane * lane_step));
      }
    }
  }
}

inline void repeat_position(address start, const layout& place, const block_shape& block, char* buffer) {
  count_block(start, place, {1, 1, block.depth}, buffer);
}

// The contiguous stretches of a block that has one contiguous run at each level.
struct stretches {
  std::int64_t count;
  std::int64_t bytes;

  stretches(const layout& place, const block_shape& block)
      : count(block.depth), bytes(block.length * place.lane_step) {
    if (place.depth_step != bytes) return;
    bytes *= count;
    count = 1;
  }
};

// Scatters such a block, whose levels are not padded in the buffer. Only whole cache lines can go past the
// caches.
inline void stream_block(address start, const layout& place, const block_shape& block, char* buffer) {
  const auto [count, size] = stretches(place, block);
  for (std::int64_t level = 0; level < count; ++level, buffer += size) {
    const address far = start + level * place.depth_step;
    const std::int64_t head = least(-far & (cache_line_bytes - 1), size);
    const std::int64_t end = head + ((size - head) & -cache_line_bytes);
    copy_bytes<direction::scatter>(far, buffer, head);
    for (std::int64_t done = head; done < end; done += simd::register_bytes) {
      simd::stream(pointer_to(far + done), simd::read<simd::bytes>(buffer + done));
    }
    copy_bytes<direction::scatter>(far + end, buffer + end, size - end);
  }
}

// Fetches the lines that stream_block will write in part.
inline void prefetch_line_ends(address start, const layout& place, const block_shape& block, char*) {
  const auto [count, size] = stretches(place, block);
  for (std::int64_t level = 0; level < count; ++level) {
    const address first = start + level * place.depth_step;
    for (const address edge : {first, first + size}) {
      if (edge % cache_line_bytes != 0) __builtin_prefetch(pointer_to(edge), 1);
    }
  }
}

using block_copier = void (*)(address start, const layout&, const block_shape&, char* buffer);

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
