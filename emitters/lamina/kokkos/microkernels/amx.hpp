// Intel's matrix unit. It has eight tiles of up to 16 rows by 64 bytes, and one instruction multiplies 16
// rows by a vector of columns over 16 steps.
#pragma once

#include <cstdint>

#include <lamina/kokkos/microkernels/jobs.hpp>
#include <lamina/support/integers.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction::amx {

inline constexpr int tile_rows = 16;
inline constexpr int tile_steps = 16;
inline constexpr int64_t tile_row_bytes = 64;

// Linux stops a process that uses the tiles without asking. It refuses where a thread's signal stack has no
// room for them.
inline bool is_permitted() {
  static const bool granted = [] {
    constexpr int64_t arch_prctl = 158, request_permission = 0x1023, tile_data = 18;
    int64_t result = arch_prctl;
    [[maybe_unused]] int64_t clobbered = 0;  // nvcc knows no name for rcx
    asm volatile("syscall"
                 : "+a"(result), "=c"(clobbered)
                 : "D"(request_permission), "S"(tile_data)
                 : "r11", "memory");
    return result == 0;
  }();
  return granted;
}

// Two tiles of left rows and two of right columns make four of sums.
enum tile { sums_00, sums_01, sums_10, sums_11, left_0, left_1, right_0, right_1 };

// Shapes the tiles for up to 32 rows, so that no row past them is read or written.
inline void configure(int64_t rows) {
  struct alignas(64) {
    std::uint8_t palette = 1;
    std::uint8_t reserved[15] = {};
    std::uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
    std::uint8_t rows[16] = {};
  } shapes;
  shapes.rows[sums_00] = shapes.rows[sums_01] = shapes.rows[left_0] =
      static_cast<std::uint8_t>(least(rows, tile_rows));
  shapes.rows[sums_10] = shapes.rows[sums_11] = shapes.rows[left_1] =
      static_cast<std::uint8_t>(greatest(rows - tile_rows, 1));
  shapes.rows[right_0] = shapes.rows[right_1] = tile_steps;
  asm volatile("ldtilecfg %0" : : "m"(shapes));
}

// The system then has no tiles to save when it switches threads.
inline void release() { asm volatile("tilerelease"); }

template <tile Tile>
LAMINA_INLINE void load(const char* source, int64_t row_bytes) {
  asm volatile("tileloadd (%0,%1), %%tmm%c2" : : "r"(source), "r"(row_bytes), "i"(Tile) : "memory");
}

// For what is read once, and should not push the left rows out of the first cache.
template <tile Tile>
LAMINA_INLINE void load_once(const char* source, int64_t row_bytes) {
  asm volatile("tileloaddt1 (%0,%1), %%tmm%c2" : : "r"(source), "r"(row_bytes), "i"(Tile) : "memory");
}

template <tile Tile>
LAMINA_INLINE void start(const char* sums, const sum_block& block) {
  if (block.accumulate) return load<Tile>(sums, block.row_bytes);
  asm volatile("tilezero %%tmm%c0" : : "i"(Tile));
}

template <tile Tile>
LAMINA_INLINE void store(void* target, int64_t row_bytes) {
  asm volatile("tilestored %%tmm%c2, (%0,%1)" : : "r"(target), "r"(row_bytes), "i"(Tile) : "memory");
}

// Rows of the left factor, or steps of a panel.
struct lines {
  const char* first;
  int64_t spacing;
};

enum class left_factors { unsigned_bytes, signed_bytes, bfloat16 };

