#pragma once

// The sums of a few rows by weights that are rounded to 16 bits, in NVIDIA's matrix units. A warp has eight
// columns, with four lanes each. The units add along the depth in any order, so each lane gives them its own
// windows, beside the same positions of the row that has its column's number.

#include <string>

#include <lamina/opencl/tiles/blocks/activation_tile.hpp>
#include <lamina/opencl/tiles/product/ptx.hpp>

namespace lamina::opencl::detail {

// `sums` has four. A lane whose `exists` fails adds zeros, as all of a warp must run the instruction.
LAMINA_COLD inline void add_in_units(const block_group& group, const weight_group& weights,
                                     const activation_tile& activations, const std::string& place,
                                     const std::string& exists, const array_variable& sums, int values) {
  kernel_printer& out = group.out;
  const type storage = group.variant.pair_type;
  const array_variable right = weights.as_pairs(storage);
  const array_variable left =
      activations.load(format("{} % {}", group.column, group.variant.group_rows), place);
  const std::string product = warp_product_function(
      out.file(), instruction_for(product_unit::warp, word_packing::halves), storage, storage);
  if (!exists.empty()) {
    const counter pair = out.repeat("pair", values / 2);
    out.line("if (!{}) {} = {} = 0;", exists, left.at(pair), right.at(pair));
  }
  const counter slab = out.repeat("slab", values / 4);
  out.line(
      "{0}(&{1}[0], &{1}[2], (uint4)({2}[2 * {4}], 0, {2}[2 * {4} + 1], 0),\n    (uint2)({3}[2 * {4}], {3}[2 "
      "* {4} + 1]));",
      product, sums, left, right, slab);
}

// Into rows x teams of four lanes x columns.
LAMINA_COLD inline void share_unit_sums(const block_group& group, const array_variable& sums,
                                        const array_variable& shared) {
  kernel_printer& out = group.out;
  const std::string row = format("{} % 8", group.column);
  const scope has_row = out.when("{} < {}", row, group.variant.group_rows);
  const counter each = out.repeat("each", 2);
  out.assign(shared.at(row, format("{} / 4", group.lane),
                       format("{} / 8 * 8 + {} % 4 * 2 + {}", group.column, group.lane, each)),
             sums.at(each));
}

}  // namespace lamina::opencl::detail
