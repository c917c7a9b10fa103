// The machine's limits, as routes that are timed in the same rounds as the workloads they bound.
#include <benchmark/benchmark.h>
#include <omp.h>

#include <lamina/kokkos/microkernels/instructions.hpp>
#include <lamina/kokkos/simd/primitives.hpp>

#include "workload.hpp"

namespace bench {
namespace {

namespace engine = lamina::detail::cpu::contraction;
namespace simd = lamina::detail::simd;

using small_bytes = engine::byte_descriptor::for_small_bytes;
using fastest_bytes = std::conditional_t<std::is_void_v<small_bytes>, engine::byte_descriptor, small_bytes>;

// Less work than this is not worth waking a thread for, so its limit is that of one thread.
constexpr int64_t least_threaded_work = 1 << 17;

// Shares so many steps of a loop among the threads.
template <class Loop>
route shared_steps(const std::string& name, int64_t multiply_adds, int64_t per_step, Loop take_steps) {
  return {name, "", [=, steps = multiply_adds / per_step] {
            if (multiply_adds < least_threaded_work) return take_steps(steps);
            // The cores of a shared machine differ in speed.
            const int64_t parts = std::min<int64_t>(steps / 2000 + 1, 32 * int64_t{omp_get_max_threads()});
#pragma omp parallel for schedule(dynamic)
            for (int64_t part = 0; part < parts; ++part) take_steps(steps / parts);
          }};
}

// The multiply-add of the contraction kernels, on registers alone.
template <class Descriptor>
route peak(const std::string& name, int64_t multiply_adds) {
  using vector = typename Descriptor::vector;
  constexpr int chains = 12;
  constexpr int64_t per_step = chains * Descriptor::lanes * Descriptor::group;
  const auto take_steps = [](int64_t steps) {
    vector sums[chains] = {}, left = {}, right = {};
    for (; steps > 0; --steps) {
#pragma GCC unroll 12
      for (vector& sum : sums) {
        left = simd::native_fence(left);  // Or the products would be computed once.
        sum = Descriptor::multiply_add(left, right, sum);
      }
    }
    vector total = {};
#pragma GCC unroll 12
    for (const vector& sum : sums) total += sum;
    benchmark::DoNotOptimize(total);
  };
  return shared_steps(name, multiply_adds, per_step, take_steps);
}

route integer_peak(const std::string& name, int64_t multiply_adds) {
#if defined(LAMINA_SIMD_AMX)
  using namespace engine::amx;
  using bytes = kernel<left_factors::unsigned_bytes>;
  const auto take_steps = [](int64_t steps) {
    configure(int64_t{2} * tile_rows);
    for (; steps > 0; --steps) {
      bytes::multiply_add<sums_00, left_0, right_0>();
      bytes::multiply_add<sums_11, left_1, right_1>();
    }
    release();
  };
  if (is_permitted())
    return shared_steps(name, multiply_adds, tile_row_bytes * 2 * tile_rows * simd::lanes, take_steps);
#endif
  return peak<fastest_bytes>(name, multiply_adds);
}

enum class stores { none, cached, streamed };

// Each thread's share of the memory is cut into `Runs`, which it walks side by side. A step adds up a
// register from each of `Sources` tensors, and stores the sum.
template <stores Stores, int Sources, int Runs>
void move_share(const std::uint8_t* from, std::uint8_t* to, int64_t tensor_bytes) {
  constexpr int64_t step = simd::register_bytes;
  // An odd number of cache lines, so that the runs do not compete for the same sets.
  const int64_t run = (tensor_bytes / omp_get_num_threads() / Runs / 64 | 1) * 64;
  const int64_t begin = omp_get_thread_num() * Runs * run;
  const int64_t between_sources = omp_get_num_threads() * Runs * run;
  simd::bytes seen{};
  for (int64_t at = begin; at < begin + run; at += step) {
#pragma GCC unroll 8
    for (int64_t part = 0; part < Runs; ++part) {
      auto sum = simd::read<simd::bytes>(from + at + part * run);
      if constexpr (Sources == 2) sum += simd::read<simd::bytes>(from + at + part * run + between_sources);
      if constexpr (Stores == stores::none) seen |= sum;
      if constexpr (Stores == stores::cached) simd::write(to + at + part * run, simd::native_fence(sum));
      if constexpr (Stores == stores::streamed) simd::stream(to + at + part * run, sum);
    }
  }
  if constexpr (Stores == stores::streamed) simd::finish_streaming();
  benchmark::DoNotOptimize(seen);
}

// Reads and writes as many bytes as the workload does. Which way is the fastest depends on the machine and
// the size.
template <int Sources>
routes memory_routes(const demand& needs) {
  const bool writes = needs.bytes_written != 0;
  const int64_t tensor_bytes = writes ? needs.bytes_written : needs.amount;
  constexpr int most_runs = 8;
  const int64_t room = tensor_bytes + int64_t{64} * most_runs * omp_get_max_threads();
  const auto from = std::make_shared<buffer<std::uint8_t>>(Sources * room, 1);
  const auto to = std::make_shared<buffer<std::uint8_t>>(writes ? room : 0);
  const auto by = [&](const char* method,
                      void (*move)(const std::uint8_t*, std::uint8_t*, int64_t)) -> route {
    return {writes ? "copy" : "read", method, [=] {
#pragma omp parallel if (needs.amount >= least_threaded_work)
              move(from->data(), to->data(), tensor_bytes);
            }};
  };
  using enum stores;
  if (!writes) {
    return {by("one run", move_share<none, 1, 1>), by("four runs", move_share<none, 1, 4>),
            by("eight runs", move_share<none, 1, most_runs>)};
  }
  return {by("one run", move_share<cached, Sources, 1>), by("four runs", move_share<cached, Sources, 4>),
          by("one run, streamed", move_share<streamed, Sources, 1>),
          by("four runs, streamed", move_share<streamed, Sources, 4>)};
}

}  // namespace

routes limit_routes(const demand& needs) {
  switch (needs.kind) {
    case limit::fma: return {peak<engine::lane_descriptor<float>>("FMA peak", needs.amount)};
    case limit::integer_dot: return {integer_peak("int8 peak", needs.amount)};
    case limit::memory: break;
  }
  return needs.amount == 3 * needs.bytes_written ? memory_routes<2>(needs) : memory_routes<1>(needs);
}

}  // namespace bench
