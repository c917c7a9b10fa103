#pragma once

// The direct form: each work-item reads its factors straight into registers. It suits products with few rows
// or narrow outputs, whose larger side is read once anyway, and it runs on any device.

#include <string>
#include <vector>

#include <lamina/opencl/target/registers.hpp>
#include <lamina/opencl/tiles/product/multiply.hpp>
#include <lamina/opencl/tiles/product/scales.hpp>
#include <lamina/opencl/tiles/product/team_tile.hpp>

namespace lamina::opencl::detail {

LAMINA_COLD inline void sum_run_by_run(product_printer& out, const team_tile& team, const sum_tile& sums,
                                       const run_tile& left, const run_tile& right) {
  const run_edges edges = out.variant().edges;
  const bool may_unroll =
      limits_registers(out.file().target()) ? edges == run_edges::none : edges != run_edges::masked;
  const bool is_short = may_unroll && out.shape().rows * out.shape().columns <= 8;
  const counter first = team.each_run(is_short ? 4 : 1);
  left.declare();
  right.declare();
  load_runs(out, team.slice(), first, {&left, &right}, true);
  multiply(out, sums, left, right);
}

// Where a run is one value, a loop for each index of the depth saves dividing a flat position.
LAMINA_COLD inline void sum_in_nested_loops(product_printer& out, const sum_tile& sums, const run_tile& left,
                                            const run_tile& right) {
  scope loops;
  for (const int index : out.variant().depth) loops.nest(out.each_position(index));
  for (const run_tile* each : {&left, &right}) {
    each->declare();
    each->load();
  }
  multiply(out, sums, left, right);
}

// Decoding takes as long as loading, so each has to go on during the other.
LAMINA_COLD inline void sum_with_loads_ahead(product_printer& out, const team_tile& team,
                                             const sum_tile& sums, const run_tile& left,
                                             const run_tile& right) {
  const contraction_variant& variant = out.variant();
  const auto fetch_at = [&](const std::string& depth) {
    const scope exists = out.when("{} < {}", depth, team.slice().depth_end);
    place_indices(out, variant.depth, out.define("ahead", depth), variant.run);
    right.fetch_ahead();
  };
  right.declare_ahead();
  fetch_at(team.first_run());
  const counter first = team.each_run(1);
  left.declare();
  right.declare();
  right.take_fetched();
  place_indices(out, variant.depth, first, variant.run);
  left.load();
  fetch_at(format("{} + {}", first, team.run_spacing()));
  right.evaluate_taken();
  multiply(out, sums, left, right);
}

LAMINA_COLD inline void sum_directly(product_printer& out, const team_tile& team, const sum_tile& sums) {
  const contraction_variant& variant = out.variant();
  const sum_layout& layout = team.layout();
  const bool whole_runs = variant.run > 1 && variant.edges == run_edges::none;
  bool decodes = false;
  for (const operand& each : out.operands(1)) decodes = decodes || out.code().nodes[each.id].code != op::load;

  const run_tile left(out, team.slice(), 0, out.operands(0), layout.lines[0], layout.line_of[0]);
  const run_tile right(out, team.slice(), 1, whole_runs ? with_scales_apart(out, 1) : out.operands(1),
                       layout.lines[1], layout.line_of[1]);
  if (variant.run == 1 && layout.depth_lanes == 1 && !variant.split) {
    sum_in_nested_loops(out, sums, left, right);
  } else if (whole_runs && decodes && right.has_loads()) {
    sum_with_loads_ahead(out, team, sums, left, right);
  } else {
    sum_run_by_run(out, team, sums, left, right);
  }
}

LAMINA_COLD inline void print_direct_form(product_printer& out) {
  const tile_shape& shape = out.shape();
  out.describe(format(shape.lanes == 1 ? "Each work-item sums {0} x {1} outputs."
                                       : "Each team of {2} work-items sums {0} x {1} outputs.",
                      shape.rows, shape.columns, shape.lanes));
  const team_tile team(out);
  const array_list results = sum_products(out, team.slice(), team.layout(),
                                          [&](const sum_tile& sums) { sum_directly(out, team, sums); });
  team.store(results);
}

}  // namespace lamina::opencl::detail
