// A product whose weights are decoded from a block format, or picked by a loaded subscript. Rows that pick
// the same weights are brought together, and multiplied as those of a dense layer are.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <lamina/kokkos/tiles/blocks/activations.hpp>
#include <lamina/kokkos/tiles/blocks/weights.hpp>
#include <lamina/kokkos/tiles/products/problem.hpp>
#include <lamina/support/error.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::blocks {

// An interleaved tensor can be read in no other way. And but for matrix units, the number of rows has no say,
// so that a row's bits do not depend on it where the weights are blocks.
inline bool is_chosen(const recipe& made, const stage& step, const call& context) {
  bool is_constant = false, suits = !context.spares_scratch && made.product->fits(context.sizes);
  for (const int each : step.accesses) {
    if (!reads_a_factor(context.code, step.contraction, each)) continue;
    const access& place = context.code.accesses[each];
    const tensor_argument& given = context.values.tensors[place.tensor];
    if (given.packed != nullptr) return contraction::is_interleaved(given);
    is_constant = is_constant || given.allocation != nullptr;
    suits = suits && (given.allocation == nullptr || has(place.indices, made.product->column));
  }
  const int64_t depth = depth_of(made, context), columns = context.sizes.extents[made.product->column];
  const bool prefers_units = made.has_matrix_units && !is_constant && made.selector == nullptr &&
                             context.sizes.points(made.product->rows) >= tuning::fewest_rows_for_units;
  return suits && !prefers_units && depth >= long_group && depth <= INT32_MAX &&
         columns >= tuning::fewest_block_columns && depth * columns >= tuning::fewest_block_weights;
}

// In place, subscripts past a line's end would be clamped. A packed tensor has nothing there.
inline status check_packed_lines(const recipe& made, const call& context) {
  const int64_t depth = depth_of(made, context);
  for (const format_recipe& each : made.formats) {
    const stream_layout& layout = each.format->layout;
    for (int number = 0; number < layout.streams.size(); ++number) {
      const tensor_argument& tensor = tensor_of(each.streams[number], context);
      if (tensor.packed == nullptr) continue;
      const int64_t held =
          interleaved_tensor(layout.streams[number], each.streams[number].column_axis, tensor).periods *
          layout.period;
      if (held >= depth) continue;
      return failure(context.code.name,
                     {context.code.tensors[context.code.accesses[layout.streams[number].access].tensor].name,
                      " has rows of ", held, " weights, but the sum has ", depth, " terms"});
    }
  }
  return {};
}

constexpr const char* method_of(const block_product& product) {
  const block_format& format = product.formats[0];
  if (product.selector != none) return "rows sorted by the weights that they pick";
  if (format.byte_activations != none) return "blocks decoded in registers, and multiplied as bytes";
  return format.quads.found() ? "blocks decoded in registers"
                              : "blocks decoded in registers, a weight at a time";
}

template <const recipe& Recipe>
scratch_need scratch_for(const call& context, int workers) {
  const geometry cuts(Recipe, context, workers);
  return {cuts.bytes(), cuts.workers, 0};
}

inline launcher team_for(const recipe& made, const stage&, const call& context, launcher threads) {
  threads.workers = geometry(made, context, threads.workers).workers;
  return threads;
}

// One call's items, in the order in which they are multiplied, and the band that is ready.
class item_list {
 public:
  interval band{0, 0};

  item_list(const recipe& made, const geometry& cuts, char* shared)
      : made_(made), cuts_(cuts), shared_(shared) {}

  template <class T>
  T* array(int64_t offset) const {
    return reinterpret_cast<T*>(shared_ + offset);
  }

  point point_of(int64_t place) const {
    const int64_t item = made_.selector != nullptr ? array<sorted_item>(cuts_.order)[place].item : place;
    point found{};
    contraction::seek(cuts_.batch_loops, item / cuts_.rows, found);
    contraction::seek(cuts_.row_loops, item % cuts_.rows, found);
    return found;
  }

  void sort_by_choice(sweeper& evaluator) const {
    auto* const choices = array<std::int32_t>(cuts_.choices);
    const buffer values{choices, 1, 0, false};
    constexpr int bytes = sizeof *choices;
    for (int64_t first = 0; first < cuts_.items; first += cuts_.rows) {
      point origin{};
      contraction::seek(cuts_.batch_loops, first / cuts_.rows, origin);
      contraction::evaluate_block(evaluator, *made_.selector, origin, {cuts_.row_loops, {0, cuts_.rows}},
                                  {loop_nest{}, {0, 1}}, &values, &bytes, 1);
      sorted_item* const sorted = array<sorted_item>(cuts_.order) + first;
      for (int64_t row = 0; row < cuts_.rows; ++row) sorted[row] = {first + row, choices[row]};
      std::sort(sorted, sorted + cuts_.rows, [](const sorted_item& a, const sorted_item& b) {
        return a.choice != b.choice ? a.choice < b.choice : a.item < b.item;
      });
    }
  }

