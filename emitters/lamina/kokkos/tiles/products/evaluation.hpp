// Evaluates an expression over a block of a product: a factor, or what follows the sums.
#pragma once

#include <lamina/kokkos/tiles/walk.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

template <const plan& Plan, int Id, type Storage>
inline constexpr phase value_phase = [] {
  phase made{.indices = Plan.code.nodes[Id].indices};
  made.want(Id, Storage, 0);
  made.finish(Plan.code);
  return made;
}();

// A range along a loop nest.
struct stretch {
  const loop_nest& nest;
  interval range;
};

inline constexpr int most_block_buffers = 10;

// Runs a routine over lanes x lines, one box at a time. `bytes` has the size of each buffer's elements, and
// `along` is that of each box.
// Precondition: neither range is empty.
[[gnu::noinline]] inline void evaluate_block(sweeper& evaluator, const routine& work, const point& origin,
                                             const stretch& lanes, const stretch& lines,
                                             const buffer* buffers, const int* bytes, int buffer_count,
                                             bool along = true) {
  point position = origin;
  if (lanes.nest.size() <= 1 && lines.nest.size() <= 1) {
    const loop lane_run = only_run(lanes.nest, lanes.range, position);
    const loop line_run = only_run(lines.nest, lines.range, position);
    return evaluator.sweep(work, {position.at, lane_run, line_run, single_step, along}, buffers);
  }
  for (run_walker line(lines.nest, lines.range, position); line.more(); line.next()) {
    for (run_walker lane(lanes.nest, lanes.range, position); lane.more(); lane.next()) {
      buffer parts[most_block_buffers];
      for (int each = 0; each < buffer_count; ++each) {
        buffer& part = parts[each] = buffers[each];
        const int64_t skipped = lane.done() * part.lane_stride + line.done() * part.depth_stride;
        part.data = static_cast<const char*>(part.data) + skipped * bytes[each];
        part.padded = part.padded && lane.run().extent == lanes.range.count;
      }
      evaluator.sweep(work, {position.at, lane.run(), line.run(), single_step, along}, parts);
    }
  }
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
