// The running state of a reduction, a vector at a time.
#pragma once

#include <cstdint>
#include <limits>

#include <lamina/kokkos/evaluator/operations.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// A float sum that takes its terms one at a time carries them to a total after so many.
inline constexpr int terms_in_a_block = 256;

// `Type` is that of the values reduced.
template <op Code, type Type>
struct reducer {
  using vector = vector_of<Type>;
  using limits = std::numeric_limits<lane_type<Type>>;
  static constexpr auto highest = is_float(Type) ? limits::infinity() : limits::max();
  static constexpr auto lowest = is_float(Type) ? -limits::infinity() : limits::lowest();

  vector value;

  LAMINA_INLINE static reducer empty() {
    constexpr lane_type<Type> identity = Code == op::sum       ? 0
                                         : Code == op::prod    ? 1
                                         : Code == op::minimum ? highest
                                                               : lowest;
    return {simd::splat(identity)};
  }

  LAMINA_INLINE reducer with(const reducer& other) const {
    if constexpr (Code == op::sum) {
      return {simd::add(value, other.value)};
    } else if constexpr (Code == op::prod) {
      return {simd::multiply(value, other.value)};
    } else if constexpr (Code == op::maximum) {
      return {simd::max(other.value, value)};
    } else {
      return {simd::min(other.value, value)};
    }
  }

  // For a float sum. What rounding keeps out of the total stays here, to start the next block, so the error
  // does not grow with the number of blocks.
  LAMINA_INLINE void carry_to(reducer& total) {
    const vector before = total.value;
    total.value = before + value;
    const vector rest = value - (total.value - before);
    value = simd::select(simd::abs(rest) < simd::splat(highest), rest, vector{});
  }

  LAMINA_INLINE reducer or_else(simd::mask keep, const reducer& other) const {
    return {simd::select(keep, value, other.value)};
  }

  template <int Distance>
  LAMINA_INLINE reducer swapped() const {
    return {simd::swap_lanes<Distance>(value)};
  }

  LAMINA_INLINE vector result() const { return value; }
};

template <type Type>
struct reducer<op::argmax, Type> {
  // Above every position, since an extent that is used as a value fits 31 bits.
  static constexpr std::int32_t nowhere = INT32_MAX;

  vector_of<Type> value;
  simd::i32 position;

  LAMINA_INLINE static reducer empty() {
    return {reducer<op::maximum, Type>::empty().value, simd::splat(nowhere)};
  }

  LAMINA_INLINE reducer with(const reducer& other) const {
    const simd::mask mine_is_nan = simd::is_nan(value);
    const simd::mask other_is_nan = simd::is_nan(other.value);
    const simd::mask larger = (other.value > value) | (other_is_nan & ~mine_is_nan);
    const simd::mask same = (other.value == value) | (other_is_nan & mine_is_nan);
    return other.or_else(larger | (same & (other.position < position)), *this);
  }

  LAMINA_INLINE reducer or_else(simd::mask keep, const reducer& other) const {
    return {simd::select(keep, value, other.value), simd::select(keep, position, other.position)};
  }

  template <int Distance>
  LAMINA_INLINE reducer swapped() const {
    return {simd::swap_lanes<Distance>(value), simd::swap_lanes<Distance>(position)};
  }

  LAMINA_INLINE simd::i32 result() const { return position & (position != nowhere); }
};

// The reduction of all lanes, in every lane.
template <int Distance = simd::lanes / 2, class Reducer>
LAMINA_INLINE Reducer across_lanes(const Reducer& state) {
  if constexpr (Distance == 0) {
    return state;
  } else {
    return across_lanes<Distance / 2>(state.with(state.template swapped<Distance>()));
  }
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
