#pragma once

// The tiled form: while a work-group multiplies one step of the depth from local memory, it loads the next.

#include <lamina/opencl/tiles/product/local_tiles.hpp>

namespace lamina::opencl::detail {

LAMINA_COLD inline void sum_in_steps(product_printer& out, const local_tiles& tiles,
                                     const group_shares& shares, const item_block& block,
                                     const sum_tile& sums) {
  const variable steps = shares.group.count_steps();
  {
    const scope apart = out.block();
    const variable first = out.constant(type::i32, "next", 0);
    tiles.store(load_step(out, shares, first), shares, first);
  }
  const counter next =
      out.loop_over("next", "{1} {0} = 1; {0} <= {2}; ++{0}", c_type(out.position_type()), steps);
  const step_runs coming = load_step(out, shares, next);
  {
    const counter word = tiles.each_word(shares.group, next);
    const word_tile left = tiles.load(0, block, next, word, sums);
    const word_tile right = tiles.load(1, block, next, word, sums);
    multiply(out, sums, left, right);
  }
  out.blank();
  tiles.store(coming, shares, next);
}

LAMINA_COLD inline void print_tiled_form(product_printer& out) {
  const tile_shape& shape = out.shape();
  out.describe(format("Each work-group sums {} x {} outputs, and each work-item {} x {} of them.", shape.rows,
                      shape.columns, shape.item_rows, shape.item_columns));
  const local_tiles tiles(out);
  const group_tile group(out);
  const item_block block(out, group);
  const group_shares shares(out, group);
  const array_list results =
      sum_products(out, group.slice(), group.in_outputs(block.cells),
                   [&](const sum_tile& sums) { sum_in_steps(out, tiles, shares, block, sums); });
  group.store(results, block.cells, local_tiles::address());
}

}  // namespace lamina::opencl::detail
