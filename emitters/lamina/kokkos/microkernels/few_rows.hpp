// A chain's two products for so few rows that they would leave most lanes idle. The lanes follow the depth or
// the features instead. Keys and values are read where they lie, and widened in registers.
#pragma once

#include <cstdint>

#include <lamina/kokkos/microkernels/key_kernels.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::chains {

inline constexpr int rows_at_once = 4;

// `lines` has a contiguous line for each key. The panels have `width` lanes, of which the kernels write those
// of the rows and perhaps a few more.
struct few_rows_job {
  address lines;
  int64_t line_step;  // in bytes
  int64_t keys;
  int64_t length;  // of a line
  int64_t lead;    // in bytes: where the lines are that will be wanted next
  int64_t rows;
  int64_t width;
  // For scores, the queries: a row after another, each filled up with zeros to whole vectors, and the rows to
  // a multiple of rows_at_once. For sums, the panel of weights.
  const char* given;
  char* panel;  // a line for each key, or for each feature
};

struct few_rows_kernels {
  void (*scores)(const few_rows_job&);
  void (*sums)(const few_rows_job&);
};

template <class Storage>
class few_rows_loops {
  using vector = simd::computed<Storage>;
  using lane = simd::element<vector>;
  using total = reducer<merge_rule::add, type_of<lane>>;

  template <bool IsWhole>
  LAMINA_INLINE static vector read(const few_rows_job& job, address line, int64_t at) {
    const address place = line + at * int64_t{sizeof(Storage)};
    __builtin_prefetch(pointer_to(place + job.lead), 0, 2);
    if constexpr (IsWhole) return simd::load(pointer_to<Storage>(place));
    return simd::load(pointer_to<Storage>(place), static_cast<int>(job.length - at));
  }

  // A vector's worth of sums is gathered at once, so that they share the work of adding up their lanes.
  template <int Rows>
  static void scores_of(const few_rows_job job, int64_t first_row) {
    constexpr int keys = simd::lanes / Rows;
    const int64_t pitch = whole_vectors(job.length), whole = job.length & -simd::lanes;
    const lane* const queries = reinterpret_cast<const lane*>(job.given) + first_row * pitch;
    for (int64_t first = 0; first < job.keys; first += keys) {
      address lines[keys];
#pragma GCC unroll 16
      for (int key = 0; key < keys; ++key)
        lines[key] = job.lines + least(first + key, job.keys - 1) * job.line_step;
      total totals[simd::lanes] = {};
      for (int64_t at = 0; at < whole; at += simd::lanes)
        add_products<Rows, true>(job, lines, queries, at, totals);
      if (whole != job.length) add_products<Rows, false>(job, lines, queries, whole, totals);
      lane results[simd::lanes];
      simd::store(results, across_lanes_of_each(totals).value);
      for (int64_t key = 0; key < least(keys, job.keys - first); ++key)
        __builtin_memcpy(job.panel + ((first + key) * job.width + first_row) * sizeof(lane),
                         results + key * Rows, Rows * sizeof(lane));
    }
  }

  template <int Rows, bool IsWhole>
  LAMINA_INLINE static void add_products(const few_rows_job& job, const address* lines, const lane* queries,
                                         int64_t at, total* totals) {
    vector own[Rows];
#pragma GCC unroll 4
    for (int row = 0; row < Rows; ++row)
      own[row] = simd::load(queries + row * whole_vectors(job.length) + at);
#pragma GCC unroll 16
    for (int key = 0; key < simd::lanes / Rows; ++key) {
      const vector values = read<IsWhole>(job, lines[key], at);
#pragma GCC unroll 4
      for (int row = 0; row < Rows; ++row)
        totals[key * Rows + row].value = simd::multiply_add(own[row], values, totals[key * Rows + row].value);
    }
  }

  template <int Rows, int Vectors, bool IsWhole = true>
  static void sums_at(const few_rows_job job, int64_t first_row, int64_t first) {
    vector totals[Rows][Vectors] = {};
    const lane* weights = reinterpret_cast<const lane*>(job.given) + first_row;
    for (int64_t key = 0; key < job.keys; ++key, weights += job.width) {
#pragma GCC unroll 8
      for (int each = 0; each < Vectors; ++each) {
        const vector values =
            read<IsWhole>(job, job.lines + key * job.line_step, first + int64_t{each} * simd::lanes);
#pragma GCC unroll 4
        for (int row = 0; row < Rows; ++row)
          totals[row][each] = simd::multiply_add(simd::splat(weights[row]), values, totals[row][each]);
      }
    }
    lane results[Rows][Vectors * simd::lanes];
#pragma GCC unroll 16
    for (int each = 0; each < Rows * Vectors; ++each)
      simd::store(results[each / Vectors] + each % Vectors * simd::lanes,
                  totals[each / Vectors][each % Vectors]);
    lane* target = reinterpret_cast<lane*>(job.panel) + first * job.width + first_row;
    for (int64_t feature = 0; feature < least(int64_t{Vectors} * simd::lanes, job.length - first);
         ++feature, target += job.width) {
#pragma GCC unroll 4
      for (int row = 0; row < Rows; ++row) target[row] = results[row][feature];
    }
  }

  template <int Rows>
  static void sums_of(const few_rows_job& job, int64_t first_row) {
    constexpr int registers = simd::is_wide<vector> ? 2 : 1;
    constexpr int vectors = Rows == 1 ? 4 : simd::register_count / 2 / Rows / registers;
    int64_t first = 0;
    for (; first + int64_t{vectors} * simd::lanes <= job.length; first += int64_t{vectors} * simd::lanes)
      sums_at<Rows, vectors>(job, first_row, first);
    for (; first + simd::lanes <= job.length; first += simd::lanes) sums_at<Rows, 1>(job, first_row, first);
    if (first < job.length) sums_at<Rows, 1, false>(job, first_row, first);
  }

  static void scores(const few_rows_job& job) {
    if (job.rows == 1) return scores_of<1>(job, 0);
    for (int64_t row = 0; row < job.rows; row += rows_at_once) scores_of<rows_at_once>(job, row);
  }

  static void sums(const few_rows_job& job) {
    if (job.rows == 1) return sums_of<1>(job, 0);
    for (int64_t row = 0; row < job.rows; row += rows_at_once) sums_of<rows_at_once>(job, row);
  }

 public:
  static constexpr few_rows_kernels kernels{scores, sums};
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::chains
