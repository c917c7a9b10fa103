#pragma once

// Element-wise stages. A stage of another kind runs this way too where its own pattern has no kernel for the
// call, with its reductions as loops at each point.

#include <cstdint>
#include <string>

#include <lamina/opencl/target/loop_limit.hpp>
#include <lamina/opencl/tiles/sweep/point_tile.hpp>
#include <lamina/opencl/tiles/sweep/whole_groups.hpp>

namespace lamina::opencl::detail {

struct map_variant {
  item_share share;
  nest_shape nest;
  int group_size = 1;
  // The last chunk of the innermost loop has fewer lanes than the others.
  bool ragged = false;
  // Each group first computes the result for all 256 inputs.
  bool table = false;
  bool wide = false;
  bool padding = false;
};

inline void choose_map(const stage_call& call, stage_launch& launch) {
  constexpr std::int64_t table_threshold = 1 << 14;
  const stage& step = call.step;
  const int leader = step.stores[0].target;
  const loop_nest loops = sweep_loops(call, step.outer, leader);
  map_variant variant;
  variant.nest = shape_of(call, loops, launch);
  variant.wide = call.needs_wide_addresses();

  variant.group_size = group_size_for(call.target, call.target.is_cpu ? 64 : 256);
  std::int64_t chunk_count = call.bound.points(step.outer);
  // A CPU's compiler vectorises across work-items by itself.
  if (!call.target.is_cpu && step.kind == pattern::map && !loops.empty()) {
    const loop inner = loops[loops.size() - 1];
    variant.share = choose_vectors(call, inner, leader, false);
    variant.ragged = inner.extent % variant.share.lanes != 0;
    variant.table = step.map.table_input != none && chunk_count >= table_threshold &&
                    variant.group_size >= 64 &&
                    256 * size_of(element_of(call.layer_plan.code, leader)) <= call.target.local_memory_bytes;
    variant.share.chunks = variant.table || variant.share.lanes < 4 ? 4 : 1;
    chunk_count = chunk_count / inner.extent * divide_up(inner.extent, variant.share.lanes);
  }
  // Without reductions, a work-item's loops are short.
  if (caps_loops(call.target) && serial_turns(call, values_of(step.stores), {}) > allowed_turns(call.target))
    launch.exceeds_loop_limit = true;
  if (call.target.is_cpu) {
    variant.share.certain_chunks = 1;
    deal_in_whole_groups(chunk_count, variant.group_size, launch);
  } else {
    launch.groups[0] = {divide_up(chunk_count, std::int64_t{variant.group_size} * variant.share.chunks), 1,
                        1};
  }
  launch.variant.store(variant);
}

LAMINA_COLD inline void print_map_kernel(program_printer& file, const stage& step, const map_variant& variant,
                                         bool is_rest) {
  const item_share& share = variant.share;
  kernel_printer out(file, is_rest ? "rest" : "", is_rest ? 1 : variant.group_size, variant.wide);
  if (share.lanes * share.chunks == 1) {
    out.describe("A work-item for each point.");
  } else {
    out.describe(format("Each work-item takes {} x {} neighbouring points.", share.chunks, share.lanes));
  }
  const variable first =
      out.define("first", is_rest ? item_of_rest(out)
                                  : format("{} * {} + {}", dialect::group_across,
                                           variant.group_size * share.chunks, dialect::item_in_group));
  const variable end = share.certain_chunks < share.chunks
                           ? out.define("end", nest_chunks(out, variant.nest, share.lanes))
                           : variable{};
  point_tile points(out, step, step.outer, variant.nest, share,
                    {first.text, variant.group_size, end, variant.ragged});

  points.load(values_of(step.stores));
  out.blank();
  if (variant.table) {
    const byte_table results(out, step, variant.group_size);
    points.store(step.stores, &results);
  } else {
    points.store(step.stores);
  }
  out.finish();
}

LAMINA_COLD inline void print_map(program_printer& file, const stage& step, const variant_key& key) {
  const auto variant = key.load<map_variant>();
  print_map_kernel(file, step, variant, false);
  if (file.target().is_cpu && variant.group_size > 1) print_map_kernel(file, step, variant, true);
}

}  // namespace lamina::opencl::detail
