#pragma once

#include <cstdint>

#if __has_include(<unistd.h>)
#include <unistd.h>
#endif

#include <lamina/kokkos/evaluator/call.hpp>
#include <lamina/program/plan.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

inline std::int64_t last_level_cache_bytes() {
#if defined(_SC_LEVEL3_CACHE_SIZE)
  static const std::int64_t reported = sysconf(_SC_LEVEL3_CACHE_SIZE);
  if (reported > 0) return reported;
#endif
  return 32 << 20;
}

// Whether a stage's outputs would be gone from the cache before anything reads them. Writing them past it
// then saves fetching each line only to overwrite it.
[[gnu::noinline]] inline bool outgrows_cache(const stage& step, const call& context) {
  if (context.sizes.points(step.outer | step.row) < 1 << 20) return false;
  double bytes = 0;
  for (const int each : step.accesses) {
    const access& used = context.code.accesses[each];
    if (used.indices != (step.outer | step.row)) continue;
    bytes += static_cast<double>(context.sizes.points(used.indices)) *
             size_of(context.code.tensors[used.tensor].element);
  }
  return bytes > 1.25 * static_cast<double>(last_level_cache_bytes());
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
