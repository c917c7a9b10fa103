#pragma once

// A work-item's scores in one tile of keys, and the operations that make terms of them and take those in.

#include <cstddef>
#include <vector>

#include <lamina/opencl/tiles/chain/running_results.hpp>
#include <lamina/opencl/tiles/chain/tile_mask.hpp>

namespace lamina::opencl::detail {

// A line of each has one spare element, so that its columns lie in different banks.
struct chain_memory {
  array_variable queries, keys;  // by depth
  array_variable weights;        // by key; work-items also exchange their results through it
  array_variable values;

  static constexpr int weight_lines(const chain_variant& variant) {
    return variant.features_each > 0 ? variant.items_across * variant.keys_each : variant.items_across;
  }

  // With the positions that an argmax exchanges.
  static int elements(const chain_variant& variant, bool has_argmax) {
    const int positions = has_argmax ? variant.items_across * variant.tile_rows() : 0;
    return variant.depth_step * (variant.tile_rows() + variant.tile_keys() + 2) +
           weight_lines(variant) * (variant.tile_rows() + 1) + variant.value_step * variant.tile_features() +
           positions;
  }

  LAMINA_COLD explicit chain_memory(const chain_group& group) {
    const chain_variant& variant = group.variant;
    queries =
        group.out.declare_local({group.held, "query_tile", {variant.depth_step, variant.tile_rows() + 1}});
    keys = group.out.declare_local({group.held, "key_tile", {variant.depth_step, variant.tile_keys() + 1}});
    if (group.chain.has_product() || variant.items_across > 1)
      weights = group.out.declare_local(
          {group.held, "weight_tile", {weight_lines(variant), variant.tile_rows() + 1}});
    if (group.chain.has_product())
      values =
          group.out.declare_local({group.held, "value_tile", {variant.value_step, variant.tile_features()}});
  }
};

class score_tile {
 public:
  score_tile(const chain_group& group, const chain_memory& memory, const tile_mask& mask,
             const counter& first_key)
      : group_(group),
        out_(group.out),
        chain_(group.chain),
        variant_(group.variant),
        memory_(memory),
        mask_(mask),
        first_key_(first_key.text) {}

  LAMINA_COLD void multiply() {
    for (int number = 0; number < chain_.scores.size(); ++number) {
      const product& pair = chain_.scores[number];
      const chain_operand& keys = variant_.keys[static_cast<std::size_t>(number)];
      const running_state& sums = products_.emplace_back(declare_state(
          out_, {pair.sum, none, false}, "product", {variant_.rows_each, variant_.keys_each}, false));
      {
        const counter row = group_.each_row();
        const counter key = group_.each_key();
        sums.clear(out_, format("[{}][{}]", row, key));
      }
      const std::string depth = nest_chunks(out_, keys.inner, 1);
      const counter first = out_.count(out_.position_type(), "first_step", 0, depth, variant_.depth_step);
      load_step(pair.right.value, variant_.queries[static_cast<std::size_t>(number)], pair, first, depth,
                true);
      load_step(pair.left.value, keys, pair, first, depth, false);
      group_.barrier();
      add_step(pair, sums, first, depth);
      group_.barrier();
    }
  }

  // The score of the online weight.
  LAMINA_COLD const array_variable& map() {
    online_scores_ = out_.declare({group_.held, "score", {variant_.rows_each, variant_.keys_each}});
    each_point(just(chain_.online.score), none, [&](const counter& row, const counter& key) {
      const term score = out_.expression(chain_.online.score);
      out_.line("{} = {} ? {} : -INFINITY;", online_scores_.at(row, key), mask_.kept.at(row, key),
                score.within(tightness::additive));
    });
    return online_scores_;
  }

  // It also leaves the weights of a second product in local memory.
  LAMINA_COLD void reduce_rows(const running_results& results) {
    node_set terms = chain_.has_product() ? just(chain_.weighted_sum.term) : node_set{};
    for (const running_state& each : results.per_row) {
      if (each.reduction.term != none) terms.insert(each.reduction.term);
    }
    each_point(terms, chain_.online.score, [&](const counter& row, const counter& key) {
      if (chain_.online.found()) {
        out_.set_value(chain_.online.score, online_scores_.at(row, key));
        out_.set_value(chain_.online.shift, results.shifts.at(row));
      }
      for (const int id : terms) out_.value(id);
      if (chain_.has_product())
        out_.line("{} = {} ? {} : 0;", memory_.weights.at(group_.turn_of(key), group_.row_of(row)),
                  mask_.kept.at(row, key), out_.value(chain_.weighted_sum.term));
      const scope kept = out_.when(chain_.reductions.empty() ? "" : mask_.kept.at(row, key));
      for (const running_state& each : results.per_row) {
        if (each.reduction.term != none)
          each.take_in(out_, running_results::cell_of(row), {out_.value(each.reduction.term)},
                       format("{} + {}", first_key_, group_.turn_of(key)));
      }
    });
  }

