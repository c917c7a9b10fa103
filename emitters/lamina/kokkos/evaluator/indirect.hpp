// Loads whose addresses the loop body works out itself.
#pragma once

#include <cstdint>

#include <lamina/analysis/access_map.hpp>
#include <lamina/kokkos/evaluator/call.hpp>
#include <lamina/kokkos/simd/memory.hpp>
#include <lamina/kokkos/simd/transpose.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// Reads a whole vector of elements that lie `Spacing` apart.
template <int Spacing, class Storage>
LAMINA_INLINE simd::computed<Storage> load_spaced(const Storage* source) {
  simd::f32 parts[Spacing];
#pragma GCC unroll 4
  for (int part = 0; part < Spacing - 1; ++part)
    parts[part] = simd::as<float>(simd::load(source + part * std::int64_t{simd::lanes}));
  parts[Spacing - 1] = simd::as<float>(
      simd::load(source + (Spacing - 1) * std::int64_t{simd::lanes}, simd::lanes - Spacing + 1));
  return simd::as<simd::element<simd::computed<Storage>>>(simd::regrouped<Spacing, 0>(parts));
}

template <class Storage>
[[gnu::noinline]] simd::computed<Storage> load_scattered_lanes(address first, std::int64_t lane_step,
                                                               int count) {
  if (lane_step == sizeof(Storage)) return simd::load(pointer_to<Storage>(first), count);
  if (lane_step == 2 * sizeof(Storage)) return simd::load_alternate(pointer_to<Storage>(first), count);
  if constexpr (constexpr std::int64_t size = sizeof(Storage); size < 8) {
    if (count == simd::lanes && lane_step == 3 * size) return load_spaced<3>(pointer_to<Storage>(first));
    if (count == simd::lanes && lane_step == 4 * size) return load_spaced<4>(pointer_to<Storage>(first));
    if (count == simd::lanes && lane_step == -size) {
      const auto forwards = simd::load(pointer_to<Storage>(first - (simd::lanes - 1) * size));
      return simd::shuffle(forwards, forwards, [](int lane) { return simd::lanes - 1 - lane; });
    }
  }
  if (count == simd::lanes)
    return simd::load_each<Storage>([=](int lane) { return pointer_to(first + lane * lane_step); });
  return simd::load_each<Storage>(
      [=](int lane) { return pointer_to(first + least(lane, count - 1) * lane_step); });
}

// Reads `count` elements that lie `lane_step` bytes apart.
template <class Storage>
LAMINA_INLINE simd::computed<Storage> load_lanes(address first, std::int64_t lane_step, int count) {
  if (lane_step == sizeof(Storage) && count == simd::lanes) return simd::load(pointer_to<Storage>(first));
  if (lane_step == 0) return simd::load_repeated(pointer_to<Storage>(first));
  return load_scattered_lanes<Storage>(first, lane_step, count);
}

// How one vector of a line is picked out of two that lie so many bytes from the line's place.
struct lane_shuffle {
  simd::i32 picks;
  std::int64_t offsets[2];

  // `lines` has the place of this line, and of those that follow.
  template <class Storage>
  LAMINA_INLINE simd::computed<Storage> load(const address* lines) const {
    const address line = lines[0];
    __builtin_prefetch(pointer_to(lines[tuning::shuffled_lines_ahead] + offsets[0]));
    const auto first = simd::load(pointer_to<Storage>(line + offsets[0]));
    // Only AVX-512 picks from two vectors as fast as from one.
    if (simd::register_bytes < 64 && offsets[0] == offsets[1]) return simd::permute(first, picks);
    return simd::permute(first, simd::load(pointer_to<Storage>(line + offsets[1])), picks);
  }
};

// A computed subscript, with its axis.
struct lane_subscripts {
  simd::i32 positions;
  std::int64_t extent;
  std::int64_t step;  // in bytes
};

