// The top pattern: the positions of a line's greatest values, in order. The results themselves are a heap of
// the best so far, with the worst of those first, so it needs no memory of its own.
#pragma once

#include <cstdint>
#include <type_traits>

#include <lamina/kokkos/threads/launcher.hpp>
#include <lamina/kokkos/tiles/ordered/lines.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::ordered {

template <class T>
class top {
 public:
  static launcher team(const stage& step, const call& context, const launcher& threads) {
    const int64_t ranks = context.sizes.extents[step.ordered.rank],
                  lines = context.sizes.points(step.outer) / ranks;
    launcher workers =
        threads.for_cycles(static_cast<double>(lines) *
                           static_cast<double>(context.sizes.extents[step.ordered.index] + 100 * ranks));
    workers.workers = static_cast<int>(least(workers.workers, lines));
    return workers;
  }

  static void run(const stage& step, const call& context, const launcher& threads) {
    if (context.script != nullptr) context.script->abandon();
    const ordered_pattern& shape = step.ordered;
    const int64_t length = context.sizes.extents[shape.index];
    const tiling bundles(loops_over_lines(step, context), divide_up(tuning::ranked_values_in_a_task, length),
                         1);
    team(step, context, threads).run(bundles.count(), [&](int64_t number, int) {
      int64_t origin[max_indices]{};
      const loop across = bundles.locate(number, origin).inner;
      line<const T> values = line_at<const T>(context, input_of(step, context), origin, shape.index);
      line<std::int32_t> ranked = line_at<std::int32_t>(context, step.stores[0].target, origin, shape.rank);
      const line<const T> next_values =
          line_at<const T>(context, input_of(step, context), origin, across.index);
      const line<std::int32_t> next_ranked =
          line_at<std::int32_t>(context, step.stores[0].target, origin, across.index);
      for (int64_t each = 0; each < across.extent; ++each) {
        values.first = &next_values[each];
        ranked.first = &next_ranked[each];
        top(values, ranked).rank(length, context.sizes.extents[shape.rank]);
      }
    });
  }

 private:
  top(line<const T> values, line<std::int32_t> ranked) : values_(values), heap_(ranked) {}

  // NaN beats every number.
  // NOLINTNEXTLINE(misc-redundant-expression)
  LAMINA_INLINE static bool beats(T a, T b) { return !(a <= b) && b == b; }

  LAMINA_INLINE static bool differ(T a, T b) {
    if constexpr (std::is_integral_v<T>) {
      return a != b;
    } else {
      return __builtin_islessgreater(a, b);
    }
  }

  LAMINA_INLINE bool comes_before(std::int32_t a, std::int32_t b) const {
    const T first = values_[a], second = values_[b];
    // The usual case needs no branch on the order, which could not be predicted.
    if (__builtin_expect(differ(first, second), true)) return first > second;
    return a < b ? !beats(second, first) : beats(first, second);
  }

  // Puts a position at `place`, or further down the heap of `count`.
  void sink(std::int32_t position, int64_t place, int64_t count) const {
    for (int64_t child = 2 * place + 1; child < count; place = child, child = 2 * place + 1) {
      if (child + 1 < count) child += int64_t{comes_before(heap_[child], heap_[child + 1])};
      if (!comes_before(position, heap_[child])) break;
      heap_[place] = heap_[child];
    }
    heap_[place] = position;
  }

  // Passes over whole vectors of which none beats the worst. Most values of a long line go this way.
  LAMINA_INLINE int64_t first_that_may_beat(T worst, int64_t at, int64_t length) const {
    if (values_.step != 1) return at;
    while (at + simd::lanes <= length && !simd::any(~(simd::load(values_.first + at) <= simd::splat(worst))))
      at += simd::lanes;
    return at;
  }

  void rank(int64_t length, int64_t count) const {
    for (int64_t place = count - 1; place >= 0; --place) sink(static_cast<std::int32_t>(place), place, count);
    T worst = values_[heap_[0]];
    for (int64_t at = count; at < length;) {
      at = first_that_may_beat(worst, at, length);
      for (const int64_t end = least(at + simd::lanes, length); at < end; ++at) {
        if (!beats(values_[at], worst)) continue;
        sink(static_cast<std::int32_t>(at), 0, count);
        worst = values_[heap_[0]];
      }
    }
    for (int64_t last = count - 1; last > 0; --last) {
      const std::int32_t moved = heap_[last];
      heap_[last] = heap_[0];
      sink(moved, 0, last);
    }
  }

  line<const T> values_;
  line<std::int32_t> heap_;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::ordered
