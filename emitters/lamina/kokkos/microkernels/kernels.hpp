// The inner loops of all contractions. They depend on the descriptor alone, so a file compiles them once
// however many layers it has.
#pragma once

#include <cstdint>

#include <lamina/kokkos/microkernels/jobs.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

template <class Descriptor>
struct kernels_of {
  using sum = typename Descriptor::sum;
  using vector = typename Descriptor::vector;
  static constexpr int64_t width = simd::register_bytes;
  static constexpr int64_t panel_width = Descriptor::panel_vector_bytes;
  static constexpr int tile_vectors = Descriptor::tile_vectors;

  // A group of factors is only bits, which arithmetic on floats might change.
  LAMINA_INLINE static vector repeated(const char* source) {
    if constexpr (Descriptor::group > 1) {
      return simd::reinterpret<vector>(simd::splat(simd::read<std::uint32_t>(source)));
    } else {
      return simd::read<sum>(source) - vector{};
    }
  }

  // Each block of steps starts from zero and is then added to the others, which keeps long sums accurate.
  LAMINA_INLINE static void deliver(char* target, vector total, bool accumulate) {
    simd::write(target, accumulate ? total + simd::read<vector>(target) : total);
  }

  template <int Rows, int Vectors>
  LAMINA_INLINE static void take_step(const char* const (&rows)[Rows], int64_t offset, int64_t plane_bytes,
                                      const char* right, vector (&totals)[Rows][Vectors]) {
#pragma GCC unroll 2
    for (int plane = 0; plane < Descriptor::planes; ++plane) {
      vector columns[Vectors];
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v)
        columns[v] = Descriptor::right_plane(Descriptor::read_panel(right + v * panel_width), plane);
#pragma GCC unroll 8
      for (int row = 0; row < Rows; ++row) {
        const vector left = repeated(rows[row] + offset);
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v) {
          totals[row][v] = Descriptor::multiply_add(left, columns[v], totals[row][v]);
        }
      }
      offset += plane_bytes;
    }
  }

  template <int Rows, int Vectors>
  LAMINA_INLINE static void take_listed_step(const tile_job& job, const char* const (&rows)[Rows],
                                             int64_t step, const char* right,
                                             vector (&totals)[Rows][Vectors]) {
    const int64_t offset = job.step_offsets[step];
    const int64_t next = Descriptor::planes == 1 ? 0 : job.step_offsets[step + job.left.plane_steps];
    take_step(rows, offset, next + job.left.plane_bytes - offset, right, totals);
  }

  // `Contiguous` is the main case: the steps of a left row follow each other in memory. It is worth
  // unrolling, unless two planes make a step long enough.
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
        if constexpr (Contiguous && Descriptor::planes > 1) {
#pragma GCC unroll 2
          for (int64_t step = 0; step < steps; ++step, right += Vectors * panel_width)
            take_step(rows, step * int64_t{sizeof(sum)}, plane_bytes, right, totals);
        } else if constexpr (Contiguous) {
          constexpr int64_t size = sizeof(sum), together = steps_per_round;
          const int64_t advance = job.ahead->panel_bytes_per_round;
          std::uintptr_t wanted = advance == 0 ? reinterpret_cast<std::uintptr_t>(right) : job.ahead->panels;
          job.ahead->panels += steps / together * advance;
          int64_t offset = 0;
          for (; offset + together * size <= steps * size; offset += together * size) {
            __builtin_prefetch(reinterpret_cast<const void*>(wanted), 0, 2);
            wanted += advance;
#pragma GCC unroll 4
            for (int step = 0; step < together; ++step, right += Vectors * panel_width) {
              take_step(rows, offset + step * size, plane_bytes, right, totals);
            }
          }
          for (; offset < steps * size; offset += size, right += Vectors * panel_width) {
            take_step(rows, offset, plane_bytes, right, totals);
          }
        } else {
#pragma GCC unroll 2
          for (int64_t step = 0; step < steps; ++step, right += Vectors * panel_width) {
            take_listed_step(job, rows, step, right, totals);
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
    if (job.panel_count == 0 && job.narrow_vectors == 1) return single_vector(job);
    if constexpr (tile_vectors == 4) {
      if (job.panel_count + (job.narrow_vectors != 0 ? 1 : 0) <= 2) return stream_panels<2>(job);
    }
    stream_panels<4>(job);
  }

  LAMINA_INLINE static void single_vector(const tile_job& job) {
    const char* const row[1] = {job.left.base + job.left.offsets[0]};
    vector total[1][1] = {};
    for (int64_t step = 0; step < job.steps; ++step)
      take_listed_step(job, row, step, job.narrow_panel + step * panel_width, total);
    deliver(job.sums.base, total[0][0], job.sums.accumulate);
  }

  // A narrow panel is read as if it were whole, up to panel_overread_bytes past its end.
  template <int Streams>
  static void stream_panels(const tile_job& job) {
    const int64_t steps = job.steps;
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
        row_bytes[stream] = (panel < job.panel_count ? tile_vectors : job.narrow_vectors) * panel_width;
      }
      vector totals[Streams][1][tile_vectors] = {};
      for (int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 4
        for (int stream = 0; stream < Streams; ++stream) {
          take_listed_step(job, row, step, panels[stream], totals[stream]);
          panels[stream] += row_bytes[stream];
        }
      }
#pragma GCC unroll 4
      for (int stream = 0; stream < Streams; ++stream) {
        const int64_t panel = first + stream * apart;
#pragma GCC unroll 4
        for (int v = 0; v < tile_vectors; ++v) {
          if (panel >= count || v * panel_width >= row_bytes[stream]) break;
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
      if constexpr (Descriptor::group == 4) right ^= job.flip;
#pragma GCC unroll 2
      for (int plane = 0; plane < Descriptor::planes; ++plane) {
#pragma GCC unroll 3
        for (int row = 0; row < Rows; ++row) {
          const auto left = simd::read<vector>(rows[row] + plane * job.left.plane_bytes + offset);
          totals[row][column] =
              Descriptor::multiply_add(left, Descriptor::right_plane(right, plane), totals[row][column]);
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

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
