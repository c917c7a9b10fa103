// The machine's limits, as routes that are timed in the same rounds as the workloads they bound.
#include <benchmark/benchmark.h>
#include <omp.h>

#include <lamina/kokkos/microkernels/instructions.hpp>

#include "workload.hpp"

namespace bench {
namespace {

namespace engine = lamina::detail::cpu::contraction;

using small_bytes = engine::byte_descriptor::for_small_bytes;
using fastest_bytes = std::conditional_t<std::is_void_v<small_bytes>, engine::byte_descriptor, small_bytes>;

// Less work than this is not worth waking a thread for, so its limit is that of one thread.
constexpr int64_t least_threaded_work = 1 << 17;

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
        left = lamina::detail::simd::native_fence(left);  // Or the products would be computed once.
        sum = Descriptor::multiply_add(left, right, sum);
      }
    }
    vector total = {};
#pragma GCC unroll 12
    for (const vector& sum : sums) total += sum;
    benchmark::DoNotOptimize(total);
  };
  return {name, "", [=, steps = multiply_adds / per_step] {
            if (multiply_adds < least_threaded_work) return take_steps(steps);
            // The cores of a shared machine differ in speed.
            const int64_t parts = std::min<int64_t>(steps / 2000 + 1, 32 * int64_t{omp_get_max_threads()});
#pragma omp parallel for schedule(dynamic)
            for (int64_t part = 0; part < parts; ++part) take_steps(steps / parts);
          }};
}

// The C library's copy bypasses the cache at large sizes, and a loop does not. Either can be the faster.
routes copies(int64_t bytes) {
  const int64_t count = bytes / 2 / static_cast<int64_t>(sizeof(float));
  const auto from = std::make_shared<buffer<float>>(count, 1.0f), to = std::make_shared<buffer<float>>(count);
  const auto in_parts = [=](auto copy) {
    return [=] {
#pragma omp parallel if (bytes >= least_threaded_work)
      {
        const int64_t begin = count * omp_get_thread_num() / omp_get_num_threads();
        const int64_t end = count * (omp_get_thread_num() + 1) / omp_get_num_threads();
        copy(from->data() + begin, end - begin, to->data() + begin);
      }
    };
  };
  const auto by_library = [](const float* source, int64_t size, float* target) {
    std::memcpy(target, source, size * sizeof(float));
  };
  const auto by_loop = [](const float* source, int64_t size, float* target) {
#pragma omp simd
    for (int64_t i = 0; i < size; ++i) target[i] = -source[i];
  };
  return {{"copy", "memcpy", in_parts(by_library)}, {"copy", "loop", in_parts(by_loop)}};
}

}  // namespace

routes limit_routes(const demand& needs) {
  switch (needs.kind) {
    case limit::fma: return {peak<engine::lane_descriptor<float>>("FMA peak", needs.amount)};
    case limit::integer_dot: return {peak<fastest_bytes>("int8 peak", needs.amount)};
    case limit::copy: break;
  }
  return copies(needs.amount);
}

}  // namespace bench
