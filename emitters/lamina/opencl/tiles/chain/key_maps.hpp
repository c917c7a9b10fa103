#pragma once

// Keys and values that Hopper's copy engine brings, so that no warp spends its time on their addresses.

#include <cstddef>
#include <string>
#include <vector>

#include <lamina/opencl/tiles/chain/key_ring.hpp>
#include <lamina/opencl/tiles/product/copy_engine.hpp>

namespace lamina::opencl::detail {

class key_maps {
 public:
  static constexpr int workspace = 2;

  // Of one group.
  static int bytes_for(const chain_variant& variant) {
    return factors_loaded_with_keys(variant).size() * tensor_map_bytes;
  }

  // A map's axes are the depth or the features, the keys, and then these loops of the batch.
  static fixed_vector<int, max_indices> batch_levels(const chain_variant& variant, const access& place) {
    fixed_vector<int, max_indices> levels{};
    for (int level = variant.batch.count - 1; level >= 0; --level) {
      if (has(place.indices, variant.batch.index(level))) levels.push_back(level);
    }
    return levels;
  }

  // The first loading warp writes the maps.
  LAMINA_COLD key_maps(const chain_group& group, const key_ring& ring)
      : group_(group),
        out_(group.out),
        variant_(group.variant),
        factors_(factors_loaded_with_keys(variant_)) {
    if (variant_.keys[0].fetch != fetched_by::engine) return;
    const array_variable all = out_.workspace(workspace, "tensor_maps", type::u8);
    out_.line("{} const {} = {} + {} * {};", dialect::pointer(dialect::global, type::u8), maps, all,
              dialect::group_across, bytes_for(variant_));
    const scope first_warp = out_.when("{} < {}", group.loader, warp_size);
    for (int map = 0; map < factors_.size(); ++map) {
      const scope apart = out_.block();
      const chain_factor which = factors_[map];
      const int access_id = access_of(which);
      const access& place = out_.code().accesses[access_id];
      std::vector<map_axis> axes{
          {nest_chunks(out_, which.operand(variant_).inner, 1), "1", box_values},
          {out_.extent(group.chain.key), out_.stride(access_id, group.chain.key), box_lines(which)}};
      for (const int level : batch_levels(variant_, place))
        axes.push_back(
            {loop_extent(out_, variant_.batch, level), out_.stride(access_id, variant_.batch.index(level))});
      write_map(out_, map_of(map), format("{} + {}", ring.drafts, map * tensor_map_bytes),
                format("{} + {}", out_.buffer(place.tensor), out_.offset(access_id)), axes,
                size_of(variant_.storage));
    }
    for (int map = 0; map < factors_.size(); ++map) acquire_map(out_, map_of(map));
  }

  // Without maps, the loaders copy the tiles themselves.
  LAMINA_COLD void start_loads(const key_ring::buffer& buffer, const counter& first_key) const {
    if (variant_.keys[0].fetch != fetched_by::engine) {
      for (const shared_tile& each : buffer.loaded) each.start_load(first_key);
      return;
    }
    const scope once = out_.when("{} == 0", group_.loader);
    out_.line("{}({}, {});",
              out_.file().helper("expect_more_bytes", format(R"(
// Keeps the round open until the copy engine has reported so many bytes.
static void expect_more_bytes($local long* signal, uint bytes) {
  __asm__ volatile("{}mbarrier.expect_tx.shared::cta.b64 [%0], %1;"
                   :: "r"((uint)(size_t)signal), "r"(bytes) : "memory");
})",
                                                             hopper_only)),
              buffer.signal, key_ring::buffer_runs(variant_) * shared_tile::run_bytes);
    for (int map = 0; map < factors_.size(); ++map) {
      const chain_factor which = factors_[map];
      const int access_id = access_of(which), lines = box_lines(which);
      const counter down = out_.repeat_if_several("box_down", variant_.tile_keys() / lines);
      const counter across =
          out_.repeat("box_across", shared_tile::line_runs(variant_, which) / shared_tile::block_runs);
      const std::string line = format("{} * {}", down, lines);
      std::vector<std::string> at{format("{} * {}", across, box_values), format("{} + {}", first_key, line)};
      for (const int level : batch_levels(variant_, out_.code().accesses[access_id]))
        at.push_back(out_.position(variant_.batch.index(level)));
      start_box_copy(out_,
                     buffer.loaded[static_cast<std::size_t>(map)].address(
                         line, format("{} * {}", across, shared_tile::block_runs)),
                     map_of(map), buffer.signal, at);
    }
  }

 private:
  static constexpr int box_values = shared_tile::block_runs * shared_tile::run_values;
  static constexpr const char* maps = "own_maps";

  static std::string map_of(int map) {
    return format(map > 0 ? "{} + {}" : "{}", maps, map * tensor_map_bytes);
  }
  [[nodiscard]] int box_lines(chain_factor which) const {
    return which.is_values() ? turned_block_lines : variant_.tile_keys();
  }
  [[nodiscard]] int access_of(chain_factor which) const {
    return out_.code().nodes[which.value(group_.chain)].symbol;
  }

  const chain_group& group_;
  kernel_printer& out_;
  const chain_variant& variant_;
  chain_factors factors_;
};

}  // namespace lamina::opencl::detail
