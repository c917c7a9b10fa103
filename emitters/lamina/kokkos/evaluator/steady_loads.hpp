// Orders the two loops of a body so that its steady loads stay the same along the inner one.
#pragma once

#include <cstdint>

#include <lamina/kokkos/evaluator/call.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

[[gnu::noinline]] inline void run_with_steady_loads(const phase& work, void (*body)(const frame&),
                                                    const frame& loops) {
  const int count = work.operands.size();
  bool move_along = false, move_across = false;
  for (int position = 0; position < count; ++position) {
    if (!work.operands[position].per_line) continue;
    move_along = move_along || loops.cursors[position].inner_step != 0;
    move_across = move_across || loops.cursors[position].line_step != 0;
  }
  if (!move_along) return body(loops);

  auto* const cursors = LAMINA_ON_STACK(cursor, count);
  for (int position = 0; position < count; ++position) {
    const cursor& given = loops.cursors[position];
    cursors[position] = {given.start, given.line_step, given.inner_step, given.lane_step, given.advance};
  }
  const std::int64_t band = move_across ? 1 : tuning::most_crossed_lines;
  for (std::int64_t first = 0; first < loops.lines; first += band) {
    for (int position = 0; position < count; ++position)
      cursors[position].start = loops.cursors[position].start + first * cursors[position].inner_step;
    body({loops.context, loops.inner, least(band, loops.lines - first), loops.valid_lanes,
          loops.repeated_lanes, cursors});
  }
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
