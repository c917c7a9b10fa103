#pragma once

// A work-item's scores in one tile of keys, and the operations that make terms of them and take those in.

#include <string>
#include <vector>

#include <lamina/opencl/tiles/chain/running_results.hpp>
#include <lamina/opencl/tiles/chain/tile_mask.hpp>

namespace lamina::opencl::detail {

class score_tile {
 public:
  score_tile(const chain_group& group, const tile_mask& mask, const counter& first_key)
      : group_(group),
        out_(group.out),
        chain_(group.chain),
        variant_(group.variant),
        mask_(mask),
        first_key_(first_key.text) {}

  // Declares the results of one more inner reduction.
  LAMINA_COLD void start_product(const product& pair) {
    const running_state& sums = products_.emplace_back(declare_state(
        out_, {pair.sum, none, false}, "product", {variant_.rows_each, variant_.keys_each}, false));
    const counter row = group_.each_row();
    const counter key = group_.each_key();
    sums.clear(out_, format("[{}][{}]", row, key));
  }

  // One step of that reduction's depth. The maps give the query of a work-item's own row, and its own key.
  LAMINA_COLD void add_step(const product& pair, const position_map& queries,
                            const position_map& keys) const {
    const counter row = group_.each_row();
    const variable query = out_.constant(group_.held, "query", queries(row));
    const counter key = group_.each_key();
    const variable own = out_.constant(group_.held, "key", keys(key));
    if (!pair.is_pairwise) return out_.add_product(products_.back().values.at(row, key), query, own);
    out_.set_value(pair.left.value, own);
    out_.set_value(pair.right.value, query);
    products_.back().take_in(out_, format("[{}][{}]", row, key),
                             out_.expression(out_.code().nodes[pair.sum].operands[0]));
  }

  // The score of the online weight.
  LAMINA_COLD const array_variable& map() {
    online_scores_ = out_.declare({group_.held, "score", {variant_.rows_each, variant_.keys_each}});
    each_point(just(chain_.online.score), {}, [&](const counter& row, const counter& key) {
      const term score = out_.expression(chain_.online.score);
      out_.line("{} = {} ? {} : -INFINITY;", online_scores_.at(row, key), mask_.kept.at(row, key),
                score.within(tightness::additive));
    });
    return online_scores_;
  }

  // `weight_at(row, key)` gives the place for a weight of the second product.
  template <class Place>
  void reduce_rows(const running_results& results, const Place& weight_at) {
    node_set terms = chain_.has_product() ? just(chain_.weighted_sum.term) : node_set{};
    for (const running_state& each : results.per_row) {
      if (each.reduction.term != none) terms.insert(each.reduction.term);
    }
    const node_set given = chain_.online.found() ? just(chain_.online.score) : node_set{};
    each_point(terms, given, [&](const counter& row, const counter& key) {
      if (chain_.online.found()) {
        out_.set_value(chain_.online.score, online_scores_.at(row, key));
        out_.set_value(chain_.online.shift, results.shifts.at(row));
      }
      for (const int id : terms) out_.value(id);
      if (chain_.has_product())
        out_.line("{} = {} ? {} : 0;", weight_at(row, key), mask_.kept.at(row, key),
                  out_.value(chain_.weighted_sum.term));
      // Behind a branch, each product would wait until all the factors are in registers.
      for (const running_state& each : results.per_row) {
        if (each.reduction.term == none) continue;
        const std::string next = format("{} ? {} : {}", mask_.kept.at(row, key),
                                        out_.value(each.reduction.term), empty_literal(each.state, 0));
        each.take_in_next(out_, running_results::cell_of(row), {next, tightness::loose},
                          format("{} + {}", first_key_, group_.turn_of(key)));
      }
    });
  }

 private:
  template <class Visit>
  void each_point(const node_set& roots, const node_set& given, const Visit& visit) const {
    group_.each_point(first_key_, roots, given, [&](const counter& row, const counter& key) {
      for (const running_state& each : products_) out_.set_value(each.reduction.id, each.values.at(row, key));
      visit(row, key);
    });
  }

  const chain_group& group_;
  kernel_printer& out_;
  const chain_pattern& chain_;
  const chain_variant& variant_;
  const tile_mask& mask_;
  std::string first_key_;
  std::vector<running_state> products_;
  array_variable online_scores_;
};

}  // namespace lamina::opencl::detail