  // Returns how many pieces the band has.
  int64_t cut_pieces() const {
    constexpr int64_t whole_tiles = 12;
    int64_t count = 0;
    for (int64_t begin = band.begin, end = 0; begin < band.begin + band.count; begin = end) {
      end = least(band.begin + band.count, (begin / cuts_.rows + 1) * cuts_.rows);
      for (int64_t place = begin + 1; made_.selector != nullptr && place < end; ++place) {
        if (array<sorted_item>(cuts_.order)[place].choice != array<sorted_item>(cuts_.order)[begin].choice)
          end = place;
      }
      const int64_t size =
          least(cuts_.piece_rows,
                rounded_up(divide_up(end - begin, divide_up(end - begin, cuts_.piece_rows)), whole_tiles));
      for (; begin < end; begin += size)
        array<interval>(cuts_.pieces)[count++] = {begin, least(size, end - begin)};
    }
    return count;
  }

  // Where the offsets of a product's activations count from.
  address left_base(int product, const call& context) const {
    const format_geometry& own = cuts_.formats[product];
    return own.left_pitch == 0 ? context.origin_of(made_.formats[product].plain_activations)
                               : address_of(shared_ + own.left);
  }

  void make_ready(int64_t place, const call& context, sweeper& evaluator, char* memory) const {
    const point origin = point_of(band.begin + place);
    for (int product = 0; product < made_.formats.size(); ++product) {
      const format_recipe& each = made_.formats[product];
      const format_geometry& own = cuts_.formats[product];
      int64_t offset = place * own.left_pitch;
      if (own.left_pitch == 0) {
        offset =
            context.elements_to(each.plain_activations, ~index_set{0}, origin.at) * int64_t{sizeof(float)};
      } else {
        activation_writer(each, made_.product->depth, cuts_, evaluator, memory)
            .write(origin, shared_ + own.left + offset);
      }
      // A last tile of rows is filled up with the last one.
      for (int64_t at = place; at <= place + (place + 1 == band.count ? contraction::most_tile_rows : 0);
           ++at)
        array<int64_t>(own.left_offsets)[at] = offset;
    }
  }

 private:
  const recipe& made_;
  const geometry& cuts_;
  char* shared_;
};

class block_task {
 public:
  // `memory` is the worker's.
  block_task(const recipe& made, const geometry& cuts, const item_list& items, const call& context,
             sweeper& evaluator, char* memory, interval piece, interval columns)
      : made_(made),
        cuts_(cuts),
        items_(items),
        context_(context),
        evaluator_(evaluator),
        memory_(memory),
        piece_(piece),
        columns_(columns) {}

  [[gnu::noinline]] void run() const {
    point origin = items_.point_of(piece_.begin);
    origin.at[made_.product->column] = columns_.begin;
    buffer sums[max_products];
    for (int product = 0; product < made_.formats.size(); ++product) {
      char* const own = memory_ + cuts_.formats[product].sums;
      sums[product] = {own, 1, cuts_.block_columns, true};
      if (cuts_.depth == 0) {
        __builtin_memset(own, 0, static_cast<std::size_t>(piece_.count * cuts_.sum_pitch()));
        continue;
      }
      weight_reader weights(made_, product, cuts_, context_, evaluator_, origin, memory_);
      if (made_.formats[product].plain_lines != nullptr &&
          piece_.count <= tuning::most_rows_for_plain_lines && cuts_.depth % simd::lanes == 0 &&
          cuts_.depth <= int64_t{tuning::float_block_pass} * simd::lanes &&
          weights.first_stream().is_dense()) {
        multiply_plain_lines(product, weights, own);
        continue;
      }
      const bool has_many_rows = cuts_.has_tiles && piece_.count > tuning::most_rows_while_decoding;
      has_many_rows ? multiply_in_tiles(product, weights, own)
                    : multiply_while_decoding(product, weights, own);
    }
    store(origin, sums);
  }

 private:
  const int64_t* left_offsets(int product) const {
    return items_.array<int64_t>(cuts_.formats[product].left_offsets) + (piece_.begin - items_.band.begin);
  }

