// The inner loops of a chain that are no products. A panel holds a line of `width` rows for each key or
// feature, so that each lane has a row to itself, and nothing is ever merged across lanes.
#pragma once

#include <cstdint>

#include <lamina/kokkos/evaluator/reducer.hpp>
#include <lamina/kokkos/microkernels/jobs.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::chains {

using std::int64_t;

// `width` is whole vectors.
struct panel_shape {
  int64_t lines;
  int64_t width;

  int64_t count() const { return lines * width; }
};

// A reducer's states, one for each row of a panel.
struct reducer_kernels {
  int state_bytes;  // for each row
  int result_bytes;
  void (*start)(char* states, int64_t width);
  // Takes in a panel of terms, of which the first are those of the key `first`.
  void (*take)(char* states, const char* terms, panel_shape shape, int64_t first);
  void (*merge)(char* states, const char* others, int64_t width);
  // Leaves the results side by side, where the states were.
  void (*finish)(char* states, int64_t width);
  // Puts a term that changes nothing wherever the mask is 0.
  void (*leave_out)(char* terms, const std::int32_t* mask, int64_t count);
};

template <merge_rule Rule, type Type>
class reducer_loops {
  using state = reducer<Rule, Type>;
  using lane = cpp_type<Type>;
  static constexpr bool has_position = Rule == merge_rule::first_greatest;

  static void start(char* states, int64_t width) {
    for (int64_t each = 0; each < width / simd::lanes; ++each)
      reinterpret_cast<state*>(states)[each] = state::empty();
  }

  static void take(char* states, const char* terms, panel_shape shape, int64_t first) {
    for (int64_t row = 0; row < shape.width; row += simd::lanes) {
      const lane* const column = reinterpret_cast<const lane*>(terms) + row;
      state& total = reinterpret_cast<state*>(states)[row / simd::lanes];
      if constexpr (has_position) {
        total = total.with(first_greatest(column, shape, first));
      } else {
        total = total.with(reduced<state>(column, shape));
      }
    }
  }

  // Four states take turns, so that a step need not wait for the one before it.
  template <class State>
  LAMINA_INLINE static State reduced(const lane* column, panel_shape shape) {
    State turns[4] = {State::empty(), State::empty(), State::empty(), State::empty()};
    int64_t line = 0;
    for (; line + 4 <= shape.lines; line += 4) {
#pragma GCC unroll 4
      for (int turn = 0; turn < 4; ++turn)
        turns[turn] = turns[turn].with({simd::load(column + (line + turn) * shape.width)});
    }
    for (; line < shape.lines; ++line) turns[0] = turns[0].with({simd::load(column + line * shape.width)});
    return turns[0].with(turns[1]).with(turns[2].with(turns[3]));
  }

  // Finding the greatest first, and then where it is, takes half the instructions of doing both at once.
  LAMINA_INLINE static state first_greatest(const lane* column, panel_shape shape, int64_t first) {
    state found{reduced<reducer<merge_rule::greatest, Type>>(column, shape).value, {}};
    const bool has_nan = simd::any(simd::is_nan(found.value));
    simd::i32 position = simd::splat(static_cast<std::int32_t>(first + shape.lines - 1));
    for (int64_t line = shape.lines - 1; line >= 0; --line, position -= 1) {
      const auto value = simd::load(column + line * shape.width);
      simd::mask is_it = value == found.value;
      if (has_nan) is_it |= simd::is_nan(value);
      found.position = simd::select(is_it, position, found.position);
    }
    return found;
  }

  static void merge(char* states, const char* others, int64_t width) {
    for (int64_t each = 0; each < width / simd::lanes; ++each) {
      state& total = reinterpret_cast<state*>(states)[each];
      total = total.with(reinterpret_cast<const state*>(others)[each]);
    }
  }

