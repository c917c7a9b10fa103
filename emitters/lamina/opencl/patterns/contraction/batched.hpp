#pragma once

// The batched form: a work-group copies the factors of several small products into local memory, and a few
// work-items multiply each pair of matrices.

#include <algorithm>
#include <bit>
#include <cstdint>

#include <lamina/opencl/patterns/contraction/direct.hpp>
#include <lamina/opencl/patterns/contraction/problem.hpp>
#include <lamina/opencl/target/launch.hpp>
#include <lamina/opencl/target/loop_limit.hpp>
#include <lamina/opencl/tiles/product/batch_tile.hpp>

namespace lamina::opencl::detail {

// Precondition: the stage is a contraction.
inline bool is_batch_of_small_products(const stage_call& call) {
  const contraction_pattern& product = call.step.contraction;
  if (product.batch == 0 || product.fold != none || call.bound.points(product.batch) < 2) return false;
  const std::int64_t rows = call.bound.points(product.rows), columns = call.bound.points(product.columns);
  const std::int64_t depth = call.bound.points(product.depth);
  return std::min(rows, columns) >= 2 && std::max({rows, columns, depth}) <= constants::most_batched_lines &&
         depth > 0 && rows * columns <= constants::most_batched_outputs;
}

inline bool suits_batched_form(const stage_call& call) {
  const device& target = call.target;
  if (target.is_cpu || caps_loops(target) || target.max_group_size < constants::batched_group ||
      !is_batch_of_small_products(call) || interleaves_small_products(call.step, call.bound))
    return false;
  return contraction_problem(call).sum_type != type::none;
}

// Whether the access reads one aligned stretch of memory, a whole matrix after another.
inline bool lies_densely(const stage_call& call, int access_id, index_set lines, const index_order& batch) {
  const contraction_pattern& product = call.step.contraction;
  const access& place = call.layer_plan.code.accesses[access_id];
  if (!is_plain(place) || place.indices != (product.batch | lines | product.depth) ||
      call.alignment(access_id, place.indices) < chunk_bytes)
    return false;
  std::int64_t size = 1;
  for (const index_order& order : {order_by(call, access_id, lines | product.depth), batch}) {
    for (int level = order.size() - 1; level >= 0; --level) {
      const std::int64_t extent = call.bound.extents[order[level]];
      if (extent > 1 && call.bound.accesses[access_id].strides[order[level]] != size) return false;
      size *= extent;
    }
  }
  return true;
}

// Neighbouring work-items take neighbouring columns, so a narrow tile has the longest stores. Only larger
// products need a wider one, to keep their loads from local memory ahead of global memory.
inline tile_shape batched_shape(const contraction_problem& problem, bool swapped) {
  const std::int64_t rows = problem.side(0, swapped).lines, columns = problem.side(1, swapped).lines;
  const std::int16_t item_rows = rows <= 2 ? 2 : (rows <= 4 || (rows > 8 && rows <= 12) ? 4 : 8);
  const bool is_wide = columns > (problem.packing == word_packing::single ? 16 : 12) &&
                       problem.products == 1 && size_of(problem.sum_type) == 4;
  const std::int16_t item_columns = is_wide ? 4 : (columns > 8 ? 2 : 1);
  const auto group_size = static_cast<std::int16_t>(constants::batched_group);
  return {contraction_form::batched, item_rows, item_columns, item_rows, item_columns, 0, 0, 1, group_size};
}

// Precondition: suits_batched_form.
inline void choose_batched(const stage_call& call, const contraction_problem& problem, stage_launch& launch) {
  const program& code = call.layer_plan.code;
  const int output = call.step.stores[0].target;
  contraction_variant variant{};
  variant.swapped = problem.output_along_rows;
  tile_shape& shape = variant.shape = batched_shape(problem, variant.swapped);
  variant.packing = word_packing::single;
  variant.run = 1;
  variant.wide = call.needs_wide_addresses();
  variant.depth = problem.depth_order;
  variant.batch = order_by(call, output, call.step.contraction.batch);

  std::int64_t matrices =
      shape.group_size / (divide_up(problem.side(0, variant.swapped).lines, shape.rows) *
                          divide_up(problem.side(1, variant.swapped).lines, shape.columns));
  matrices = std::min<std::int64_t>(matrices, most_gaps(shape));
  shape.step_words = constants::batched_chunks;
  const bool has_room = 2 * copied_chunks(shape) * chunk_bytes <= call.target.local_memory_bytes;
  const std::int64_t most_bytes = std::int64_t{shape.step_words} * shape.group_size * chunk_bytes;
  // A group's matrices start on a chunk if they are a multiple of `unit`.
  std::int64_t unit = 1, largest_bytes = 0;
  for (const int position : {0, 1}) {
    const problem_side& side = problem.side(position, variant.swapped);
    const auto slot = static_cast<std::size_t>(position);
    variant.lines[slot] = order_by(call, output, side.indices);
    if (!has_room || side.leader == none || !lies_densely(call, side.leader, side.indices, variant.batch))
      continue;
    const int element_bytes = size_of(element_of(code, side.leader));
    const std::int64_t size = side.lines * problem.depth, bytes = size * element_bytes;
    const std::int64_t own_unit =
        std::max(unit, chunk_bytes / std::min<std::int64_t>(bytes & -bytes, chunk_bytes));
    if (own_unit > std::min(matrices, most_bytes / bytes)) continue;
    unit = own_unit;
    matrices = std::min(matrices, most_bytes / bytes) / unit * unit;
    largest_bytes = std::max(largest_bytes, bytes);
    variant.aligned.insert(side.leader);
    variant.along_depth[slot] = call.bound.accesses[side.leader].strides[variant.run_index()] == 1;
    // A gap of a chunk after each matrix keeps neighbouring ones in different banks.
    const bool has_gaps = bytes % (2 * chunk_bytes) == 0;
    launch.numbers[pitch_slot + slot] = size + (has_gaps ? chunk_bytes / element_bytes : 0);
    launch.numbers[gap_period_slot + slot] = has_gaps ? bytes / chunk_bytes : most_bytes;
  }
  shape.step_words = static_cast<std::int16_t>(std::bit_ceil(
      static_cast<unsigned>(divide_up(matrices * largest_bytes, shape.group_size * chunk_bytes))));
  launch.numbers[matrices_slot] = matrices;
  launch.groups[0] = {divide_up(problem.batches, matrices), 1, 1};
  launch.variant.store(variant);
}

LAMINA_COLD inline void print_batched_form(product_printer& out) {
  out.describe(format("Each work-group takes several products, and each work-item {} x {} outputs of one.",
                      out.shape().rows, out.shape().columns));
  const batch_tile tile(out);
  const sum_layout& layout = tile.layout();
  const array_list results = sum_products(out, tile.slice(), layout, [&](const sum_tile& sums) {
    const run_tile left(out, tile.slice(), 0, out.operands(0), layout.lines[0], layout.line_of[0]);
    const run_tile right(out, tile.slice(), 1, out.operands(1), layout.lines[1], layout.line_of[1]);
    sum_in_nested_loops(out, sums, left, right);
  });
  tile.store(results);
}

}  // namespace lamina::opencl::detail
