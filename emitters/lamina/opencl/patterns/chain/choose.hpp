#pragma once

// The rules that give a chain its tiles.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <lamina/opencl/target/constants.hpp>
#include <lamina/opencl/tiles/chain/held_rows.hpp>
#include <lamina/opencl/tiles/chain/key_maps.hpp>

namespace lamina::opencl::detail {

class chain_rules {
 public:
  chain_rules(const stage_call& call, stage_launch& launch)
      : call_(call),
        code_(call.layer_plan.code),
        chain_(call.step.chain),
        launch_(launch),
        rows_(call.bound.points(chain_.rows)),
        keys_(call.bound.extents[chain_.key]),
        features_(chain_.has_product() ? call.bound.points(chain_.features) : 0),
        element_bytes_(size_of(code_.nodes[chain_.scores[0].sum].result)) {
    for (const chain_reduction& each : chain_.reductions)
      has_argmax_ = has_argmax_ || code_.nodes[each.id].code == op::argmax;
  }

  // False if even the least tiles do not fit the device's local memory, or the stages fit and are faster.
  bool choose(bool stages_fit) {
    list_loops();
    if (!(suits_matrix_units() && (shape_for_pipeline() || shape_for_warps())) && !shape_for_held_rows()) {
      if (stages_fit && are_stages_faster()) return false;
      if (!shape_for_large_tiles()) {
        call_.target.is_cpu ? shape_for_cpu() : shape_for_gpu();
        if (!shrink_to_fit()) return false;
      }
    }
    deal_out();
    launch_.variant.store(variant_);
    return true;
  }

 private:
  // The depth and the features may share an index, and so the slot of its extent. Their loops never merge.
  chain_operand operand(int id, index_set inner, index_set lines, int orderer) {
    const auto leader_of = [&](int value) {
      return leading_access(code_, footprint_of(code_, just(value), [](int) { return false; }).accesses);
    };
    const int leader = leader_of(id), first = leader_of(orderer);
    loop_nest loops =
        order_loops({{}, inner}, call_.bound, inner, first == none ? call_.step.stores[0].target : first);
    if (loops.empty()) loops.push_back({*members{inner}, 1});
    return {shape_of(call_, loops, launch_),
            leader == none || call_.nearest(leader, inner) <= call_.nearest(leader, lines) ? 1 : 0};
  }

  void list_loops() {
    const int output = call_.step.stores[0].target;
    variant_.wide = call_.needs_wide_addresses();
    variant_.batch = shape_of(call_, sweep_loops(call_, chain_.batch, output), launch_);
    loop_nest rows = sweep_loops(call_, chain_.rows, output);
    // A block then has neighbouring positions of one head, which a mask mostly treats alike.
    if (!rows.empty()) std::swap(*std::ranges::max_element(rows, {}, &loop::extent), rows[rows.size() - 1]);
    variant_.rows = shape_of(call_, rows, launch_);
    for (int number = 0; number < chain_.scores.size(); ++number) {
      const product& pair = chain_.scores[number];
      const index_set depth = code_.nodes[pair.sum].bound;
      variant_.keys[static_cast<std::size_t>(number)] =
          operand(pair.left.value, depth, only(chain_.key), pair.left.value);
      variant_.queries[static_cast<std::size_t>(number)] =
          operand(pair.right.value, depth, chain_.rows, pair.left.value);
      depth_ = std::max(depth_, call_.bound.points(depth));
    }
    if (chain_.has_product())
      variant_.values = operand(chain_.values, chain_.features, only(chain_.key), chain_.values);
  }

  // The second product takes its weights in 16 bits. That is harmless where none exceeds 1, and the result is
  // rounded as much.
  [[nodiscard]] bool suits_matrix_units() const {
    const product& pair = chain_.scores[0];
    const type storage = pair.left.storage;
    const auto adds_weights = [&](const chain_reduction& each) {
      return code_.nodes[each.id].code == op::sum && each.term == chain_.online.weight;
    };
    const auto is_rounded = [&](const detail::store& each) {
      return (code_.accesses[each.target].indices & chain_.features) == 0 ||
             element_of(code_, each.target) == storage;
    };
    return call_.target.nvidia_architecture >= 80 && call_.target.max_group_size >= warp_size &&
           depth_ <= constants::deepest_chain_in_warps &&
           chain_.scores.size() == 1 && encoding_of(code_, pair) == product_encoding::halves &&
           chain_.has_product() && chain_.has_small_weights &&
           code_.nodes[chain_.values].result == type::f32 &&
           narrowest_type(code_.nodes[chain_.values]) == storage && adds_weights(chain_.weighted_sum) &&
           std::ranges::all_of(chain_.reductions, adds_weights) &&
           std::ranges::all_of(call_.step.stores, is_rounded);
  }