  void multiply_plain_lines(int product, weight_reader& weights, char* sums) const {
    for (int64_t column = 0; column < columns_.count; column += lines_together) {
      if (column % panel_columns == 0) weights.go_to_panel(columns_.begin + column);
      for (int64_t row = 0; row < piece_.count; ++row) {
        const auto* const left = reinterpret_cast<const float*>(
            pointer_to(items_.left_base(product, context_) + left_offsets(product)[row]));
        float* const totals = reinterpret_cast<float*>(sums + row * cuts_.sum_pitch()) + column;
        made_.formats[product].plain_lines(weights.first_stream().lines() + column % panel_columns, left,
                                           cuts_.depth, totals);
      }
    }
  }

  void multiply_while_decoding(int product, weight_reader& weights, char* sums) const {
    const block_kernels& kernels = *made_.formats[product].kernels;
    const int period = made_.formats[product].format->layout.period;
    const int64_t period_bytes = int64_t{period / kernels.step_depth} * kernels.left_step_bytes;
    const int64_t pass_periods = cuts_.formats[product].pass_depth / period, whole = cuts_.depth / period;
    const int64_t last_steps = divide_up(cuts_.depth - whole * period, kernels.step_depth);
    const address base = items_.left_base(product, context_);
    // Several streams that lie far apart draw a third more from memory than one does.
    const int64_t panels = divide_up(columns_.count, panel_columns);
    const int64_t apart =
        weights.is_packed() && last_steps == 0 ? divide_up(panels, tuning::most_block_ways) : panels;
    for (int64_t panel = 0; panel < apart; ++panel) {
      const int64_t ways = divide_up(panels - panel, apart);
      weights.go_to_panel(columns_.begin + panel * panel_columns, ways, apart);
      for (int64_t row = 0; row < piece_.count; ++row) {
        const char* const left = pointer_to(base + left_offsets(product)[row]);
        for (int64_t begin = 0; begin * period < cuts_.depth; begin += pass_periods) {
          panel_totals totals[tuning::most_block_ways] = {};
          weights.read({begin, least(pass_periods, whole - begin)},
                       [&](const period_job& job, int64_t first) {
                         kernels.dot(job, left + first * period_bytes, totals);
                       });
          if (last_steps != 0 && whole < begin + pass_periods) {
            weights.read({whole, 1}, [&](const period_job& job, int64_t) {
              kernels.decode(job, memory_ + cuts_.decoded);
            });
            kernels.add_row(memory_ + cuts_.decoded, left + whole * period_bytes, last_steps, totals[0]);
          }
          for (int64_t way = 0; way < ways; ++way) {
            auto* const target = reinterpret_cast<simd::f32*>(sums + row * cuts_.sum_pitch()) +
                                 (panel + way * apart) * panel_vectors;
            for (int v = 0; v < panel_vectors; ++v)
              target[v] = begin == 0 ? totals[way][0][v] : totals[way][0][v] + target[v];
          }
        }
      }
    }
  }

  // Bytes keep one decoded panel in the first cache. Floats are too large for that, and keep the rows there.
  void multiply_in_tiles(int product, weight_reader& weights, char* sums) const {
    const block_kernels& kernels = *made_.formats[product].kernels;
    const int period = made_.formats[product].format->layout.period;
    const int64_t period_bytes = int64_t{period / kernels.step_depth} * kernels.decoded_step_bytes;
    const int64_t tile_columns = int64_t{kernels.panels_in_tile} * panel_columns,
                  pass_depth = cuts_.formats[product].pass_depth;
    const int64_t tiles = kernels.write_records != nullptr ? 1 : divide_up(columns_.count, tile_columns);
    contraction::lookahead nothing_ahead;
    for (int64_t column = 0; column < columns_.count; column += tiles * tile_columns) {
      for (int64_t begin = 0; begin < cuts_.depth; begin += pass_depth) {
        const int64_t depth = least(pass_depth, cuts_.depth - begin);
        const interval periods{begin / period, divide_up(depth, period)};
        for (int64_t panel = 0; panel < tiles * kernels.panels_in_tile; ++panel) {
          char* const decoded = memory_ + cuts_.decoded +
                                panel / kernels.panels_in_tile * periods.count * period_bytes +
                                panel % kernels.panels_in_tile * int64_t{sizeof(panel_totals)};
          weights.go_to_panel(columns_.begin + column + panel * panel_columns);
          weights.read(periods, [&](const period_job& job, int64_t first) {
            kernels.decode(job, decoded + (first - periods.begin) * period_bytes);
          });
        }
        tile_job job{};
        job.left = {pointer_to(items_.left_base(product, context_) +
                               begin / kernels.step_depth * kernels.left_step_bytes),
                    left_offsets(product), piece_.count, 0};
        job.steps = divide_up(depth, kernels.step_depth);
        job.panels = memory_ + cuts_.decoded;
        job.panel_count = tiles;
        job.panel_bytes = periods.count * period_bytes;
        job.sums = {sums + column * int64_t{sizeof(float)}, cuts_.sum_pitch(), begin != 0};
        job.ahead = &nothing_ahead;
        kernels.multiply(job);
      }
    }
  }

