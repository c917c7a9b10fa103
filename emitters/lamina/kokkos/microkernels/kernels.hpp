// The inner loops of all contractions. They depend on the arithmetic alone, so a file compiles them once
// however many layers it has.
//
// A step is one lane of depth: one factor, or a group of four bytes. A panel holds the right factors of
// up to `tile_vectors` vectors of columns, one step after another.
#pragma once

#include <cstdint>

#include <lamina/kokkos/microkernels/arithmetic.hpp>
#include <lamina/kokkos/microkernels/prefetch.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// A tile of one vector needs more rows than the others to hide the latency of the multiply-add.
inline constexpr int most_tile_rows = 8;
inline constexpr int most_dot_columns = 8;
inline constexpr int dot_rows = 3;
inline constexpr int steps_per_round = 4;  // of the unrolled loop

inline constexpr int panel_overread_bytes = (tile_vectors - 1) * simd::register_bytes;

// Rows of left factors. Offsets are in bytes; the last row's is repeated to fill a whole tile.
struct left_rows {
  const char* base;
  const int64_t* offsets;
  int64_t count;
  int64_t plane_bytes;
};

// Has room for whole tiles, so it may be written past the last row and column.
struct sum_block {
  char* base;
  int64_t row_bytes;
  bool accumulate;
};

struct tile_job {
  left_rows left;
  const std::int32_t* step_offsets;  // from the start of a left row, in bytes
  int64_t steps;
  const char* panels;
  int64_t panel_count;
  int64_t panel_bytes;
  sum_block sums;
  lookahead* ahead;
  // A last panel of fewer vectors, which only the kernel for a single row takes with the others.
  const char* narrow_panel;
  int64_t narrow_vectors;
};

// Both factors are contiguous along the depth.
struct dot_job {
  left_rows left;
  const char* right;
  const int64_t* column_offsets;  // in bytes; the last is repeated to a multiple of most_dot_columns
  int64_t columns;
  int64_t depth_bytes;
  std::uint32_t flip;  // the bits of each lane of right bytes to invert
  sum_block sums;
};

template <class Arithmetic>
struct kernels_of {
  using sum = typename Arithmetic::sum;
  using vector = typename Arithmetic::vector;
  static constexpr int64_t width = simd::register_bytes;

  LAMINA_INLINE static vector repeated(const char* source) { return simd::read<sum>(source) - vector{}; }

  // Each block of steps starts from zero and is then added to the others, which keeps long sums accurate.
  LAMINA_INLINE static void deliver(char* target, vector total, bool accumulate) {
    simd::write(target, accumulate ? total + simd::read<vector>(target) : total);
  }

