// Staging for an operand that is contiguous along the depth rather than the lanes: whole squares are
// transposed in registers, and a few interleaved channels are dealt out or woven together.
#pragma once

#include <cstdint>
#include <type_traits>

#include <lamina/kokkos/evaluator/indirect.hpp>
#include <lamina/kokkos/evaluator/staging.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// Elements are shuffled as words of 32 bits, or of 64.
template <int Size>
struct words {
  using vector = std::conditional_t<Size == 8, simd::native<double>, simd::f32>;
  static constexpr int count = Size == 8 ? simd::lanes / 2 : simd::lanes;

  LAMINA_INLINE static vector read(address source) {
    if constexpr (Size >= 4) {
      return simd::read<vector>(pointer_to(source));
    } else {
      return simd::as<float>(
          simd::load_widened<std::conditional_t<Size == 1, std::uint8_t, std::uint16_t>>(pointer_to(source)));
    }
  }

  LAMINA_INLINE static void write(address target, vector value) {
    if constexpr (Size >= 4) {
      simd::write(pointer_to(target), value);
    } else {
      simd::store_narrowed<Size>(pointer_to(target), simd::as<std::int32_t>(value));
    }
  }
};

// Each cache line is read once, so it does not matter if a stride puts all of a square's lines in one set.
// Neither side is shorter than a square, and the last square along each overlaps the one before it.
template <int Size>
void gather_squares(address start, std::int64_t lane_step, std::int64_t length, std::int64_t depth,
                    address buffer, std::int64_t pitch) {
  constexpr int side = words<Size>::count;
  for (std::int64_t next_lane = 0; next_lane < length; next_lane += side) {
    const std::int64_t lane = least(next_lane, length - side);
    for (std::int64_t next_level = 0; next_level < depth; next_level += side) {
      const std::int64_t level = least(next_level, depth - side);
      typename words<Size>::vector square[side];
      address place = start + lane * lane_step + level * Size;
#pragma GCC unroll 16
      for (int row = 0; row < side; ++row, place += lane_step) square[row] = words<Size>::read(place);
      simd::transpose(square);
      place = buffer + level * pitch + lane * Size;
#pragma GCC unroll 16
      for (int row = 0; row < side; ++row, place += pitch) words<Size>::write(place, square[row]);
    }
  }
}

// Outside, the `Channels` levels of each lane lie side by side. There is at least a vector of lanes.
template <direction Way, int Size, int Channels>
void copy_interleaved(address start, std::int64_t length, address buffer, std::int64_t pitch) {
  using moved = words<Size>;
  for (std::int64_t next = 0; next < length; next += moved::count) {
    const std::int64_t lane = least(next, length - moved::count);
    const auto far = [=](int part) {
      return start + (lane * Channels + std::int64_t{part} * moved::count) * Size;
    };
    const auto near = [=](int level) { return buffer + level * pitch + lane * Size; };
    typename moved::vector parts[Channels];
#pragma GCC unroll 4
    for (int part = 0; part < Channels; ++part)
      parts[part] = moved::read(Way == direction::gather ? far(part) : near(part));
    simd::regroup<Way == direction::gather ? Channels : moved::count>(parts);
#pragma GCC unroll 4
    for (int part = 0; part < Channels; ++part)
      moved::write(Way == direction::gather ? near(part) : far(part), parts[part]);
  }
}

// For a line that is reversed, or is every second, third or fourth element. It has at least a vector.
template <int Size>
void gather_spaced(address start, std::int64_t lane_step, std::int64_t length, char* buffer) {
  using word = std::conditional_t<Size == 1, std::uint8_t,
                                  std::conditional_t<Size == 2, std::uint16_t, std::uint32_t>>;
  for (std::int64_t next = 0; next < length; next += simd::lanes) {
    const std::int64_t lane = least(next, length - simd::lanes);
    simd::store(reinterpret_cast<word*>(buffer) + lane,
                load_scattered_lanes<word>(start + lane * lane_step, lane_step, simd::lanes));
  }
}

// As copy_block, to which it leaves all other layouts.
template <direction Way, int Size>
void copy_turned(address start, const layout& place, const block_shape& block, char* buffer) {
  const auto [length, runs, depth] = block;
  const std::int64_t pitch = whole_vectors(length) * Size;
  const bool is_turned =
      runs == 1 && place.depth_step == Size && place.lane_step != Size && length >= simd::lanes;
  const bool is_interleaved = is_turned && place.lane_step == depth * Size && depth <= 4 && Size < 8;
  const bool is_squares = is_turned && Way == direction::gather && depth >= words<Size>::count;
  const bool is_spaced = Way == direction::gather && Size < 8 && runs == 1 && length >= simd::lanes &&
                         !is_turned && place.lane_step != Size && place.lane_step >= -Size &&
                         place.lane_step <= std::int64_t{4} * Size;
  if (!is_interleaved && !is_squares && !is_spaced) return copy_block<Way, Size>(start, place, block, buffer);
  if constexpr (Way == direction::gather) {
    clear_spare_lanes<Size>(block, buffer);
    if (is_squares)
      return gather_squares<Size>(start, place.lane_step, length, depth, address_of(buffer), pitch);
  }
  if constexpr (Way == direction::gather && Size < 8) {
    for (std::int64_t level = 0; level < depth && is_spaced; ++level)
      gather_spaced<Size>(start + level * place.depth_step, place.lane_step, length, buffer + level * pitch);
    if (is_spaced) return;
  }
  if constexpr (Size < 8) {
    const auto copy = depth == 2   ? &copy_interleaved<Way, Size, 2>
                      : depth == 3 ? &copy_interleaved<Way, Size, 3>
                                   : &copy_interleaved<Way, Size, 4>;
    copy(start, length, address_of(buffer), pitch);
  }
}

// How one operand is staged. Naming them per operand keeps the sizes that a file never uses out of it.
struct copiers {
  block_copier each_lane;
  block_copier one_lane;  // inputs only
};

template <operand_kind Kind, int Size, bool MayTurn>
constexpr copiers copiers_for() {
  constexpr operand moved{Kind, {}, {}, {}, {}, {}};
  constexpr direction way = moved.is_output() ? direction::scatter : direction::gather;
  copiers found{};
  if constexpr (Kind == operand_kind::position) {
    found = {&count_block, &repeat_position};
  } else if constexpr (moved.is_input() || moved.is_output()) {
    if constexpr (MayTurn && moved.is_access()) {
      found.each_lane = &copy_turned<way, Size>;
    } else {
      found.each_lane = &copy_block<way, Size>;
    }
    if constexpr (moved.is_input()) found.one_lane = &repeat_block<Size>;
  }
  return found;
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
