// Lists a window's taps in the runs that the loop body takes. Their order is that of a sum's terms.
#pragma once

#include <cstdint>

#include <lamina/kokkos/tiles/windows/geometry.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::windows {

class tap_table {
 public:
  const std::int32_t* first;
  const std::int32_t* end;

  // `memory` has cuts.table_bytes(). `main` is where the main patch is read; the others are copies.
  [[gnu::noinline]] tap_table(const recipe& made, const geometry& cuts, const stage& step,
                              const call& context, residence main, std::int32_t* memory)
      : first(memory), run_(fold_along_lines(made, cuts, step, context.code)) {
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
      more = false;
      for (const int index : members{step.window.taps}) {
        more = ++counts[index] < (index == run_.index ? run_.phases : extents[index]);
        if (more) break;
        counts[index] = 0;
      }
    }
    end = memory;
  }

  // Between the taps of a run, in a patch that does not move with the lines.
  int64_t step_in(const patch& fixed) const {
    return fixed.step_of(run_.index, residence::copy) * run_.phases * run_.shift;
  }

 private:
  // The taps that are one line apart in every reading that moves, if there are such.
  static tap_fold fold_along_lines(const recipe& made, const geometry& cuts, const stage& step,
                                   const program& code) {
    constexpr tap_fold no_runs{none, none, 1, 0};
    tap_fold shared = no_runs;
    for (int reading = 0; reading < made.tap_reading_count && cuts.lines != cuts.lanes(); ++reading) {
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
