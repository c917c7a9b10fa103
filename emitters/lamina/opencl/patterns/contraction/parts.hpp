#pragma once

// The kernel that follows a split one, in any form.

#include <cstddef>
#include <string>

#include <lamina/opencl/tiles/product/outputs.hpp>

namespace lamina::opencl::detail {

// `part_sum` gives each part's sum from its number.
LAMINA_COLD inline std::string add_up_parts(product_printer& out, std::size_t pair, const variable& parts,
                                            const position_map& part_sum) {
  if (!out.variant().many_parts) {
    const variable total = out.declare(out.sum_type(), numbered("total", pair), 0);
    out.unroll_on_gpu(8);
    out.line("for ({0} {1} = 0; {1} < {2}; ++{1}) {3} += {4};", c_type(out.position_type()), "part", parts,
             total, part_sum("part"));
    return total.text;
  }
  const accumulator total(out, reducer::of(out.code(), out.product_at(pair).sum), true);
  {
    const counter part = out.count(out.position_type(), "part", parts);
    total.add(0, {part_sum(part)});
    total.carry(format("({} + 1)", part));
  }
  total.finish();
  return total.result(0);
}

LAMINA_COLD inline void print_sum_of_parts(product_printer& out) {
  const contraction_variant& variant = out.variant();
  out.describe("Adds up the parts of the depth, always in the same order, and stores the outputs.");
  const product_sizes sizes(out);
  const auto& [rows, columns] = sizes.lines;
  const bool batched = sizes.batches.exists();
  const variable outputs =
      out.define("outputs", batched ? "{2} * {0} * {1}" : "{0} * {1}", rows, columns, sizes.batches);
  const variable output = out.define("output", dialect::item_in_grid);
  out.line("if ({} >= {}) return;", output, outputs);

  cell_results totals;
  for (std::size_t pair = 0; pair < out.products(); ++pair) {
    const std::string place = format("{} * {} + {}", position_map::argument, outputs, output);
    totals.push_back(add_up_parts(out, pair, sizes.parts, {partial_sums(out, pair).at(place)}));
  }
  if (batched) place_indices(out, variant.batch, out.define("batch", "{} / {} / {}", output, columns, rows));
  place_indices(out, variant.lines_of(0), out.define(line_name(0), "{} / {} % {}", output, columns, rows));
  place_indices(out, variant.lines_of(1), out.define(line_name(1), "{} % {}", output, columns));
  store_epilogue(out, totals);
}

}  // namespace lamina::opencl::detail
