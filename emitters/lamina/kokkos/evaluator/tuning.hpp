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
// Enough where nearly all operands are contiguous already.
inline constexpr int64_t spare_staging_bytes = 4 << 10;
inline constexpr int64_t most_derived_bytes = 16 << 10;
inline constexpr int64_t most_recording_bytes = 10 << 10;
// A prepared call whose script is longer has enough work to hide the cost of working its steps out.
inline constexpr int64_t most_script_bytes = 8 << 10;
// Beyond this share of the largest cache, which other data uses too, transposes and pooling ask for a tile's
// memory before they need it. Where it is cached, that takes up to half as long again.
inline constexpr double caches_of_fetched_tiles = 0.5;

// Threads.

inline constexpr double cycles_per_worker = 8000;  // the least work that is worth waking one for
inline constexpr int64_t task_cycles = 25000;      // a shorter task spends too much on getting started

// Loop bodies.

inline constexpr int most_dealt_operations = 48;   // in one int64 expression, counted as a tree
inline constexpr int least_steady_operations = 5;  // that are worth turning a loop body's loops for
// That an inner loop then crosses. More of them could crowd one set of the first cache.
inline constexpr int64_t most_crossed_lines = 12;

// Forms. Order.

inline constexpr small_product_limits small_products{.row_lines = 16, .map_terms = 256, .narrow_terms = 24};

// Windows.

inline constexpr window_limits small_windows{.taps = 1024, .lines = 4};  // order
inline constexpr int most_window_lines = 8;       // enough sums at once to hide the latency of adding. Order.
inline constexpr int costly_tap = 24;             // a term that keeps the processor busy by itself. Order.
inline constexpr int64_t furthest_neighbour = 8;  // that shares a patch with another access
inline constexpr int64_t long_run_of_taps = 16;   // order
inline constexpr int64_t most_clipped_taps = 128;  // with more, a tile on the border copies its patch
inline constexpr int64_t window_tasks_per_worker = 32;

// Gathers.

inline constexpr int64_t most_gathered_terms = 1024;   // order
inline constexpr int64_t gather_tile_bytes = 8 << 10;  // of subscripts and weights
inline constexpr int64_t gathered_points_ahead = 2048;
inline constexpr int64_t most_rows_ahead = 32;
// As __builtin_prefetch takes it. AMD's processors, which alone have SSE4a, do best with the first cache.
#if defined(__SSE4A__)
inline constexpr int gathered_row_locality = 3;
#else
inline constexpr int gathered_row_locality = 2;
#endif

// Maps.

inline constexpr int64_t map_tile_points = 32 << 10;  // enough to hide the cost of starting a tile
inline constexpr int64_t map_tiles_per_worker = 8;    // enough to be shared evenly
inline constexpr int64_t longest_map_line = 4096;
inline constexpr int64_t turned_run_bytes = 128;  // that a tile takes of each line that it transposes
// Lines that are a multiple of this apart fall into few sets of a second-level cache. That matters where a
// worker's points would otherwise stay there from one call to the next.
inline constexpr int64_t crowded_stride_bytes = 1024;
inline constexpr int64_t most_cached_map_bytes = 1 << 20;  // of one tensor, for each worker
// A tile's operands are read again for each output of a serial reduction, so they should stay in the first
// cache.
inline constexpr int64_t serial_tile_points = 1024;
inline constexpr int64_t least_table_points = 1024;  // fewer do not pay for filling a table
inline constexpr int64_t shortest_table_line = 16;
// Fewer do not pay for working out how each vector is shuffled.
inline constexpr int64_t least_shuffled_points = 2048;
inline constexpr int64_t least_shuffled_lines = 4;
inline constexpr int64_t shuffled_lines_ahead =
    4;  // that are fetched; the hardware loses track where rows are skipped

// Scans, tops and scatters.

inline constexpr int64_t shortest_scan_block = 4096;  // order
inline constexpr int64_t most_scan_blocks = 256;      // of one line. Order.
inline constexpr int64_t most_scanned_lines = 64;     // that are taken side by side
inline constexpr int64_t ranked_values_in_a_task = 4096;
inline constexpr int64_t scattered_values_in_a_task = 16 << 10;
inline constexpr int64_t longest_scattered_piece = 1024;  // of a cell

// Rows.

