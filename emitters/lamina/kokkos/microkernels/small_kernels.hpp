// The inner loops of a batch of small products, which read both factors where they lie.
#pragma once

#include <cstdint>

#include <lamina/kokkos/microkernels/instructions.hpp>
#include <lamina/kokkos/microkernels/jobs.hpp>
#include <lamina/kokkos/simd/memory.hpp>
#include <lamina/support/integers.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// One factor of each product. Steps are in bytes.
struct small_matrices {
  address data;
  int64_t matrix_step;
  int64_t line_step;
  int64_t depth_step;
};

// The factors and the output of the next job. Hardware does not find them in time, since a job goes back and
// forth in its own.
struct next_matrices {
  address starts[3];
  int64_t bytes;  // of each
};

// Spreads the fetching of those over some turns.
class paced_fetch {
 public:
  paced_fetch(const next_matrices& next, int64_t turns) : next_(next), per_turn_(next.bytes / turns) {}

  LAMINA_INLINE void take_turn() {
    for (due_ += per_turn_; done_ < due_; done_ += cache_line_bytes) {
#pragma GCC unroll 3
      for (const address start : next_.starts) __builtin_prefetch(pointer_to(start + done_), 0, 2);
    }
  }

 private:
  const next_matrices& next_;
  int64_t per_turn_;
  int64_t due_ = 0;
  int64_t done_ = 0;
};

struct small_job {
  small_matrices left;
  small_matrices right;
  int64_t count;
  int64_t rows;
  int64_t columns;  // at least 2
  int64_t depth;    // at least 1
  char* sums;       // dense, by matrix, row and column, and followed by a register that may be written
  char* turned;     // room for the right factor, unless that is contiguous along its lines
  next_matrices next;
};

// `Sum` is a float, or an unsigned integer.
template <class Sum>
class small_kernels {
 public:
  // The job is a copy, since as far as the compiler knows any store could change the caller's.
  static void multiply(small_job job) {
    if (fits_registers(job)) return in_registers(job);
    if (job.right.line_step != size) {
      if (job.rows == 1 && job.depth >= block && job.left.depth_step == size && job.right.depth_step == size)
        return dots(job);
      turn(job);
      job.right = {address_of(job.turned), job.depth * job.columns * size, size, job.columns * size};
    }
    tiles_of_width<lanes>(job);
  }

 private:
  static constexpr int64_t size = sizeof(Sum);
  static constexpr int lanes = simd::register_bytes / size;
  static constexpr int block = 16 / size;  // the lanes of the narrowest register

  template <int Width>
  using vector = simd::raw<Sum, (Width < block ? block : Width)>;
  using instruction = lane_descriptor<Sum>;

  template <int Width>
  LAMINA_INLINE static vector<Width> load(address source) {
    if constexpr (Width < block) {
      const simd::raw<std::uint64_t, 2> halves{simd::read<std::uint64_t>(pointer_to(source))};
      return simd::reinterpret<vector<Width>>(halves);
    } else {
      return simd::read<vector<Width>>(pointer_to(source));
    }
  }

  template <int Width>
  LAMINA_INLINE static void store(char* target, vector<Width> values) {
    if constexpr (Width < block) {
      simd::write(target, simd::reinterpret<simd::raw<std::uint64_t, 2>>(values)[0]);
    } else {
      simd::write(target, values);
    }
  }

  // Whether the matrices follow each other without gaps, in either order of their axes.
  static bool is_dense(const small_matrices& factor, int64_t lines, int64_t depth) {
    const auto follows = [](int64_t step, int64_t extent, int64_t wanted) {
      return extent == 1 || step == wanted;
    };
    return factor.matrix_step == lines * depth * size &&
           ((follows(factor.depth_step, depth, size) && follows(factor.line_step, lines, depth * size)) ||
            (follows(factor.line_step, lines, size) && follows(factor.depth_step, depth, lines * size)));
  }

  static int64_t largest_matrix(const small_job& job) {
    return greatest(job.rows * job.columns, greatest(job.rows, job.columns) * job.depth);
  }

  // The narrowest registers have no quick way to permute.
  static bool fits_registers(const small_job& job) {
    return simd::register_bytes > 16 && largest_matrix(job) <= lanes &&
           is_dense(job.left, job.rows, job.depth) && is_dense(job.right, job.columns, job.depth);
  }