  // Whether a value is a load whose lines are whole, aligned runs of 16 bytes.
  [[nodiscard]] bool can_be_copied(int value, index_set inner) const {
    const node& read = code_.nodes[value];
    if (read.code != op::load || count_of(inner) != 1) return false;
    const access& place = code_.accesses[read.symbol];
    for (int axis = 0; axis < place.rank; ++axis) {
      if (place.padded() ||
          (place.evaluates(axis) && (code_.nodes[place.axes[axis].value].indices & inner) != 0))
        return false;
    }
    return size_of(element_of(code_, read.symbol)) == 2 &&
           call_.bound.accesses[read.symbol].strides[*members{inner}] == 1 &&
           call_.bound.points(inner) % shared_tile::run_values == 0 &&
           call_.alignment(read.symbol, inner) == shared_tile::run_bytes;
  }

  // Precondition: the value can be copied.
  [[nodiscard]] bool suits_engine(int value) const {
    const int access_id = code_.nodes[value].symbol;
    const access& place = code_.accesses[access_id];
    const auto levels = key_maps::batch_levels(variant_, place);
    const auto ascends = [&](int index) {
      return call_.bound.extents[index] == 1 || call_.bound.accesses[access_id].strides[index] > 0;
    };
    return is_plain(place) && !variant_.wide && 2 + levels.size() <= most_copy_axes && has(place.indices, chain_.key) && ascends(chain_.key) &&
           std::ranges::all_of(levels, [&](int level) { return ascends(variant_.batch.index(level)); });
  }

  // On NVIDIA's devices, the products of stages may have the matrix units.
  [[nodiscard]] bool are_stages_faster() const {
    const auto has_matrix_units = [&](const product& pair) {
      return !pair.is_pairwise && (element_bytes_ == 8 || encoding_of(code_, pair) == product_encoding::halves);
    };
    return call_.target.nvidia_architecture >= 80 && rows_ >= warp_rows && std::ranges::any_of(chain_.scores, has_matrix_units);
  }

  [[nodiscard]] bool can_store_pairs() const {
    const auto has_features = [&](const detail::store& each) { return (code_.accesses[each.target].indices & chain_.features) != 0; };
    if (std::ranges::count_if(call_.step.stores, has_features) != 1 || count_of(chain_.features) != 1) return false;
    const int target = std::ranges::find_if(call_.step.stores, has_features)->target;
    return features_ % 2 == 0 && call_.bound.accesses[target].strides[*members{chain_.features}] == 1 &&
           call_.alignment(target, chain_.features) >= 4;
  }

  [[nodiscard]] chain_variant on_matrix_units(chain_form form, int warps, int keys, int features) const {
    const product& pair = chain_.scores[0];
    const index_set depth = code_.nodes[pair.sum].bound;
    chain_variant shaped = variant_;
    shaped.form = form;
    shaped.storage = pair.left.storage;
    shaped.items_down = warps * nvidia_lanes.lanes[0];
    shaped.items_across = nvidia_lanes.lanes[1];
    shaped.rows_each = 2;
    shaped.keys_each = keys / shaped.items_across;
    shaped.features_each = features / shaped.items_across;
    shaped.depth_step = static_cast<int>(rounded_up(depth_, slab_values));
    if (form == chain_form::pipelined && can_be_copied(pair.right.value, depth)) shaped.queries[0].fetch = fetched_by::copies;
    if (can_be_copied(pair.left.value, depth)) shaped.keys[0].fetch = fetched_by::copies;
    if (can_be_copied(chain_.values, chain_.features)) shaped.values.fetch = fetched_by::copies;
    shaped.queries[0].is_whole = shaped.keys[0].is_whole = shaped.depth_step == depth_ ? 1 : 0;
    shaped.values.is_whole = features == features_ ? 1 : 0;
    shaped.stores_pairs = can_store_pairs();
    return shaped;
  }