  template <int Rows, int Vectors>
  LAMINA_INLINE static void take_step(const char* const (&rows)[Rows], int64_t offset, int64_t plane_bytes,
                                      const char* right, vector (&totals)[Rows][Vectors]) {
#pragma GCC unroll 2
    for (int plane = 0; plane < Arithmetic::planes; ++plane) {
      vector columns[Vectors];
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v)
        columns[v] = Arithmetic::plane(simd::read<vector>(right + v * width), plane);
#pragma GCC unroll 8
      for (int row = 0; row < Rows; ++row) {
        const vector left = repeated(rows[row] + offset);
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v) {
          totals[row][v] = Arithmetic::multiply_add(left, columns[v], totals[row][v]);
        }
      }
      offset += plane_bytes;
    }
  }

  // Bytes are always made contiguous first.
  LAMINA_INLINE static int64_t step_offset(const tile_job& job, int64_t step) {
    return Arithmetic::group > 1 ? step * 4 : job.step_offsets[step];
  }

  // `Contiguous` is the main case, and worth unrolling: the steps of a left row follow each other in memory.
  template <int Rows, int Vectors, bool Contiguous = false>
  static void tiles(const tile_job& job) {
    const int64_t steps = job.steps, plane_bytes = job.left.plane_bytes;
    for (int64_t first = 0; first < job.left.count; first += Rows) {
      const char* rows[Rows];
#pragma GCC unroll 8
      for (int row = 0; row < Rows; ++row) rows[row] = job.left.base + job.left.offsets[first + row];
      for (int64_t panel = 0; panel < job.panel_count; ++panel) {
        job.ahead->take_turn();
        vector totals[Rows][Vectors] = {};
        const char* right = job.panels + panel * job.panel_bytes;
        if constexpr (Contiguous) {
          constexpr int64_t size = sizeof(sum), together = steps_per_round;
          const int64_t advance = job.ahead->panel_bytes_per_round;
          std::uintptr_t wanted = advance == 0 ? reinterpret_cast<std::uintptr_t>(right) : job.ahead->panels;
          job.ahead->panels += steps / together * advance;
          int64_t offset = 0;
          for (; offset + together * size <= steps * size; offset += together * size) {
            __builtin_prefetch(reinterpret_cast<const void*>(wanted), 0, 2);
            wanted += advance;
#pragma GCC unroll 4
            for (int step = 0; step < together; ++step, right += Vectors * width) {
              take_step(rows, offset + step * size, plane_bytes, right, totals);
            }
          }
          for (; offset < steps * size; offset += size, right += Vectors * width) {
            take_step(rows, offset, plane_bytes, right, totals);
          }
        } else {
#pragma GCC unroll 2
          for (int64_t step = 0; step < steps; ++step, right += Vectors * width) {
            take_step(rows, step_offset(job, step), plane_bytes, right, totals);
          }
        }
        const sum_block sums = job.sums;
        char* target = sums.base + first * sums.row_bytes + panel * Vectors * width;
#pragma GCC unroll 8
        for (int row = 0; row < Rows; ++row, target += sums.row_bytes) {
#pragma GCC unroll 4
          for (int v = 0; v < Vectors; ++v) deliver(target + v * width, totals[row][v], sums.accumulate);
        }
      }
    }
  }

  // One row goes through four panels at once, far apart. That hides the latency of the multiply-add, and
  // draws over half as much again from memory as one stream does. Each sum takes its steps in the order that
  // a tile does, so a row's bits do not depend on how many rows there are.
  static void single_row_of_panels(const tile_job& job) {
    if constexpr (tile_vectors == 4) {
      if (job.panel_count + (job.narrow_vectors != 0 ? 1 : 0) <= 2) return stream_panels<2>(job);
    }
    stream_panels<4>(job);
  }

  // A narrow panel is read as if it were whole, up to panel_overread_bytes past its end.
  template <int Streams>
  static void stream_panels(const tile_job& job) {
    const int64_t steps = job.steps, plane_bytes = job.left.plane_bytes;
    const int64_t count = job.panel_count + (job.narrow_vectors != 0 ? 1 : 0);
    const int64_t apart = (count + Streams - 1) / Streams;
    const char* const row[1] = {job.left.base + job.left.offsets[0]};
    for (int64_t first = 0; first < apart; ++first) {
      const char* panels[Streams];
      int64_t row_bytes[Streams];
#pragma GCC unroll 4
      for (int stream = 0; stream < Streams; ++stream) {
        const int64_t panel = first + stream * apart < count ? first + stream * apart : first;
        panels[stream] = panel < job.panel_count ? job.panels + panel * job.panel_bytes : job.narrow_panel;
        row_bytes[stream] = (panel < job.panel_count ? tile_vectors : job.narrow_vectors) * width;
      }
      vector totals[Streams][1][tile_vectors] = {};
      for (int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 4
        for (int stream = 0; stream < Streams; ++stream) {
          take_step(row, step_offset(job, step), plane_bytes, panels[stream], totals[stream]);
          panels[stream] += row_bytes[stream];
        }
      }
#pragma GCC unroll 4
      for (int stream = 0; stream < Streams; ++stream) {
        const int64_t panel = first + stream * apart;
#pragma GCC unroll 4
        for (int v = 0; v < tile_vectors; ++v) {
          if (panel >= count || v * width >= row_bytes[stream]) break;
          deliver(job.sums.base + (panel * tile_vectors + v) * width, totals[stream][0][v],
                  job.sums.accumulate);
        }
      }
    }
  }

  template <class Vector>
  LAMINA_INLINE static sum add_lanes(Vector values) {
    if constexpr (sizeof(Vector) == 2 * sizeof(sum)) {
      return values[0] + values[1];
    } else {
      return add_lanes(simd::lower_half(values) + simd::upper_half(values));
    }
  }

  template <int Rows, int Columns>
  LAMINA_INLINE static void dot_step(const dot_job& job, const char* const (&rows)[Rows],
                                     const char* const (&columns)[Columns], int64_t offset,
                                     vector (&totals)[Rows][Columns]) {
#pragma GCC unroll 8
    for (int column = 0; column < Columns; ++column) {
      vector right = simd::read<vector>(columns[column] + offset);
      if constexpr (Arithmetic::group > 1) right ^= job.flip;
#pragma GCC unroll 2
      for (int plane = 0; plane < Arithmetic::planes; ++plane) {
#pragma GCC unroll 3
        for (int row = 0; row < Rows; ++row) {
          const auto left = simd::read<vector>(rows[row] + plane * job.left.plane_bytes + offset);
          totals[row][column] =
              Arithmetic::multiply_add(left, Arithmetic::plane(right, plane), totals[row][column]);
        }
      }
    }
  }

  // Precondition: the left rows are filled up with zeros to a whole vector.
  template <int Rows, int Columns>
  static void dots(const dot_job& job) {
    const int64_t whole_bytes = job.depth_bytes / width * width;
    for (int64_t first_column = 0; first_column < job.columns; first_column += Columns) {
      const char* columns[Columns];
#pragma GCC unroll 8
      for (int c = 0; c < Columns; ++c) columns[c] = job.right + job.column_offsets[first_column + c];
      for (int64_t first_row = 0; first_row < job.left.count; first_row += Rows) {
        const char* rows[Rows];
#pragma GCC unroll 3
        for (int row = 0; row < Rows; ++row) rows[row] = job.left.base + job.left.offsets[first_row + row];
        vector totals[Rows][Columns] = {};
        for (int64_t offset = 0; offset < whole_bytes; offset += width)
          dot_step(job, rows, columns, offset, totals);
        vector results[Rows][Columns];
#pragma GCC unroll 3
        for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 8
          for (int c = 0; c < Columns; ++c) results[row][c] = totals[row][c];
        }
        finish_dots(job, first_row, Rows, first_column, Columns, results[0]);
      }
    }
  }

  // Takes in the last part of a vector, and adds up the lanes.
  [[gnu::noinline]] static void finish_dots(const dot_job& job, int64_t first_row, int rows,
                                            int64_t first_column, int columns, const vector* totals) {
    const int64_t whole_bytes = job.depth_bytes / width * width;
    const auto rest = static_cast<int>(job.depth_bytes - whole_bytes);
    for (int row = 0; row < rows; ++row) {
      const char* const left[1] = {job.left.base + job.left.offsets[first_row + row] + whole_bytes};
      sum* target = reinterpret_cast<sum*>(job.sums.base + (first_row + row) * job.sums.row_bytes);
      for (int64_t column = first_column; column < first_column + columns; ++column) {
        vector total[1][1] = {{*totals++}};
        if (rest != 0) {
          const auto part =
              simd::load_first_bytes(job.right + job.column_offsets[column] + whole_bytes, rest);
          const char* const right[1] = {reinterpret_cast<const char*>(&part)};
          dot_step(job, left, right, 0, total);
        }
        const sum result = add_lanes(total[0][0]);
        target[column] = job.sums.accumulate ? target[column] + result : result;
      }
    }
  }

  static void add(char* target, const char* source, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += width) deliver(target + at, simd::read<vector>(source + at), true);
  }
};

