#pragma once

// The rules that give a chain its tiles.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <lamina/opencl/target/constants.hpp>
#include <lamina/opencl/tiles/chain/score_tile.hpp>
#include <lamina/opencl/tiles/chain/warp_scores.hpp>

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

  // False if even the least tiles do not fit the device's local memory, or it needs matrix units in vain.
  bool choose(bool needs_matrix_units) {
    list_loops();
    if (!suits_matrix_units() || !shape_for_warps()) {
      if (needs_matrix_units) return false;
      call_.target.is_cpu ? shape_for_cpu() : shape_for_gpu();
      if (!shrink_to_fit()) return false;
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
           rows_ >= constants::fewest_rows_in_warps && depth_ <= constants::deepest_chain_in_warps &&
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

  // Many features leave fewer registers for the scores.
  bool shape_for_warps() {
    const auto depth = static_cast<int>(rounded_up(depth_, slab_values)),
               features = static_cast<int>(rounded_up(features_, slab_values));
    const int key_bytes =
        (shared_tile::line_runs(depth) + shared_tile::line_runs(features)) * shared_tile::run_bytes;
    int keys = features > 128 ? 32 : 64;
    while (keys >= slab_values && keys * key_bytes + shared_tile::run_bytes > call_.target.local_memory_bytes)
      keys /= 2;
    if (keys < slab_values) return false;
    const auto warps = static_cast<int>(
        std::min<std::int64_t>({divide_up(rows_, 16), call_.target.max_group_size / warp_size, 4}));
    const product& pair = chain_.scores[0];
    variant_.storage = pair.left.storage;
    variant_.items_down = warps * nvidia_lanes.lanes[0];
    variant_.items_across = nvidia_lanes.lanes[1];
    variant_.rows_each = 2;
    variant_.keys_each = keys / variant_.items_across;
    variant_.features_each = features / variant_.items_across;
    variant_.depth_step = depth;
    variant_.keys[0].is_copied = can_be_copied(pair.left.value, code_.nodes[pair.sum].bound) ? 1 : 0;
    variant_.values.is_copied = can_be_copied(chain_.values, chain_.features) ? 1 : 0;
    return true;
  }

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

  bool shrink_to_fit() {
    for (;;) {
      const std::int64_t unit = std::max(variant_.items_across, 8);
      variant_.features_each = static_cast<int>(rounded_up(features_, unit) / variant_.items_across);
      variant_.value_step = std::min(variant_.value_step, variant_.tile_keys());
      if (chain_memory::elements(variant_, has_argmax_) * element_bytes_ <=
          std::min(call_.target.local_memory_bytes, constants::chain_local_bytes))
        return true;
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

  void deal_out() {
    const std::int64_t batches = call_.bound.points(chain_.batch),
                       blocks = batches * divide_up(rows_, variant_.tile_rows());
    const std::int64_t enough = std::int64_t{call_.target.compute_units} * (call_.target.is_cpu ? 2 : 8);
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
    if (!variant_.split) return;
    number_at(launch_, part_keys_number) = part_keys;
    const std::int64_t records = batches * rows_ * parts, states = partial_results::row_states(chain_);
    launch_.workspace_bytes[partial_results::values_workspace] =
        records * (states + features_) * element_bytes_;
    launch_.workspace_bytes[partial_results::positions_workspace] = records * states * size_of(type::i32);
    launch_.groups[1] = {
        divide_up(batches * rows_ * std::max<std::int64_t>(features_, 1), variant_.group_size()), 1, 1};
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

inline bool choose_chain(const stage_call& call, stage_launch& launch, bool needs_matrix_units) {
  return chain_rules(call, launch).choose(needs_matrix_units);
}

}  // namespace lamina::opencl::detail
