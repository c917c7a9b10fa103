#pragma once

// The shapes of a chain in plain OpenCL C.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include <lamina/opencl/patterns/chain/problem.hpp>
#include <lamina/opencl/target/registers.hpp>
#include <lamina/opencl/tiles/chain/held_rows.hpp>

namespace lamina::opencl::detail {

class portable_rules : chain_problem {
 public:
  explicit portable_rules(const chain_problem& problem) : chain_problem(problem) {}

  // Zeros fill up the depth of a sum of products, so that similar sizes share a kernel.
  [[nodiscard]] std::optional<chain_variant> with_held_rows() const {
    const bool is_nvidia = call.target.nvidia_architecture != 0;
    if (call.target.is_cpu || chain.has_mask() || all_rows < constants::fewest_held_rows) return {};
    chain_variant shaped = loops;
    std::int64_t values = all_features;
    for (int number = 0; number < chain.scores.size(); ++number) {
      const product& pair = chain.scores[number];
      const std::int64_t depth = call.bound.points(code.nodes[pair.sum].bound);
      if (is_nvidia && depth > constants::deepest_held_halves &&
          encoding_of(code, pair) == product_encoding::halves)
        return {};
      const auto held = static_cast<int>(pair.is_pairwise || depth <= 8 ? depth : rounded_up(depth, 8));
      shaped.keys[static_cast<std::size_t>(number)].held = held;
      values += held;
    }
    const std::int64_t words = values * element_bytes / 4,
                       rows_each = std::min(constants::item_registers, tile_registers(call.target)) / words;
    if (words > constants::most_held_words || rows_each < 1) return {};
    shaped.form = chain_form::held_rows;
    shaped.items_down = group_size_for(call.target, power_of_two_above(all_rows, 128));
    shaped.rows_each =
        static_cast<int>(std::min<std::int64_t>({rows_each, divide_up(all_rows, shaped.items_down), 4}));
    shaped.keys_each = chain.online.found() && element_bytes == 4 ? 8 : 4;
    shaped.features_each = static_cast<int>(all_features);
    shaped.depth_step = power_of_two_above(deepest, constants::memory_sector_bytes / element_bytes);
    shaped.value_step = 64;
    if (held_rows::elements(shaped) * element_bytes > local_bytes()) return {};
    return shaped;
  }

  // None if even the least tiles do not fit the device's local memory.
  [[nodiscard]] std::optional<chain_variant> in_tiles() const {
    if (std::optional<chain_variant> large = in_large_tiles()) return large;
    chain_variant shaped = loops;
    call.target.is_cpu ? shape_for_cpu(shaped) : shape_for_gpu(shaped);
    return shrink_to_fit(shaped) ? std::optional(shaped) : std::nullopt;
  }

 private:
  [[nodiscard]] int local_bytes() const {
    return std::min(call.target.local_memory_bytes, constants::chain_local_bytes);
  }

  [[nodiscard]] bool fits(const chain_variant& tiled) const {
    return chain_memory::elements(tiled, has_argmax) * element_bytes <= local_bytes();
  }

  // With NVIDIA's registers, a work-item takes eight rows, so that it reads far less for each product.
  [[nodiscard]] std::optional<chain_variant> in_large_tiles() const {
    constexpr int run = 4, items = 128;
    if (call.target.nvidia_architecture == 0 || element_bytes != 4 || chain.scores.size() > 1 ||
        all_rows <= 32 || all_features > 128)
      return {};
    chain_variant shaped = loops;
    shaped.run = run;
    shaped.items_across = chain.has_product() ? 16 : 8;
    shaped.items_down = items / shaped.items_across;
    shaped.rows_each = 8;
    shaped.keys_each = chain.has_product() ? run : 2 * run;
    shaped.features_each =
        static_cast<int>(rounded_up(all_features, run * shaped.items_across) / shaped.items_across);
    shaped.depth_step = power_of_two_above(deepest, 16);
    shaped.value_step = all_features > 64 ? 16 : 32;
    shaped.queries[0].held = static_cast<int>(rounded_up(deepest, shaped.depth_step));
    if (!fits(shaped)) shaped.queries[0].held = 0;
    if (!fits(shaped) || shaped.group_size() > call.target.max_group_size) return {};
    return shaped;
  }

  // A group of one needs no barrier, and its compiler can vectorise the loops over keys and features.
  void shape_for_cpu(chain_variant& shaped) const {
    shaped.rows_each = power_of_two_above(all_rows, 16);
    shaped.keys_each = 32;
    shaped.depth_step = power_of_two_above(deepest, 32);
    shaped.value_step = 8;
  }

  // Few rows leave the work-items to the keys, and few features to the rows.
  void shape_for_gpu(chain_variant& shaped) const {
    constexpr int tile = 64, own = 4;
    const int rows = power_of_two_above(all_rows, tile),
              items = group_size_for(call.target, rows == tile ? 256 : 128);
    shaped.rows_each = std::min(rows, all_features > 128 ? own / 2 : own);
    // Of each row, a work-item holds some features, some scores, and a maximum, its shift and a sum.
    const std::int64_t row_words = (divide_up(all_features, tile / own) + own + 3) * element_bytes / 4;
    while (shaped.rows_each > 1 && shaped.rows_each * row_words > tile_registers(call.target))
      shaped.rows_each /= 2;
    shaped.items_across = std::min(items, std::clamp(items * shaped.rows_each / rows, tile / own, tile));
    shaped.items_down = std::min(items / shaped.items_across, rows / shaped.rows_each);
    shaped.keys_each = std::clamp(tile / shaped.items_across, 1, own);
    shaped.depth_step = power_of_two_above(deepest, shaped.items_across == tile ? 32 : 16);
    shaped.value_step = std::min(shaped.tile_keys(), 32);
    // Groups that have a compute unit each only wait for memory, once for each step.
    if (shaped.items_across == tile && call.bound.points(chain.batch) <= call.target.compute_units &&
        all_features <= tile) {
      shaped.depth_step = power_of_two_above(deepest, tile);
      shaped.value_step = tile;
    }
    // Each value of the keys that a work-item loads in a step takes a register, and so does its address.
    while (shaped.depth_step > 1 &&
           2 * shaped.depth_step * shaped.tile_keys() / shaped.group_size() > tile_registers(call.target))
      shaped.depth_step /= 2;
  }

  bool shrink_to_fit(chain_variant& shaped) const {
    for (;;) {
      const std::int64_t unit = std::max(shaped.items_across, 8);
      shaped.features_each = static_cast<int>(rounded_up(all_features, unit) / shaped.items_across);
      shaped.value_step = std::min(shaped.value_step, shaped.tile_keys());
      if (fits(shaped)) return true;
      // Each halves in turn down to a size that costs little, and only then further.
      const std::pair<int*, int> steps[] = {
          {&shaped.value_step, 4}, {&shaped.keys_each, 2},    {&shaped.depth_step, 8},
          {&shaped.items_down, 1}, {&shaped.value_step, 1},   {&shaped.depth_step, 1},
          {&shaped.keys_each, 1},  {&shaped.items_across, 1}, {&shaped.rows_each, 1}};
      const auto* const next =
          std::ranges::find_if(steps, [](const auto& step) { return *step.first > step.second; });
      if (next == std::end(steps)) return false;
      *next->first /= 2;
    }
  }
};

}  // namespace lamina::opencl::detail
