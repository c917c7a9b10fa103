// Hands a block format's kernels the periods of a panel: where they lie if they were packed, and otherwise
// interleaved into a small buffer.
#pragma once

#include <cstdint>

#include <lamina/kokkos/tiles/blocks/geometry.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::blocks {

// One stream, at one point of the indices that move it.
class stream_reader {
 public:
  [[gnu::noinline]] void start(const stream_recipe& made, int column, const call& context, sweeper& evaluator,
                               const contraction::point& origin) {
    made_ = &made;
    column_ = column;
    context_ = &context;
    tensor_ = &tensor_of(made, context);
    const access& place = context.code.accesses[made.stream->access];
    first_ = address_of(tensor_->data);
    moving_axes_ = 0;
    int64_t slice = 0;
    for (int axis = 0; axis < place.rank; ++axis) {
      if (made.stream->follows(axis) || axis == made.column_axis) continue;
      if (has(context.code.nodes[place.axes[axis].value].indices, column)) {
        moving_axes_ |= only(axis);
        continue;
      }
      int64_t position = 0;
      find_subscripts(axis, evaluator, origin, 1, &position);
      slice = slice * tensor_->extents[axis] + position;
      if (!is_packed()) first_ += position * step_along(axis);
    }
    if (is_packed()) {
      const interleaved_tensor sizes(*made.stream, made.column_axis, *tensor_);
      first_ += slice * sizes.slice_bytes;
      panel_bytes_ = sizes.panel_bytes;
    } else {
      shape_ = {*made.stream, *tensor_};
    }
  }

  // `origin` is at the first of `count` columns.
  void go_to_panel(sweeper& evaluator, const contraction::point& origin, int64_t count) {
    if (is_packed()) {
      panel_ = first_ + origin.at[column_] / panel_columns * panel_bytes_;
      return;
    }
    const int64_t step = made_->column_axis == none ? 0 : step_along(made_->column_axis);
    lines_.space_evenly(first_ + origin.at[column_] * step, step, count);
    panel_ = lines_.starts[0] + panel_columns * step;
    for (const int axis : members{moving_axes_}) {
      int64_t positions[panel_columns];
      find_subscripts(axis, evaluator, origin, count, positions);
      for (int each = 0; each < panel_columns; ++each)
        lines_.starts[each] += positions[least(each, count - 1)] * step_along(axis);
    }
    if (moving_axes_ != 0) find_spacing();
  }

  // Returns the bytes that it took of `room`.
  int64_t read(interval periods, char* room, address& start, int64_t& lead) const {
    const block_stream& stream = *made_->stream;
    const int64_t period_bytes = int64_t{stream.bytes()} * panel_columns;
    if (is_packed()) {
      start = panel_ + periods.begin * period_bytes;
      // A period is not read in the order of its bytes.
      lead = greatest(tuning::packed_blocks_lead_bytes, period_bytes);
      return 0;
    }
    if (stream.advance == 0) periods = {0, 1};
    interleaver(stream, shape_, lines_).write(periods, room);
    start = address_of(room);
    // Lines that follow each other are one run of memory, so the next panel's can be fetched in order.
    lead = shape_.dense_periods() > 0 ? panel_ + periods.begin * period_bytes - start : 0;
    return rounded_up(periods.count * period_bytes, cache_line_bytes);
  }

  bool is_packed() const { return tensor_->packed != nullptr; }
  bool is_dense() const { return !is_packed() && shape_.dense_periods() > 0; }
  const address* lines() const { return lines_.starts; }
  int64_t panel_bytes() const { return is_packed() ? panel_bytes_ : 0; }

 private:
  int64_t step_along(int axis) const {
    return tensor_->extents[axis] > 1 ? tensor_->strides[axis] * made_->stream->element_bytes : 0;
  }

  void find_subscripts(int axis, sweeper& evaluator, const contraction::point& origin, int64_t count,
                       int64_t* positions) const {
    if (made_->subscripts[axis] == nullptr) {
      const int index =
          context_->code.nodes[context_->code.accesses[made_->stream->access].axes[axis].value].symbol;
      for (int64_t each = 0; each < count; ++each) positions[each] = origin.at[index] + each;
      return;
    }
    alignas(cache_line_bytes) std::int32_t found[panel_columns];
    const buffer values{found, 1, 0, true};
    evaluator.sweep(*made_->subscripts[axis], {origin.at, {column_, count}}, &values);
    for (int64_t each = 0; each < count; ++each)
      positions[each] = least(greatest(found[each], 0), tensor_->extents[axis] - 1);
  }

