#pragma once

// Whether a chain can run on NVIDIA's matrix units, and in which shape.

#include <algorithm>
#include <cstdint>
#include <optional>

#include <lamina/opencl/patterns/chain/problem.hpp>
#include <lamina/opencl/tiles/chain/key_maps.hpp>
#include <lamina/opencl/tiles/chain/run_stores.hpp>

namespace lamina::opencl::detail {

class matrix_unit_rules : chain_problem {
 public:
  explicit matrix_unit_rules(const chain_problem& problem) : chain_problem(problem) {}

  [[nodiscard]] std::optional<chain_variant> shape() const {
    if (!suits_matrix_units()) return {};
    const std::optional<chain_variant> pipelined = shape_for_pipeline();
    return pipelined ? pipelined : shape_for_warps();
  }

 private:
  // The second product takes its weights in 16 bits. That is harmless where none exceeds 1, and the result is
  // rounded as much.
  [[nodiscard]] bool suits_matrix_units() const {
    const product& pair = chain.scores[0];
    const type storage = pair.left.storage;
    const auto adds_weights = [&](const chain_reduction& each) {
      return code.nodes[each.id].code == op::sum && each.term == chain.online.weight;
    };
    const auto is_rounded = [&](const detail::store& each) {
      return (code.accesses[each.target].indices & chain.features) == 0 ||
             element_of(code, each.target) == storage;
    };
    return has_matrix_units(call.target) && call.target.max_group_size >= warp_size &&
           deepest <= constants::deepest_chain_in_warps && chain.scores.size() == 1 &&
           encoding_of(code, pair) == product_encoding::halves && chain.has_product() &&
           chain.has_small_weights && code.nodes[chain.values].result == type::f32 &&
           narrowest_type(code.nodes[chain.values]) == storage && adds_weights(chain.weighted_sum) &&
           std::ranges::all_of(chain.reductions, adds_weights) &&
           std::ranges::all_of(call.step.stores, is_rounded);
  }

  // Whether a value is a load whose lines are whole, aligned runs of 16 bytes.
  [[nodiscard]] bool can_be_copied(int value, index_set inner) const {
    const node& read = code.nodes[value];
    if (read.code != op::load || count_of(inner) != 1) return false;
    const access& place = code.accesses[read.symbol];
    for (int axis = 0; axis < place.rank; ++axis) {
      if (place.padded() ||
          (place.evaluates(axis) && (code.nodes[place.axes[axis].value].indices & inner) != 0))
        return false;
    }
    return size_of(element_of(code, read.symbol)) == 2 &&
           call.bound.accesses[read.symbol].strides[*members{inner}] == 1 &&
           call.bound.points(inner) % shared_tile::run_values == 0 &&
           call.alignment(read.symbol, inner) == shared_tile::run_bytes;
  }

  // Precondition: the value can be copied.
  [[nodiscard]] bool suits_engine(int value) const {
    const int access_id = code.nodes[value].symbol;
    const access& place = code.accesses[access_id];
    const auto levels = key_maps::batch_levels(loops, place);
    const auto ascends = [&](int index) {
      return call.bound.extents[index] == 1 || call.bound.accesses[access_id].strides[index] > 0;
    };
    return is_plain(place) && !loops.wide && 2 + levels.size() <= most_copy_axes &&
           has(place.indices, chain.key) && ascends(chain.key) &&
           std::ranges::all_of(levels, [&](int level) { return ascends(loops.batch.index(level)); });
  }

  [[nodiscard]] bool can_store_runs() const {
    const auto has_features = [&](const detail::store& each) {
      return (code.accesses[each.target].indices & chain.features) != 0;
    };
    if (std::ranges::count_if(call.step.stores, has_features) != 1 || count_of(chain.features) != 1)
      return false;
    const int target = std::ranges::find_if(call.step.stores, has_features)->target;
    return all_features % stored_run == 0 &&
           call.bound.accesses[target].strides[*members{chain.features}] == 1 &&
           call.alignment(target, chain.features) >= 2 * stored_run;
  }

