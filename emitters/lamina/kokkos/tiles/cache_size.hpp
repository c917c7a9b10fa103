#pragma once

#include <cstdint>

#include <lamina/kokkos/evaluator/call.hpp>
#include <lamina/plan/plan.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// The largest cache that the calling core can use, or 0 if the processor does not say. sysconf will not do:
// on AMD's processors it gives the sum over all dies.
[[gnu::cold]] inline std::int64_t largest_cache_bytes() {
  std::int64_t largest = 0;
#if defined(__x86_64__)
  struct answer {
    std::uint32_t a, b, c, d;
  };
  const auto ask = [](std::uint32_t leaf, std::uint32_t part) {
    answer given{};
    asm("cpuid" : "=a"(given.a), "=b"(given.b), "=c"(given.c), "=d"(given.d) : "a"(leaf), "c"(part));
    return given;
  };
  // Intel and AMD list their caches in one format, under different leaves.
  for (const std::uint32_t leaf : {0x4U, 0x8000001DU}) {
    if (largest != 0 || ask(leaf & 0x80000000U, 0).a < leaf) continue;
    for (std::uint32_t part = 0; part < 8; ++part) {
      const answer cache = ask(leaf, part);
      if ((cache.a & 0x1F) == 0) break;
      const std::int64_t ways = (cache.b >> 22) + 1, partitions = (cache.b >> 12 & 0x3FF) + 1;
      largest = greatest(largest, ways * partitions * ((cache.b & 0xFFF) + 1) * (cache.c + std::int64_t{1}));
    }
  }
#endif
  return largest;
}

// Whether a stage's accesses along all of `indices` take more than so many times the largest cache.
[[gnu::noinline]] inline bool outgrows_cache(const stage& step, const call& context, index_set indices,
                                             double caches) {
  if (context.sizes.points(indices) < 1 << 20) return false;
  static const std::int64_t cache_bytes = largest_cache_bytes();
  double bytes = 0;
  for (const int each : step.accesses) {
    const access& used = context.code.accesses[each];
    if (used.indices != indices) continue;
    bytes += static_cast<double>(context.sizes.points(used.indices)) *
             size_of(context.code.tensors[used.tensor].element);
  }
  return cache_bytes != 0 && bytes > caches * static_cast<double>(cache_bytes);
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
