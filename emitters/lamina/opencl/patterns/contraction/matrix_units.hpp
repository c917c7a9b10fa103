#pragma once

// The forms for NVIDIA's matrix units, which multiply one step of the depth while the next few are loaded.

#include <lamina/opencl/tiles/product/group_products.hpp>
#include <lamina/opencl/tiles/product/warp_tile.hpp>

namespace lamina::opencl::detail {

// By mma.sync.
LAMINA_COLD inline void sum_in_warps(product_printer& out, const tile_ring& ring, const group_shares& shares,
                                     const warp_tile& warp, const sum_tile& sums) {
  const variable steps = shares.group.count_steps();
  ring.load_first_steps(shares, steps);
  const counter step = out.count(out.position_type(), "step", steps);
  const variable next = out.define("next", "{} + {}", step, ring.ahead());
  ring.await_step();
  ring.load(shares, next, steps);

  const ring_buffer buffer = ring.buffer_of(step);
  const counter slab = warp.each_slab();
  const fragment_tile left = warp.load(0, buffer, slab, sums);
  const fragment_tile right = warp.load(1, buffer, slab, sums);
  warp.multiply(sums, left, right);
}

// By wgmma.
LAMINA_COLD inline void sum_in_warp_groups(product_printer& out, const tile_ring& ring,
                                           const group_shares& shares, const warp_tile& warp,
                                           const sum_tile& sums) {
  const variable steps = shares.group.count_steps();
  ring.load_first_steps(shares, steps);
  {
    const counter step = out.count(out.position_type(), "step", steps);
    const variable next = out.define("next", "{} + {}", step, ring.ahead());
    ring.await_step();
    // Copies are quick to start, and should start early. Evaluation is slow, and hides behind the products.
    if (ring.only_copies()) ring.load(shares, next, steps);
    start_group_products(out, sums, ring.buffer_of(step), warp.warp());
    if (!ring.only_copies()) ring.load(shares, next, steps);
    await_group_products(out, ring.overlapping());
  }
  await_group_sums(out, sums);
}

LAMINA_COLD inline void print_matrix_form(product_printer& out, product_unit unit) {
  const tile_shape& shape = out.shape();
  const bool by_groups = unit == product_unit::warp_group;
  out.describe(format(
      "Each work-group sums {} x {} outputs on the matrix units, and each {} {} x {} of them.", shape.rows,
      shape.columns, by_groups ? "four warps" : "warp", shape.item_rows, shape.item_columns));
  const product_instruction& instruction = instruction_for(unit, out.variant().packing);
  const tile_ring ring(out, instruction);
  const group_tile group(out);
  const warp_tile warp(out, group, instruction);
  const group_shares shares(out, group);
  const array_list results =
      sum_products(out, group.slice(), group.in_outputs(warp.cells()), [&](const sum_tile& sums) {
        (by_groups ? sum_in_warp_groups : sum_in_warps)(out, ring, shares, warp, sums);
      });
  group.store(results, warp.cells(), ring.address());
}

}  // namespace lamina::opencl::detail