// A float sum that takes its terms one at a time carries them to a total after so many. Order.
inline constexpr int terms_in_a_block = 256;
// Lanes follow a contiguous row of at least so many vectors; or of one, where it would be transposed an
// element at a time. Order.
inline constexpr int64_t least_vectors_along_row = 4;
inline constexpr int64_t least_vectors_along_one_pass = 3;  // A transposition serves every pass.
// In short rows, a loop body up to this cost is so short that its loops' own work counts.
inline constexpr int costliest_unrolled_pass = 24;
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
inline constexpr int64_t narrowest_strip = 1024;  // of rows that lie side by side, for one worker
// Rows whose columns are reduced too are dealt into so many parts, where that leaves each enough rows and no
// more than a block. Order.
inline constexpr int64_t usual_column_parts = 32;
inline constexpr int64_t least_rows_in_part = 16;
// Past the caches, computing a kept value again is faster than reading it back.
inline constexpr int64_t most_spilled_bytes_per_worker = 2 << 20;
// Memory of their own is faster for kept values than an output's while it stays near the first cache.
inline constexpr int64_t most_allocated_kept_bytes = 48 << 10;
// The lanes by which the fetching of an output's lines leads a pass that writes them.
inline constexpr int output_lead = 512;
// Beyond this, outputs would be gone from the largest cache before anything reads them. Writing them past it
// saves fetching each line only to overwrite it.
inline constexpr double caches_of_streamed_rows = 1.25;
inline constexpr int64_t shortest_stream_bytes = 512;  // of a line that is written past the caches

// Products.

// Half the smallest second-level cache that is common with the instruction set.
inline constexpr int64_t panel_block_bytes = (simd::register_bytes == 64 ? 512 : 256) << 10;
inline constexpr int64_t strip_bytes = 12 << 10;  // of sums, which the epilogue finds in the first cache
inline constexpr int64_t largest_window_bytes = 4 << 20;
// A sum that is so many times as long as either side, as a convolution's weight gradient is, has its window
// copied a stretch at a time. Order.
inline constexpr int64_t least_depth_for_each_line = 4;
inline constexpr int64_t most_block_columns = 512;
// The more rows a task has, the less it matters that it first has to make or fetch its panels. A
// convolution's task also lists its steps, and copies a border that its neighbours copy too.
inline constexpr int64_t most_block_rows = 480;
inline constexpr int64_t most_block_rows_of_patches = 960;
inline constexpr int64_t most_block_rows_with_fold = 240;
inline constexpr int64_t most_padded_tasks_per_worker = 6;
inline constexpr int64_t band_rows = 448;  // at least, for which all columns are done before the next
// The depth of a pass, in bytes of a line. Order.
inline constexpr int64_t longest_panel_row_bytes = 4096;
inline constexpr int64_t longest_dot_bytes = 16 << 10;
// After this many passes the sums are moved to a second total, so that very long sums stay accurate. Order.
inline constexpr int64_t passes_per_total = 64;
// Scattered steps take a cache line each, so fewer at a time stay in the first level. Order.
inline constexpr int64_t most_scattered_steps = 256;
// From this depth, dots beat panels for three times as many rows. Order.
inline constexpr int64_t deep_dot_depth = 256;
// With few rows, reading the right factor is most of the work. Where it is contiguous along many columns,
// shallow blocks are wide, and so are read in long runs. Order.
inline constexpr int64_t most_rows_for_shallow_passes = 64;
inline constexpr int64_t least_columns_for_shallow_passes = 256;
inline constexpr int64_t shallow_pass_depth = 48;
// A transposed left factor is copied into rows where so many columns use them. Its passes are shallow, so
// that its blocks are wide and it is copied few times. Order.
inline constexpr int64_t least_columns_to_turn_left = 128;
inline constexpr int64_t turned_pass_depth = 256;
// Patches of bytes are interleaved where few columns would share the cost of gathering them.
inline constexpr int64_t most_columns_to_interleave = 32;
inline constexpr int64_t widest_interleaved_spacing = 3;
inline constexpr int64_t fewest_interleaved_rows = 24;
inline constexpr int64_t interleaved_bytes = 256 << 10;  // of which half or less are used
// Less than a page, since the bytes in a gap are read too.
inline constexpr int64_t furthest_interleaved_gap = 2048;
// A long sum with a small output is cut into parts, since smaller blocks would each copy both factors. Order.
inline constexpr int64_t most_lines_of_parts = 512;
inline constexpr int64_t fewest_outputs_of_parts = 1024;
inline constexpr int64_t shortest_part = 1024;
inline constexpr int64_t fewest_parts = 4;
inline constexpr int64_t most_parts = 16;
inline constexpr int64_t most_partial_sums = 2 << 20;
// Widening 16-bit panels in registers slows a tile by a fifth, which with more rows outweighs a copy.
inline constexpr int64_t least_rows_to_widen_panels = 32;
// A smaller tensor is likely to be in a second-level cache.
inline constexpr int64_t least_prefetched_bytes = 1 << 20;
// The hardware finds longer rows by itself.
inline constexpr int64_t longest_prefetched_row_bytes = 2048;
// With more rows, the wait for a block of panels hardly counts.
inline constexpr int64_t most_rows_to_prefetch_panels = 256;
// A transposed strip is many short runs, which only a deep product has the time to fetch.
inline constexpr int64_t least_depth_to_prefetch_transposed = 256;