  // Many features, and the totals of long sums, leave fewer registers for the scores.
  bool shape_for_pipeline() {
    if (!has_group_matrix_units(call_.target) || call_.target.local_memory_bytes < constants::reported_hopper_local_bytes || !knob("PIPE", 1))
      return false;
    const auto features = static_cast<int>(rounded_up(features_, slab_values));
    const bool is_crowded = features > 128 || depth_ > 128 || keys_ > constants::most_keys_without_totals_in_warps;
    chain_variant shaped = on_matrix_units(chain_form::pipelined, rows_ > warp_group_rows ? 8 : 4, knob("TILE", is_crowded || keys_ <= 64 || rows_ <= warp_group_rows ? 64 : 128), features);
    if (shaped.group_size() > call_.target.max_group_size || shaped.keys[0].fetch != fetched_by::copies || shaped.values.fetch != fetched_by::copies) return false;
    if (knob("TMA", rows_ > warp_group_rows && keys_ >= constants::fewest_keys_for_the_engine) && suits_engine(chain_.scores[0].left.value) && suits_engine(chain_.values))
      shaped.keys[0].fetch = shaped.values.fetch = fetched_by::engine;
    shaped.has_whole_tiles = rows_ > warp_group_rows && keys_ % shaped.tile_keys() == 0 ? 1 : 0;
    const auto fits = [&] { return key_ring::bytes_for(shaped) <= constants::pipelined_chain_local_bytes; };
    shaped.buffers = static_cast<std::uint8_t>(knob("BUFFERS", constants::most_chain_buffers));
    while (!fits()) --shaped.buffers;
    shaped.query_buffers = shaped.buffers;
    while (!fits()) --shaped.query_buffers;
    variant_ = shaped;
    return true;
  }

  // A lone warp takes small tiles, so that more groups share a compute unit.
  bool shape_for_warps() {
    const auto features = static_cast<int>(rounded_up(features_, slab_values));
    const auto warps = static_cast<int>(
        std::min<std::int64_t>({divide_up(rows_, warp_rows), call_.target.max_group_size / warp_size, knob("WARPS", 4)}));
    for (int keys = warps == 1 ? knob("LONE", 32) : features > 128 ? 32 : 64; keys >= slab_values; keys /= 2) {
      const chain_variant shaped = on_matrix_units(chain_form::warps, warps, keys, features);
      const int runs = shared_tile::runs_of(shaped, chain_factor::keys) + shared_tile::runs_of(shaped, chain_factor::values);
      if ((runs + 1) * shared_tile::run_bytes > call_.target.local_memory_bytes) continue;
      variant_ = shaped;
      return true;
    }
    return false;
  }

  // Zeros fill up the depth of a sum of products, so that similar sizes share a kernel.
  bool shape_for_held_rows() {
    const bool is_nvidia = call_.target.nvidia_architecture != 0;
    if (call_.target.is_cpu || chain_.has_mask() || rows_ < constants::fewest_held_rows) return false;
    chain_variant shaped = variant_;
    std::int64_t values = features_;
    for (int number = 0; number < chain_.scores.size(); ++number) {
      const product& pair = chain_.scores[number];
      const std::int64_t depth = call_.bound.points(code_.nodes[pair.sum].bound);
      if (is_nvidia && depth > constants::deepest_held_halves && encoding_of(code_, pair) == product_encoding::halves) return false;
      const auto held = static_cast<int>(pair.is_pairwise || depth <= 8 ? depth : rounded_up(depth, 8));
      shaped.keys[static_cast<std::size_t>(number)].held = held;
      values += held;
    }
    const std::int64_t words = values * element_bytes_ / 4, rows_each = constants::item_registers / words;
    if (words > knob("HELD", constants::most_held_words)) return false;
    shaped.form = chain_form::held_rows;
    shaped.items_down = group_size_for(call_.target, power_of_two_above(rows_, knob("ITEMS", 128)));
    shaped.rows_each = static_cast<int>(std::min<std::int64_t>({rows_each, divide_up(rows_, shaped.items_down), 4}));
    shaped.rows_each = knob("ROWS", shaped.rows_each);
    shaped.keys_each = knob("KEYS", chain_.online.found() && element_bytes_ == 4 ? 8 : 4);
    shaped.features_each = static_cast<int>(features_);
    shaped.depth_step = power_of_two_above(depth_, constants::memory_sector_bytes / element_bytes_);
    shaped.value_step = knob("STEP", 64);
    if (held_rows::elements(shaped) * element_bytes_ > local_bytes()) return false;
    variant_ = shaped;
    return true;
  }

