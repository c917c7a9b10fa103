// The inner loop of a vector times a matrix that is contiguous along its columns, and is read where it lies.
#pragma once

#include <cstdint>

#include <lamina/kokkos/microkernels/jobs.hpp>
#include <lamina/kokkos/simd/memory.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// So many lines of the matrix are read side by side.
inline constexpr int streamed_lines = 8;

// Steps are in bytes.
struct stream_job {
  address left;
  int64_t left_step;
  address right;
  int64_t right_step;
  int64_t steps;  // at most streamed_lines
  int64_t columns;
  char* sums;  // whole vectors, which are added to
};

template <class Storage>
class stream_kernel {
 public:
  static void run(const stream_job& job) {
    if (job.steps == streamed_lines) return add_lines<streamed_lines>(job, 0);
    for (int64_t step = 0; step < job.steps; ++step) add_lines<1>(job, step);
  }

 private:
  using vector = simd::computed<Storage>;
  using sum = simd::element<vector>;

  template <int Lines>
  static void add_lines(const stream_job& job, int64_t first) {
    const int64_t step = job.right_step, whole = job.columns & -simd::lanes;
    const address right = job.right + first * step;
    sum* const sums = reinterpret_cast<sum*>(job.sums);
    vector left[Lines];
#pragma GCC unroll 8
    for (int line = 0; line < Lines; ++line)
      left[line] = simd::splat(simd::read<sum>(pointer_to(job.left + (first + line) * job.left_step)));
    for (int64_t column = 0; column < whole; column += simd::lanes) {
      vector total{};
#pragma GCC unroll 8
      for (int line = 0; line < Lines; ++line) {
        const address values = right + line * step + column * int64_t{sizeof(Storage)};
        // The lines are too short for the hardware to find the next ones by itself.
        __builtin_prefetch(pointer_to(values + streamed_lines * step), 0, 2);
        total = simd::multiply_add(left[line], simd::load(pointer_to<Storage>(values)), total);
      }
      simd::store(sums + column, simd::load(sums + column) + total);
    }
    if (whole == job.columns) return;
    vector total{};
#pragma GCC unroll 1
    for (int line = 0; line < Lines; ++line) {
      const vector values =
          simd::load(pointer_to<Storage>(right + line * step) + whole, static_cast<int>(job.columns - whole));
      const sum factor = simd::read<sum>(pointer_to(job.left + (first + line) * job.left_step));
      total = simd::multiply_add(simd::splat(factor), values, total);
    }
    simd::store(sums + whole, simd::load(sums + whole) + total);
  }
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
