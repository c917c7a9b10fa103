// Deals a layer's outputs to stages, and finds an order in which none overwrites what another has to read.
#pragma once

#include <cstdint>
#include <optional>

#include <lamina/plan/matching.hpp>
#include <lamina/plan/moving.hpp>

namespace lamina::detail {

// Outputs that come of one pass over the data.
struct output_group {
  match found;
  store_list stores;
  // In a row: the reductions across its rows, and the outputs that are made of them once all rows are done.
  node_set columns;
  store_list column_stores;
};

using output_groups = fixed_vector<output_group, max_outputs>;

constexpr bool has_several_shapes(const program& code, const store_list& stores) {
  for (const store& each : stores) {
    if (code.accesses[each.target].indices != code.accesses[stores[0].target].indices) return true;
  }
  return false;
}

constexpr store_list outputs_of(const program& code) {
  store_list outputs{};
  for (const store& each : code.stores) {
    if (!is_kept(code, each.target)) outputs.push_back(each);
  }
  return outputs;
}

constexpr bool has_several_shapes(const program& code) { return has_several_shapes(code, outputs_of(code)); }

class output_grouper {
 public:
  constexpr output_grouper(const program& code, pattern_matcher& matcher, bool takes_columns = false)
      : code_(code), stores_(outputs_of(code)), matcher_(matcher), takes_columns_(takes_columns) {}
  // For kept values, none of which needs another.
  constexpr output_grouper(const program& code, pattern_matcher& matcher, const store_list& kept)
      : code_(code), stores_(kept), matcher_(matcher), takes_columns_(false) {}

  // A row takes every shape that it can, and each other shape has a stage to itself.
  constexpr output_groups group() {
    output_groups groups{};
    store_list rest = stores_;
    if (const store_list chain = has_several_shapes(code_, stores_) ? stores_of_a_chain() : store_list{};
        !chain.empty()) {
      index_set indices = 0;
      for (const store& each : chain) indices |= shape_of(each);
      groups.push_back({matcher_.fit(matcher_.reductions_under(values_of(chain)), indices), chain, {}, {}});
      rest = without(rest, chain);
    } else if (const output_group row = has_several_shapes(code_, stores_) ? best_row() : output_group{};
               !row.stores.empty()) {
      fit(matcher_, groups[groups.push_back(row)]);
      rest = without(without(rest, row.stores), row.column_stores);
    }
    while (!rest.empty()) {
      const store_list alike = with_shape(rest, shape_of(rest[0]));
      groups.push_back({fit_alone(matcher_, alike), alike, {}, {}});
      rest = without(rest, alike);
    }
    return groups;
  }

  // Returns false, with the groups in some order, if every order has one that may replace a later one's
  // input.
  constexpr bool sort_for_working_in_place(output_groups& groups) const {
    for (int place = 0; place + 1 < groups.size(); ++place) {
      int next = place;
      while (next < groups.size() && (replaced_by(groups[next]) & read_by_others(groups, place, next)) != 0)
        ++next;
      if (next == groups.size()) return false;
      const output_group harmless = groups[next];
      for (; next > place; --next) groups[next] = groups[next - 1];
      groups[place] = harmless;
    }
    return true;
  }

  // The inputs that the groups from `first` on read, but for the one at `skipped`.
  constexpr std::uint32_t read_by_others(const output_groups& groups, int first, int skipped) const {
    node_set roots{};
    for (int place = first; place < groups.size(); ++place) {
      if (place == skipped) continue;
      roots.insert(values_of(groups[place].stores));
      roots.insert(values_of(groups[place].column_stores));
    }
    std::uint32_t inputs = 0;
    const auto is_staged = [&](int id) { return matcher_.staged().contains(id); };
    for (const int each : footprint_of(code_, roots, is_staged).accesses)
      inputs |= only(code_.accesses[each].tensor);
    return inputs;
  }

  // The group that only finishes the staged reduction `id`, and that is safe to write as soon as that is
  // known; or none.
  constexpr int finisher_of(const output_groups& groups, int id) const {
    for (int place = 0; place < groups.size(); ++place) {
      const output_group& group = groups[place];
      if (group.found.kind != pattern::map || group.found.outer != code_.nodes[id].indices ||
          group.stores.size() == max_outputs || replaced_by(group) != 0)
        continue;
      node_set needed{};
      for (const int each : scope_of(code_, values_of(group.stores))) {
        if (matcher_.staged().contains(each)) needed.insert(each);
      }
      if (needed == just(id)) return place;
    }
    return none;
  }

 private:
  constexpr index_set shape_of(const store& each) const { return code_.accesses[each.target].indices; }

  constexpr store_list with_shape(const store_list& stores, index_set shape, index_set or_shape) const {
    store_list found{};
    for (const store& each : stores) {
      if (shape_of(each) == shape || shape_of(each) == or_shape) found.push_back(each);
    }
    return found;
  }
  constexpr store_list with_shape(const store_list& stores, index_set shape) const {
    return with_shape(stores, shape, shape);
  }

  static constexpr store_list without(const store_list& stores, const store_list& taken) {
    store_list rest{};
    for (const store& each : stores) {
      bool is_taken = false;
      for (const store& other : taken) is_taken = is_taken || other.target == each.target;
      if (!is_taken) rest.push_back(each);
    }
    return rest;
  }