  [[nodiscard]] int local_bytes() const { return std::min(call_.target.local_memory_bytes, constants::chain_local_bytes); }

  // A group of one needs no barrier, and its compiler can vectorise the loops over keys and features.
  void shape_for_cpu() {
    variant_.rows_each = power_of_two_above(rows_, 16);
    variant_.keys_each = 32;
    variant_.depth_step = power_of_two_above(depth_, 32);
    variant_.value_step = 8;
  }

  // Few rows leave the work-items to the keys, and few features to the rows.
  void shape_for_gpu() {
    constexpr int tile = 64, own = 4;
    const int rows = power_of_two_above(rows_, tile),
              items = group_size_for(call_.target, rows == tile ? 256 : 128);
    variant_.rows_each = std::min(rows, features_ > 128 ? own / 2 : own);
    variant_.items_across = std::min(items, std::clamp(items * variant_.rows_each / rows, tile / own, tile));
    variant_.items_down = std::min(items / variant_.items_across, rows / variant_.rows_each);
    variant_.keys_each = std::clamp(tile / variant_.items_across, 1, own);
    variant_.depth_step = power_of_two_above(depth_, variant_.items_across == tile ? 32 : 16);
    variant_.value_step = std::min(variant_.tile_keys(), 32);
  }

  // With NVIDIA's registers, a work-item takes eight rows, so that it reads far less for each product.
  bool shape_for_large_tiles() {
    constexpr int run = 4, items = 128;
    if (call_.target.nvidia_architecture == 0 || element_bytes_ != 4 || chain_.scores.size() > 1 || rows_ <= 32 || features_ > 128 || !knob("LARGE", 1)) return false;
    chain_variant shaped = variant_;
    shaped.run = run;
    shaped.items_across = knob("ACROSS", chain_.has_product() ? 16 : 8);
    shaped.items_down = items / shaped.items_across;
    shaped.rows_each = 8;
    shaped.keys_each = knob("KEYS", chain_.has_product() ? run : 2 * run);
    shaped.features_each = static_cast<int>(rounded_up(features_, run * shaped.items_across) / shaped.items_across);
    shaped.depth_step = power_of_two_above(depth_, knob("DSTEP", 16));
    shaped.value_step = features_ > 64 ? 16 : 32;
    const auto fits = [&] { return chain_memory::elements(shaped, has_argmax_) * element_bytes_ <= local_bytes(); };
    shaped.queries[0].held = static_cast<int>(rounded_up(depth_, shaped.depth_step));
    if (!fits()) shaped.queries[0].held = 0;
    if (!fits() || shaped.group_size() > call_.target.max_group_size) return false;
    variant_ = shaped;
    return true;
  }

  bool shrink_to_fit() {
    for (;;) {
      const std::int64_t unit = std::max(variant_.items_across, 8);
      variant_.features_each = static_cast<int>(rounded_up(features_, unit) / variant_.items_across);
      variant_.value_step = std::min(variant_.value_step, variant_.tile_keys());
      if (chain_memory::elements(variant_, has_argmax_) * element_bytes_ <=
          local_bytes()) return true;
      // Each halves in turn down to a size that costs little, and only then further.
      const std::pair<int*, int> steps[] = {
          {&variant_.value_step, 4}, {&variant_.keys_each, 2},    {&variant_.depth_step, 8},
          {&variant_.items_down, 1}, {&variant_.value_step, 1},   {&variant_.depth_step, 1},
          {&variant_.keys_each, 1},  {&variant_.items_across, 1}, {&variant_.rows_each, 1}};
      const auto* const next =
          std::ranges::find_if(steps, [](const auto& step) { return *step.first > step.second; });
      if (next == std::end(steps)) return false;
      *next->first /= 2;
    }
  }

