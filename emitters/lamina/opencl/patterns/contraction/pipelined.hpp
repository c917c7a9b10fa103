#pragma once

// The pipelined form, for Hopper. A group stays on its compute unit and takes tile after tile. One work-item
// has the copy engine fill a ring of buffers, and so loads the next tile while the others store this one.

#include <lamina/opencl/patterns/contraction/pipeline_rules.hpp>
#include <lamina/opencl/tiles/product/group_products.hpp>
#include <lamina/opencl/tiles/product/tensor_maps.hpp>
#include <lamina/opencl/tiles/product/warp_stores.hpp>

namespace lamina::opencl::detail {

// What the loading and the multiplying work-items have in common.
struct pipeline {
  product_printer& out;
  // The work-items that multiply. The loading ones follow them.
  int multipliers;
  array_variable ring;
  array_variable exchange;
  variable item;
  ring_signals signals;
  boxed_tiles tiles;

  LAMINA_COLD pipeline(product_printer& printer, int exchanged)
      : out(printer),
        multipliers(out.shape().group_size - warp_group_size),
        ring(reserve_ring_in_ptx(out, out.staged_bytes() + exchanged + ring_signals::bytes_for(out.shape()))),
        exchange(out.local_pointer(type::u8, "exchange", "{} + {}", ring, out.staged_bytes())),
        item(out.constant(type::u32, "item", dialect::item_in_group)),
        signals(out, format("{} + {}", exchange, exchanged), item, multipliers / warp_size),
        tiles(out) {}
};

// Returns the work-item's place among those that load.
LAMINA_COLD inline variable start_loading(pipeline& shared) {
  share_out_registers(shared.out, shared.out.shape().group_size, true);
  return shared.out.constant(type::u32, "loader", "{} - {}", shared.item, shared.multipliers);
}

// One work-item starts all copies, so a division of scalars in each step would set the pace.
LAMINA_COLD inline void hoist_subscripts(product_printer& out) {
  for (const int each : out.step().accesses) {
    const access& place = out.code().accesses[each];
    for (int axis = 0; axis < place.rank && (place.indices & out.step().contraction.depth) != 0; ++axis) {
      if (place.axes[axis].kind == subscript_kind::affine) out.hoist(place.axes[axis].value);
    }
  }
}

LAMINA_COLD inline void load_in_pipeline(pipeline& shared, const variable& turn) {
  product_printer& out = shared.out;
  const variable loader = start_loading(shared);
  // No sums are exchanged before the first copies have arrived.
  const tensor_maps maps(out, shared.exchange, loader);
  out.line("if ({} != 0) return;", loader);
  maps.acquire();
  hoist_subscripts(out);

  const counter tile = shared.tiles.each_tile();
  shared.tiles.place_boxes(tile);
  const counter step = shared.tiles.each_step(turn);
  shared.tiles.place_step(step);
  const array_variable signal = shared.signals.await_vacant(turn);
  shared.signals.expect_copies(signal);
  maps.start_copies(shared.tiles, ring_buffer(out, shared.ring, turn), signal);
}

LAMINA_COLD inline void multiply_in_pipeline(pipeline& shared, const variable& turn) {
  product_printer& out = shared.out;
  share_out_registers(out, out.shape().group_size, false);
  const auto [lane, warp] = out.coordinates("lane", format("{} % {}", shared.item, warp_size), "warp",
                                            format("{} / {}", shared.item, warp_size));
  const warp_stores stores(out, shared.tiles, shared.exchange, warp, lane);
  const sum_layout layout{.lines = {2, out.shape().columns / 4}, .line_of = {}};

  const counter tile = shared.tiles.each_tile();
  const sum_tile sums(out, shared.tiles.slice(), layout);
  {
    const counter step = shared.tiles.each_step(turn);
    shared.signals.await_full(turn);
    start_group_products(out, sums, ring_buffer(out, shared.ring, turn), warp);
    await_group_products(out, 1);
    shared.signals.release_previous(
        turn, format("{} == 0 && {} > {}", lane, step, shared.tiles.slice().depth_begin));
  }
  out.line("// The last products are still running.");
  shared.tiles.place_boxes(tile);
  shared.tiles.pin_boxes();
  stores.prefetch();
  await_group_sums(out, sums);
  shared.signals.release_previous(turn, format("{} == 0", lane));
  out.blank();
  stores.store(sums);
}

// `load` prints what the last four warps do, as load_in_pipeline does.
template <class Load>
LAMINA_COLD void print_pipelined_form(product_printer& out, const Load& load) {
  const tile_shape& shape = out.shape();
  out.describe(format(
      "Each work-group sums {} x {} outputs at a time on the matrix units. Its last four warps only load.",
      shape.rows, shape.columns));
  pipeline shared(out, exchange_bytes(shape, static_cast<int>(out.products()), out.variant().pipeline.strip));
  out.describe("It is faster with the directive .minnctapersm 1 beside its .reqntid.");
  const variable turn = out.declare(type::u32, "turn", 0);
  out.blank();
  const scope role = out.when("{} >= {}", shared.item, shared.multipliers);
  load(shared, turn);
  role.otherwise();
  multiply_in_pipeline(shared, turn);
}

}  // namespace lamina::opencl::detail
