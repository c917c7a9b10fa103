#pragma once

// A warp's scores for 16 rows and one tile of keys, on NVIDIA's matrix units. The first product leaves them
// in the very lanes that give the second its left operand, so they never leave the registers.

#include <string>

#include <lamina/opencl/tiles/chain/running_results.hpp>
#include <lamina/opencl/tiles/chain/shared_tile.hpp>
#include <lamina/opencl/tiles/chain/tile_mask.hpp>

namespace lamina::opencl::detail {

// How many values of a slab a lane has in each of its rows.
inline constexpr int own_of_slab = 4;

// The left operand for one slab of `values`, which has a lane's own of two rows.
LAMINA_COLD inline std::string left_fragments(const chain_group& group, const array_variable& values,
                                              const counter& slab) {
  kernel_printer& out = group.out;
  const std::string pair = pair_function(out.file(), group.variant.storage);
  const std::string name = format("left_fragments_{}", ptx_type(group.variant.storage));
  out.file().helper(name, format(R"(
// Rounds four values of each of a lane's two rows.
static uint4 {0}(const float* upper, const float* lower) {
  return (uint4)({1}(upper), {1}(lower), {1}(upper + 2), {1}(lower + 2));
})",
                                 name, pair));
  const std::string first = format("{} * {}", own_of_slab, slab);
  return format("{}(&{}, &{})", name, values.at(0, first), values.at(1, first));
}

// They stay in registers for all tiles.
LAMINA_COLD inline array_variable load_queries(const chain_group& group) {
  kernel_printer& out = group.out;
  const product& pair = group.chain.scores[0];

  const int slabs = group.variant.depth_step / slab_values;
  const array_variable queries = out.declare({group.held, "query", {2, slabs * own_of_slab}});
  {
    const counter row = group.each_row();
    if (group.needs_rows(just(pair.right.value))) group.place_row(group.row_of(row));
    const counter own = out.repeat("own_step", slabs * own_of_slab);
    out.assign(queries.at(row, own),
               group.value_or_zero(pair.right.value, group.variant.queries[0],
                                   out.code().nodes[pair.sum].bound, group.turn_of(own)));
  }
  array_variable fragments = out.declare({fragment_type(group.variant.storage), "query_fragments", {slabs}});
  const counter slab = out.repeat("slab", slabs);
  out.assign(fragments.at(slab), left_fragments(group, queries, slab));
  return fragments;
}

LAMINA_COLD inline void pin_all(const chain_group& group, const array_variable& sums) {
  const counter row = group.each_row();
  const counter own = group.out.repeat("own", sums.extents[1]);
  pin(group.out, group.held, sums.at(row, own));
}

class warp_scores {
 public:
  array_variable values;  // the products, then the scores, and then their weights

  LAMINA_COLD warp_scores(const chain_group& group, const std::string& first_key)
      : group_(group), out_(group.out), chain_(group.chain), variant_(group.variant), first_key_(first_key) {
    values = out_.declare_zeros({group.held, "score", {2, variant_.keys_each}});
  }

  LAMINA_COLD void multiply(const array_variable& queries, const shared_tile& keys) const {
    const counter slab = out_.repeat("slab", variant_.depth_step / slab_values);
    const counter block = out_.repeat("block", variant_.tile_keys() / slab_values);
    add_products(values, block, queries.at(slab), keys.fragments(block, slab));
  }

  // Turns the products into scores. Those that do not count become -INFINITY, whose weight is 0.
  LAMINA_COLD void map(const variable& is_full) const {
    each_point(just(chain_.online.score), none, [&](const counter& row, const counter& key) {
      out_.set_value(chain_.scores[0].sum, values.at(row, key));
      out_.assign(values.at(row, key), out_.expression(chain_.online.score));
    });
    const bool may_overrun = variant_.has_whole_tiles == 0;
    std::string is_partial =
        may_overrun ? format("{} + {} > {}", first_key_, variant_.tile_keys(), group_.end_key) : "";
    if (chain_.has_mask()) append_item(is_partial, " || ", format("!{}", is_full));
    if (is_partial.empty()) return;
    const scope partial = out_.when(is_partial);
    each_point(
        chain_.has_mask() ? just(chain_.mask) : node_set{}, none,
        [&](const counter& row, const counter& key) {
          std::string is_left_out =
              may_overrun ? format("{} + {} >= {}", first_key_, group_.turn_of(key), group_.end_key) : "";
          if (chain_.has_mask())
            append_item(is_left_out, " || ", "!" + out_.expression(chain_.mask).within(tightness::primary));
          out_.line("if ({}) {} = -INFINITY;", is_left_out, values.at(row, key));
        });
  }

