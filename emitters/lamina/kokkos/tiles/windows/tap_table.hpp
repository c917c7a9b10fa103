// Lists a window's taps in the runs that the loop body takes. Their order is that of a sum's terms.
#pragma once

#include <cstdint>

#include <lamina/kokkos/tiles/windows/geometry.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::windows {

class tap_table {
 public:
  const std::int32_t* first;
  const std::int32_t* end;
  // Where cuts.clips_taps: what each run's first tap adds to each subscript of the main patch, and the least
  // and the most that any tap adds.
  const std::int32_t* subscripts;
  range reach[max_rank]{};

  // `memory` has cuts.table_bytes(). `main` is where the main patch is read; the others are copies.
  // `added` has cuts.border_bytes(), or is null.
  [[gnu::noinline]] tap_table(const recipe& made, const geometry& cuts, const stage& step,
                              const call& context, residence main, std::int32_t* memory,
                              std::int32_t* added = nullptr)
      : first(memory), subscripts(added), run_(fold_along_lines(made, cuts, step, context.code)) {
    const int64_t* const extents = context.sizes.extents;
    // A flipped window goes through its taps backwards.
    const auto tap_at = [&](int index, int64_t count) {
      return index == run_.index && run_.shift < 0 ? extents[index] - 1 - count : count;
    };
    int64_t counts[max_indices]{};
    for (bool more = step.window.taps != 0; more;) {
      *memory++ = static_cast<std::int32_t>(
          run_.index == none ? 1 : divide_up(extents[run_.index] - counts[run_.index], run_.phases));
      for (int reading = 0; reading < made.tap_reading_count; ++reading) {
        const residence where = cuts.placements[reading].patch == cuts.main_patch ? main : residence::copy;
        int64_t offset = 0;
        for (const int index : members{step.window.taps})
          offset += cuts.patch_of(reading).offset_of_tap(index, tap_at(index, counts[index]), where);
        *memory++ = static_cast<std::int32_t>(offset);
      }
      if (added != nullptr) {
        for (int axis = 0; axis < max_rank; ++axis) added[axis] = 0;
        for_each_tested_tap(cuts, step, [&](const direction& each) {
          added[each.axis] +=
              static_cast<std::int32_t>(tap_at(each.index, counts[each.index]) * each.axis_step);
        });
        added += max_rank;
      }
      more = false;
      for (const int index : members{step.window.taps}) {
        more = ++counts[index] < (index == run_.index ? run_.phases : extents[index]);
        if (more) break;
        counts[index] = 0;
      }
    }
    end = memory;
    if (added == nullptr) return;
    for_each_tested_tap(cuts, step, [&](const direction& each) {
      const int64_t furthest = (extents[each.index] - 1) * each.axis_step;
      (furthest < 0 ? reach[each.axis].low : reach[each.axis].high) += furthest;
    });
  }

  // The bytes between the taps of a run, each of which is one line further on in a patch that moves.
  int64_t step_in(const patch& read, residence where) const {
    return run_.index == none ? 0 : run_.shift * read.offset_of_tap(run_.index, run_.phases, where);
  }

 private:
  template <class Visit>
  static void for_each_tested_tap(const geometry& cuts, const stage& step, const Visit& visit) {
    for (const direction& each : cuts.patches[cuts.main_patch].directions) {
      if (each.axis != none && has(step.window.taps, each.index)) visit(each);
    }
  }

  // The taps that are one line apart in every reading that moves, if there are such.
  static tap_fold fold_along_lines(const recipe& made, const geometry& cuts, const stage& step,
                                   const program& code) {
    constexpr tap_fold no_runs{none, none, 1, 0};
    tap_fold shared = no_runs;
    for (int reading = 0; reading < made.tap_reading_count && cuts.has_runs; ++reading) {
      if ((code.nodes[made.readings[reading].node].indices & step.window.sliding) == 0) continue;
      tap_fold own = no_runs;
      for (const tap_fold& each : cuts.patch_of(reading).folds) {
        if (each.along == cuts.lines && magnitude(each.shift) == 1) own = each;
      }
      const bool agrees =
          own.index == shared.index && own.phases == shared.phases && own.shift == shared.shift;
      if (own.index == none || (shared.index != none && !agrees)) return no_runs;
      shared = own;
    }
    return shared;
  }

  tap_fold run_;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::windows
