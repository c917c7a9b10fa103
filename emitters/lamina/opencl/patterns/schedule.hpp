#pragma once

// From a call to a variant of each stage. Nothing here needs a device or OpenCL's headers.

#include <vector>

#include <lamina/opencl/patterns/contraction/contraction.hpp>
#include <lamina/opencl/patterns/map.hpp>
#include <lamina/opencl/patterns/row/row.hpp>

namespace lamina::opencl::detail {

struct scheduled_stage {
  // The pattern whose kernels run it, which is the stage's own unless that has none for the call.
  pattern kind = pattern::map;
  stage_launch launch;
};

using schedule = std::vector<scheduled_stage>;

// The rules that choose variants divide by these two.
LAMINA_COLD inline void check_description(const program& code, const device& target) {
  if (target.max_group_size >= 1 && target.compute_units >= 1) return;
  throw error(
      format("{}: the device \"{}\" has max_group_size {} and compute_units {}; both must be at least 1",
             code.name, target.name, target.max_group_size, target.compute_units));
}

// Allocates nothing once `stages` has its size.
inline void choose_variants(const plan& planned, const arguments& given, const binding& bound,
                            const device& target, const tuning& tuned, schedule& stages) {
  stages.clear();
  for (const stage& step : planned.stages) {
    scheduled_stage& chosen = stages.emplace_back();
    if (bound.points(step.outer) == 0) continue;
    const stage_call call{planned, step, bound, target, tuned, given};
    if (step.kind == pattern::contraction) choose_contraction(call, chosen.launch);
    if (step.kind == pattern::row && step.row.indices != 0) choose_row(call, chosen.launch);
    if (!chosen.launch.variant.empty()) {
      chosen.kind = step.kind;
    } else {
      choose_map(call, chosen.launch);
    }
  }
}

}  // namespace lamina::opencl::detail