  // A register holds one or more whole matrices, and each lane picks the factors of one output from those.
  [[gnu::noinline]] static void in_registers(small_job job) {
    constexpr int words = size / 4;
    const int64_t together = lanes / largest_matrix(job), outputs = job.rows * job.columns;
    std::int32_t first[2][simd::lanes] = {};
    int lane = 0;
    for (int64_t matrix = 0; matrix < together; ++matrix) {
      for (int64_t row = 0; row < job.rows; ++row) {
        for (int64_t word = 0; word < job.columns * words; ++word, ++lane) {
          const int64_t left = matrix * job.left.matrix_step + row * job.left.line_step;
          const int64_t right = matrix * job.right.matrix_step + word / words * job.right.line_step;
          first[0][lane] = static_cast<std::int32_t>(left / 4 + word % words);
          first[1][lane] = static_cast<std::int32_t>(right / 4 + word % words);
        }
      }
    }
    const simd::i32 first_left = simd::load(first[0]), first_right = simd::load(first[1]);
    const simd::i32 left_step = simd::splat(static_cast<std::int32_t>(job.left.depth_step / 4));
    const simd::i32 right_step = simd::splat(static_cast<std::int32_t>(job.right.depth_step / 4));
    const auto read = [&](const small_matrices& factor, int64_t matrix) {
      const char* const source = pointer_to(factor.data + matrix * factor.matrix_step);
      const int64_t rest = (job.count - matrix) * factor.matrix_step;
      return rest >= simd::register_bytes
                 ? simd::read<simd::i32>(source)
                 : simd::reinterpret<simd::i32>(simd::load_first_bytes(source, static_cast<int>(rest)));
    };
    paced_fetch ahead(job.next, divide_up(job.count, together));
    for (int64_t matrix = 0; matrix < job.count; matrix += together) {
      ahead.take_turn();
      const simd::i32 left = read(job.left, matrix), right = read(job.right, matrix);
      simd::i32 left_picks = first_left, right_picks = first_right;
      vector<lanes> total{};
      for (int64_t step = 0; step < job.depth; ++step, left_picks += left_step, right_picks += right_step) {
        total = instruction::multiply_add(simd::reinterpret<vector<lanes>>(simd::permute(left, left_picks)),
                                          simd::reinterpret<vector<lanes>>(simd::permute(right, right_picks)),
                                          total);
      }
      simd::write(job.sums + matrix * outputs * size, total);
    }
  }

  // Vectors are as wide as the matrices allow. The last of a row overlaps the one before it. The loop over
  // the matrices is inside those over the tiles of one, so that a tile's addresses are worked out once.
  template <int Width>
  LAMINA_INLINE static void tiles_of_width(const small_job& job) {
    if constexpr (Width > 2) {
      if (job.columns < Width) return tiles_of_width<Width / 2>(job);
    }
    if (job.rows == 1) return tiles<1, 2, Width>(job);
    job.columns == Width ? tiles<4, 1, Width>(job) : tiles<4, 2, Width>(job);
  }

  template <int Rows, int Vectors, int Width>
  [[gnu::noinline]] static void tiles(const small_job& job) {
    const int64_t row_bytes = job.columns * size, last_vector = row_bytes - Width * size;
    paced_fetch ahead(
        job.next, job.count * divide_up(job.rows, Rows) * divide_up(job.columns, int64_t{Width} * Vectors));
    for (int64_t first = 0; first < job.rows; first += Rows) {
      // A tile past the last row repeats that one.
      int64_t rows[Rows];
#pragma GCC unroll 4
      for (int row = 0; row < Rows; ++row) rows[row] = least(first + row, job.rows - 1);
      for (int64_t column = 0; column < row_bytes; column += Width * size * Vectors) {
        const int64_t columns[] = {least(column, last_vector), least(column + Width * size, last_vector)};
        tile_of_each<Rows, Vectors, Width>(job, rows, columns, ahead);
      }
    }
  }

