#pragma once

// A warp's scores for 16 rows and one tile of keys, on NVIDIA's matrix units. The first product leaves them
// in the very lanes that give the second its left operand, so they never leave the registers.

#include <cstddef>
#include <string>
#include <vector>

#include <lamina/opencl/tiles/chain/running_results.hpp>
#include <lamina/opencl/tiles/chain/shared_tile.hpp>
#include <lamina/opencl/tiles/chain/tile_mask.hpp>
#include <lamina/opencl/tiles/chain/weight_terms.hpp>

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

// Those of each score. They stay in registers for all tiles.
LAMINA_COLD inline std::vector<array_variable> load_queries(const chain_group& group) {
  kernel_printer& out = group.out;
  std::vector<array_variable> all;
  for (const chain_factor& which : factors_of_scores(group.variant, factor_role::queries)) {
    const chain_operand& operand = which.operand(group.variant);
    const int value = which.value(group.chain), slabs = operand.width / slab_values;
    const array_variable queries =
        out.declare({group.held, numbered("query", all.size()), {2, slabs * own_of_slab}});
    {
      const counter row = group.each_row();
      if (group.needs_rows(just(value))) group.place_row(group.row_of(row));
      const counter own = out.repeat("own_step", slabs * own_of_slab);
      out.assign(
          queries.at(row, own),
          group.value_or_zero(value, operand, which.inner(out.code(), group.chain), group.turn_of(own)));
    }
    all.push_back(out.declare(
        {fragment_type(group.variant.storage), numbered("query_fragments", all.size()), {slabs}}));
    const counter slab = out.repeat("slab", slabs);
    out.assign(all.back().at(slab), left_fragments(group, queries, slab));
  }
  return all;
}

LAMINA_COLD inline void pin_all(const chain_group& group, const array_variable& sums) {
  const counter row = group.each_row();
  const counter own = group.out.repeat("own", sums.extents[1]);
  pin(group.out, group.held, sums.at(row, own));
}

class warp_scores {
 public:
  array_variable values;  // the first score's products, and then the weights

  LAMINA_COLD warp_scores(const chain_group& group, const std::string& first_key)
      : group_(group), out_(group.out), chain_(group.chain), variant_(group.variant), first_key_(first_key) {
    for (int score = 0; score < chain_.scores.size(); ++score)
      products_.push_back(
          out_.declare_zeros({group.held, numbered("score", products_.size()), {2, variant_.keys_each}}));
    values = products_.front();
  }

  LAMINA_COLD void multiply(const std::vector<array_variable>& queries,
                            const std::vector<shared_tile>& keys) const {
    for (std::size_t score = 0; score < products_.size(); ++score) {
      const counter slab = out_.repeat("slab", keys[score].width() / slab_values);
      const counter block = out_.repeat("block", variant_.tile_keys() / slab_values);
      add_products(products_[score], block, queries[score].at(slab), keys[score].fragments(block, slab));
    }
  }

  // Turns the products into online weights, and adds those up. Precondition: each reduction but the peak is
  // their sum.
  LAMINA_COLD void weigh_online(const variable& is_full, const running_results& results) const {
    const online_weight& online = chain_.online;
    group_.each_point(first_key_, just(online.score), {}, [&](const counter& row, const counter& key) {
      give_products(row, key);
      out_.assign(values.at(row, key), out_.expression(online.score));
    });
    leave_out(is_full, "-INFINITY");
    results.raise_peaks(values);
    group_.each_point(first_key_, just(online.weight), just(online.score),
                      [&](const counter& row, const counter& key) {
                        out_.set_value(online.score, values.at(row, key));
                        out_.set_value(online.shift, results.shifts.at(row));
                        out_.assign(values.at(row, key), quick_exp(online.weight));
                        for (const running_state& each : results.per_row) {
                          if (each.reduction.term != none)
                            each.take_in(out_, running_results::cell_of(row), {values.at(row, key)});
                        }
                      });
  }

  // Turns the products into the weights that the layer spells out. Their rounding is left to the second
  // product.
  LAMINA_COLD void weigh(const variable& is_full, const row_terms& of_rows,
                         const array_variable& terms_in_memory = {}) const {
    const program& code = out_.code();
    const node& rounded = code.nodes[chain_.weighted_sum.term];
    const int weight = rounded.code == op::narrow ? rounded.operands[0] : chain_.weighted_sum.term;
    const node_set scored = made_of(code, just(weight), reductions_in_scope(code, just(weight)));
    const key_terms of_keys(group_);
    node_set given = of_rows.ids();
    given.insert(of_keys.ids());
    group_.each_point(first_key_, just(weight), given, [&](const counter& row, const counter& key) {
      give_products(row, key);
      of_rows.give(row);
      of_keys.give(terms_in_memory, key);
      for (const int id : scored) {
        if (code.nodes[id].code == op::exp && code.nodes[id].result == type::f32 && !code.nodes[id].strict)
          out_.set_value(id, out_.constant(type::f32, out_.names().fresh("power"), quick_exp(id)));
      }
      out_.assign(values.at(row, key), out_.expression(weight));
    });
    leave_out(is_full, "0");
  }

