#pragma once

#include <optional>

#include <lamina/analysis/products.hpp>
#include <lamina/plan/plan.hpp>

namespace lamina::detail {

// The pattern of one stage, and the indices that it gives a role.
struct match {
  pattern kind;
  index_set outer;
  index_set row;
  int fold;
};

constexpr stage stage_for(const match& found, const store_list& stores) {
  stage step{};
  step.kind = found.kind;
  step.add_form(found.kind);
  step.stores = stores;
  step.outer = found.outer;
  step.map.table_input = none;
  step.row.indices = found.row;
  step.contraction.fold = found.fold;
  return step;
}

// nvcc leaves the rest of `{{each}, 1}` uninitialised.
constexpr store_list list_of(const store& each) {
  store_list stores{};
  stores.push_back(each);
  return stores;
}

// What stands for a value once a stage has stored it at `place`.
constexpr node load_of(int place, const node& stored) {
  node load = program_builder::blank(op::load, stored.result);
  load.symbol = place;
  load.indices = stored.indices;
  load.values = stored.values;
  return load;
}

// Fits a pattern to the values that a stage must compute, and sets aside for earlier stages each reduction
// that does not fit it. Those set aside count as loads from then on.
class pattern_matcher {
 public:
  constexpr explicit pattern_matcher(const program& code, bool takes_chains = false)
      : code_(code), takes_chains_(takes_chains) {}

  constexpr const node_set& staged() const { return staged_; }
  constexpr staging_cause cause(int id) const { return causes_[id]; }

  constexpr void set_aside(const node_set& reductions, staging_cause why) {
    for (const int id : reductions) set_aside(id, why);
  }

  // The reductions that the roots need directly.
  constexpr node_set reductions_under(const node_set& roots) const {
    node_set found{};
    for (const int id : reductions_in_scope(code_, roots)) {
      if (!staged_.contains(id)) found.insert(id);
    }
    return found;
  }

  // `all_tops` are the reductions under values that are stored over `indices`.
  constexpr match fit(const node_set& all_tops, index_set indices) {
    if (const chain_shape shape = chain_under(all_tops, indices); is_taken(shape)) {
      set_aside(shape.misfits, staging_cause::feeds_contraction);
      return {pattern::chain, indices, 0, none};
    }
    const node_set tops = without_shared_products(all_tops);
    for (const int id : tops) {
      if (at(id).indices == indices && is_fold(id)) return fit_fold(tops, id);
    }
    for (const int id : tops) {
      if (at(id).indices == indices && split_product(code_, id).reuses_both())
        return fit_contraction(tops, id);
    }
    const int first = *tops.begin();
    if (!tops.empty() && at(first).indices == indices && split_product(code_, first).found() &&
        matching_products(tops, first, 0) == tops && !has_row_inside(tops) && !has_nested_inside(tops)) {
      return fit_contraction(tops, first);
    }
    // The last candidate leads, since no other can need it and so force it into a stage of its own.
    int along_output = none;
    int per_output = none;
    for (const int id : tops) {
      if ((at(id).indices | at(id).bound) == indices && can_lead_row(id)) along_output = id;
      if (at(id).indices == indices && can_lead_row(id)) per_output = id;
    }
    if (along_output != none || per_output != none)
      return fit_row(tops, along_output != none ? along_output : per_output);
    for (const int id : tops) set_aside_misfit(id);
    return {pattern::map, indices, 0, none};
  }

  constexpr bool has_chain(const node_set& tops, index_set indices) const {
    return is_taken(chain_under(tops, indices));
  }

  // The indices of a chain's scores, other than its keys, if there is a chain.
  constexpr std::optional<index_set> lines_of_chain(const node_set& tops, index_set indices) const {
    const chain_shape shape = chain_under(tops, indices);
    return is_taken(shape) ? std::optional(shape.lines) : std::nullopt;
  }

  constexpr bool can_lead_row(int id) const { return !split_product(code_, id).reuses_both(); }

  constexpr match fit_row(const node_set& tops, int leader) {
    return fit_row(tops, {pattern::row, at(leader).indices, at(leader).bound, none});
  }

  constexpr match fit_row(const node_set& tops, const match& found) {
    node_set seen{};
    place_in_row(tops, found, found.outer | found.row, seen);
    return found;
  }

 private:
  constexpr const node& at(int id) const { return code_.nodes.items[id]; }
  constexpr node_set reductions_in(int id) const { return reductions_under(body_of(code_, id)); }

  constexpr chain_shape chain_under(const node_set& tops, index_set indices) const {
    return {code_, staged_, takes_chains_ ? tops : node_set{}, indices};
  }

  // A reduction over a window of a product's results is left to a fold.
  constexpr bool is_taken(const chain_shape& shape) const {
    return shape.found() &&
           (shape.product != none || shape.reductions.size() > 1 || !is_fold(*shape.reductions.begin()));
  }

  constexpr void set_aside(int id, staging_cause why) {
    if (!staged_.contains(id)) causes_[id] = why;
    staged_.insert(id);
  }

  constexpr void set_aside_misfit(int id) {
    set_aside(id, split_product(code_, id).found() ? staging_cause::nested_contraction
                                                   : staging_cause::other_indices);
  }

