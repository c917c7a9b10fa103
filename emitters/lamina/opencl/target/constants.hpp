#pragma once

// The numbers that the rules choose by. Changing one changes speed, never a result beyond its last bits.

#include <array>
#include <cstdint>

#include <lamina/call/forms.hpp>

namespace lamina::opencl::detail::constants {

// Forms.
inline constexpr lamina::detail::small_product_limits small_products{
    .row_lines = 1, .map_terms = 512, .narrow_terms = 0};
// Under a cap on loops, a longer sum stays a contraction, which can always be cut into parts.
inline constexpr std::int64_t longest_capped_small_sum = 256;

inline constexpr lamina::detail::window_limits windows{.taps = 512, .lines = 16};
inline constexpr std::int64_t lines_of_a_plain_group = 8;  // of a product over a single index

// Patches: which calls get them. A smaller call is over before they would help, and shares a general kernel.
inline constexpr std::int64_t fewest_patch_terms = 512;  // for each compute unit
inline constexpr std::int64_t patches_to_fill_a_unit = 256;
inline constexpr std::int64_t most_gathered_rows = 1024;  // under one sum
inline constexpr std::int64_t longest_own_run = 16;       // of a window that no neighbour shares

// Patches: their shape.
inline constexpr int patch_group = 128;
inline constexpr int largest_patch = 64;
inline constexpr int window_patch = 16;
inline constexpr int short_side = 4;  // an index of at most this extent is taken whole
inline constexpr int patch_rows = 4;
inline constexpr int window_lanes = 8;
inline constexpr int vectors_along_output = 4;  // of a group that transposes; the others lie along the input
inline constexpr int turned_side = 64;          // of a patch in local memory
inline constexpr int turned_points = 8;         // of such a patch, for each work-item
inline constexpr int gathered_rows_in_flight = 4;

// Patches: what becomes a literal.
inline constexpr int largest_fixed_value = 16;
inline constexpr int most_unrolled_taps = 64;
inline constexpr int widest_unrolled_dilation = 4;
inline constexpr int largest_box = 1024;

// Rows: the sizes of groups and teams.
inline constexpr int row_group = 256;
inline constexpr int largest_row_group = 1024;
inline constexpr int cpu_row_group = 16;
inline constexpr int least_vector_team = 8;  // covers a cache line
inline constexpr int least_scalar_team = 16;

// Rows: what one work-item takes.
inline constexpr int held_words = 32;  // half of its registers
inline constexpr int usual_held = 16;  // elements
inline constexpr int chunks_in_flight = 4;
inline constexpr int short_row = 32;  // the longest that it keeps to itself
inline constexpr int short_row_group = 128;
inline constexpr int short_window_line = 8;  // below this, a line of a pooling window is not worth a team
inline constexpr int largest_window = 128;

// Rows that lie side by side in memory.
inline constexpr std::array rows_across{64, 32, 16};  // for one group to hold, the best first
inline constexpr int usual_group_across = 512;
inline constexpr int streamed_rows_across = 32;
inline constexpr int streamed_chunks_across = 8;
inline constexpr int steps_of_a_long_row = 16;

// Rows that are split among groups.
inline constexpr std::int64_t row_groups_to_fill = 2;  // for each compute unit
inline constexpr int fewest_row_steps = 2;             // in a part
inline constexpr int fewest_row_parts = 3;
inline constexpr int most_parts_of_a_member = 64;

// Rows whose columns are reduced too. Each team takes a part of the rows.
inline constexpr int column_group = 128;
inline constexpr int column_items_to_fill = 1024;  // for each compute unit
inline constexpr int cpu_column_parts = 4;         // likewise
inline constexpr int fewest_rows_in_part = 4;
inline constexpr int most_rows_in_part = 256;  // keeps a long sum accurate

// Contractions: up to where the direct form beats tiles.
inline constexpr int shortest_run = 8;
inline constexpr int shortest_tiled_depth = 8;
inline constexpr int fewest_tiled_outputs = 512;
inline constexpr int few_lines = 8;
inline constexpr int few_lines_on_matrix_units = 4;
inline constexpr int few_lines_without_runs = 16;

// Contractions: room for sums, in 32-bit registers, and for tiles.
inline constexpr int item_registers = 64;
inline constexpr int nvidia_item_registers = 128;
inline constexpr int group_registers = 32768;
inline constexpr int reported_hopper_local_bytes = 48 * 1024;
inline constexpr int hopper_local_bytes = 224 * 1024;

// Contractions in tiles: the estimate of their time, as on an H100. Each tile's own speed is in shapes.hpp.
inline constexpr int fewest_steps_of_a_part = 16;
inline constexpr int steps_to_start_and_store = 3;
inline constexpr double launch_nanoseconds = 3000;
inline constexpr double partial_sums_per_nanosecond = 300;

// Contractions in the pipelined form, and what it is weighed against.
inline constexpr std::int64_t fewest_pipelined_terms = 1 << 20;  // for each compute unit
// A ring that is filled by copies alone starts sooner, and has smaller tiles for a thin product.
inline constexpr std::int64_t fewest_terms_to_beat_copies = 1 << 24;
inline constexpr std::int64_t fewest_lines_to_beat_copies = 128;
inline constexpr int pipeline_local_bytes = 224 * 1024;  // for the ring and the exchange of sums
inline constexpr int most_pipeline_buffers = 6;
inline constexpr int least_store_box = 8;  // of the index along which the output is contiguous
inline constexpr int steps_to_store = 2;
inline constexpr int steps_that_hide_stores = 512;
inline constexpr double pipeline_start_nanoseconds = 3000;
inline constexpr double prepared_bytes_per_nanosecond = 1100;
inline constexpr double evaluated_ring_slowdown = 3;  // of a ring that is not filled by copies alone
inline constexpr int preparing_group = 256;
inline constexpr int prepared_lines = 64;  // that such a group turns, one step of each

// Reductions over pairs: the outputs that are worth tiles, and a work-item's most if a term is costly.
inline constexpr std::int64_t pairs_to_fill_a_unit = 1024;
inline constexpr int costly_item_pairs = 16;

// Batches of small products.
inline constexpr std::int64_t most_batched_lines = 32;  // of either side, and of the depth
inline constexpr std::int64_t most_batched_outputs = 28 * 28;
inline constexpr int batched_group = 128;
inline constexpr int batched_chunks = 4;  // of each factor, that a work-item copies at most

// Contractions in the direct form.
inline constexpr int direct_group = 128;
inline constexpr int cpu_direct_group = 32;
inline constexpr int cpu_rows = 8;
inline constexpr int cpu_rows_of_bytes = 4;
inline constexpr int direct_columns = 4;
inline constexpr int streamed_columns = 2;
inline constexpr int most_streamed_rows = 4;
inline constexpr int most_lines_across = 8;
inline constexpr int items_to_fill_a_unit = 1024;
inline constexpr int small_team = 8;
inline constexpr int medium_team = 32;
inline constexpr int large_team = 128;
inline constexpr int shortest_shared_fold = 16;
inline constexpr int shortest_shared_depth = 64;
inline constexpr int shortest_split_depth = 2048;  // below this, a second kernel is not worth its launch
inline constexpr int fewest_values_of_a_part = 128;

// Products with weights in blocks.
inline constexpr int block_group = 256;
inline constexpr int widest_block_group = 32;  // in columns
inline constexpr int fewest_block_columns = 8;
inline constexpr int most_block_rows = 8;
inline constexpr int lane_block_bytes = 40;  // of a column, in a step
inline constexpr int most_block_turns = 4;
inline constexpr int most_fetched_block_bytes = 240;  // that a work-item holds for the next step
inline constexpr int block_local_bytes = 47 << 10;
inline constexpr std::int64_t deepest_block_sum = 1 << 21;
inline constexpr int decoded_lead_bytes = 256;
inline constexpr int sorting_group = 256;
inline constexpr int most_sorted_choices = 1024;
inline constexpr int fewest_sorted_rows = 4;  // for each choice

// Chains.
inline constexpr lamina::detail::chain_limits chains{
    .depth = 1024, .features = 256, .plain_width = 128, .fewest_rows = 32};
inline constexpr int chain_local_bytes = 48 << 10;
inline constexpr std::int64_t fewest_keys_in_part = 256;
inline constexpr std::int64_t most_keys_without_totals = 8192;
inline constexpr std::int64_t most_keys_without_totals_in_warps = 65536;  // whose results have 16 bits
inline constexpr int chain_warps_in_a_unit = 8;
inline constexpr int exchanges_in_flight = 4;  // where a device limits its registers

// The driver refuses a ring that reaches into the last of a group's 227 KiB.
inline constexpr int pipelined_chain_local_bytes = 226 << 10;
inline constexpr int most_chain_buffers = 4;
// Of the depth and the features together. The products of a narrower one are too short to hide the weights.
inline constexpr int widest_chain_without_turns = 64;
inline constexpr std::int64_t band_bytes = 16 << 20;  // of the keys and values that groups read at one time
inline constexpr std::int64_t fewest_keys_for_the_engine = 512;  // which takes a while to set up
inline constexpr std::int64_t fewest_held_rows = 32;
inline constexpr int most_held_words = 48;               // of a row's queries and sums
inline constexpr std::int64_t deepest_held_halves = 16;  // on NVIDIA, where stages have the matrix units
inline constexpr std::int64_t deepest_chain_in_warps = 256;
inline constexpr int most_scores_in_warps = 2;
inline constexpr std::int64_t most_bytes_in_place_of_a_chain = std::int64_t{2} << 30;

// Scans, tops and scatters.
inline constexpr int ordered_group = 256;
inline constexpr int scanned_run = 8;  // of one work-item in one step
inline constexpr std::int64_t fewest_scan_steps = 4;

inline constexpr std::int64_t most_unsorted_points = 64;
inline constexpr int scattered_terms_in_a_block = 256;

// Tuning.
inline constexpr int staged_shapes_to_time = 5;
inline constexpr int pipelined_shapes_to_time = 2;
inline constexpr int timed_rounds = 3;
inline constexpr double round_seconds = 0.01;
inline constexpr double most_calls_in_a_round = 50;
inline constexpr double winning_ratio =
    0.98;  // a difference within the noise is no reason to leave the rules

// Advice: which accesses are worth a word.
inline constexpr std::int64_t fewest_advised_elements = 1024;
inline constexpr std::int64_t minor_access_ratio = 16;  // one so much smaller than the largest stays cached
inline constexpr std::int64_t cache_line_bytes = 128;
inline constexpr std::int64_t memory_sector_bytes = 32;  // the least that a GPU fetches

}  // namespace lamina::opencl::detail::constants
