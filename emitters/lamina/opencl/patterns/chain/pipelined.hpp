#pragma once

// Attention in 16-bit floats on Hopper, by wgmma. Four warps find the tiles of keys that the mask leaves, and
// copy them into a ring. Two teams of four multiply, and each works out its weights during the other's products.

#include <lamina/opencl/tiles/chain/infinite_values.hpp>
#include <lamina/opencl/tiles/chain/key_ring.hpp>
#include <lamina/opencl/tiles/chain/warp_scores.hpp>

namespace lamina::opencl::detail {

// Precondition: the values are copied, so that a loader finds its own runs whole after its own copies.
LAMINA_COLD inline void load_keys_in_pipeline(const chain_group& group, const key_ring& ring, const shared_tile& queries) {
  kernel_printer& out = group.out;
  queries.start_load();
  tile_mask mask(group);
  const variable turn = out.declare(type::u32, "turn", 0);
  {
    const counter first_key =
        out.count(out.position_type(), "first_key", group.begin_key, group.end_key, group.variant.tile_keys());
    mask.skip_if_empty(first_key);
    const key_ring::buffer buffer = ring.claim(turn);
    buffer.keys.start_load(first_key);
    buffer.values.start_load(first_key);
    out.line("if ({} == 0) {} = {};", group.loader, buffer.first_key, first_key);
    if (group.chain.has_mask()) {
      out.line("if ({} == 0) {} = {};", group.loader, buffer.is_full, mask.is_full);
      const scope partial = out.when("!{}", mask.is_full);
      await_copies(out);
      clear_infinite_values(group, buffer.values, buffer.infinities_at, first_key);
    }
    ring.hand_over(buffer);
    out.line("++{};", turn);
  }
  const key_ring::buffer after_last = ring.claim(turn);
  out.line("if ({} == 0) {} = -1;", group.loader, after_last.first_key);
  ring.hand_over(after_last);
  await_copies(out);
}

LAMINA_COLD inline void attend_in_pipeline(const chain_group& group, const key_ring& ring, const shared_tile& queries) {
  kernel_printer& out = group.out;
  const bool has_mask = group.chain.has_mask();
  const running_results results(group, {});
  out.blank();
  {
    const counter turn = out.loop_over("turn", "uint {0} = 0;; ++{0}");
    const key_ring::buffer buffer = ring.await_full(turn);
    const variable first_key = out.define("first_key", buffer.first_key);
    out.line("if ({} < 0) break;", first_key);
    const variable is_full = has_mask ? out.constant(type::boolean, "is_full", buffer.is_full) : variable{};
    if (knob("FENCE", 1)) write_hopper_ptx(out, "fence.proxy.async.shared::cta");
    out.blank();
    const warp_scores scores(group, first_key.text);
    scores.multiply_in_groups(queries, buffer.keys);
    out.blank();
    scores.map(is_full);
    results.raise_peaks(scores.values);
    scores.reduce_rows(results);
    out.blank();
    scores.multiply_in_groups(buffer.values, results.sums);
    if (has_mask) add_infinite_values(group, buffer.infinities_at, first_key, results.sums);
    synchronise_warp(out);
    ring.release(buffer);
    results.carry();
  }
  out.blank();
  results.finish();
  group.variant.split ? results.save_part() : results.store();
}

LAMINA_COLD inline void print_pipelined_chain(kernel_printer& out, const stage& step, const chain_variant& variant) {
  out.describe(format("Each group takes {} rows through {}, {} at a time, on the matrix units. Its last four warps only load.",
                      variant.tile_rows(), variant.split ? "a part of the keys" : "the keys", variant.tile_keys()));
  const chain_group group(out, step, variant);
  const key_ring ring(group);
  const shared_tile queries = ring.queries();
  out.describe("It needs the directive .minnctapersm 1 beside its .reqntid.");
  out.blank();
  {
    const scope role = out.when("{} >= {}", group.item, variant.multipliers());
    share_out_registers(out, variant.group_size(), true);
    load_keys_in_pipeline(group, ring, queries);
    role.otherwise();
    share_out_registers(out, variant.group_size(), false);
    attend_in_pipeline(group, ring, queries);
  }
  out.finish();
}

}  // namespace lamina::opencl::detail
