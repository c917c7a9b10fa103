// How a sweeper's memory is divided among its uses.
#pragma once

#include <cstdint>

#include <lamina/kokkos/evaluator/routine.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// Deals a worker's memory out in whole cache lines. Returns offsets.
struct stack_layout {
  std::int64_t bytes = 0;

  std::int64_t reserve(std::int64_t size) {
    const std::int64_t offset = bytes;
    bytes += rounded_up(size, cache_line_bytes);
    return offset;
  }
};

// Sizes in bytes, each a whole number of cache lines.
struct sweeper_room {
  int recording = 0;
  int derived = 0;
  int staging = 0;

  sweeper_room() = default;

  // Takes about `budget` bytes: fewer where more would only crowd the first cache, and more where one vector
  // of each operand would not fit.
  sweeper_room(std::int64_t budget, room_needs needs, bool records) {
    const auto part = [&](std::int64_t share, std::int64_t smallest, std::int64_t largest) {
      const std::int64_t bytes =
          greatest(least(share, largest), smallest + cache_line_bytes - 1) & -cache_line_bytes;
      budget -= bytes;
      return static_cast<int>(bytes);
    };
    if (records) recording = part(budget / 3, 0, tuning::most_recording_bytes);
    if (needs.derives)
      derived = part(budget * 2 / 5, std::int64_t{max_derived} * derived_unit, tuning::most_derived_bytes);
    staging = part(budget, std::int64_t{needs.point_bytes} * simd::lanes, tuning::most_staging_bytes);
  }

  // Copies into the staging buffer may write a register past its end.
  std::int64_t bytes() const { return derived + staging + cache_line_bytes + recording; }

  // How many points fit with every operand staged.
  std::int64_t points(room_needs needs) const { return staging / needs.point_bytes & -simd::lanes; }

  int bytes_of_each_derived(const phase& work) const {
    return work.derived_count == 0 ? 0 : derived / work.derived_count & -derived_unit;
  }

 private:
  static constexpr int derived_unit = 128;  // the widest vector of 64-bit values
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
