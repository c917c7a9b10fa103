#pragma once

// Whether a call sorts its rows by the weights that they pick, and in which tiles it then multiplies them.

#include <cstddef>
#include <cstdint>

#include <lamina/opencl/patterns/contraction/choose.hpp>
#include <lamina/opencl/tiles/sorted_rows.hpp>
#include <lamina/plan/blocks.hpp>

namespace lamina::opencl::detail {

// How many matrices there are to pick from, or 0 if too few rows share each to be worth sorting.
inline std::int64_t choices_to_sort_by(const stage_call& call, const block_product& product) {
  if (product.selector == none || call.bound.points(product.batch) != 1) return 0;
  const program& code = call.layer_plan.code;
  if (!includes(product.rows, code.nodes[product.selector].indices)) return 0;
  std::int64_t choices = 0;
  for (const int each : call.step.accesses) {
    for (int axis = 0; axis < code.accesses[each].rank; ++axis) {
      if (code.accesses[each].axes[axis].value == product.selector)
        choices = greatest(choices, call.argument_of(each)->extents[axis]);
    }
  }
  const std::int64_t rows = call.bound.points(product.rows);
  const bool fits = choices <= constants::most_sorted_choices && rows <= INT32_MAX / 2 &&
                    call.target.max_group_size >= constants::sorting_group &&
                    call.target.local_memory_bytes >= 8 * constants::most_sorted_choices;
  return fits && rows >= constants::fewest_sorted_rows * choices ? choices : 0;
}

// The sorting kernel comes first. Returns the number of tiles.
inline std::int64_t fill_sorting(stage_launch& launch, std::int64_t rows, std::int64_t choices,
                                 int tile_rows) {
  const std::int64_t slots = slots_for(rows, choices, tile_rows);
  launch.groups[0] = {1, 1, 1};
  launch.numbers[slots_number] = slots;
  launch.numbers[choices_number] = choices;
  launch.workspace_bytes[slots_workspace] = 4 * slots;
  return slots / tile_rows;
}

// Takes the tiles of a batch of dense layers, each with its share of the rows.
inline bool choose_sorted_tiles(const stage_call& call, const block_product& product, std::int64_t choices,
                                stage_launch& launch) {
  const int side = has(call.step.contraction.columns, product.column) ? 0 : 1;
  stage dense = call.step;
  dense.contraction.batch = product.batch;
  (side == 0 ? dense.contraction.rows : dense.contraction.columns) = product.rows;
  (side == 0 ? dense.contraction.columns : dense.contraction.rows) = only(product.column);
  const stage_call sorted{call.layer_plan, dense,      call.bound,       call.target,
                          call.tuned,      call.given, call.is_canonical};
  contraction_problem problem(sorted, call.layer_plan.code.nodes[product.selector].indices);
  if (!suits_contraction(problem) || problem.folded || problem.depth > longest_float_sum) return false;
  const std::int64_t rows = call.bound.points(product.rows);
  problem.batches = choices;
  problem.sides[static_cast<std::size_t>(side)].lines =
      greatest(divide_up(rows, choices), constants::few_lines_without_runs + 1);
  const shape_rules rules(problem, call.target);
  const tile_shape shape = rules.choose().shape;
  if (shape.form == contraction_form::direct) return false;

  contraction_variant variant = describe_variant(sorted, problem, shape, rules.packing(shape));
  variant.wide = call.needs_wide_addresses();
  variant.selector = product.selector;
  variant.sorted_side = variant.swapped ? 1 - side : side;
  variant.turned[static_cast<std::size_t>(variant.sorted_side)] = false;
  launch.variant.store(variant);
  const std::int64_t tiles = fill_sorting(launch, rows, choices, shape.lines(variant.sorted_side));
  launch.groups[1] = {
      tiles * divide_up(call.bound.extents[product.column], shape.lines(1 - variant.sorted_side)), 1, 1};
  return true;
}

}  // namespace lamina::opencl::detail
