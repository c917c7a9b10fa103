#pragma once

// Whether a call decodes its weights in registers, and in which shape. This runs on every launch.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <numeric>

#include <lamina/opencl/patterns/blocks/pipelined.hpp>
#include <lamina/opencl/patterns/blocks/sorting.hpp>
#include <lamina/opencl/tiles/blocks/stream_tile.hpp>

namespace lamina::opencl::detail {

class block_rules {
 public:
  block_rules(const stage_call& call, const block_product& product)
      : call_(call),
        code_(call.layer_plan.code),
        product_(product),
        depth_(call.bound.points(product.depth.all())),
        columns_(call.bound.extents[product.column]),
        choices_(choices_to_sort_by(call, product)),
        row_indices_(
            product.rows &
            ~(product.selector == none || choices_ != 0 ? 0 : code_.nodes[product.selector].indices)),
        rows_(call.bound.points(row_indices_)) {}

  // False if the general forms should take the call.
  bool choose(stage_launch& launch) const {
    if (call_.target.is_cpu || caps_loops(call_.target) || depth_ == 0 || !product_.fits(call_.bound))
      return false;
    const std::int64_t sharing = rows_ / greatest(choices_, 1);
    const bool has_units = has_matrix_units(call_.target) &&
                           encoding_of(code_, call_.step.contraction.products[0]) == product_encoding::halves;
    const bool has_many_rows = has_units && sharing > 2 * std::int64_t{constants::most_block_rows};
    if (has_many_rows && choices_ == 0 && can_decode() && choose_pipeline(contraction_problem(call_), launch))
      return true;
    if (!can_decode() || has_many_rows)
      return choices_ != 0 && choose_sorted_tiles(call_, product_, choices_, launch);
    // The activations of long periods may leave no room for many rows.
    for (auto rows = std::bit_ceil(static_cast<std::uint64_t>(least(sharing, constants::most_block_rows)));
         rows > 0; rows /= 2) {
      if (choose_streaming(static_cast<std::int16_t>(rows), launch)) return true;
    }
    return false;
  }

 private:
  [[nodiscard]] bool can_decode() const {
    bool decodes = false;
    for (const block_format& own : product_.formats) {
      if (depth_ % own.layout.period != 0) return false;
      for (const block_stream& each : own.layout.streams)
        decodes = decodes || is_integer(element_of(code_, each.access));
    }
    return decodes && depth_ <= constants::deepest_block_sum && columns_ >= constants::fewest_block_columns;
  }

  // The most bytes that a load can bring, of a part that has so many; 0 if the line is not dense.
  [[nodiscard]] int unit_of(const block_stream& stream, const stream_layout& layout, int part_bytes) const {
    const tensor_argument& view = *call_.argument_of(stream.access);
    if (stream.advance != stream.elements) return 0;
    const std::int64_t elements = depth_ / layout.period * stream.advance;
    const bool has_dense_blocks = stream.span == 1 || (view.strides[stream.inner_axis] == 1 &&
                                                       view.extents[stream.inner_axis] >= stream.span);
    if (!has_dense_blocks || (view.strides[stream.axis] != stream.span && view.extents[stream.axis] > 1) ||
        stream.first + elements > view.extents[stream.axis] * stream.span)
      return 0;
    std::int64_t moves = stream.first | elements;
    for (int axis = 0; axis < code_.accesses[stream.access].rank; ++axis)
      moves |= !stream.follows(axis) && view.extents[axis] > 1 ? view.strides[axis] : 0;
    return 1 << std::countr_zero(static_cast<std::uint64_t>(view.address | moves * stream.element_bytes |
                                                            part_bytes | chunk_bytes));
  }

  bool choose_pipeline(const contraction_problem& problem, stage_launch& launch) const {
    const int step_values = pipelined_shapes[0].shape.step_words * static_cast<int>(word_packing::halves);
    const int side = has(call_.step.contraction.rows, product_.column) ? 0 : 1;
    if (call_.step.contraction.lines(side) != only(product_.column) || product_.depth.outer != none ||
        depth_ % step_values != 0 || problem.packing != word_packing::halves ||
        problem.sides[static_cast<std::size_t>(side)].factors != problem.products)
      return false;
    decoded_operands decoded{side, {}};
    for (std::size_t pair = 0; const block_format& own : product_.formats) {
      const stream_layout& layout = own.layout;
      if (!layout.tables.empty() || (layout.period % step_values != 0 && step_values % layout.period != 0))
        return false;
      for (std::size_t number = 0; const block_stream& each : layout.streams)
        decoded.units[pair][number++] = static_cast<std::int16_t>(
            unit_of(each, layout, window_bytes(each, pipelined_window_periods(own, step_values))));
      ++pair;
    }
    const pipeline_rules rules(call_, problem, decoded);
    const auto candidates = rules.candidates();
    if (!candidates.empty()) rules.fill(candidates[0], launch);
    return !candidates.empty();
  }