  // A matrix product that another reduction needs is staged for that one, which leaves room for a row.
  constexpr node_set without_shared_products(const node_set& tops) {
    node_set inside{};
    for (const int id : tops) inside.insert(reductions_in(id));
    node_set rest{};
    for (const int id : tops) {
      if (inside.contains(id) && !can_lead_row(id)) {
        set_aside_misfit(id);
      } else {
        rest.insert(id);
      }
    }
    return rest;
  }

  // Those of `candidates` that are contractions of the leader's shape, as many as a stage takes.
  constexpr node_set matching_products(const node_set& candidates, int leader, index_set folded) const {
    const product_split shape = split_product(code_, leader, folded);
    node_set found = just(leader);
    for (const int id : candidates) {
      if (at(id).bound != at(leader).bound || at(id).indices != at(leader).indices ||
          at(id).result != at(leader).result)
        continue;
      const product_split other = split_product(code_, id, folded);
      const bool same_sides = other.left == shape.left
                                  ? other.right == shape.right
                                  : other.left == shape.right && other.right == shape.left;
      if (other.found() && same_sides && found.size() < max_products) found.insert(id);
    }
    return found;
  }

  constexpr bool has_row_inside(const node_set& sums) const {
    for (const int sum : sums) {
      for (const int id : reductions_in(sum)) {
        if (at(id).indices == at(sum).indices && at(id).bound == at(sum).bound) return true;
      }
    }
    return false;
  }

  // As in sum(j, exp(-distance(i, j)) * w(j)). A factor holds no reduction, so a contraction would need all
  // the distances in memory, where a row works each out as it goes.
  constexpr bool has_nested_inside(const node_set& sums) const {
    for (const int sum : sums) {
      for (const int id : reductions_in(sum)) {
        if (should_nest(id, at(sum).indices | at(sum).bound)) return true;
      }
    }
    return false;
  }

  // Whether these indices choose among matrices, as a token's experts do. Its products are then better sorted
  // by their matrix than kept together.
  constexpr bool picks_weights(int sum, index_set indices) const {
    for (const int id : scope_of(code_, body_of(code_, sum))) {
      if (at(id).code != op::load || (at(id).indices & at(sum).bound) == 0) continue;
      const access& place = code_.accesses[at(id).symbol];
      const int axis = loaded_axis(code_, place);
      const index_set chooser = axis == none ? 0 : at(place.axes[axis].value).indices;
      if ((chooser & indices) != 0 && (place.indices & ~chooser & ~at(sum).bound) != 0) return true;
    }
    return false;
  }

  // The contraction that `id` folds, or none. Folding over an index of one side alone would give up that
  // side's tiling, so it is done only for windows, whose extents are given.
  constexpr int folded_product(int id) const {
    const node& fold = at(id);
    if (fold.code != op::sum && fold.code != op::maximum && fold.code != op::minimum) return none;
    for (const int sum : reductions_in(id)) {
      if (at(sum).indices != (fold.indices | fold.bound) || !split_product(code_, sum, fold.bound).found())
        continue;
      const product_split whole = split_product(code_, sum);
      bool cheap = !picks_weights(sum, fold.bound);
      for (const int index : members{fold.bound & (whole.left ^ whole.right)}) {
        cheap = cheap && code_.indices[index].extent != none;
      }
      if (cheap && whole.reuses_both() == split_product(code_, sum, fold.bound).reuses_both()) return sum;
    }
    return none;
  }

  constexpr bool is_fold(int id) const { return folded_product(id) != none; }

  constexpr void keep_products(const node_set& candidates, int leader, index_set folded) {
    const node_set products = matching_products(candidates, leader, folded);
    for (const int id : candidates) {
      set_aside(products.contains(id) ? reductions_in(id) : just(id), staging_cause::feeds_contraction);
    }
  }

  constexpr match fit_contraction(const node_set& tops, int leader) {
    keep_products(tops, leader, 0);
    return {pattern::contraction, at(leader).indices, 0, none};
  }

  constexpr match fit_fold(const node_set& tops, int fold) {
    for (const int id : tops) {
      if (id != fold) set_aside(id, staging_cause::feeds_contraction);
    }
    if (is_fold(fold)) keep_products(reductions_in(fold), folded_product(fold), at(fold).bound);
    return {pattern::contraction, at(fold).indices, 0, fold};
  }

  // A reduction runs in place only where its temporary could be larger than every tensor of the layer.
  constexpr bool should_nest(int id, index_set loops) const {
    if (at(id).indices != loops || split_product(code_, id).found()) return false;
    for (const access& place : code_.accesses) {
      if (includes(place.indices, loops)) return false;
    }
    return true;
  }

  constexpr void place_in_row(const node_set& reductions, const match& row, index_set loops, node_set& seen) {
    for (const int id : reductions) {
      const bool member = at(id).indices == row.outer && at(id).bound == row.row && can_lead_row(id) &&
                          loops == (row.outer | row.row);
      if (!member && !should_nest(id, loops)) {
        set_aside_misfit(id);
      } else if (!seen.contains(id)) {
        seen.insert(id);
        place_in_row(reductions_in(id), row, loops | at(id).bound, seen);
      }
    }
  }

  const program& code_;
  bool takes_chains_;
  node_set staged_{};
  staging_cause causes_[max_nodes] = {};
};

}  // namespace lamina::detail
