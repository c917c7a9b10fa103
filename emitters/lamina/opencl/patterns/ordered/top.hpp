#pragma once

// The top pattern: the positions of each line's greatest values, in order.

#include <cstdint>

#include <lamina/opencl/target/constants.hpp>
#include <lamina/opencl/tiles/ranked_runs.hpp>

namespace lamina::opencl::detail {

struct top_variant {
  nest_shape lines;
  int merges = 0;
  int group_size = 1;
  int wide = 0;
};

inline void choose_top(const stage_call& call, stage_launch& launch) {
  const stage& step = call.step;
  const node& values = call.layer_plan.code.nodes[step.stores[0].value];
  const index_set lines = step.outer & ~only(step.ordered.rank);
  const std::int64_t length = call.bound.extents[step.ordered.index];
  const top_variant variant{
      shape_of(call, sweep_loops(call, lines, values.symbol), launch), ranked_runs::merges_for(length),
      group_size_for(call.target, constants::ordered_group), call.needs_wide_addresses() ? 1 : 0};
  ranked_runs::launch(launch, call.bound.points(lines), length, call.bound.extents[step.ordered.rank],
                      values.result, variant.group_size, false);
  launch.variant.store(variant);
}

LAMINA_COLD inline void print_top(program_printer& file, const stage& step, const variant_key& key) {
  const auto variant = key.load<top_variant>();
  const detail::store& output = step.stores[0];
  print_ranking(file, file.code().nodes[output.value].result, variant.merges, variant.group_size,
                variant.wide != 0, [&](kernel_printer& out, ranked_runs& runs, int level) {
                  if (level == 0 || level == variant.merges)
                    locate(out, variant.lines, step.outer & ~only(step.ordered.rank), runs.line, 1);
                  runs.find_rank([&](const piece& position) {
                    out.set_index(step.ordered.index, position);
                    return out.value(output.value);
                  });
                  if (level < variant.merges) return runs.pass_on();
                  out.set_index(step.ordered.rank, runs.rank);
                  out.assign(out.element(output.target), runs.position);
                });
}

}  // namespace lamina::opencl::detail
