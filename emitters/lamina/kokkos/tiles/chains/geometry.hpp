// Cuts a chain into tasks, and lays out each worker's memory.
//
// The rows are cut into panels, whose lanes they fill, and the keys into tiles. A task takes a block of
// panels through the tiles of one part of the keys, so that a tile comes from memory once for the whole
// block. Keys and values are the kernels' left operand, which is read where it lies. Only the blocks depend
// on the workers.
#pragma once

#include <lamina/kokkos/threads/launcher.hpp>
#include <lamina/kokkos/tiles/chains/recipe.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::chains {

// Keys or values in one call. Steps count elements, in the tensor or else in the copy of a tile.
struct keyed_operand {
  loop_nest inner{};
  int64_t inner_count = 0;
  bool is_in_place = false;
  bool copies_along_keys = false;
  bool is_in_lanes = false;  // in place of the rows, which are few
  int64_t key_step = 0;
  int64_t inner_step = 0;
  int64_t copy = 0;  // in a worker's memory

  int64_t copy_key_step() const { return copies_along_keys ? 1 : whole_vectors(inner_count); }
  int64_t copy_inner_step(int64_t tile_keys) const {
    return copies_along_keys ? whole_vectors(tile_keys) : 1;
  }
};

// Where the running results of one panel are, in bytes from their start.
struct state_layout {
  int64_t peak, sums;
  int64_t reductions[max_chain_reductions];
  int64_t bytes;
};

class geometry {
 public:
  const recipe& made;
  int element_bytes;
  loop_nest batch, rows, keys;
  int64_t batch_count, row_count, key_count;
  keyed_operand key_operands[max_scores], values;
  bool stores_along_features = false;

  int64_t width_step;  // of a panel
  int64_t panel_rows, panel_count;
  int64_t tile_keys;
  int64_t part_keys, part_count;
  bool has_totals;  // whether a task gathers its results in stretches, and merges each into a second state
  int workers;
  int64_t block_panels, block_count;

  sweeper_room room;
  state_layout state;
  // In a worker's memory.
  int64_t queries[max_scores], query_bytes, states, totals, slots, slot_bytes, mask, tile_sums, peaks;
  int64_t worker_bytes;
  int64_t shared_bytes;  // the states of all parts, if there are several
  bool is_stacked;       // whether each worker has its memory on its stack

  [[gnu::noinline]] geometry(const recipe& compiled, const call& context, int most_workers)
      : made(compiled),
        element_bytes(compiled.panels->element_bytes),
        room(tuning::chain_sweeper_bytes, compiled.needs, false) {
    list_indices(context);
    cut_by_sizes();
    for (int score = 0; score < made.scores.size(); ++score)
      locate(made.scores[score].keys, made.scores[score].pairs == nullptr, context, key_operands[score]);
    if (has_product()) locate(made.values, true, context, values);
    lay_out_state();
    cut_for_workers(most_workers);
    lay_out_memory();
    is_stacked = worker_bytes + shared_bytes <= context.room_bytes;
  }

  bool has_product() const { return made.weighted_sum.kernels != nullptr; }
  int64_t tasks() const { return batch_count * block_count * part_count; }
  int64_t scratch_bytes() const { return shared_bytes + (is_stacked ? 0 : workers * worker_bytes); }

  interval rows_of(int64_t panel) const {
    return {panel * panel_rows, least(panel_rows, row_count - panel * panel_rows)};
  }

 private:
  void list_indices(const call& context) {
    const binding& sizes = context.sizes;
    batch_count = list_loops(made.batch, sizes, nullptr, batch);
    row_count = list_loops(made.rows, sizes, made.step, rows);
    // A panel is evaluated in runs along the innermost loop, so that should be the longest.
    for (loop& each : rows) {
      const loop last = innermost(rows);
      if (each.extent <= last.extent) continue;
      rows[rows.size() - 1] = each;
      each = last;
    }
    key_count = list_loops({{made.step->chain.key}, 1}, sizes, nullptr, keys);
    for (int score = 0; score < made.scores.size(); ++score) {
      const score_recipe& pair = made.scores[score];
      footprint both = pair.keys.reads;
      both.accesses.insert(pair.queries.reads.accesses);
      both.value_indices |= pair.queries.reads.value_indices;
      key_operands[score].inner_count = list_loops(pair.keys.inner, sizes, &both, key_operands[score].inner);
      inner_total_ += key_operands[score].inner_count;
    }
    if (has_product()) values.inner_count = list_loops(made.values.inner, sizes, made.step, values.inner);
    inner_total_ += values.inner_count;
    const loop feature = innermost(values.inner);
    for (const detail::store& output : made.step->stores) {
      stores_along_features =
          stores_along_features || (feature.extent >= least(simd::lanes, row_count) &&
                                    strided_distance(sizes, output.target, feature.index) <
                                        strided_distance(sizes, output.target, innermost(rows).index));
    }
  }

