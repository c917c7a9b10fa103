// What the tiles of one task share: a worker's memory and sweeper, and the position in the batch.
#pragma once

#include <lamina/kokkos/tiles/chains/geometry.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::chains {

// Some rows, and the lanes that they take.
struct panel {
  interval rows;
  int64_t width;
};

struct worker {
  const recipe& made;
  const geometry& cuts;
  const call& context;
  sweeper evaluator;
  char* memory;
  point origin{};

  worker(const geometry& layout, const call& given, std::byte* own_memory)
      : made(layout.made),
        cuts(layout),
        context(given),
        evaluator(given, layout.room, own_memory),
        memory(reinterpret_cast<char*>(own_memory)) {}

  panel panel_at(int64_t number) const {
    const interval rows = cuts.rows_of(number);
    return {rows, rounded_up(rows.count, cuts.width_step)};
  }

  // Runs a routine with the rows in the lanes. The inner loop is down the lines, since a panel is narrow.
  void evaluate(const routine& work, const panel& rows, const stretch& lines, const buffer* buffers,
                int count, int element_bytes) {
    int bytes[most_block_buffers];
    for (int each = 0; each < count; ++each) bytes[each] = element_bytes;
    evaluate_block(evaluator, work, origin, {cuts.rows, rows.rows}, lines, buffers, bytes, count, false);
  }

  // The same for a routine that gives one panel, whose spare lanes then hold 0.
  void fill(const routine& work, const panel& rows, const stretch& lines, char* target, int element_bytes) {
    if (rows.rows.count != rows.width)
      __builtin_memset(target, 0, lines.range.count * rows.width * element_bytes);
    const buffer values{target, 1, rows.width, false};
    evaluate(work, rows, lines, &values, 1, element_bytes);
  }

  // As `fill`, but one row after another, each of whole vectors.
  void fill_rows(const routine& work, const panel& rows, const stretch& lines, char* target) {
    const buffer values{target, 1, whole_vectors(lines.range.count), false};
    __builtin_memset(target, 0, values.depth_stride * rows.width * cuts.element_bytes);
    evaluate_block(evaluator, work, origin, lines, {cuts.rows, rows.rows}, &values, &cuts.element_bytes, 1);
  }
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::chains
