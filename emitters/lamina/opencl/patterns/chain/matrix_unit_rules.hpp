#pragma once

// Whether a chain can run on NVIDIA's matrix units, and in which shape.

#include <algorithm>
#include <cstdint>
#include <optional>

#include <lamina/opencl/patterns/chain/problem.hpp>
#include <lamina/opencl/tiles/chain/key_maps.hpp>
#include <lamina/opencl/tiles/chain/run_stores.hpp>
#include <lamina/opencl/tiles/chain/weight_terms.hpp>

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
  [[nodiscard]] type storage() const { return chain.scores[0].left.storage; }
  [[nodiscard]] bool is_narrow(int id) const {
    return code.nodes[id].result == type::f32 && narrowest_type(code.nodes[id]) == storage();
  }
  [[nodiscard]] bool has_features(const detail::store& each) const {
    return (code.accesses[each.target].indices & chain.features) != 0;
  }

  // The second product takes its weights in 16 bits.
  [[nodiscard]] bool suits_matrix_units() const {
    const auto is_of_halves = [&](const product& pair) {
      return encoding_of(code, pair) == product_encoding::halves && pair.left.storage == storage();
    };
    return has_matrix_units(call.target) && call.target.max_group_size >= warp_size &&
           deepest <= constants::deepest_chain_in_warps && std::ranges::all_of(chain.scores, is_of_halves) &&
           chain.has_product() && is_narrow(chain.values) &&
           (chain.online.found() ? may_round_online_weights() : has_narrow_weights());
  }

  [[nodiscard]] bool has_narrow_weights() const {
    return chain.scores.size() <= constants::most_scores_in_warps && chain.reductions.empty() &&
           is_narrow(chain.weighted_sum.term);
  }

  // That is harmless where none exceeds 1, and whatever is made of the result is rounded as much.
  [[nodiscard]] bool may_round_online_weights() const {
    const auto adds_weights = [&](const chain_reduction& each) {
      return code.nodes[each.id].code == op::sum && each.term == chain.online.weight;
    };
    const auto is_no_finer = [&](const tensor_symbol& each) {
      return each.use != role::output || !is_float(each.element) || each.element == storage();
    };
    const auto is_rounded = [&](const detail::store& each) {
      const tensor_symbol& target = code.tensors[code.accesses[each.target].tensor];
      return !has_features(each) || target.element == storage() ||
             (!target.is_argument() && !code.nodes[chain.weighted_sum.id].strict &&
              std::ranges::all_of(code.tensors, is_no_finer));
    };
    return chain.scores.size() == 1 && chain.has_small_weights && adds_weights(chain.weighted_sum) &&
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
    const auto is_by_feature = [&](const detail::store& each) { return has_features(each); };
    if (std::ranges::count_if(call.step.stores, is_by_feature) != 1 || count_of(chain.features) != 1)
      return false;
    const int target = std::ranges::find_if(call.step.stores, is_by_feature)->target;
    const type stored = element_of(code, target);
    return (stored == storage() || stored == type::f32) && all_features % stored_run == 0 &&
           call.bound.accesses[target].strides[*members{chain.features}] == 1 &&
           call.alignment(target, chain.features) >= 2 * stored_run;
  }

  // The score whose keys are the same elements as the values; or none. Precondition: all can be copied.
  [[nodiscard]] int score_with_the_values() const {
    const access& values = code.accesses[code.nodes[chain.values].symbol];
    for (int score = 0; score < chain.scores.size(); ++score) {
      const access& keys = code.accesses[code.nodes[chain.scores[score].left.value].symbol];
      const index_set depth = code.nodes[chain.scores[score].sum].bound;
      const auto is_just = [&](const subscript& along, index_set index) {
        return along.kind == subscript_kind::bare && code.nodes[along.value].indices == index;
      };
      bool is_same = keys.tensor == values.tensor && call.bound.points(depth) == all_features;
      for (int axis = 0; is_same && axis < keys.rank; ++axis) {
        is_same = keys.axes[axis].value == values.axes[axis].value ||
                  (is_just(keys.axes[axis], depth) && is_just(values.axes[axis], chain.features));
      }
      if (is_same) return score;
    }
    return none;
  }

  [[nodiscard]] chain_variant on_matrix_units(chain_form form, int warps, int keys) const {
    chain_variant shaped = loops;
    const auto describe = [&](chain_factor which) {
      const index_set inner = which.inner(code, chain);
      chain_operand& operand = which.operand(shaped);
      operand.width = static_cast<int>(rounded_up(call.bound.points(inner), slab_values));
      operand.is_whole = operand.width == call.bound.points(inner) ? 1 : 0;
      // A copy of queries can fill a line with zeros, which the copy engine could not do for keys.
      const int value = which.value(chain);
      if (which.is_queries()
              ? form == chain_form::pipelined && can_be_copied(selection_of(code, value, inner).kept, inner)
              : can_be_copied(value, inner))
        operand.fetch = fetched_by::copies;
    };
    for (int score = 0; score < chain.scores.size(); ++score) {
      describe({factor_role::queries, score});
      describe({factor_role::keys, score});
    }
    describe({factor_role::values});
    shaped.form = form;
    shaped.storage = storage();
    shaped.items_down = warps * nvidia_lanes.lanes[0];
    shaped.items_across = nvidia_lanes.lanes[1];
    shaped.rows_each = 2;
    shaped.keys_each = keys / shaped.items_across;
    shaped.features_each = shaped.values.width / shaped.items_across;
    shaped.depth_step = static_cast<int>(rounded_up(deepest, slab_values));
    shaped.stores_runs = can_store_runs();
    return shaped;
  }

  [[nodiscard]] std::optional<chain_variant> shape_for_pipeline() const {
    if (!has_group_matrix_units(call.target) ||
        call.target.local_memory_bytes < constants::reported_hopper_local_bytes)
      return {};
    const std::optional<chain_variant> in_two = all_rows > warp_group_rows ? in_teams(2) : std::nullopt;
    return in_two ? in_two : in_teams(1);
  }

  // Many features, a second score, and the totals of long sums leave fewer registers for each score.
  [[nodiscard]] std::optional<chain_variant> in_teams(int teams) const {
    const bool is_crowded = all_features > 128 || deepest > 128 || chain.scores.size() > 1 ||
                            all_keys > constants::most_keys_without_totals_in_warps;
    chain_variant shaped = on_matrix_units(chain_form::pipelined, teams * warp_group_size / warp_size,
                                           is_crowded || all_keys <= 64 || teams == 1 ? 64 : 128);
    const auto is_copied = [&](chain_factor each) {
      return each.operand(shaped).fetch == fetched_by::copies;
    };
    if (shaped.group_size() > call.target.max_group_size ||
        !std::ranges::all_of(factors_loaded_with_keys(shaped), is_copied))
      return {};
    // Online weights may clear a value. In a longer tile, keys and values lie differently.
    if (!chain.online.found() && shaped.tile_keys() == turned_block_lines)
      shaped.values_among_keys = score_with_the_values();
    const chain_factors loaded = factors_loaded_with_keys(shaped);
    if (all_rows > warp_group_rows && all_keys >= constants::fewest_keys_for_the_engine &&
        std::ranges::all_of(loaded, [&](chain_factor each) { return suits_engine(each.value(chain)); })) {
      for (const chain_factor& each : loaded) each.operand(shaped).fetch = fetched_by::engine;
    }
    shaped.key_terms = weight_terms(code, chain).of_keys.size();
    shaped.has_whole_tiles = all_rows > warp_group_rows && all_keys % shaped.tile_keys() == 0 ? 1 : 0;
    return fit_buffers(shaped) ? std::optional(shaped) : std::nullopt;
  }

  // A buffer is freed only once the next is in use, so there have to be two.
  static bool fit_buffers(chain_variant& shaped) {
    const auto fits = [&] { return key_ring::bytes_for(shaped) <= constants::pipelined_chain_local_bytes; };
    shaped.buffers = static_cast<std::uint8_t>(constants::most_chain_buffers);
    while (!fits() && shaped.buffers > 2) --shaped.buffers;
    shaped.query_buffers = shaped.buffers;
    while (!fits() && shaped.query_buffers > 1) --shaped.query_buffers;
    return fits();
  }

  // A lone warp takes small tiles, so that more groups share a compute unit.
  [[nodiscard]] std::optional<chain_variant> shape_for_warps() const {
    const bool is_crowded = all_features > 128 || (chain.scores.size() > 1 && all_features + deepest > 128);
    const auto warps = static_cast<int>(
        std::min<std::int64_t>({divide_up(all_rows, warp_rows), call.target.max_group_size / warp_size, 4}));
    for (int keys = warps == 1 || is_crowded ? 32 : 64; keys >= slab_values; keys /= 2) {
      const chain_variant shaped = on_matrix_units(chain_form::warps, warps, keys);
      if ((key_ring::buffer_runs(shaped) + 1) * shared_tile::run_bytes <= call.target.local_memory_bytes)
        return shaped;
    }
    return {};
  }
};

}  // namespace lamina::opencl::detail