template <left_factors Factors>
struct kernel {
  template <tile Sums, tile Left, tile Right>
  LAMINA_INLINE static void multiply_add() {
    if constexpr (Factors == left_factors::unsigned_bytes) {
      asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Left), "i"(Right));
    } else if constexpr (Factors == left_factors::signed_bytes) {
      asm volatile("tdpbssd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Left), "i"(Right));
    } else {
      asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Left), "i"(Right));
    }
  }

  // Up to two tiles of rows by two vectors of columns.
  struct block {
    bool is_tall;
    bool is_wide;

    LAMINA_INLINE void take_steps(lines left, lines right) const {
      load_once<right_0>(right.first, right.spacing);
      load<left_0>(left.first, left.spacing);
      multiply_add<sums_00, left_0, right_0>();
      if (is_tall) {
        load<left_1>(left.first + tile_rows * left.spacing, left.spacing);
        multiply_add<sums_10, left_1, right_0>();
      }
      if (!is_wide) return;
      load_once<right_1>(right.first + tile_row_bytes, right.spacing);
      multiply_add<sums_01, left_0, right_1>();
      if (is_tall) multiply_add<sums_11, left_1, right_1>();
    }
  };

  // The depth that does not fill a tile is read from copies, which are filled up with zeros.
  static void multiply_block(const tile_job& job, block part, lines left, lines last_left, lines right,
                             char* sums) {
    alignas(64) char last_right[tile_steps][2 * tile_row_bytes];
    const int64_t whole_steps = job.depth_bytes / tile_row_bytes * tile_steps, rest = job.steps - whole_steps;
    for (int64_t step = 0; rest != 0 && step < tile_steps; ++step) {
      for (int64_t at = 0; at < (part.is_wide ? 2 : 1) * tile_row_bytes; at += tile_row_bytes) {
        simd::write(last_right[step] + at,
                    step < rest
                        ? simd::read<simd::u32>(right.first + (whole_steps + step) * right.spacing + at)
                        : simd::u32{});
      }
    }
    const int64_t row_bytes = job.sums.row_bytes, below = tile_rows * row_bytes;
    start<sums_00>(sums, job.sums);
    if (part.is_tall) start<sums_10>(sums + below, job.sums);
    if (part.is_wide) start<sums_01>(sums + tile_row_bytes, job.sums);
    if (part.is_tall && part.is_wide) start<sums_11>(sums + below + tile_row_bytes, job.sums);
    for (int64_t step = 0; step < whole_steps; step += tile_steps) {
      part.take_steps({left.first + 4 * step, left.spacing},
                      {right.first + step * right.spacing, right.spacing});
    }
    if (rest != 0) part.take_steps(last_left, {last_right[0], sizeof last_right[0]});
    store<sums_00>(sums, row_bytes);
    if (part.is_tall) store<sums_10>(sums + below, row_bytes);
    if (part.is_wide) store<sums_01>(sums + tile_row_bytes, row_bytes);
    if (part.is_tall && part.is_wide) store<sums_11>(sums + below + tile_row_bytes, row_bytes);
  }

  static void run(const tile_job& job) {
    const int64_t vectors = job.panel_count * most_tile_vectors + job.narrow_vectors;
    const int64_t last_bytes = job.depth_bytes % tile_row_bytes;
    alignas(64) char last_left[2 * tile_rows][tile_row_bytes];
    for (int64_t first = 0; first < job.left.count; first += 2 * tile_rows) {
      const int64_t rows = least(job.left.count - first, 2 * tile_rows);
      const lines left{job.left.base + job.left.offsets[first], job.left.offsets[1] - job.left.offsets[0]};
      for (int64_t row = 0; last_bytes != 0 && row < rows; ++row) {
        simd::write(last_left[row],
                    simd::load_first_bytes(left.first + row * left.spacing + (job.depth_bytes - last_bytes),
                                           static_cast<int>(last_bytes)));
      }
      if (first == 0 || rows < 2 * tile_rows) configure(rows);
      for (int64_t vector = 0; vector < vectors; vector += 2) {
        const int64_t panel = vector / most_tile_vectors;
        const bool is_narrow = panel == job.panel_count;
        const char* const steps = is_narrow ? job.narrow_panel : job.panels + panel * job.panel_bytes;
        const lines right{steps + vector % most_tile_vectors * tile_row_bytes,
                          (is_narrow ? job.narrow_vectors : most_tile_vectors) * tile_row_bytes};
        multiply_block(job, {rows > tile_rows, vector + 1 < vectors}, left, {last_left[0], tile_row_bytes},
                       right, job.sums.base + first * job.sums.row_bytes + vector * tile_row_bytes);
      }
    }
    release();
  }
};

template <left_factors IfUnsigned, left_factors IfSigned>
inline constexpr matrix_unit unit{.name = "AMX",
                                  .is_usable = &is_permitted,
                                  .tile_rows = 2 * tile_rows,
                                  .tile_steps = tile_steps,
                                  .fewest_rows = 4,
                                  .fewest_steps = 12,
                                  .loads_whole_tiles = true,
                                  .tiles = &kernel<IfUnsigned>::run,
                                  .tiles_of_signed_bytes = &kernel<IfSigned>::run};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction::amx