  static void finish(char* states, int64_t width) {
    for (int64_t each = 0; has_position && each < width / simd::lanes; ++each) {
      const auto result = simd::read<state>(states + each * sizeof(state)).result();
      simd::write(states + each * sizeof result, result);
    }
  }

  static void leave_out(char* terms, const std::int32_t* mask, int64_t count) {
    auto* const values = reinterpret_cast<lane*>(terms);
    for (int64_t at = 0; at < count; at += simd::lanes)
      simd::store(values + at,
                  simd::select(simd::load(mask + at), simd::load(values + at), state::empty().value));
  }

 public:
  static constexpr reducer_kernels kernels{
      sizeof(state) / simd::lanes, has_position ? 4 : size_of(Type), start, take, merge, finish, leave_out};
};

// What a chain does to panels of floats.
struct panel_kernels {
  int element_bytes;
  void (*scale)(char* panel, const char* factors, panel_shape shape);
  // Raises the peaks to the candidates, and gives what each was and is now, both with a shift in place of
  // -inf. Returns whether any weight has changed.
  bool (*raise)(char* peaks, const char* candidates, char* before, char* shifts, int64_t width);
  bool (*is_finite)(const char* panel, int64_t count);
  // Takes each of one key's values that is not finite out of `values`, and adds its terms to the sums of
  // those rows that have the key. Steps count elements.
  void (*take_out_infinite)(char* values, int64_t step, const char* weights, const std::int32_t* mask,
                            char* sums, panel_shape shape);
};

template <class T>
class panel_loops {
  using vector = simd::vec<T>;

  LAMINA_INLINE static T* lanes_of(char* bytes) { return reinterpret_cast<T*>(bytes); }
  LAMINA_INLINE static vector load(const char* bytes, int64_t at) {
    return simd::load(reinterpret_cast<const T*>(bytes) + at);
  }

  static void scale(char* panel, const char* factors, panel_shape shape) {
    for (int64_t row = 0; row < shape.width; row += simd::lanes) {
      const vector factor = load(factors, row);
      for (int64_t at = row; at < shape.count(); at += shape.width)
        simd::store(lanes_of(panel) + at, load(panel, at) * factor);
    }
  }

  static bool raise(char* peaks, const char* candidates, char* before, char* shifts, int64_t width) {
    const vector lowest = simd::splat(static_cast<T>(-__builtin_inf()));
    simd::mask has_moved{};
    for (int64_t row = 0; row < width; row += simd::lanes) {
      const vector old = load(peaks, row), peak = simd::max(old, load(candidates, row));
      const vector shift = simd::select(peak == lowest, vector{}, peak),
                   start = simd::select(old == lowest, shift, old);
      simd::store(lanes_of(peaks) + row, peak);
      simd::store(lanes_of(shifts) + row, shift);
      simd::store(lanes_of(before) + row, start);
      has_moved |= start != shift;
    }
    return simd::any(has_moved);
  }

  static bool is_finite(const char* panel, int64_t count) {
    simd::mask is_nan{};
    for (int64_t at = 0; at < count; at += simd::lanes) is_nan |= simd::is_nan(load(panel, at) * vector{});
    return !simd::any(is_nan);
  }

  static void take_out_infinite(char* values, int64_t step, const char* weights, const std::int32_t* mask,
                                char* sums, panel_shape shape) {
    for (int64_t feature = 0; feature < shape.lines; ++feature) {
      T& value = lanes_of(values)[feature * step];
      if (__builtin_isfinite(value)) continue;
      for (int64_t row = 0, at = feature * shape.width; row < shape.width;
           row += simd::lanes, at += simd::lanes) {
        const vector terms =
            simd::select(simd::load(mask + row), load(weights, row) * simd::splat(value), vector{});
        simd::store(lanes_of(sums) + at, load(sums, at) + terms);
      }
      value = 0;
    }
  }

 public:
  static constexpr panel_kernels kernels{sizeof(T), scale, raise, is_finite, take_out_infinite};
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::chains