// Products with weights in blocks. Order, down to the passes.
inline constexpr int64_t fewest_block_columns = 8;
inline constexpr int64_t fewest_block_weights = 1024;
inline constexpr int64_t fewest_rows_for_units = 64;
inline constexpr int float_block_pass = 1024;
inline constexpr int byte_block_pass = 512;  // A decoded panel then stays in the first cache.
inline constexpr int64_t most_rows_while_decoding = 2;
inline constexpr int64_t most_rows_for_plain_lines = 6;
inline constexpr int64_t band_bytes = 2 << 20;  // of activations that are made ready at once
inline constexpr int64_t most_band_items = 1024;
inline constexpr int64_t most_piece_rows = 264;
inline constexpr int64_t fewest_piece_rows = 48;
inline constexpr int64_t block_tasks_per_worker = 8;
inline constexpr int64_t interleaved_chunk_bytes = 8 << 10;
inline constexpr int64_t most_block_ways = 4;
inline constexpr int64_t most_columns_while_decoding = 1024;
inline constexpr int64_t packed_blocks_lead_bytes = 1 << 10;  // by which fetching leads decoding
inline constexpr int64_t block_sweeper_bytes = 8 << 10;

// Chains. Order, down to the parts.
inline constexpr chain_limits chains{.depth = 4096, .features = 512, .plain_width = 256, .fewest_rows = 8};
inline constexpr int64_t key_tile_step = 24;  // whole register tiles of any height
inline constexpr int64_t most_tile_keys = simd::register_bytes == 64 ? 72 : 144;
inline constexpr int64_t key_tile_bytes = 160 << 10;  // of keys and values, which a block's panels share
inline constexpr int64_t most_rows_outside_lanes = simd::lanes / 2;
inline constexpr int64_t chain_pass_depth = 256;
inline constexpr int64_t key_tiles_per_total = 64;
// With fewer panels than this the keys are cut into parts, so that there are about twice as many tasks.
inline constexpr int64_t fewest_unsplit_panels = 32;
inline constexpr int64_t fewest_keys_in_part = 512;
inline constexpr int64_t most_block_panels = 8;
inline constexpr int64_t query_block_bytes = 128 << 10;  // of a task's queries and sums
inline constexpr int64_t chain_sweeper_bytes = 8 << 10;

// Contractions that keep their tiles on the stack. Order: beyond these, another method runs.
inline constexpr int64_t least_stacked_room_bytes = 24 << 10;
inline constexpr int64_t longest_stacked_depth = 16 << 10;  // a longer sum would need a second total

// A few rows times a matrix that is contiguous along its columns. Order.
inline constexpr int64_t most_streamed_rows = 4;
inline constexpr int64_t fewest_streamed_columns = 64;

// Reductions over pairs. Order, down to the bytes of a line in one pass.
inline constexpr int64_t fewest_rows_of_pairs = 8;
inline constexpr int64_t pair_pass_bytes = 256;
inline constexpr int64_t most_pair_panels = 8;  // in a task of little depth, whose stores should be long
inline constexpr int64_t pair_sweeper_bytes = 4 << 10;

// Batches of small products. Order, down to the bytes of one product's buffers.
inline constexpr int64_t fewest_small_products = 4;
inline constexpr int64_t most_small_lines = 32;  // of either side, and of the depth
inline constexpr int64_t most_small_product_bytes = 17 << 10;
// Of the products that are taken at once. Each tile of a matrix is a pass over their factors.
inline constexpr int64_t small_block_buffer_bytes = 12 << 10;
inline constexpr int64_t small_block_factor_bytes = 16 << 10;
inline constexpr int64_t small_dots_lead_bytes = 2 << 10;  // by which fetching leads a matrix times a vector

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::tuning
