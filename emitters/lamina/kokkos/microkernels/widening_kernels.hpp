// Kernels whose right factor is 16-bit floats, read where they lie or from packed panels, and widened in
// registers. The sums have the bits that they would have from a copy in float.
#pragma once

#include <cstdint>

#include <lamina/kokkos/microkernels/kernel_set.hpp>
#include <lamina/kokkos/simd/memory.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// The job's `depth_bytes` are those of floats. Precondition: the left rows are filled up with zeros to a
// whole vector.
template <class Storage, int Rows, int Columns>
void widening_dots(const dot_job& job) {
  using floats = lane_descriptor<float>;
  const int64_t depth = job.depth_bytes / int64_t{sizeof(float)}, whole = depth & -simd::lanes;
  // Several rows go through few columns at once, too few to keep memory busy, so the next are fetched
  // meanwhile.
  [[maybe_unused]] const int64_t ahead = Columns * (job.column_offsets[1] - job.column_offsets[0]);
  for (int64_t first_column = 0; first_column < job.columns; first_column += Columns) {
    const Storage* columns[Columns];
#pragma GCC unroll 8
    for (int c = 0; c < Columns; ++c)
      columns[c] = reinterpret_cast<const Storage*>(job.right + job.column_offsets[first_column + c]);
    for (int64_t first_row = 0; first_row < job.left.count; first_row += Rows) {
      const float* rows[Rows];
#pragma GCC unroll 4
      for (int row = 0; row < Rows; ++row)
        rows[row] = reinterpret_cast<const float*>(job.left.base + job.left.offsets[first_row + row]);
      simd::f32 totals[Rows][Columns] = {};
      for (int64_t step = 0; step < whole; step += simd::lanes) {
        simd::f32 left[Rows];
#pragma GCC unroll 4
        for (int row = 0; row < Rows; ++row) left[row] = simd::load(rows[row] + step);
#pragma GCC unroll 8
        for (int c = 0; c < Columns; ++c) {
          if constexpr (Rows > 1) __builtin_prefetch(pointer_to(address_of(columns[c] + step) + ahead), 0, 2);
          const simd::f32 right = simd::load(columns[c] + step);
#pragma GCC unroll 4
          for (int row = 0; row < Rows; ++row)
            totals[row][c] = floats::multiply_add(left[row], right, totals[row][c]);
        }
      }
      simd::f32 results[Rows][Columns];
#pragma GCC unroll 4
      for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 8
        for (int c = 0; c < Columns; ++c) results[row][c] = totals[row][c];
      }
#pragma GCC unroll 1
      for (int cell = 0; cell < Rows * Columns; ++cell) {
        const int64_t row = first_row + cell / Columns, column = first_column + cell % Columns;
        simd::f32 total = results[cell / Columns][cell % Columns];
        if (whole != depth) {
          const auto* const left = reinterpret_cast<const float*>(job.left.base + job.left.offsets[row]);
          const auto* const right = reinterpret_cast<const Storage*>(job.right + job.column_offsets[column]);
          total = floats::multiply_add(simd::load(left + whole),
                                       simd::load(right + whole, static_cast<int>(depth - whole)), total);
        }
        float& target = reinterpret_cast<float*>(job.sums.base + row * job.sums.row_bytes)[column];
        const float result = kernels_of<floats>::add_lanes(total);
        target = job.sums.accumulate ? target + result : result;
      }
    }
  }
}

// Its panels are those of floats, with each element in half the bytes.
template <class Storage>
struct widening_descriptor : lane_descriptor<float> {
  static constexpr int panel_vector_bytes = simd::register_bytes / 2;
  LAMINA_INLINE static vector read_panel(const char* source) {
    return simd::load(reinterpret_cast<const Storage*>(source));
  }
};

// Precondition: `count` is whole vectors.
template <class From, class To>
void convert_panels(const char* source, char* target, int64_t count) {
  for (int64_t at = 0; at < count; at += simd::lanes)
    simd::store(reinterpret_cast<To*>(target) + at, simd::load(reinterpret_cast<const From*>(source) + at));
}

struct widening_kernels {
  static constexpr int element_bytes = 2;

  kernel_set::dot_kernel single_row_dots;
  kernel_set::dot_kernel dots;
  const kernel_set* on_panels;
  void (*widen)(const char* source, char* target, int64_t count);
  void (*narrow)(const char* source, char* target, int64_t count);
};

template <class Storage>
inline constexpr widening_kernels widening_kernels_for{
    &widening_dots<Storage, 1, most_dot_columns>,
    &widening_dots<Storage, 4, lane_descriptor<float>::tile_vectors>,
    &kernels_for<widening_descriptor<Storage>, false>, &convert_panels<Storage, float>,
    &convert_panels<float, Storage>};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