  [[nodiscard]] int local_bytes(const block_variant& variant) const {
    int bytes = 4 * variant.group_rows * variant.group_size();
    for (int product = 0; const block_format& own : product_.formats) {
      const int groups = variant.step_periods(product) * own.groups();
      bytes +=
          variant.group_rows * (chunk_bytes * variant.lanes * variant.lane_chunks(product, own) + 4 * groups);
      for (int number = 0; const block_stream& each : own.layout.streams)
        bytes += variant.unit(product, number++) == 0
                     ? 0
                     : 4 * variant.columns * variant.tile_words(product, each);
      for (const int load : own.layout.tables) bytes += 4 * table_length(code_, load);
      ++product;
    }
    return bytes;
  }

  // Float unless matrix units can take all the products.
  [[nodiscard]] type pair_type() const {
    const type storage = call_.step.contraction.products[0].left.storage;
    for (int number = 0; const product& each : call_.step.contraction.products) {
      if (encoding_of(code_, each) != product_encoding::halves || each.left.storage != storage ||
          product_.formats[number++].byte_activations != none)
        return type::f32;
    }
    return has_matrix_units(call_.target) ? storage : type::f32;
  }

  // Each lane takes about `lane_bytes` of a column in a step.
  void shape_steps(block_variant& variant, int lane_bytes) const {
    variant.is_ragged = 0;
    for (int product = 0; const block_format& own : product_.formats) {
      const stream_layout& layout = own.layout;
      const std::int64_t periods = depth_ / layout.period;
      int period_bytes = 0;
      bool has_odd_stream = false;
      for (const block_stream& each : layout.streams) {
        period_bytes += each.advance * each.element_bytes;
        has_odd_stream = has_odd_stream || (each.advance != 0 && each.bytes() % 4 != 0);
      }
      step_shape& shape = variant.steps[static_cast<std::size_t>(product)];
      const bool takes_pairs =
          has_odd_stream && layout.period <= 2 * long_group && periods % 2 == 0 && periods > variant.lanes;
      shape.window_periods = takes_pairs ? 2 : 1;
      const std::int64_t enough = divide_up(periods, std::int64_t{variant.lanes} * shape.window_periods);
      const auto wanted = static_cast<std::uint64_t>(
          std::clamp(lane_bytes / (period_bytes * shape.window_periods), 1, constants::most_block_turns));
      shape.turns = static_cast<std::int16_t>(
          std::min(std::bit_floor(wanted), std::bit_ceil(static_cast<std::uint64_t>(enough))));
      if (variant.uses_units() && periods % (std::int64_t{4} * shape.turns * shape.window_periods) != 0)
        variant.is_ragged = 1;
      for (std::size_t number = 0; const block_stream& each : layout.streams)
        shape.units[number++] =
            static_cast<std::int16_t>(unit_of(each, layout, variant.step_periods(product) * each.bytes()));
      ++product;
    }
  }

  bool choose_streaming(std::int16_t group_rows, stage_launch& launch) const {
    block_variant variant{};
    variant.rows = order_by(call_, call_.step.stores[0].target, row_indices_);
    variant.batch = order_by(call_, none, call_.step.outer & ~row_indices_ & ~only(product_.column));
    variant.group_rows = group_rows;
    variant.pair_type = group_rows > 1 ? pair_type() : type::f32;
    variant.wide = call_.needs_wide_addresses() ? 1 : 0;
    variant.sorts = choices_ != 0 ? 1 : 0;
    const std::int64_t others =
        call_.bound.points(call_.step.outer & ~row_indices_ & ~only(product_.column)) *
        divide_up(rows_, variant.group_rows);
    const int room = std::min(call_.target.local_memory_bytes, constants::block_local_bytes);
    // Narrower groups are more, and share a column's depth among more lanes.
    int columns = constants::widest_block_group;
    while (columns > constants::fewest_block_columns &&
           others * divide_up(columns_, columns) < 2 * std::int64_t{call_.target.compute_units})
      columns /= 2;
    const auto periods = static_cast<std::uint64_t>(depth_ / product_.formats[0].layout.period);
    const int lanes = static_cast<int>(std::min(
        std::bit_ceil(periods), std::uint64_t{constants::block_group} / static_cast<std::uint64_t>(columns)));
    variant.lanes = static_cast<std::int16_t>(std::max(lanes, constants::most_block_rows));
    for (; columns >= constants::fewest_block_columns; columns /= 2) {
      variant.columns = static_cast<std::int16_t>(columns);
      for (int lane_bytes = constants::lane_block_bytes;
           lane_bytes >= 16 && variant.group_size() <= call_.target.max_group_size; lane_bytes /= 2) {
        shape_steps(variant, lane_bytes);
        if (local_bytes(variant) > room) continue;
        launch.variant.store(variant);
        const std::int64_t tiles = choices_ != 0 ? fill_sorting(launch, rows_, choices_, group_rows) : others;
        launch.groups[choices_ != 0 ? 1 : 0] = {tiles * divide_up(columns_, columns), 1, 1};
        return true;
      }
      variant.lanes = static_cast<std::int16_t>(std::max(variant.lanes / 2, constants::most_block_rows));
    }
    return false;
  }

  const stage_call& call_;
  const program& code_;
  const block_product& product_;
  std::int64_t depth_;
  std::int64_t columns_;
  std::int64_t choices_;   // 0 unless the rows are sorted
  index_set row_indices_;  // that share their weights, or will
  std::int64_t rows_;
};

}  // namespace lamina::opencl::detail