  // Turns the scores into weights, and adds those up. Precondition: each reduction but the peak is their sum.
  LAMINA_COLD void reduce_rows(const running_results& results) const {
    // The error of this way to exp is far below that of rounding a weight to 16 bits.
    const std::string power = power_of_two_function(out_.file());
    each_point(just(chain_.online.weight), chain_.online.score, [&](const counter& row, const counter& key) {
      out_.set_value(chain_.online.score, values.at(row, key));
      out_.set_value(chain_.online.shift, results.shifts.at(row));
      const term exponent = out_.expression(out_.code().nodes[chain_.online.weight].operands[0]);
      out_.line("{} = {}({} * M_LOG2E_F);", values.at(row, key), power,
                exponent.within(tightness::multiplicative));
      for (const running_state& each : results.per_row) {
        if (each.reduction.term != none)
          each.take_in(out_, running_results::cell_of(row), {values.at(row, key)});
      }
    });
  }

  LAMINA_COLD void multiply(const shared_tile& tile, const running_state& sums) const {
    const counter slab = out_.repeat("slab", variant_.tile_keys() / slab_values);
    const variable weights =
        out_.constant(fragment_type(variant_.storage), "weights", left_fragments(group_, values, slab));
    const counter block = out_.repeat("block", variant_.tile_features() / slab_values);
    add_products(sums.values, block, weights.text, tile.fragments(slab, block));
  }

  // These start the two products by wgmma, for four warps together and in the background.
  LAMINA_COLD void start_in_groups(const shared_tile& queries, const variable& own_queries,
                                   const shared_tile& keys) const {
    const std::string product = group_product_function(
        out_.file(), {word_packing::halves, variant_.storage, variant_.storage, variant_.tile_keys()});
    const variable right = keys.described("keys", 0);
    pin_all(group_, values);
    start_products(variant_.depth_step, [&](const counter& slab) {
      const std::string run = format("{} * 2", slab);
      out_.line("{}({}, {} + {},\n    {} + {});", product, values, own_queries, queries.place_of(0, run),
                right, keys.place_of(0, run));
    });
  }

  // All that the second product needs is then worked out.
  [[nodiscard]] LAMINA_COLD array_variable as_left_operands(const running_state& sums) const {
    const int slabs = variant_.tile_keys() / slab_values;
    array_variable weights = out_.declare({fragment_type(variant_.storage), "weights", {slabs}});
    {
      const counter slab = out_.repeat("slab", slabs);
      out_.assign(weights.at(slab), left_fragments(group_, values, slab));
      for (int word = 0; word < 4; ++word)
        pin(out_, type::u32, format(dialect::component, weights.at(slab), word));
    }
    pin_all(group_, sums.values);
    return weights;
  }

  LAMINA_COLD void start_in_groups(const array_variable& weights, const shared_tile& tile,
                                   const running_state& sums) const {
    const std::string product = group_product_function(out_.file(), {word_packing::halves,
                                                                     variant_.storage,
                                                                     variant_.storage,
                                                                     variant_.tile_features(),
                                                                     1,
                                                                     {false, true},
                                                                     true});
    const variable right = tile.described("values", 0);
    start_products(variant_.tile_keys(), [&](const counter& slab) {
      out_.line("{}({}, {},\n    {} + {});", product, sums.values, weights.at(slab), right,
                tile.place_of(format("{} * {}", slab, slab_values), 0));
    });
  }

 private:
  // `start(slab)` writes one instruction.
  template <class Start>
  void start_products(int depth, const Start& start) const {
    write_hopper_ptx(out_, "wgmma.fence.sync.aligned");
    start(out_.repeat("slab", depth / slab_values));
    write_hopper_ptx(out_, "wgmma.commit_group.sync.aligned");
  }

  // Two instructions cover a block of 16 columns.
  LAMINA_COLD void add_products(const array_variable& sums, const counter& block, const std::string& left,
                                const variable& right) const {
    const product_instruction& instruction =
        instruction_for(out_.file().target(), product_unit::warp, word_packing::halves);
    const std::string function =
        warp_product_function(out_.file(), instruction, variant_.storage, variant_.storage);
    for (const bool is_upper : {false, true}) {
      const std::string first = format(is_upper ? "{} * {} + 2" : "{} * {}", own_of_slab, block);
      out_.line("{}(&{}, &{}, {}, {});", function, sums.at(0, first), sums.at(1, first), left,
                format(is_upper ? dialect::upper_half : dialect::lower_half, right));
    }
  }

  template <class Visit>
  void each_point(const node_set& roots, int given, const Visit& visit) const {
    const counter row = group_.each_row();
    if (group_.needs_rows(roots, given)) group_.place_row(group_.row_of(row));
    const counter key = group_.each_key();
    if (group_.needs_keys(roots, given)) group_.place_key(first_key_, group_.turn_of(key));
    visit(row, key);
  }

  const chain_group& group_;
  kernel_printer& out_;
  const chain_pattern& chain_;
  const chain_variant& variant_;
  std::string first_key_;
};

}  // namespace lamina::opencl::detail