  // The kernel that merges parts has no barrier between the features of a row and that row's own outputs.
  [[nodiscard]] bool may_split() const {
    return std::ranges::none_of(call_.step.stores, [&](const detail::store& each) {
      const access& target = code_.accesses[each.target];
      return chain_.has_product() && (target.indices & chain_.features) == 0 &&
             code_.tensors[target.tensor].may_reuse != 0;
    });
  }

  [[nodiscard]] int groups_to_fill_a_unit() const {
    if (variant_.form == chain_form::pipelined) return 1;
    if (variant_.form == chain_form::warps) return knob("FILL", constants::chain_warps_in_a_unit) * warp_size / variant_.group_size();
    if (variant_.form == chain_form::held_rows) return 4;
    return call_.target.is_cpu ? 2 : 8;
  }

  // As many batches as the cache holds the keys and values of.
  void choose_band(std::int64_t batches) {
    variant_.evens_out = variant_.form == chain_form::warps && chain_.has_mask() && batches > 1;
    if (!variant_.evens_out) return;
    const std::int64_t bytes = keys_ * (depth_ + features_) * size_of(variant_.storage);
    number_at(launch_, band_number) = std::clamp<std::int64_t>((std::int64_t{knob("BAND", 16)} << 20) / bytes, 1, batches);
  }

  void deal_out() {
    const std::int64_t batches = call_.bound.points(chain_.batch),
                       blocks = batches * divide_up(rows_, variant_.tile_rows());
    const std::int64_t enough = std::int64_t{call_.target.compute_units} * groups_to_fill_a_unit();
    const std::int64_t wanted = may_split() && 2 * blocks <= enough
                                    ? std::min(enough / blocks, keys_ / constants::fewest_keys_in_part)
                                    : 1;
    const std::int64_t part_keys =
        rounded_up(divide_up(keys_, std::max<std::int64_t>(wanted, 1)), variant_.tile_keys());
    const std::int64_t parts = divide_up(keys_, part_keys);
    variant_.split = parts > 1;
    variant_.is_long = part_keys > (variant_.in_warps() ? constants::most_keys_without_totals_in_warps
                                                        : constants::most_keys_without_totals);
    launch_.groups[0] = {blocks * parts, 1, 1};
    if (variant_.form == chain_form::pipelined) {
      variant_.evens_out = chain_.has_mask() && rows_ > variant_.tile_rows() && blocks > enough && knob("EVEN", 1);
      number_at(launch_, jobs_number) = blocks * parts;
      launch_.groups[0][0] = std::min(divide_up(blocks * parts, variant_.evens_out ? 2 : 1), enough * knob("WAVES", 1));
      if (variant_.values.fetch == fetched_by::engine)
        launch_.workspace_bytes[key_maps::workspace] = launch_.groups[0][0] * key_maps::count * tensor_map_bytes;
    } else if (!variant_.split) {
      choose_band(batches);
    }
    if (!variant_.split) return;
    number_at(launch_, part_keys_number) = part_keys;
    const std::int64_t records = batches * rows_ * parts, states = partial_results::row_states(chain_);
    launch_.workspace_bytes[partial_results::values_workspace] =
        records * (states + features_) * element_bytes_;
    launch_.workspace_bytes[partial_results::positions_workspace] = records * states * size_of(type::i32);
    launch_.groups[1] = {
        divide_up(batches * rows_ * std::max<std::int64_t>(features_, 1), variant_.merging_items()), 1, 1};
  }

  const stage_call& call_;
  const program& code_;
  const chain_pattern& chain_;
  stage_launch& launch_;
  std::int64_t rows_, keys_, features_, depth_ = 0;
  int element_bytes_;
  bool has_argmax_ = false;
  chain_variant variant_;
};

inline bool choose_chain(const stage_call& call, stage_launch& launch, bool stages_fit) {
  return chain_rules(call, launch).choose(stages_fit);
}

}  // namespace lamina::opencl::detail
