// How a product with weights in blocks is cut up, and where its parts lie in scratch memory.
//
// An *item* is a point of the outer indices but the column. Items are taken in bands, whose activations are
// made ready first. A task multiplies a *piece* of a band, whose items share their weights, by some columns.
#pragma once

#include <cstdint>

#include <lamina/kokkos/threads/launcher.hpp>
#include <lamina/kokkos/tiles/blocks/interleave.hpp>
#include <lamina/kokkos/tiles/blocks/recipe.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::blocks {

// A packed tensor that is interleaved: for each of its slices, for each panel, all periods.
struct interleaved_tensor {
  int64_t periods;
  int64_t panel_bytes;
  int64_t slice_bytes;

  interleaved_tensor(const block_stream& stream, int column_axis, const tensor_argument& tensor)
      : periods(divide_up(tensor.extents[stream.axis] * stream.span, stream.advance)),
        panel_bytes(periods * stream.bytes() * panel_columns),
        slice_bytes(divide_up(tensor.extents[column_axis], panel_columns) * panel_bytes) {}
};

inline const tensor_argument& tensor_of(const stream_recipe& made, const call& context) {
  return context.values.tensors[context.code.accesses[made.stream->access].tensor];
}

inline int64_t depth_of(const recipe& made, const call& context) {
  return context.sizes.points(made.product->depth.all());
}

struct sorted_item {
  int64_t item;
  std::int32_t choice;  // the selector's value
};

struct format_geometry {
  int64_t pass_depth;          // whole periods
  int64_t chunk_periods;       // that are interleaved at once
  int64_t left_pitch;          // 0 if the activations are read where they lie
  int64_t left, left_offsets;  // in the shared memory
  int64_t tables, sums;        // in a worker's
};

class geometry {
 public:
  loop_nest batch_loops, row_loops;
  int64_t depth, columns, rows, items;
  int64_t band_items, piece_rows, block_columns;
  int workers;
  bool has_tiles;  // or else each row is multiplied as the weights are decoded
  format_geometry formats[max_products];
  int64_t order = 0, choices = 0, pieces;        // in the shared memory
  int64_t interleaved, decoded, values, scales;  // in a worker's
  stack_layout shared, own;

  [[gnu::noinline]] geometry(const recipe& made, const call& context, int most_workers)
      : depth(depth_of(made, context)), columns(context.sizes.extents[made.product->column]) {
    rows = contraction::list_loops(made.rows, context.sizes, nullptr, row_loops);
    items = rows * contraction::list_loops(made.batch, context.sizes, nullptr, batch_loops);
    has_tiles = rows > tuning::most_rows_while_decoding && !context.spares_scratch;
    double cycles = 0;
    int64_t left_bytes = 1;
    for (int number = 0; number < made.formats.size(); ++number) {
      const format_recipe& each = made.formats[number];
      const bool has_bytes = each.kernels->write_records != nullptr;
      const int period = each.format->layout.period;
      formats[number].pass_depth =
          int64_t{(has_bytes ? tuning::byte_block_pass : tuning::float_block_pass) / period} * period;
      const bool is_in_place =
          each.plain_activations != none &&
          context.sizes.accesses[each.plain_activations].strides[made.product->depth.inner] == 1;
      // The extra cache line keeps the rows from sharing a cache set.
      formats[number].left_pitch =
          is_in_place ? 0
                      : rounded_up(divide_up(depth, each.kernels->step_depth) * each.kernels->left_step_bytes,
                                   cache_line_bytes) |
                            cache_line_bytes;
      left_bytes += formats[number].left_pitch;
      cycles += static_cast<double>(depth + 64) / (has_bytes ? 16 : 6);
    }
    workers =
        launcher{.workers = most_workers}.for_cycles(cycles * static_cast<double>(items * columns)).workers;
    band_items = context.spares_scratch
                     ? 1
                     : least(items, greatest(least(tuning::band_bytes / left_bytes, tuning::most_band_items),
                                             tuning::fewest_piece_rows));
    cut_tasks(made);
    lay_out(made, context);
  }