  void cut_by_sizes() {
    width_step = simd::lanes;
    for (const score_recipe& pair : made.scores) {
      if (pair.pairs != nullptr) width_step = greatest(simd::lanes, pair_tile_bytes / element_bytes);
    }
    panel_rows = least(made.products->panel_columns(), rounded_up(row_count, width_step));
    panel_count = divide_up(row_count, panel_rows);
    const int64_t steps = tuning::key_tile_bytes / (inner_total_ * element_bytes * tuning::key_tile_step);
    tile_keys = least(least(greatest(steps, 1) * tuning::key_tile_step, tuning::most_tile_keys), key_count);
    const int64_t panels = batch_count * panel_count;
    const int64_t wanted =
        panels < tuning::fewest_unsplit_panels ? divide_up(2 * tuning::fewest_unsplit_panels, panels) : 1;
    const int64_t parts = greatest(least(wanted, key_count / tuning::fewest_keys_in_part), 1);
    part_keys = rounded_up(divide_up(key_count, parts), tile_keys);
    part_count = divide_up(key_count, part_keys);
    has_totals = part_count > 1 || part_keys > tuning::key_tiles_per_total * tile_keys;
  }

  // The kernels list a pass's steps in 32 bits.
  void locate(const operand_recipe& read, bool is_factor, const call& context, keyed_operand& found) const {
    if (read.access == none) return;
    const int key = made.step->chain.key;
    const loop inner = innermost(found.inner);
    const int64_t* const strides = context.sizes.accesses[read.access].strides;
    found.key_step = strides[key];
    found.inner_step = stride_along(strides, inner);
    const int64_t furthest = INT32_MAX / (tuning::chain_pass_depth * element_bytes);

    found.copies_along_keys = strided_distance(context.sizes, read.access, key) <
                              strided_distance(context.sizes, read.access, inner.index);
    found.is_in_lanes = is_factor && made.few_rows != nullptr &&
                        row_count <= tuning::most_rows_outside_lanes && !found.copies_along_keys &&
                        found.inner_count >= simd::lanes;
    const bool suits_kernels =
        found.is_in_lanes ? read.stored_bytes != 0 && found.inner_step == 1
                          : read.stored_bytes == element_bytes &&
                                greatest(magnitude(found.key_step), magnitude(found.inner_step)) <= furthest;
    found.is_in_place = suits_kernels && found.inner.size() <= 1;
  }

  void lay_out_state() {
    stack_layout memory;
    state.peak = memory.reserve(made.peak.kernels != nullptr ? panel_rows * element_bytes : 0);
    for (int each = 0; each < made.reductions.size(); ++each)
      state.reductions[each] = memory.reserve(panel_rows * made.reductions[each].kernels->state_bytes);
    state.sums = memory.reserve(values.inner_count * panel_rows * element_bytes);
    state.bytes = memory.bytes;
  }

  void cut_for_workers(int most_workers) {
    constexpr int64_t cycles_per_score = 16, tasks_per_worker = 8;
    const double per_key =
        static_cast<double>(panel_rows * (inner_total_ + 2 * cycles_per_score)) / (2 * made.products->lanes);
    const double cycles =
        static_cast<double>(batch_count * panel_count) * static_cast<double>(key_count) * per_key;
    workers = launcher{.workers = most_workers}.for_cycles(cycles).workers;
    const int64_t fitting = tuning::query_block_bytes / (inner_total_ * panel_rows * element_bytes);
    block_panels = least(least(greatest(fitting, 1), tuning::most_block_panels), panel_count);
    for (;; block_panels = divide_up(block_panels, 2)) {
      block_count = divide_up(panel_count, block_panels);
      if (workers == 1 || block_panels == 1 || tasks() >= tasks_per_worker * workers) break;
    }
    workers = static_cast<int>(least(workers, tasks()));
  }

  // The kernels write whole register tiles, and so up to most_tile_rows lines past the last.
  void lay_out_memory() {
    const int64_t line_bytes = panel_rows * element_bytes;
    stack_layout memory, panel;
    memory.reserve(room.bytes());
    for (int score = 0; score < made.scores.size(); ++score)
      queries[score] = panel.reserve(whole_vectors(key_operands[score].inner_count) * line_bytes);
    query_bytes = panel.bytes;
    const int64_t first_query = memory.reserve(block_panels * query_bytes);
    const auto reserve_copy = [&](keyed_operand& operand, bool is_needed) {
      const int64_t elements = operand.copies_along_keys ? operand.inner_count * whole_vectors(tile_keys)
                                                         : tile_keys * whole_vectors(operand.inner_count);
      operand.copy = memory.reserve(is_needed ? elements * element_bytes : 0);
    };
    for (int score = 0; score < made.scores.size(); ++score) {
      queries[score] += first_query;
      reserve_copy(key_operands[score], !key_operands[score].is_in_place);
    }
    const bool has_mask = made.mask != nullptr;
    reserve_copy(values, has_product() && (has_mask || !values.is_in_place));
    states = memory.reserve(block_panels * state.bytes);
    totals = memory.reserve(has_totals && part_count == 1 ? block_panels * state.bytes : 0);
    slot_bytes = rounded_up((tile_keys + most_tile_rows) * line_bytes, cache_line_bytes);
    slots = memory.reserve(made.slot_count * slot_bytes);
    mask = memory.reserve(has_mask ? tile_keys * panel_rows * int64_t{sizeof(std::int32_t)} : 0);
    tile_sums = memory.reserve(has_product() ? (values.inner_count + most_tile_rows) * line_bytes : 0);
    peaks = memory.reserve(3 * line_bytes);
    worker_bytes = memory.bytes;
    shared_bytes = part_count > 1 ? batch_count * panel_count * part_count * state.bytes : 0;
  }

  int64_t inner_total_ = 0;  // of all the products
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::chains
