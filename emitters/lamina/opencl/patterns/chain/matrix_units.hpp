#pragma once

// A chain of 16-bit floats on NVIDIA's matrix units, by mma.sync. A tile's values are loaded while its keys
// are multiplied, and the next tile's keys while its values are.

#include <vector>

#include <lamina/opencl/tiles/chain/infinite_values.hpp>
#include <lamina/opencl/tiles/chain/warp_scores.hpp>

namespace lamina::opencl::detail {

// From the values of a tile that are not finite. It may go on to the next tile.
LAMINA_COLD inline void guard_masked_rows(const chain_group& group, const counter& first_key,
                                          const shared_tile& values, const variable& found_at,
                                          const warp_scores& scores, const running_state& sums) {
  kernel_printer& out = group.out;
  if (group.chain.online.found()) {
    clear_infinite_values(group, values, found_at, first_key);
  } else {
    out.line("if ({}) {} = {};", has_infinite_values(group, values), found_at, first_key);
  }
  out.barrier();
  const scope found = out.when("{} == {}", found_at, first_key);
  if (group.chain.online.found()) return add_infinite_values(group, first_key, sums);
  multiply_key_by_key(group, first_key, scores.values, sums);
  out.line("continue;");
}

LAMINA_COLD inline void print_chain_in_warps(kernel_printer& out, const stage& step,
                                             const chain_variant& variant) {
  out.describe(format("Each group takes {} rows through {}, {} at a time, on the matrix units.",
                      variant.tile_rows(), variant.split ? "a part of the keys" : "the keys",
                      variant.tile_keys()));
  const chain_group group(out, step, variant);
  const std::vector<shared_tile> keys = shared_tiles(group, factors_of_scores(variant, factor_role::keys));
  const shared_tile values(group, {factor_role::values});
  const bool has_mask = step.chain.has_mask();
  const variable found_at =
      has_mask ? out.declare_local({out.position_type(), "tile_with_infinities", {}}) : variable{};
  if (has_mask) out.line("if ({} == 0) {} = -1;", group.item, found_at);
  out.blank();
  const std::vector<array_variable> queries = load_queries(group);
  const row_terms of_rows(group);
  out.blank();
  const running_results results(group, {});
  tile_mask mask(group);
  const variable next_key = out.declare(out.position_type(), "next_key", -1);
  out.blank();
  {
    const counter first_key = mask.each_tile();
    mask.skip_if_empty(first_key);
    {
      const scope unexpected = out.when("{} != {}", first_key, next_key);
      await_copies(out);
      for (const shared_tile& each : keys) each.start_load(first_key);
    }
    await_tiles(out);
    values.start_load(first_key);
    out.blank();
    const warp_scores scores(group, first_key.text);
    scores.multiply(queries, keys);
    await_tiles(out);
    out.line("{} = {} + {};", next_key, first_key, variant.tile_keys());
    {
      const scope more = out.when("{} < {}", next_key, group.end_key);
      for (const shared_tile& each : keys) each.start_load(next_key);
    }
    out.blank();
    step.chain.online.found() ? scores.weigh_online(mask.is_full, results)
                              : scores.weigh(mask.is_full, of_rows);
    out.blank();
    if (has_mask) {
      const scope partial = out.when("!{}", mask.is_full);
      guard_masked_rows(group, first_key, values, found_at, scores, results.sums);
    }
    scores.multiply(values, results.sums);
    results.carry();
  }
  await_copies(out);
  out.blank();
  results.finish();
  variant.split ? results.save_part() : results.store();
  out.finish();
}

}  // namespace lamina::opencl::detail
