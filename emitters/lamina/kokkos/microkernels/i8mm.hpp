// Arm's matrix instruction for bytes, which multiplies two rows by two columns over two steps.
#pragma once

#include <cstdint>

#include <lamina/kokkos/microkernels/jobs.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction::i8mm {

inline constexpr int row_pairs = 3;

template <bool LeftIsSigned>
struct kernel {
  using u32 = simd::u32;

  // Each operand has two steps of one line and then of another. The sums are a 2x2 matrix, row by row.
  LAMINA_INLINE static u32 multiply_add(u32 left, u32 right, u32 sums) {
    if constexpr (LeftIsSigned) {
      asm("smmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(left), "w"(right));
    } else {
      asm("usmmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(left), "w"(right));
    }
    return sums;
  }

  // `Steps` is an unsigned type as wide as the one or two steps that are taken.
  template <class Steps, int Vectors>
  LAMINA_INLINE static void take_steps(const char* const (&rows)[2 * row_pairs], int64_t offset,
                                       const char* right, u32 (&totals)[row_pairs][2 * Vectors]) {
    u32 left[row_pairs];
#pragma GCC unroll 3
    for (int pair = 0; pair < row_pairs; ++pair) {
      left[pair] = simd::reinterpret<u32>(simd::native<std::uint64_t>{
          simd::read<Steps>(rows[2 * pair] + offset), simd::read<Steps>(rows[2 * pair + 1] + offset)});
    }
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      const auto first = simd::read<u32>(right + v * simd::register_bytes);
      const u32 second =
          sizeof(Steps) == 8 ? simd::read<u32>(right + (Vectors + v) * simd::register_bytes) : u32{};
      const u32 low = simd::shuffle(first, second, [](int i) { return i / 2 + i % 2 * 4; });
      const u32 high = simd::shuffle(first, second, [](int i) { return i / 2 + i % 2 * 4 + 2; });
#pragma GCC unroll 3
      for (int pair = 0; pair < row_pairs; ++pair) {
        totals[pair][2 * v] = multiply_add(left[pair], low, totals[pair][2 * v]);
        totals[pair][2 * v + 1] = multiply_add(left[pair], high, totals[pair][2 * v + 1]);
      }
    }
  }

  template <int Vectors>
  static void multiply_tile(const tile_job& job, int64_t first_row, int64_t panel, const char* right) {
    const char* rows[2 * row_pairs];
#pragma GCC unroll 6
    for (int row = 0; row < 2 * row_pairs; ++row)
      rows[row] = job.left.base + job.left.offsets[first_row + row];
    job.ahead->take_turn();
    u32 totals[row_pairs][2 * Vectors] = {};
    int64_t step = 0;
    for (; step + 2 <= job.steps; step += 2, right += 2 * Vectors * simd::register_bytes)
      take_steps<std::uint64_t, Vectors>(rows, 4 * step, right, totals);
    if (step < job.steps) take_steps<std::uint32_t, Vectors>(rows, 4 * step, right, totals);

    const sum_block sums = job.sums;
    char* target = sums.base + first_row * sums.row_bytes + panel * most_tile_vectors * simd::register_bytes;
    const auto deliver = [&](char* place, u32 total) {
      simd::write(place, sums.accumulate ? total + simd::read<u32>(place) : total);
    };
#pragma GCC unroll 3
    for (int pair = 0; pair < row_pairs; ++pair, target += 2 * sums.row_bytes) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) {
        const u32 low = totals[pair][2 * v], high = totals[pair][2 * v + 1];
        char* const place = target + v * simd::register_bytes;
        deliver(place, simd::shuffle(low, high, [](int i) { return i % 2 + i / 2 * 4; }));
        deliver(place + sums.row_bytes,
                simd::shuffle(low, high, [](int i) { return i % 2 + i / 2 * 4 + 2; }));
      }
    }
  }

  static void run(const tile_job& job) {
    constexpr decltype(&multiply_tile<1>) narrow[] = {&multiply_tile<1>, &multiply_tile<2>,
                                                      &multiply_tile<3>};
    for (int64_t first = 0; first < job.left.count; first += 2 * row_pairs) {
      for (int64_t panel = 0; panel < job.panel_count; ++panel)
        multiply_tile<most_tile_vectors>(job, first, panel, job.panels + panel * job.panel_bytes);
      if (job.narrow_vectors != 0)
        narrow[job.narrow_vectors - 1](job, first, job.panel_count, job.narrow_panel);
    }
  }
};

template <class = void>
inline constexpr matrix_unit unit{.name = "i8mm",
                                  .is_usable = [] { return true; },
                                  .tile_rows = 2 * row_pairs,
                                  .tile_steps = 2,
                                  .fewest_rows = 5,
                                  .fewest_steps = 2,
                                  .loads_whole_tiles = false,
                                  .tiles = &kernel<false>::run,
                                  .tiles_of_signed_bytes = &kernel<true>::run};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction::i8mm