  int64_t bytes() const { return shared.bytes + workers * own.bytes; }
  int64_t sum_pitch() const { return block_columns * int64_t{sizeof(float)}; }

 private:
  void cut_tasks(const recipe& made) {
    constexpr int64_t unit = int64_t{float_descriptor::tile_vectors} * simd::lanes;
    piece_rows = least(least(rows, band_items), tuning::most_piece_rows);
    const int64_t piece_count = divide_up(band_items, piece_rows);
    if (!has_tiles) {
      // Wide blocks are long runs of memory. Each worker gets as many.
      const int64_t sharing = divide_up(workers, piece_count);
      const int64_t blocks = rounded_up(divide_up(columns, tuning::most_columns_while_decoding), sharing);
      block_columns = rounded_up(divide_up(columns, blocks), panel_columns);
      return;
    }
    const int64_t wanted = workers == 1 ? 1 : tuning::block_tasks_per_worker * workers;
    const int64_t widest = tuning::panel_block_bytes / tuning::float_block_pass / int64_t{sizeof(float)};
    const int64_t narrowest = made.formats[0].kernels->write_records != nullptr ? unit : 2 * unit;
    block_columns =
        least(greatest(least(columns / divide_up(wanted, piece_count) / unit * unit, widest), narrowest),
              rounded_up(columns, unit));
    const int64_t blocks = divide_up(columns, block_columns);
    if (blocks * piece_count < wanted / 2)
      piece_rows =
          least(piece_rows, greatest(band_items / divide_up(wanted / 2, blocks), tuning::fewest_piece_rows));
  }

  void lay_out(const recipe& made, const call& context) {
    constexpr int64_t spare_rows = contraction::most_tile_rows;
    if (made.selector != nullptr) {
      order = shared.reserve(items * int64_t{sizeof(sorted_item)});
      choices = shared.reserve(rows * int64_t{sizeof(std::int32_t)});
    }
    pieces = shared.reserve(band_items * int64_t{sizeof(interval)});
    int64_t interleaved_bytes = 0, decoded_bytes = 0;
    for (int number = 0; number < made.formats.size(); ++number) {
      const format_recipe& each = made.formats[number];
      const stream_layout& layout = each.format->layout;
      format_geometry& cuts = formats[number];
      cuts.left = shared.reserve(band_items * cuts.left_pitch);
      cuts.left_offsets = shared.reserve((band_items + spare_rows) * int64_t{sizeof(int64_t)});
      cuts.tables = own.reserve(layout.tables.size() * int64_t{sizeof(table_entries)});
      cuts.sums = own.reserve((piece_rows + (has_tiles ? spare_rows : 0)) * sum_pitch());

      int64_t period_bytes = 0;
      for (int stream = 0; stream < layout.streams.size(); ++stream) {
        if (tensor_of(each.streams[stream], context).packed == nullptr)
          period_bytes += int64_t{layout.streams[stream].bytes()} * panel_columns;
      }
      cuts.chunk_periods = greatest(tuning::interleaved_chunk_bytes / greatest(period_bytes, 1), 1);
      interleaved_bytes = greatest(
          interleaved_bytes, cuts.chunk_periods * period_bytes + int64_t{max_streams} * cache_line_bytes);

      const int64_t tiles = has_tiles && each.kernels->write_records == nullptr
                                ? block_columns / panel_columns / each.kernels->panels_in_tile
                                : 1;
      const int64_t decoded_depth = has_tiles ? least(rounded_up(depth, layout.period), cuts.pass_depth)
                                              : (depth % layout.period != 0 ? layout.period : 0);
      decoded_bytes = greatest(decoded_bytes, tiles * (decoded_depth / each.kernels->step_depth) *
                                                  each.kernels->decoded_step_bytes);
    }
    interleaved = own.reserve(interleaved_bytes);
    decoded = own.reserve(decoded_bytes);
    values = own.reserve(tuning::float_block_pass + cache_line_bytes);
    scales = own.reserve(3 * scale_buffer_bytes);
  }

 public:
  // Of a buffer with a value for each group of a pass.
  static constexpr int64_t scale_buffer_bytes =
      tuning::float_block_pass / short_group * int64_t{sizeof(float)};
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::blocks