  void find_spacing() {
    lines_.spacing = lines_.starts[1] - lines_.starts[0];
    for (int each = 2; each < panel_columns; ++each) {
      if (lines_.starts[each] - lines_.starts[each - 1] != lines_.spacing) lines_.spacing = 0;
    }
    panel_ = lines_.starts[0] + panel_columns * lines_.spacing;
  }

  const stream_recipe* made_;
  const call* context_;
  const tensor_argument* tensor_;
  int column_;
  std::uint32_t moving_axes_;  // with the column, other than by a stride
  address first_;
  address panel_;  // this one if it is packed, and otherwise where the next one's lines start
  int64_t panel_bytes_;
  line_shape shape_;
  panel_lines lines_;
};

class weight_reader {
 public:
  // `memory` is the worker's.
  weight_reader(const recipe& made, int product, const geometry& cuts, const call& context,
                sweeper& evaluator, const contraction::point& origin, char* memory)
      : count_(made.formats[product].format->layout.streams.size()),
        column_(made.product->column),
        cuts_(cuts),
        chunk_periods_(cuts.formats[product].chunk_periods),
        evaluator_(evaluator),
        origin_(origin),
        room_(memory + cuts.interleaved) {
    job_.tables = reinterpret_cast<const table_entries*>(memory + cuts.formats[product].tables);
    job_.context = &context;
    for (int each = 0; each < count_; ++each)
      streams_[each].start(made.formats[product].streams[each], column_, context, evaluator, origin);
  }

  bool is_packed() const {
    for (int each = 0; each < count_; ++each) {
      if (!streams_[each].is_packed()) return false;
    }
    return true;
  }

  const stream_reader& first_stream() const { return streams_[0]; }

  // A panel past the last column repeats the last panel. Several ways need all streams to be packed.
  void go_to_panel(int64_t first_column, int64_t ways = 1, int64_t panels_apart = 0) {
    job_.ways = static_cast<int>(ways);
    job_.columns_apart = static_cast<std::int32_t>(panels_apart * panel_columns);
    for (int each = 0; each < count_; ++each)
      job_.bytes_apart[each] = panels_apart * streams_[each].panel_bytes();
    origin_.at[column_] = least(first_column, (cuts_.columns - 1) & -panel_columns);
    job_.first_column = static_cast<std::int32_t>(origin_.at[column_]);
    for (int each = 0; each < count_; ++each)
      streams_[each].go_to_panel(evaluator_, origin_,
                                 least(panel_columns, cuts_.columns - origin_.at[column_]));
  }

  // Calls `use(job, first_period)` until the periods are done.
  template <class Use>
  void read(interval periods, const Use& use) {
    for (int64_t done = 0; done < periods.count; done += job_.periods) {
      job_.periods = least(chunk_periods_, periods.count - done);
      char* room = room_;
      for (int each = 0; each < count_; ++each)
        room += streams_[each].read({periods.begin + done, job_.periods}, room, job_.streams[each],
                                    job_.leads[each]);
      use(job_, periods.begin + done);
    }
  }

 private:
  int count_;
  int column_;
  const geometry& cuts_;
  int64_t chunk_periods_;
  sweeper& evaluator_;
  contraction::point origin_;
  char* room_;
  period_job job_;
  stream_reader streams_[max_streams];
};

// For the job's tables.
inline void fill_tables(const format_recipe& made, const call& context, sweeper& evaluator,
                        table_entries* tables) {
  const stream_layout& layout = made.format->layout;
  for (int number = 0; number < layout.tables.size(); ++number) {
    const program& code = context.code;
    const int64_t count =
        code.nodes[code.accesses[code.nodes[layout.tables[number]].symbol].axes[0].value].values.high + 1;
    std::uint32_t* const entries = tables[number].bits;
    for (int64_t each = 0; each < greatest(count, panel_columns); ++each)
      entries[each] = static_cast<std::uint32_t>(each);
    const contraction::point origin{};
    const buffer in_place[] = {{entries, 1, 0, false}, {entries, 1, 0, false}};
    evaluator.sweep(*made.tables[number], {origin.at, {none, count}}, in_place);
  }
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::blocks