// An arithmetic's kernels, so that the code around them is compiled once for all types.
struct kernel_set {
  using tile_kernel = void (*)(const tile_job&);
  using dot_kernel = void (*)(const dot_job&);

  int factor_bytes;
  int step_bytes;  // also those of a sum
  int lanes;
  int planes;
  int tile_rows;
  bool rounds;                      // whether the order of a sum can change it
  tile_kernel tiles[tile_vectors];  // by the panel's vectors, less one
  tile_kernel single_row;           // on all panels, of which the last may be narrow
  tile_kernel contiguous_tiles;     // on whole panels
  tile_kernel short_tiles;          // the same with two rows fewer
  dot_kernel single_row_dots;
  dot_kernel dots;
  void (*add)(char* target, const char* source, int64_t bytes);
  const kernel_set* for_small_bytes;  // faster where no right byte exceeds largest_small_byte; or null

  constexpr bool multiplies_bytes() const { return factor_bytes == 1; }
  constexpr int64_t panel_columns() const { return int64_t{tile_vectors} * lanes; }
};

template <class Arithmetic, bool WithDots = true>
constexpr kernel_set make_kernel_set(const kernel_set* for_small_bytes = nullptr) {
  using all = kernels_of<Arithmetic>;
  constexpr int rows = Arithmetic::tile_rows, step_bytes = sizeof(typename Arithmetic::sum);
  kernel_set set{};
  set.factor_bytes = step_bytes / Arithmetic::group;
  set.step_bytes = step_bytes;
  set.lanes = Arithmetic::lanes;
  set.planes = Arithmetic::planes;
  set.tile_rows = rows;
  set.rounds = std::is_floating_point_v<typename Arithmetic::sum>;
  [&]<int... Less>(std::integer_sequence<int, Less...>) {
    ((set.tiles[Less] = all::template tiles<(Less == 0 ? most_tile_rows : rows), Less + 1>), ...);
  }(std::make_integer_sequence<int, tile_vectors - 1>{});
  set.tiles[tile_vectors - 1] =
      all::template tiles<rows, tile_vectors, (Arithmetic::group > 1 && Arithmetic::planes == 1)>;
  set.single_row = all::single_row_of_panels;
  // With two planes, a step is long enough as it is.
  set.contiguous_tiles = all::template tiles < rows, tile_vectors, Arithmetic::planes == 1 > ;
  set.short_tiles = all::template tiles < rows - 2, tile_vectors, Arithmetic::planes == 1 > ;
  if constexpr (WithDots) {
    set.single_row_dots = all::template dots<1, most_dot_columns>;
    set.dots = all::template dots < dot_rows, Arithmetic::planes == 1 ? 4 : 2 > ;
    set.add = all::add;
  }
  set.for_small_bytes = for_small_bytes;
  return set;
}

template <class Arithmetic>
inline constexpr kernel_set small_byte_kernels = make_kernel_set<Arithmetic, false>();

template <class Arithmetic>
inline constexpr kernel_set kernels_for = [] {
  if constexpr (Arithmetic::planes > 1 && small_byte_arithmetic::planes == 1) {
    return make_kernel_set<Arithmetic>(&small_byte_kernels<small_byte_arithmetic>);
  } else {
    return make_kernel_set<Arithmetic>();
  }
}();

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
