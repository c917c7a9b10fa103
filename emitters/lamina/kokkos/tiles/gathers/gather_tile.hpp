// Some rows of a gather's output, and the operations on them.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lamina/kokkos/tiles/gathers/recipe.hpp>
#include <lamina/kokkos/tiles/tiling.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::gathers {

class geometry {
 public:
  bool fits = false;  // if not, the stage has to run another way
  loop_nest nest;
  loop taps = single_step;
  sweeper_room room;
  int64_t most_lines = 0;  // in a tile

  geometry(const recipe& made, const stage& step, const call& context)
      : nest(order_loops(step, context.sizes, step.outer, step.stores[0].target)) {
    const loop_nest tap_loops = order_loops(step, context.sizes, made.shape.taps, step.stores[0].target);
    taps = from_inside(tap_loops, 0);
    const loop row = from_inside(nest, 0);
    if (tap_loops.size() > 1 || taps.extent == 0 || taps.extent > tuning::most_gathered_terms ||
        row.index != made.shape.along || 2 * row.extent < simd::lanes)
      return;
    for (const int each : step.accesses) {
      if (has(context.code.accesses[each].indices, row.index) &&
          context.sizes.accesses[each].strides[row.index] != 1)
        return;
    }
    room_needs needs;
    int64_t line_bytes = 0;
    for (int each = 0; each < 2; ++each) {
      const auto [rows, per_row] = made.parts[each];
      if (per_row != nullptr) needs = needs.with(per_row->needs);
      for (const operand& value : rows->operands) {
        fixed_bytes_ += sizeof(row_cursor) + sizeof(buffer);
        if (!is_per_row(context.code, value, row.index)) continue;
        line_bytes += value.size * (each == 0 ? taps.extent : 1);
        fixed_bytes_ += buffer_bytes(0, value);
      }
    }
    room = sweeper_room(tuning::spare_staging_bytes, needs, false);
    line_bytes_ = line_bytes;
    const int64_t budget =
        least(context.room_bytes - room.bytes(), tuning::gather_tile_bytes + line_bytes + fixed_bytes_);
    most_lines = (budget - fixed_bytes_) / greatest(line_bytes, 1);
    fits = most_lines > 0;
  }

  // With room to read ahead, and to end on a cache line.
  static int64_t buffer_bytes(int64_t count, const operand& value) {
    return (count + tuning::most_rows_ahead) * value.size + cache_line_bytes;
  }

  int64_t worker_bytes(int64_t lines) const { return room.bytes() + fixed_bytes_ + lines * line_bytes_; }

 private:
  int64_t fixed_bytes_ = 0;
  int64_t line_bytes_ = 0;
};

class gather_tile {
 public:
  // `memory` has cuts.worker_bytes for the most lines of any tile.
  gather_tile(const recipe& made, const geometry& cuts, const stage& step, const call& context,
              std::byte* memory)
      : made_(made), cuts_(cuts), step_(step), context_(context), evaluator_(context, cuts.room, memory) {
    memory += cuts.room.bytes();
    for (int each = 0; each < 2; ++each) {
      const int count = made.parts[each].rows->operands.size();
      cursors_[each] = reinterpret_cast<row_cursor*>(memory);
      buffers_[each] = reinterpret_cast<buffer*>(cursors_[each] + count);
      memory = reinterpret_cast<std::byte*>(buffers_[each] + count);
    }
    values_ = memory;
  }

  void go_to(const tiling& tiles, int64_t number) { part_ = tiles.locate(number, origin_); }

  // Evaluates what is the same along each row: above all, the subscripts that pick it.
  friend void map(gather_tile& self) {
    address room = address_of(self.values_);
    self.prepare(0, self.cuts_.taps, room);
    self.prepare(1, single_step, room);
  }

  // Reads the rows, reduces them if the stage does, and writes the outputs.
  friend void store(const gather_tile& self) {
    const int64_t length = self.part_.inner.extent;
    self.made_.body({&self.context_,
                     self.part_.next.extent,
                     self.cuts_.taps.extent,
                     length,
                     least(divide_up(tuning::gathered_points_ahead, length), tuning::most_rows_ahead),
                     {self.cursors_[0], self.cursors_[1]}});
  }

 private:
  void prepare(int which, loop taps, address& room) {
    const auto [rows, per_row] = made_.parts[which];
    const loop lines = part_.next;
    // Where the taps of one line run on into those of the next, all are evaluated as one run.
    const bool is_one_run = taps.extent == 1 || lines.extent == 1 || continues(per_row, lines, taps);
    for (int position = 0; position < rows->operands.size(); ++position) {
      const operand& each = rows->operands[position];
      row_cursor& found = cursors_[which][position] = {};
      if (is_per_row(context_.code, each, made_.shape.along)) {
        const int64_t count = lines.extent * taps.extent;
        room = rounded_up(room, cache_line_bytes);
        found = {room, taps.extent * each.size, each.size};
        buffers_[which][position] = {pointer_to(room), 1, taps.extent, false};
        __builtin_memset(pointer_to(room + count * each.size), 0, tuning::most_rows_ahead * each.size);
        room += (count + tuning::most_rows_ahead) * each.size;
      } else if (each.kind == operand_kind::store) {
        found = cursor_of(each.symbol, lines, taps);
      } else if (const node& value = context_.code.nodes[each.node]; value.code == op::load) {
        found = cursor_of(value.symbol, lines, taps);
      }
    }
    if (per_row == nullptr) return;
    const loop all = taps.extent == 1 ? lines : loop{taps.index, taps.extent * lines.extent};
    evaluator_.sweep(*per_row, is_one_run ? box{origin_, all} : box{origin_, taps, lines}, buffers_[which]);
  }

  bool continues(const routine* task, loop lines, loop taps) const {
    footprint used{{}, step_.value_indices};
    for (int position = 0; task != nullptr && position < task->work->operands.size(); ++position) {
      const operand& each = task->work->operands[position];
      if (each.is_access()) used.accesses.insert(each.symbol);
    }
    return can_merge(used, context_.sizes, lines, taps);
  }

  row_cursor cursor_of(int access_id, loop lines, loop taps) const {
    const int64_t size = size_of(element_of(context_.code, access_id));
    const auto step = [&](loop over) {
      return over.index == none ? 0 : context_.sizes.accesses[access_id].strides[over.index] * size;
    };
    return {
        context_.origin_of(access_id, size) + context_.elements_to(access_id, step_.outer, origin_) * size,
        step(lines), step(taps)};
  }

  const recipe& made_;
  const geometry& cuts_;
  const stage& step_;
  const call& context_;
  sweeper evaluator_;
  row_cursor* cursors_[2];
  buffer* buffers_[2];
  std::byte* values_;
  int64_t origin_[max_indices]{};
  tile part_{};
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::gathers
