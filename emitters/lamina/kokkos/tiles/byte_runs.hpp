// The memory of a strided box, as equally spaced runs of bytes that a prefetcher can go through.
#pragma once

#include <cstdint>

#include <lamina/kokkos/evaluator/call.hpp>
#include <lamina/kokkos/microkernels/prefetch.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

struct strided_side {
  std::int64_t step;  // in bytes
  std::int64_t count;
};

using strided_box = fixed_vector<strided_side, max_indices>;

struct byte_runs {
  std::int64_t offset = 0;  // from the box's first element
  std::int64_t bytes = 1;
  std::int64_t spacing = 0;
  std::int64_t count = 0;

  void aim(contraction::prefetcher& fetcher, address first, std::int64_t turns) const {
    fetcher.aim(static_cast<std::uintptr_t>(first + offset), bytes, spacing, count, turns);
  }
};

// Along a side that two levels cannot cover, it takes the last step, which earlier boxes are least likely to
// have read.
[[gnu::noinline]] inline byte_runs runs_covering(strided_box box) {
  byte_runs runs{.count = 1};
  while (!box.empty()) {
    strided_side* nearest = box.begin();
    for (strided_side& each : box)
      nearest = magnitude(each.step) < magnitude(nearest->step) ? &each : nearest;
    const std::int64_t step = magnitude(nearest->step), more = nearest->count - 1;
    runs.offset += least(nearest->step * more, 0);
    *nearest = box.pop_back();
    if (more == 0 || step <= runs.bytes + cache_line_bytes) {
      runs.bytes += step * more;
    } else if (runs.count == 1) {
      runs.spacing = step;
      runs.count += more;
    } else if (step % runs.spacing == 0 && step <= runs.spacing * runs.count) {
      runs.count += step / runs.spacing * more;
    } else {
      runs.offset += step * more;
    }
  }
  return runs;
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