  void store(point& origin, buffer* sums) const {
    constexpr int bytes[max_products] = {sizeof(float), sizeof(float), sizeof(float)};
    const loop lanes{made_.product->column, columns_.count};
    if (made_.selector == nullptr) {
      const loop_nest columns{{{lanes.index, cuts_.columns}}, 1};
      return contraction::evaluate_block(evaluator_, *made_.epilogue, origin, {columns, columns_},
                                         {cuts_.row_loops, {piece_.begin % cuts_.rows, piece_.count}}, sums,
                                         bytes, made_.formats.size());
    }
    for (int64_t row = 0; row < piece_.count; ++row) {
      origin = items_.point_of(piece_.begin + row);
      origin.at[lanes.index] = columns_.begin;
      evaluator_.sweep(*made_.epilogue, {origin.at, lanes}, sums);
      for (int product = 0; product < made_.formats.size(); ++product)
        sums[product].data = static_cast<const char*>(sums[product].data) + cuts_.sum_pitch();
    }
  }

  const recipe& made_;
  const geometry& cuts_;
  const item_list& items_;
  const call& context_;
  sweeper& evaluator_;
  char* memory_;
  interval piece_;
  interval columns_;
};

[[gnu::noinline]] inline void run(const recipe& made, const stage&, const call& context, launcher threads) {
  if (context.script != nullptr) context.script->abandon();
  const geometry cuts(made, context, threads.workers);
  threads.workers = cuts.workers;
  char* const scratch = reinterpret_cast<char*>(context.scratch);
  const sweeper_room room(least(context.room_bytes, tuning::block_sweeper_bytes), made.needs, false);
  // Calls `work(task, evaluator, memory)` for each task.
  const auto share = [&](const launcher& team, int64_t tasks, const auto& start, const auto& work) {
    team.share(tasks, [&](task_queue::reader& queue, int worker) {
      sweeper evaluator(context, room, LAMINA_ON_STACK(std::byte, room.bytes()));
      char* const memory = scratch + cuts.shared.bytes + worker * cuts.own.bytes;
      start(evaluator, memory);
      for (int64_t task = 0; queue.next(task);) work(task, evaluator, memory);
    });
  };
  const auto start_plainly = [](sweeper&, char*) {};
  const auto start_with_tables = [&](sweeper& evaluator, char* memory) {
    for (int product = 0; product < made.formats.size() && cuts.depth != 0; ++product)
      fill_tables(made.formats[product], context, evaluator,
                  reinterpret_cast<table_entries*>(memory + cuts.formats[product].tables));
  };

  item_list items(made, cuts, scratch);
  if (made.selector != nullptr)
    share({}, 1, start_plainly, [&](int64_t, sweeper& evaluator, char*) { items.sort_by_choice(evaluator); });
  const int64_t blocks = divide_up(cuts.columns, cuts.block_columns);
  for (int64_t begin = 0; begin < cuts.items; begin += cuts.band_items) {
    items.band = {begin, least(cuts.band_items, cuts.items - begin)};
    const auto cycles = static_cast<double>(items.band.count * (cuts.formats[0].left_pitch + 32));
    constexpr int64_t together = 8;
    share(threads.for_cycles(cycles), divide_up(items.band.count, together), start_plainly,
          [&](int64_t task, sweeper& evaluator, char* memory) {
            for (int64_t place = task * together; place < least((task + 1) * together, items.band.count);
                 ++place)
              items.make_ready(place, context, evaluator, memory);
          });
    share(threads, items.cut_pieces() * blocks, start_with_tables,
          [&](int64_t task, sweeper& evaluator, char* memory) {
            const int64_t first = task % blocks * cuts.block_columns;
            block_task(made, cuts, items, context, evaluator, memory,
                       items.array<interval>(cuts.pieces)[task / blocks],
                       {first, least(cuts.block_columns, cuts.columns - first)})
                .run();
          });
  }
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::blocks