  template <int Rows, int Vectors, int Width>
  LAMINA_INLINE static void tile_of_each(const small_job& job, const int64_t (&rows)[Rows],
                                         const int64_t (&columns)[2], paced_fetch& ahead) {
    const int64_t left_step = job.left.depth_step, right_step = job.right.depth_step;
    int64_t lines[Rows];
#pragma GCC unroll 4
    for (int row = 0; row < Rows; ++row) lines[row] = (rows[row] - rows[0]) * job.left.line_step;
    const int64_t row_bytes = job.columns * size, apart = columns[1] - columns[0];
    address left = job.left.data + rows[0] * job.left.line_step, right = job.right.data + columns[0];
    char* sums = job.sums + columns[0];
    for (int64_t remaining = job.count; remaining > 0; --remaining) {
      ahead.take_turn();
      vector<Width> totals[Rows][Vectors] = {};
      address left_at = left, right_at = right;
      int64_t steps = job.depth;
      do {
        vector<Width> values[Vectors];
#pragma GCC unroll 2
        for (int v = 0; v < Vectors; ++v) values[v] = load<Width>(right_at + v * apart);
#pragma GCC unroll 4
        for (int row = 0; row < Rows; ++row) {
          const auto repeated = simd::read<Sum>(pointer_to(left_at + lines[row])) - vector<Width>{};
#pragma GCC unroll 2
          for (int v = 0; v < Vectors; ++v)
            totals[row][v] = instruction::multiply_add(repeated, values[v], totals[row][v]);
        }
        left_at += left_step;
        right_at += right_step;
      } while (--steps != 0);
#pragma GCC unroll 4
      for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 2
        for (int v = 0; v < Vectors; ++v)
          store<Width>(sums + rows[row] * row_bytes + v * apart, totals[row][v]);
      }
      left += job.left.matrix_step;
      right += job.right.matrix_step;
      sums += job.rows * row_bytes;
    }
  }

  // For one row, with both factors contiguous along the depth. Each value is used once, so the matrices are
  // taken in the order of their memory. The last block of columns may overlap the one before it; if there are
  // too few for one, it repeats the last, and writes where the next matrix will.
  [[gnu::noinline]] static void dots(small_job job) {
    int64_t lines[block];
#pragma GCC unroll 4
    for (int line = 0; line < block; ++line) lines[line] = least(line, job.columns - 1) * job.right.line_step;
    const int64_t last = greatest(job.columns - block, 0);
    for (int64_t matrix = 0; matrix < job.count; ++matrix) {
      const address left = job.left.data + matrix * job.left.matrix_step;
      const address right = job.right.data + matrix * job.right.matrix_step;
      char* const sums = job.sums + matrix * job.columns * size;
      for (int64_t next = 0; next < job.columns; next += block) {
        const int64_t first = least(next, last);
        simd::write(sums + first * size,
                    block_of_dots(left, right + first * job.right.line_step, lines, job.depth));
      }
    }
  }

  // The first block of steps may overlap the second, and those of its lanes are left out.
  LAMINA_INLINE static vector<block> block_of_dots(address left, address right, const int64_t (&lines)[block],
                                                   int64_t depth) {
    using words = simd::raw<std::int32_t, 4>;
    const int64_t odd_bytes = (((depth - 1) & (block - 1)) + 1) * size;
    const auto counted = simd::reinterpret<words>(words{0, 4, 8, 12} < static_cast<std::int32_t>(odd_bytes));
    vector<block> totals[block];
    __builtin_prefetch(pointer_to(right + tuning::small_dots_lead_bytes));
#pragma GCC unroll 4
    for (int line = 0; line < block; ++line) {
      const auto products = simd::reinterpret<words>(load<block>(left) * load<block>(right + lines[line]));
      totals[line] = simd::reinterpret<vector<block>>(products & counted);
    }
    for (int64_t at = odd_bytes; at < depth * size; at += block * size) {
      __builtin_prefetch(pointer_to(right + at * block + tuning::small_dots_lead_bytes));
#pragma GCC unroll 4
      for (int line = 0; line < block; ++line)
        totals[line] = instruction::multiply_add(load<block>(left + at),
                                                 load<block>(right + lines[line] + at), totals[line]);
    }
    transpose(totals);
#pragma GCC unroll 4
    for (int line = 1; line < block; ++line) totals[0] += totals[line];
    return totals[0];
  }

  // Copies the right factor, dense and contiguous along its lines. The last blocks overlap those before them.
  [[gnu::noinline]] static void turn(small_job job) {
    const small_matrices& from = job.right;
    const int64_t row_bytes = job.columns * size, matrix_bytes = job.depth * row_bytes;
    const int64_t edge = from.depth_step == size && job.columns >= block && job.depth >= block ? block : 1;
    for (int64_t next_line = 0; next_line < job.columns; next_line += edge) {
      for (int64_t next_step = 0; next_step < job.depth; next_step += edge) {
        const int64_t line = least(next_line, job.columns - edge), step = least(next_step, job.depth - edge);
        address source = from.data + line * from.line_step + step * from.depth_step;
        char* const target = job.turned + step * row_bytes + line * size;
        for (int64_t at = 0; at < job.count * matrix_bytes; at += matrix_bytes, source += from.matrix_step) {
          if (edge == 1) {
            simd::write(target + at, simd::read<Sum>(pointer_to(source)));
            continue;
          }
          vector<block> rows[block];
#pragma GCC unroll 4
          for (int row = 0; row < block; ++row) rows[row] = load<block>(source + row * from.line_step);
          transpose(rows);
#pragma GCC unroll 4
          for (int row = 0; row < block; ++row) simd::write(target + at + row * row_bytes, rows[row]);
        }
      }
    }
  }

  // Each round interleaves the first half of the rows with the second.
  LAMINA_INLINE static void transpose(vector<block> (&rows)[block]) {
    constexpr auto low = [](int lane) { return lane / 2 + lane % 2 * block; };
    constexpr auto high = [](int lane) { return lane / 2 + lane % 2 * block + block / 2; };
#pragma GCC unroll 2
    for (int round = 1; round < block; round *= 2) {
      vector<block> mixed[block];
#pragma GCC unroll 2
      for (int row = 0; row < block / 2; ++row) {
        mixed[2 * row] = simd::shuffle<block>(rows[row], rows[row + block / 2], low);
        mixed[2 * row + 1] = simd::shuffle<block>(rows[row], rows[row + block / 2], high);
      }
#pragma GCC unroll 4
      for (int row = 0; row < block; ++row) rows[row] = mixed[row];
    }
  }
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