  [[nodiscard]] chain_variant on_matrix_units(chain_form form, int warps, int keys, int features) const {
    const product& pair = chain.scores[0];
    const index_set depth = code.nodes[pair.sum].bound;
    chain_variant shaped = loops;
    shaped.form = form;
    shaped.storage = pair.left.storage;
    shaped.items_down = warps * nvidia_lanes.lanes[0];
    shaped.items_across = nvidia_lanes.lanes[1];
    shaped.rows_each = 2;
    shaped.keys_each = keys / shaped.items_across;
    shaped.features_each = features / shaped.items_across;
    shaped.depth_step = static_cast<int>(rounded_up(deepest, slab_values));
    if (form == chain_form::pipelined && can_be_copied(pair.right.value, depth))
      shaped.queries[0].fetch = fetched_by::copies;
    if (can_be_copied(pair.left.value, depth)) shaped.keys[0].fetch = fetched_by::copies;
    if (can_be_copied(chain.values, chain.features)) shaped.values.fetch = fetched_by::copies;
    shaped.queries[0].is_whole = shaped.keys[0].is_whole = shaped.depth_step == deepest ? 1 : 0;
    shaped.values.is_whole = features == all_features ? 1 : 0;
    shaped.stores_runs = can_store_runs();
    return shaped;
  }

  // Many features, and the totals of long sums, leave fewer registers for the scores.
  [[nodiscard]] std::optional<chain_variant> shape_for_pipeline() const {
    if (!has_group_matrix_units(call.target) ||
        call.target.local_memory_bytes < constants::reported_hopper_local_bytes)
      return {};
    const auto features = static_cast<int>(rounded_up(all_features, slab_values));
    const bool is_crowded =
        features > 128 || deepest > 128 || all_keys > constants::most_keys_without_totals_in_warps;
    chain_variant shaped =
        on_matrix_units(chain_form::pipelined, all_rows > warp_group_rows ? 8 : 4,
                        is_crowded || all_keys <= 64 || all_rows <= warp_group_rows ? 64 : 128, features);
    if (shaped.group_size() > call.target.max_group_size || shaped.keys[0].fetch != fetched_by::copies ||
        shaped.values.fetch != fetched_by::copies)
      return {};
    if (all_rows > warp_group_rows && all_keys >= constants::fewest_keys_for_the_engine &&
        suits_engine(chain.scores[0].left.value) && suits_engine(chain.values))
      shaped.keys[0].fetch = shaped.values.fetch = fetched_by::engine;
    shaped.has_whole_tiles = all_rows > warp_group_rows && all_keys % shaped.tile_keys() == 0 ? 1 : 0;
    const auto fits = [&] { return key_ring::bytes_for(shaped) <= constants::pipelined_chain_local_bytes; };
    shaped.buffers = static_cast<std::uint8_t>(constants::most_chain_buffers);
    while (!fits()) --shaped.buffers;
    shaped.query_buffers = shaped.buffers;
    while (!fits()) --shaped.query_buffers;
    return shaped;
  }

  // A lone warp takes small tiles, so that more groups share a compute unit.
  [[nodiscard]] std::optional<chain_variant> shape_for_warps() const {
    const auto features = static_cast<int>(rounded_up(all_features, slab_values));
    const auto warps = static_cast<int>(
        std::min<std::int64_t>({divide_up(all_rows, warp_rows), call.target.max_group_size / warp_size, 4}));
    for (int keys = warps == 1 || features > 128 ? 32 : 64; keys >= slab_values; keys /= 2) {
      const chain_variant shaped = on_matrix_units(chain_form::warps, warps, keys, features);
      if ((key_ring::buffer_runs(shaped) + 1) * shared_tile::run_bytes <= call.target.local_memory_bytes)
        return shaped;
    }
    return {};
  }
};

}  // namespace lamina::opencl::detail