// What a load's subscripts come to.
struct subscript_summary {
  address first;         // of the first lane's element
  simd::mask wanted;     // the lanes that hold a point, and are not padding
  simd::mask varying{};  // those with a computed subscript that differs from the first lane's
  int count = 0;         // of computed subscripts
};

// The lanes of `positions` that lie on an axis of the given extent.
LAMINA_INLINE simd::mask on_axis(simd::i32 positions, std::int64_t extent) {
  return (positions >= 0) & (positions <= static_cast<std::int32_t>(least(extent - 1, INT32_MAX)));
}

LAMINA_INLINE simd::i32 clamp_to_axis(simd::i32 positions, std::int64_t extent) {
  const auto last = static_cast<std::int32_t>(least(extent - 1, INT32_MAX));
  return simd::min(simd::max(positions, simd::i32{}), simd::splat(last));
}

// Whether the access's one computed subscript is its last, and is a quotient by less than a vector, as in
// table(t, f / 2).
constexpr bool repeats_along_last_axis(const program& code, const access& place) {
  if (place.padded() || count_axes(place, subscript_kind::computed) != 1) return false;
  const index_division last = division_of(code, place.axes[place.rank - 1].value);
  return last.part == block_part::block && last.size > 1 && last.size < simd::lanes &&
         size_of(code.tensors[place.tensor].element) < 8;
}

// Quotients, remainders and swapped neighbours stay within a vector's length: one load and a shuffle. Returns
// false for any other positions. `first` is the first lane's place.
template <class Storage>
LAMINA_INLINE bool load_near(address first, simd::mask wanted, const lane_subscripts& along,
                             simd::computed<Storage>& found) {
  constexpr std::int64_t size = sizeof(Storage);
  if (along.step != size || along.extent < simd::lanes) return false;
  const simd::i32 positions = along.positions;
  const std::int64_t lowest = least(least(positions[0], positions[1]), positions[simd::lanes - 1]);
  const auto start = static_cast<std::int32_t>(greatest(0, least(lowest, along.extent - simd::lanes)));
  const simd::i32 picks = (positions - start) & wanted;
  if (simd::any((picks & -simd::lanes) != 0)) return false;
  found = simd::permute(simd::load(pointer_to<Storage>(first + (std::int64_t{start} - positions[0]) * size)),
                        picks);
  return true;
}

// Reads the lanes in `wanted`; the others are unspecified. Every subscript has been clamped to its axis, and
// `first` is the first lane's place.
template <class Storage>
[[gnu::noinline]] simd::computed<Storage> gather_lanes(address first, std::int64_t lane_step,
                                                       simd::mask wanted, const lane_subscripts* axes,
                                                       int axis_count) {
  constexpr std::int64_t size = sizeof(Storage);
  if (!simd::any(wanted)) return simd::computed<Storage>{};
  const lane_subscripts* varying = nullptr;
  int varying_count = 0;
  for (const lane_subscripts* axis = axes; axis != axes + axis_count; ++axis) {
    if (simd::any(wanted & (axis->positions != axis->positions[0]))) {
      varying = axis;
      ++varying_count;
    }
  }
  if (varying_count == 0 && lane_step == 0) return simd::load_repeated(pointer_to<Storage>(first));
  if constexpr (size < 8) {
    simd::computed<Storage> near;
    if (varying_count == 1 && lane_step == 0 && load_near<Storage>(first, wanted, *varying, near))
      return near;
  }
  simd::i64 places = simd::splat<std::int64_t>(first) +
                     simd::convert<std::int64_t>(simd::lane_numbers) * simd::splat(lane_step);
  for (const lane_subscripts* axis = axes; axis != axes + axis_count; ++axis) {
    places =
        places + simd::convert<std::int64_t>(axis->positions - axis->positions[0]) * simd::splat(axis->step);
  }
  static constexpr std::int64_t harmless = 0;
  places = simd::select(wanted, places, simd::splat<std::int64_t>(address_of(&harmless)));
  return simd::load_each<Storage>([&](int lane) { return pointer_to(simd::lane(places, lane)); });
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