  LAMINA_COLD void multiply(const shared_tile& tile, const running_state& sums) const {
    const counter slab = out_.repeat("slab", variant_.tile_keys() / slab_values);
    const variable weights =
        out_.constant(fragment_type(variant_.storage), "weights", left_fragments(group_, values, slab));
    const counter block = out_.repeat("block", variant_.tile_features() / slab_values);
    add_products(sums.values, block, weights.text, tile.fragments(slab, block));
  }

  // These start the two products by wgmma, for four warps together and in the background.
  LAMINA_COLD void start_in_groups(const std::vector<shared_tile>& queries,
                                   const std::vector<variable>& own_queries,
                                   const std::vector<shared_tile>& keys) const {
    const std::string product = group_product_function(
        out_.file(), {word_packing::halves, variant_.storage, variant_.storage, variant_.tile_keys()});
    std::vector<variable> right;
    for (std::size_t score = 0; score < products_.size(); ++score)
      right.push_back(keys[score].described(numbered("keys", score), 0));
    pin_products();
    start_products([&] {
      for (std::size_t score = 0; score < products_.size(); ++score) {
        const counter slab = out_.repeat("slab", keys[score].width() / slab_values);
        const std::string run = format("{} * 2", slab);
        out_.line("{}({}, {} + {},\n    {} + {});", product, products_[score], own_queries[score],
                  queries[score].place_of(0, run), right[score], keys[score].place_of(0, run));
      }
    });
  }

  LAMINA_COLD void pin_products() const {
    for (const array_variable& each : products_) pin_all(group_, each);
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
    start_products([&] {
      const counter slab = out_.repeat("slab", variant_.tile_keys() / slab_values);
      out_.line("{}({}, {},\n    {} + {});", product, sums.values, weights.at(slab), right,
                tile.place_of(format("{} * {}", slab, slab_values), 0));
    });
  }

 private:
  LAMINA_COLD void give_products(const counter& row, const counter& key) const {
    int score = 0;
    for (const array_variable& each : products_)
      out_.set_value(chain_.scores[score++].sum, each.at(row, key));
  }

  // It rounds the exponent once more, which is little beside the error of the scores in it.
  [[nodiscard]] LAMINA_COLD std::string quick_exp(int id) const {
    const std::string power = power_of_two_function(out_.file());
    const term exponent = out_.expression(out_.code().nodes[id].operands[0]);
    return format("{}({} * M_LOG2E_F)", power, exponent.within(tightness::multiplicative));
  }

  // The points that are masked, or past the last key, become `nothing`.
  LAMINA_COLD void leave_out(const variable& is_full, const char* nothing) const {
    const bool may_overrun = variant_.has_whole_tiles == 0;
    std::string is_partial =
        may_overrun ? format("{} + {} > {}", first_key_, variant_.tile_keys(), group_.end_key) : "";
    if (chain_.has_mask()) append_item(is_partial, " || ", format("!{}", is_full));
    if (is_partial.empty()) return;
    const scope partial = out_.when(is_partial);
    group_.each_point(
        first_key_, chain_.has_mask() ? just(chain_.mask) : node_set{}, {},
        [&](const counter& row, const counter& key) {
          std::string is_left_out =
              may_overrun ? format("{} + {} >= {}", first_key_, group_.turn_of(key), group_.end_key) : "";
          if (chain_.has_mask())
            append_item(is_left_out, " || ", "!" + out_.expression(chain_.mask).within(tightness::primary));
          out_.line("if ({}) {} = {};", is_left_out, values.at(row, key), nothing);
        });
  }

  // `start()` writes the instructions.
  template <class Start>
  void start_products(const Start& start) const {
    write_hopper_ptx(out_, "wgmma.fence.sync.aligned");
    start();
    write_hopper_ptx(out_, "wgmma.commit_group.sync.aligned");
  }

  // Two instructions cover a block of 16 columns.
  LAMINA_COLD void add_products(const array_variable& sums, const counter& block, const std::string& left,
                                const variable& right) const {
    const product_instruction& instruction = instruction_for(product_unit::warp, word_packing::halves);
    const std::string function =
        warp_product_function(out_.file(), instruction, variant_.storage, variant_.storage);
    for (const bool is_upper : {false, true}) {
      const std::string first = format(is_upper ? "{} * {} + 2" : "{} * {}", own_of_slab, block);
      out_.line("{}(&{}, &{}, {}, {});", function, sums.at(0, first), sums.at(1, first), left,
                format(is_upper ? dialect::upper_half : dialect::lower_half, right));
    }
  }

  const chain_group& group_;
  kernel_printer& out_;
  const chain_pattern& chain_;
  const chain_variant& variant_;
  std::string first_key_;
  std::vector<array_variable> products_;
};

}  // namespace lamina::opencl::detail
