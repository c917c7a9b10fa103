// Multiplies small unsigned codes by signed bytes, where each side has a scale for every group of the depth.
// A group is summed in integers, exactly, and then scaled.
#pragma once

#include <cstdint>
#include <type_traits>

#include <lamina/analysis/quads.hpp>
#include <lamina/kokkos/microkernels/kernel_set.hpp>
#include <lamina/kokkos/simd/memory.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::blocks {

using contraction::tile_job;
using std::int64_t;

// Weights are taken a panel at a time, with a column in each lane.
inline constexpr int panel_vectors = 2;
inline constexpr int panel_columns = panel_vectors * simd::lanes;

// Its codes have up to `Bits`, and a weight is (code + addend) * scale + offset.
template <int Bits, int Quads, bool HasOffset, class Descriptor = contraction::byte_descriptor>
struct group_kernels {
  // Without an instruction for bytes, x86 adds products in 16 bits. Codes of 8 bits would overflow those, and
  // are taken as two planes of 4.
  using in_pairs = typename Descriptor::for_small_bytes;
  static constexpr int planes = !std::is_void_v<in_pairs> && Bits == 8 ? 2 : 1;
  static constexpr int quads_in_pairs = Bits == 8 || Bits <= 4 ? Quads : 128 >> Bits;
  static constexpr int recentring = Descriptor::left_is_signed && Bits == 8 ? 128 : 0;
  static constexpr int tile_rows = simd::register_count == 32 ? 6 : 4;

  // A group of one row of activations.
  struct record {
    std::uint32_t quads[Quads];
    float scale;
    std::int32_t start;  // what the addend gives
    float scaled_sum;
  };

  // A group of one panel.
  struct decoded {
    simd::u32 codes[planes][Quads][panel_vectors];
    simd::f32 scales[panel_vectors];
    simd::f32 offsets[panel_vectors];
  };

  LAMINA_INLINE static simd::u32 plane_of(simd::u32 codes, int plane) {
    if constexpr (planes == 2) return (plane == 0 ? codes : codes >> 4) & 0x0F0F0F0FU;
    return codes ^ (recentring * 0x01010101U);
  }

