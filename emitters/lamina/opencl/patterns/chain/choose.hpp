#pragma once

// The choice of a chain's form, and how its work is dealt out to groups.

#include <algorithm>
#include <cstdint>
#include <optional>

#include <lamina/opencl/patterns/chain/matrix_unit_rules.hpp>
#include <lamina/opencl/patterns/chain/portable_rules.hpp>

namespace lamina::opencl::detail {

class chain_rules : chain_problem {
 public:
  chain_rules(const stage_call& given, stage_launch& launch)
      : chain_problem(given, launch), launch_(launch) {}

  // False if no tiles fit the device, or the stages fit its memory and are faster.
  bool choose(bool stages_fit) {
    std::optional<chain_variant> shaped = matrix_unit_rules(*this).shape();
    if (!shaped) shaped = portable_rules(*this).with_held_rows();
    if (!shaped && !(stages_fit && are_stages_faster())) shaped = portable_rules(*this).in_tiles();
    if (!shaped) return false;
    variant_ = *shaped;
    deal_out();
    launch_.variant.store(variant_);
    return true;
  }

 private:
  // On NVIDIA's devices, the products of stages may have the matrix units.
  [[nodiscard]] bool are_stages_faster() const {
    const auto suits_them = [&](const product& pair) {
      return !pair.is_pairwise && (element_bytes == 8 || encoding_of(code, pair) == product_encoding::halves);
    };
    return has_matrix_units(call.target) && all_rows >= warp_rows &&
           std::ranges::any_of(chain.scores, suits_them);
  }

  // The kernel that merges parts has no barrier between the features of a row and that row's own outputs.
  [[nodiscard]] bool may_split() const {
    return std::ranges::none_of(call.step.stores, [&](const detail::store& each) {
      const access& target = code.accesses[each.target];
      return chain.has_product() && (target.indices & chain.features) == 0 &&
             code.tensors[target.tensor].may_reuse != 0;
    });
  }

  [[nodiscard]] int groups_to_fill_a_unit() const {
    if (variant_.form == chain_form::pipelined) return 1;
    if (variant_.form == chain_form::warps)
      return constants::chain_warps_in_a_unit * warp_size / variant_.group_size();
    if (variant_.form == chain_form::held_rows) return 4;
    return call.target.is_cpu ? 2 : 8;
  }

  [[nodiscard]] bool has_uneven_blocks() const {
    return chain.has_mask() && (code.nodes[chain.mask].indices & chain.rows) != 0 &&
           all_rows > variant_.tile_rows();
  }

  // As many batches as the cache holds the keys and values of.
  void choose_band(std::int64_t batches) {
    variant_.evens_out = has_uneven_blocks() && !call.target.is_cpu && batches > 1;
    if (!variant_.evens_out) return;
    const std::int64_t bytes = all_keys * (deepest + all_features) *
                               (variant_.in_warps() ? size_of(variant_.storage) : element_bytes);
    number_at(launch_, band_number) = std::clamp<std::int64_t>(constants::band_bytes / bytes, 1, batches);
  }

  void deal_out() {
    const std::int64_t batches = call.bound.points(chain.batch),
                       blocks = batches * divide_up(all_rows, variant_.tile_rows());
    const std::int64_t enough = std::int64_t{call.target.compute_units} * groups_to_fill_a_unit();
    std::int64_t wanted = std::min(enough / blocks, all_keys / constants::fewest_keys_in_part);
    // While compute units are idle, even one tile of keys is worth a part.
    if (const std::int64_t tiles = divide_up(all_keys, variant_.tile_keys());
        variant_.form == chain_form::tiled && !call.target.is_cpu && tiles > 2)
      wanted = std::max(wanted, std::min(tiles, call.target.compute_units / blocks));
    if (!may_split() || 2 * blocks > enough) wanted = 1;
    const std::int64_t part_keys =
        rounded_up(divide_up(all_keys, std::max<std::int64_t>(wanted, 1)), variant_.tile_keys());
    const std::int64_t parts = divide_up(all_keys, part_keys);
    variant_.split = parts > 1;
    variant_.is_long = part_keys > (variant_.in_warps() ? constants::most_keys_without_totals_in_warps
                                                        : constants::most_keys_without_totals);
    launch_.groups[0] = {blocks * parts, 1, 1};
    if (variant_.form == chain_form::pipelined) {
      variant_.evens_out = has_uneven_blocks() && blocks > enough;
      number_at(launch_, jobs_number) = blocks * parts;
      launch_.groups[0][0] = std::min(divide_up(blocks * parts, variant_.evens_out ? 2 : 1), enough);
      if (variant_.keys[0].fetch == fetched_by::engine)
        launch_.workspace_bytes[key_maps::workspace] = launch_.groups[0][0] * key_maps::bytes_for(variant_);
    } else if (!variant_.split) {
      choose_band(batches);
    }
    if (!variant_.split) return;
    number_at(launch_, part_keys_number) = part_keys;
    const std::int64_t records = batches * all_rows * parts, states = partial_results::row_states(chain);
    launch_.workspace_bytes[partial_results::values_workspace] =
        records * (states + all_features) * element_bytes;
    launch_.workspace_bytes[partial_results::positions_workspace] = records * states * size_of(type::i32);
    launch_.groups[1] = {
        divide_up(batches * all_rows * std::max<std::int64_t>(all_features, 1), variant_.merging_items()), 1,
        1};
  }

  stage_launch& launch_;
  chain_variant variant_;
};

inline bool choose_chain(const stage_call& call, stage_launch& launch, bool stages_fit) {
  return chain_rules(call, launch).choose(stages_fit);
}

}  // namespace lamina::opencl::detail
