// Lets a tile on the border read its tensor in place, where the lanes never cross that border, as channels do
// not. The taps that fall outside are listed as runs of their own, which read the fill.
#pragma once

#include <cstdint>

#include <lamina/kokkos/tiles/windows/tap_table.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::windows {

// For one row of a tile's lines. Precondition: cuts.clips_taps.
class row_border {
 public:
  // The row starts `steps` from `origin`.
  row_border(const geometry& cuts, const tap_table& taps, const int64_t* origin, const int64_t* steps)
      : main_(cuts.patches[cuts.main_patch]), taps_(taps), reading_(cuts.main_reading) {
    for (const int axis : members{main_.tested}) subscripts_[axis] = main_.first_subscripts[axis];
    for (const direction& each : main_.directions) {
      if (each.axis == none || !has(main_.indices, each.index)) continue;
      subscripts_[each.axis] += (origin[each.index] + steps[each.index]) * each.axis_step;
      if (each.index == cuts.lines) line_steps_[each.axis] = each.axis_step;
    }
  }

  // How many lines from `line` on have the same taps inside, of the `left` that there are.
  int64_t lines_alike(int64_t line, int64_t left) const {
    for (const int axis : members{main_.tested}) {
      const int64_t step = line_steps_[axis], at = subscripts_[axis] + line * step;
      if (step == 0) continue;
      const int64_t below = at + taps_.reach[axis].low,
                    above = main_.view->extents[axis] - 1 - at - taps_.reach[axis].high;
      left = below < 0 || above < 0 ? 1 : least(left, (step > 0 ? above / step : below / -step) + 1);
    }
    return left;
  }

  // Writes the runs for a line, and returns their end. `cursors` has the steps of each of `readings`.
  std::int32_t* list_runs(int64_t line, const tap_cursor* cursors, int readings, std::int32_t* out) const {
    const std::int32_t* first_tap = taps_.subscripts;
    for (const std::int32_t* run = taps_.first; run != taps_.end;
         run += readings + 1, first_tap += max_rank) {
      bool was_inside = false;
      for (int64_t tap = 0; tap < run[0]; ++tap) {
        const bool is_inside = lies_inside(first_tap, line + tap);
        if (tap != 0 && is_inside == was_inside) {
          ++out[-readings - 1];
          continue;
        }
        was_inside = is_inside;
        *out++ = 1;
        for (int each = 0; each < readings; ++each) {
          const int64_t offset = run[each + 1] + tap * cursors[each].tap_step;
          *out++ = each == reading_ && !is_inside ? reads_fill : static_cast<std::int32_t>(offset);
        }
      }
    }
    return out;
  }

 private:
  bool lies_inside(const std::int32_t* first_tap, int64_t line) const {
    for (const int axis : members{main_.tested}) {
      const int64_t at = subscripts_[axis] + first_tap[axis] + line * line_steps_[axis];
      if (at < 0 || at >= main_.view->extents[axis]) return false;
    }
    return true;
  }

  const patch& main_;
  const tap_table& taps_;
  int reading_;
  int64_t subscripts_[max_rank]{};
  int64_t line_steps_[max_rank]{};
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::windows