  // `codes(plane, quad, vector)` gives the weights.
  template <int Rows, int Vectors, class Codes>
  LAMINA_INLINE static void add_group(const Codes& codes, const simd::f32* scales, const simd::f32* offsets,
                                      const record* const (&rows)[Rows], simd::f32 (&totals)[Rows][Vectors]) {
    simd::u32 sums[Rows][Vectors];
    if constexpr (std::is_void_v<in_pairs>) {
      sum_in_words(codes, rows, sums);
    } else {
      sum_in_pairs(codes, rows, sums);
    }
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 2
      for (int v = 0; v < Vectors; ++v) {
        simd::f32& total = totals[row][v];
        total = simd::multiply_add(simd::convert<float>(simd::as<std::int32_t>(sums[row][v])),
                                   simd::fence(scales[v] * rows[row]->scale), total);
        if constexpr (HasOffset)
          total = simd::multiply_add(offsets[v], simd::splat(rows[row]->scaled_sum), total);
      }
    }
  }

  // On one decoded panel. A step is a group.
  static void tiles(const tile_job& job) {
    for (int64_t first = 0; first < job.left.count; first += tile_rows) {
      const record* rows[tile_rows];
#pragma GCC unroll 8
      for (int row = 0; row < tile_rows; ++row)
        rows[row] = reinterpret_cast<const record*>(job.left.base + job.left.offsets[first + row]);
      simd::f32 totals[tile_rows][panel_vectors] = {};
      add_decoded(job.panels, rows, job.steps, totals);
#pragma GCC unroll 8
      for (int row = 0; row < tile_rows; ++row) {
        char* const target = job.sums.base + (first + row) * job.sums.row_bytes;
#pragma GCC unroll 2
        for (int v = 0; v < panel_vectors; ++v)
          contraction::kernels_of<contraction::lane_descriptor<float>>::deliver(
              target + int64_t{v} * simd::register_bytes, totals[row][v], job.sums.accumulate);
      }
    }
  }

  static void add_row(const char* panel, const char* left, int64_t steps,
                      simd::f32 (&totals)[1][panel_vectors]) {
    const record* rows[] = {reinterpret_cast<const record*>(left)};
    add_decoded(panel, rows, steps, totals);
  }

  // Puts each group's bytes in the order of the weights' quads.
  template <int Spacing>
  static void write_records(const std::int8_t* values, const float* scales, int64_t groups, int addend,
                            char* target) {
    auto* made = reinterpret_cast<record*>(target);
    for (int64_t group = 0; group < groups; ++group, values += sizeof made->quads, ++made) {
      simd::i32 sums{};
#pragma GCC unroll 8
      for (int at = 0; at < 4 * Quads; at += simd::lanes) sums += simd::load(values + at);
      const auto sum = static_cast<std::int32_t>(
          contraction::kernels_of<contraction::lane_descriptor<std::uint32_t>>::add_lanes(
              simd::as<std::uint32_t>(sums)));
      const auto bytes = simd::read<simd::raw<std::int8_t, 16>>(values);
      const auto more = simd::read<simd::raw<std::int8_t, 16>>(values + sizeof made->quads - 16);
      simd::write(made->quads, simd::shuffle<16>(bytes, more, [](int i) {
                    return position_in_quads(Spacing, i / 4, i % 4);
                  }));
      if constexpr (Quads == 8)
        simd::write(made->quads + 4, simd::shuffle<16>(bytes, more, [](int i) {
                      return position_in_quads(Spacing, 4 + i / 4, i % 4);
                    }));
      made->scale = scales[group];
      made->start = (addend + recentring) * sum;
      made->scaled_sum = scales[group] * static_cast<float>(sum);
    }
  }

 private:
  template <int Rows>
  LAMINA_INLINE static void add_decoded(const char* panel, const record* (&rows)[Rows], int64_t steps,
                                        simd::f32 (&totals)[Rows][panel_vectors]) {
    for (const auto *group = reinterpret_cast<const decoded*>(panel), *end = group + steps; group != end;
         ++group) {
      add_group([&](int plane, int quad, int v) { return group->codes[plane][quad][v]; }, group->scales,
                group->offsets, rows, totals);
#pragma GCC unroll 8
      for (int row = 0; row < Rows; ++row) ++rows[row];
    }
  }

  LAMINA_INLINE static simd::u32 start_of(const record* row) {
    return simd::as<std::uint32_t>(simd::splat(row->start));
  }

  template <int Rows, int Vectors, class Codes>
  LAMINA_INLINE static void sum_in_words(const Codes& codes, const record* const (&rows)[Rows],
                                         simd::u32 (&sums)[Rows][Vectors]) {
#pragma GCC unroll 8
    for (int quad = 0; quad < Quads; ++quad) {
#pragma GCC unroll 8
      for (int row = 0; row < Rows; ++row) {
        const simd::u32 bytes = simd::splat(rows[row]->quads[quad]);
#pragma GCC unroll 2
        for (int v = 0; v < Vectors; ++v) {
          if (quad == 0) sums[row][v] = start_of(rows[row]);
          for (int half = 0; half < Descriptor::planes; ++half) {
            sums[row][v] = Descriptor::multiply_add(Descriptor::left_plane(codes(0, quad, v), half),
                                                    Descriptor::right_plane(bytes, half), sums[row][v]);
          }
        }
      }
    }
  }

  template <int Rows, int Vectors, class Codes>
  LAMINA_INLINE static void sum_in_pairs(const Codes& codes, const record* const (&rows)[Rows],
                                         simd::u32 (&sums)[Rows][Vectors]) {
    simd::u32 pairs[Rows][Vectors];
    const record* left[Rows];
#pragma GCC unroll 16
    for (int step = 0; step < planes * Quads; ++step) {
      const int plane = step / Quads, quad = step % Quads;
      simd::u32 weights[Vectors];
#pragma GCC unroll 2
      for (int v = 0; v < Vectors; ++v) weights[v] = simd::fence(codes(plane, quad, v));
#pragma GCC unroll 8
      for (int row = 0; row < Rows; ++row) {
        // The second plane has to read them again: kept from the first, they would be spilled.
        if (quad == 0) left[row] = rows[row];
        if (quad == 0 && planes > 1) asm volatile("" : "+r"(left[row]));
        const simd::u32 bytes = simd::splat(left[row]->quads[quad]);
#pragma GCC unroll 2
        for (int v = 0; v < Vectors; ++v) {
          pairs[row][v] = quad % quads_in_pairs == 0 ? in_pairs::pairs_of(weights[v], bytes)
                                                     : in_pairs::add_pairs(weights[v], bytes, pairs[row][v]);
        }
      }
      if ((quad + 1) % quads_in_pairs != 0) continue;
#pragma GCC unroll 16
      for (int cell = 0; cell < Rows * Vectors; ++cell) {
        simd::u32& sum = sums[cell / Vectors][cell % Vectors];
        sum = in_pairs::widened(pairs[cell / Vectors][cell % Vectors], 1 << 4 * plane,
                                step < quads_in_pairs ? start_of(rows[cell / Vectors]) : sum);
      }
    }
  }
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::blocks
