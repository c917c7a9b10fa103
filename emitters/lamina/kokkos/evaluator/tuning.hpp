// The emitter's tuning constants. Those marked "order" also decide the order of a float sum's terms, so
// changing one changes the last bits of results.
#pragma once

#include <cstdint>

#include <lamina/call/forms.hpp>
#include <lamina/kokkos/simd/vector.hpp>
#include <lamina/support/stack.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::tuning {

using std::int64_t;

// Memory.

// The most that a thread's buffers take of its stack, with any scratch memory that is there. The rest of
// 64 KiB is for frames, the caller's among them, and those are larger without optimisation. Order.
inline constexpr int64_t stack_room_bytes = (is_optimised ? 36 : 28) << 10;
// A call that needs no more scratch memory than this takes it from the stack.
inline constexpr int64_t stack_scratch_bytes = 32 << 10;
// What a stage has for its buffers even then.
inline constexpr int64_t least_room_bytes = 2 << 10;
// Larger buffers would only crowd the first cache.
inline constexpr int64_t most_staging_bytes = 24 << 10;
inline constexpr int64_t most_derived_bytes = 16 << 10;
inline constexpr int64_t most_recording_bytes = 10 << 10;
// A prepared call whose script is longer has enough work to hide the cost of working its steps out.
inline constexpr int64_t most_script_bytes = 8 << 10;

// Threads.

inline constexpr double cycles_per_worker = 8000;  // the least work that is worth waking one for
inline constexpr int64_t task_cycles = 25000;      // a shorter task spends too much on getting started

// Forms. Order.

inline constexpr small_product_limits small_products{.row_lines = 16, .map_terms = 256, .narrow_terms = 24};

// Maps.

inline constexpr int64_t map_tile_points = 32 << 10;  // enough to hide the cost of starting a tile
inline constexpr int64_t map_tiles_per_worker = 8;    // enough to be shared evenly
inline constexpr int64_t longest_map_line = 4096;
// A tile's operands are read again for each output of a serial reduction, so they should stay in the first
// cache.
inline constexpr int64_t serial_tile_points = 1024;
inline constexpr int64_t least_table_points = 1024;  // fewer do not pay for filling a table
inline constexpr int64_t shortest_table_line = 16;

// Rows.

// A float sum that takes its terms one at a time carries them to a total after so many. Order.
inline constexpr int terms_in_a_block = 256;
// Lanes follow a contiguous row of at least so many vectors. Order.
inline constexpr int64_t least_vectors_along_row = 4;
inline constexpr int64_t most_vectors_in_block = 1024;  // order
// A row of no more blocks is one piece, and needs one set of states. Order.
inline constexpr int64_t least_blocks_in_piece_along = 4;
inline constexpr int64_t least_blocks_in_piece_across = 32;
// Small tiles of rows stay in the first cache, but only pay where there are many, and most are replays.
inline constexpr int64_t small_row_tile_points = 4096;
inline constexpr int64_t large_row_tile_points = 16384;
inline constexpr int64_t least_points_for_small_tiles = 128 << 10;
// Where each lane holds a row: the rows in a tile, and the elements of each in a block. Order.
inline constexpr int64_t most_rows_across = 2048;
inline constexpr int64_t least_rows_across_for_keeping = 128;
inline constexpr int64_t most_packed_rows = 512;
inline constexpr int64_t shortest_block_across = 8;
// Past the caches, computing a kept value again is faster than reading it back.
inline constexpr int64_t most_spilled_bytes_per_worker = 2 << 20;
// Memory of their own is faster for kept values than an output's while it stays near the first cache.
inline constexpr int64_t most_allocated_kept_bytes = 48 << 10;
// The lanes by which the fetching of an output's lines leads the pass that keeps values in them.
inline constexpr int keeper_lead = 512;
inline constexpr int64_t shortest_stream_bytes = 512;  // of a line that is written past the caches

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::tuning