  constexpr std::uint32_t replaced_by(const output_group& group) const {
    std::uint32_t inputs = 0;
    for (const store_list* stores : {&group.stores, &group.column_stores}) {
      for (const store& each : *stores) inputs |= code_.tensors[code_.accesses[each.target].tensor].may_reuse;
    }
    return inputs;
  }

  constexpr match fit_alone(pattern_matcher& matcher, const store_list& alike) const {
    return matcher.fit(matcher.reductions_under(values_of(alike)), shape_of(alike[0]));
  }

  constexpr void fit(pattern_matcher& matcher, const output_group& row) const {
    node_set roots = values_of(row.stores);
    for (const int id : row.columns) roots.insert(body_of(code_, id));
    matcher.fit_row(matcher.reductions_under(roots), row.found);
  }

  // A chain writes a value for each row too, such as a log-sum-exp beside attention.
  constexpr store_list stores_of_a_chain() const {
    store_list most{};
    for (const store& each : stores_) {
      const index_set shape = shape_of(each);
      const store_list alike = with_shape(stores_, shape);
      if (alike[0].target != each.target) continue;
      const std::optional<index_set> lines =
          matcher_.lines_of_chain(matcher_.reductions_under(values_of(alike)), shape);
      if (!lines) continue;
      const store_list both = with_shape(stores_, shape, *lines);
      if (both.size() > most.size() &&
          (both.size() == alike.size() ||
           matcher_.has_chain(matcher_.reductions_under(values_of(both)), shape)))
        most = both;
    }
    return most;
  }

  // Of the rows that take several shapes, the one that stages the least, unless separate stages stage less.
  // It has no stores if there is none.
  constexpr output_group best_row() const {
    output_group best{};
    int best_score = INT32_MIN;
    for (const int id : matcher_.reductions_under(values_of(stores_))) {
      const node& leader = code_.nodes[id];
      if (leader.indices == best.found.outer && leader.bound == best.found.row) continue;
      const output_group row = row_led_by(id);
      if (row.stores.empty()) continue;
      pattern_matcher trial = matcher_;
      fit(trial, row);
      const int staged = trial.staged().size();
      if (staged > matcher_.staged().size() && staged > staged_apart(row)) continue;
      const int outputs = row.stores.size() + row.column_stores.size();
      const int score = 2 * (outputs - max_outputs * staged) + (follows_last_axis(id) ? 1 : 0);
      if (score <= best_score) continue;
      best = row;
      best_score = score;
    }
    return best;
  }

  constexpr int staged_apart(const output_group& row) const {
    pattern_matcher trial = matcher_;
    for (const index_set shape : {row.found.outer | row.found.row, row.found.outer}) {
      if (const store_list alike = with_shape(stores_, shape); !alike.empty()) fit_alone(trial, alike);
    }
    if (!row.columns.empty()) fit_alone(trial, row.column_stores);
    return trial.staged().size();
  }

  // Tensors are mostly row-major, so such a row mostly lies along memory.
  constexpr bool follows_last_axis(int id) const {
    const footprint read = footprint_of(code_, just(id), [](int) { return false; });
    const int leader = leading_access(code_, read.accesses);
    if (leader == none || code_.accesses[leader].rank == 0) return false;
    const access& place = code_.accesses[leader];
    return (code_.nodes[place.axes[place.rank - 1].value].indices & code_.nodes[id].bound) != 0;
  }

  // It has no stores unless the row would take several shapes.
  constexpr output_group row_led_by(int id) const {
    const node& leader = code_.nodes[id];
    output_group row{{pattern::row, leader.indices, leader.bound, none},
                     with_shape(stores_, leader.indices | leader.bound, leader.indices),
                     {},
                     {}};
    if (!matcher_.can_lead_row(id) || !matcher_.reductions_under(values_of(row.stores)).contains(id))
      return {};
    const index_set points = leader.indices | leader.bound;
    for (const store& each : stores_) {
      const index_set shape = shape_of(each);
      if (takes_columns_ && row.columns.empty() && shape != points && includes(points, shape) &&
          includes(shape, leader.bound))
        add_columns(row, shape);
    }
    const bool is_one_shape = with_shape(row.stores, shape_of(row.stores[0])).size() == row.stores.size();
    return is_one_shape && row.columns.empty() ? output_group{} : row;
  }

  constexpr void add_columns(output_group& row, index_set shape) const {
    const store_list stores = with_shape(stores_, shape);
    const node_set columns = matcher_.reductions_under(values_of(stores));
    if (columns.empty() || row.stores.size() + columns.size() > max_outputs || code_.indices.full() ||
        !can_follow_moves(code_, stores, 3 * columns.size()))
      return;
    for (const int id : columns) {
      const node& each = code_.nodes[id];
      if (each.indices != shape || each.bound != (row.found.outer & ~shape) || each.code == op::argmax ||
          !matcher_.can_lead_row(id))
        return;
    }
    row.columns = columns;
    row.column_stores = stores;
  }

  const program& code_;
  store_list stores_;
  pattern_matcher& matcher_;
  bool takes_columns_;
};

}  // namespace lamina::detail