  LAMINA_COLD void multiply(const running_state& sums) const {
    const counter first =
        out_.loop_over("first_value", "int {0} = 0; {0} < {1} && {2} + {0} < {3}; {0} += {4}",
                       variant_.tile_keys(), first_key_, group_.end_key, variant_.value_step);
    group_.each_element(variant_.value_step, variant_.tile_features(), variant_.values,
                        [&](const variable& line, const variable& feature) {
                          const std::string target = memory_.values.at(line, feature);
                          const scope inside = out_.when("{} + {} + {} < {} && {} < {}", first_key_, first,
                                                         line, group_.end_key, feature, group_.features);
                          if (group_.needs_keys(just(chain_.values)))
                            group_.place_key(first_key_, format("{} + {}", first, line));
                          locate(out_, variant_.values.inner, chain_.features, feature, 1);
                          out_.assign(target, out_.expression(chain_.values));
                          inside.otherwise();
                          out_.assign(target, 0);
                        });
    group_.barrier();
    {
      const scope full = out_.when(mask_.is_full);
      add_values(sums, first, false);
      if (chain_.has_mask()) {
        full.otherwise();
        out_.line("// A value that is masked may be NaN, which a weight of 0 would let through.");
        add_values(sums, first, true);
      }
    }
    group_.barrier();
  }

 private:
  // Zeros follow the end of the depth.
  LAMINA_COLD void load_step(int value, const chain_operand& operand, const product& pair,
                             const counter& first, const std::string& depth, bool is_query) const {
    group_.each_element(
        is_query ? variant_.tile_rows() : variant_.tile_keys(), variant_.depth_step, operand,
        [&](const variable& line, const variable& step) {
          const std::string target = (is_query ? memory_.queries : memory_.keys).at(step, line);
          const scope inside = out_.when("{} + {} < {}", first, step, depth);
          if (!is_query) group_.place_key(first_key_, line);
          if (is_query && group_.needs_rows(just(value))) group_.place_row(line);
          locate(out_, operand.inner, out_.code().nodes[pair.sum].bound, format("{} + {}", first, step), 1);
          out_.assign(target, out_.expression(value));
          inside.otherwise();
          out_.assign(target, 0);
        });
  }

  LAMINA_COLD void add_step(const product& pair, const running_state& sums, const counter& first,
                            const std::string& depth) const {
    const counter step = out_.repeat_on_gpu("position", variant_.depth_step);
    const scope inside = out_.when(pair.is_pairwise ? "{} + {} < {}" : "", first, step, depth);
    const counter row = group_.each_row();
    const variable query = out_.constant(group_.held, "query", memory_.queries.at(step, group_.row_of(row)));
    const counter key = group_.each_key();
    const variable own = out_.constant(group_.held, "key", memory_.keys.at(step, group_.turn_of(key)));
    out_.set_value(pair.left.value, own);
    out_.set_value(pair.right.value, query);
    const term next = pair.is_pairwise ? out_.expression(out_.code().nodes[pair.sum].operands[0])
                                       : term{format("{} * {}", query, own), tightness::multiplicative};
    sums.take_in(out_, format("[{}][{}]", row, key), next);
  }

  template <class Visit>
  void each_point(const node_set& roots, int given, const Visit& visit) const {
    const counter row = group_.each_row();
    if (group_.needs_rows(roots, given)) group_.place_row(group_.row_of(row));
    const counter key = group_.each_key();
    if (group_.needs_keys(roots, given)) group_.place_key(first_key_, group_.turn_of(key));
    for (const running_state& each : products_) out_.set_value(each.reduction.id, each.values.at(row, key));
    visit(row, key);
  }

  LAMINA_COLD void add_values(const running_state& sums, const counter& first, bool skips_zeros) const {
    const counter line = out_.count(type::i32, "line", variant_.value_step);
    const counter row = group_.each_row();
    const variable weight = out_.constant(
        group_.held, "weight", memory_.weights.at(format("{} + {}", first, line), group_.row_of(row)));
    const scope counts = out_.when(skips_zeros ? "{} != 0" : "", weight);
    const counter feature = group_.each_feature();
    out_.line("{} += {} * {};", sums.values.at(row, feature), weight,
              memory_.values.at(line, group_.turn_of(feature)));
  }

  const chain_group& group_;
  kernel_printer& out_;
  const chain_pattern& chain_;
  const chain_variant& variant_;
  const chain_memory& memory_;
  const tile_mask& mask_;
  std::string first_key_;
  std::vector<running_state> products_;
  array_variable online_scores_;
};

}  // namespace lamina::opencl::detail
