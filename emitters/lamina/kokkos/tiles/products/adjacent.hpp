// Cuts a factor's adjacent lines into the pieces in which they are turned into rows or panels.
#pragma once

#include <lamina/kokkos/tiles/products/source.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// Whether loads along the lines take more at once than copies along the depth would.
inline bool has_adjacent_lines(const source& from) {
  if (from.data == nullptr || from.has_contiguous_depth()) return false;
  const loop line = innermost(from.factor.lines), depth = innermost(from.factor.depth);
  const int64_t depth_run = stride_along(from.strides, depth) == 1 ? depth.extent : 1;
  return stride_along(from.strides, line) == 1 && least(line.extent, simd::lanes) > greatest(depth_run, 2);
}

class piece_cutter {
 public:
  piece_cutter(const kernel_set& kernels, const source& from, interval lines, interval depth)
      : kernels_(kernels), from_(from), lines_(lines), depth_(depth) {}

  // Each row is filled up to a whole vector with `filling`.
  void write_rows(char* target, int64_t row_bytes, std::uint32_t filling) {
    job_.target = target;
    job_.row_bytes = row_bytes;
    job_.filling = filling;
    cut(false);
  }

  // `column_bytes` are what each column adds to the block.
  void write_panels(char* target, int64_t column_bytes) {
    job_.target = target;
    job_.row_bytes = column_bytes;
    cut(true);
  }

 private:
  static constexpr int most_pieces = 32;
  static constexpr int most_depth = 128;  // whole vectors of any type

  [[gnu::noinline]] void cut(bool makes_panels) {
    const loop_nest& nest = from_.factor.lines;
    const loop inner = innermost(nest);
    const int64_t lanes = kernels_.lanes, loaded = least(lanes, inner.extent);
    point position;
    for (run_walker walker(nest, lines_, position); walker.more(); walker.next()) {
      const int64_t start = position.at[inner.index], offset = offset_of(nest, position, from_.strides);
      // The last block of a blocked layout may be short.
      const int64_t end =
          from_.strides == from_.factor.block_strides ? start + walker.run().extent : inner.extent;
      for (int64_t done = 0; done < walker.run().extent;) {
        const int64_t line = walker.done() + done, lane = makes_panels ? line & (lanes - 1) : 0;
        const int64_t count = least(lanes - lane, walker.run().extent - done);
        const int64_t skipped = greatest(start + done + least(loaded, end) - end, 0);
        line_piece& piece = pieces_[job_.piece_count++];
        piece.source = (offset + done - skipped) * from_.element_bytes;
        piece.loaded = static_cast<std::int8_t>(least(loaded, end));
        piece.skipped = static_cast<std::int8_t>(skipped);
        piece.count = static_cast<std::int8_t>(count);
        piece.first_lane = static_cast<std::int8_t>(lane);
        piece.target = line * job_.row_bytes;
        if (makes_panels) place_in_panel(piece, line - lane);
        if (job_.piece_count == most_pieces) flush(makes_panels);
        done += count;
      }
    }
    if (job_.piece_count > 0) flush(makes_panels);
  }

  void place_in_panel(line_piece& piece, int64_t column) const {
    const int64_t panel = column & -kernels_.panel_columns();
    const int64_t width = least(kernels_.panel_columns(), vector_columns(kernels_, lines_.count - panel));
    piece.target = panel * job_.row_bytes + (column - panel) * kernels_.step_bytes;
    piece.target_pitch = static_cast<int>(width * kernels_.step_bytes);
  }

  [[gnu::noinline]] void flush(bool makes_panels) {
    int64_t offsets[most_depth];
    adjacent_job job = job_;
    job.base = from_.data;
    job.pieces = pieces_;
    job.depth_offsets = offsets;
    for (int64_t done = 0; done < depth_.count; done += most_depth) {
      job.depth = least(most_depth, depth_.count - done);
      job.first_step = steps_of(kernels_, done);
      list_offsets(from_.factor.depth, {depth_.begin + done, job.depth}, from_.strides, from_.element_bytes,
                   offsets);
      (makes_panels ? kernels_.adjacent_to_panels : kernels_.adjacent_to_rows)(job);
    }
    job_.piece_count = 0;
  }

  const kernel_set& kernels_;
  const source& from_;
  interval lines_;
  interval depth_;
  adjacent_job job_{};
  line_piece pieces_[most_pieces];
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
