// The running state of a reduction, a vector at a time.
#pragma once

#include <cstdint>
#include <limits>

#include <lamina/analysis/reducers.hpp>
#include <lamina/kokkos/evaluator/operations.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// `Type` is that of the values reduced.
template <merge_rule Rule, type Type>
struct reducer {
  using vector = vector_of<Type>;
  static_assert(Rule != merge_rule::rescaled_sum, "this rule has no vector form");

  vector value;

  LAMINA_INLINE static reducer empty() {
    constexpr number start = empty_value({Rule, {{Type}, 1}}, 0);
    return {splat_number<type_in_lanes(Type)>(start)};
  }

  LAMINA_INLINE reducer with(const reducer& other) const {
    constexpr op merge = merging_operation(Rule);
    return {apply<merge>(other.value, value)};
  }

  // For a float sum. What rounding keeps out of the total stays here, to start the next block, so the error
  // does not grow with the number of blocks.
  LAMINA_INLINE void carry_to(reducer& total) {
    constexpr auto infinity = std::numeric_limits<lane_type<Type>>::infinity();
    const vector before = total.value;
    total.value = before + value;
    const vector rest = value - (total.value - before);
    value = simd::select(simd::abs(rest) < simd::splat(infinity), rest, vector{});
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
struct reducer<merge_rule::first_greatest, Type> {
  vector_of<Type> value;
  simd::i32 position;

  LAMINA_INLINE static reducer empty() {
    return {reducer<merge_rule::greatest, Type>::empty().value, simd::splat(no_position)};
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

  LAMINA_INLINE simd::i32 result() const { return position & (position != no_position); }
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

// Lane i of the result is across_lanes of `states[i]`, to the bit. It overwrites a vector's worth of states.
template <int Distance = simd::lanes / 2, class Reducer>
LAMINA_INLINE Reducer across_lanes_of_each(Reducer* states) {
  if constexpr (Distance == 0) {
    return states[0];
  } else {
    const simd::mask is_first = (simd::lane_numbers & Distance) == 0;
    for (int i = 0; i < Distance; ++i) {
      const Reducer first = states[i], second = states[i + Distance];
      states[i] = first.or_else(is_first, second.template swapped<Distance>())
                      .with(first.template swapped<Distance>().or_else(is_first, second));
    }
    return across_lanes_of_each<Distance / 2>(states);
  }
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
