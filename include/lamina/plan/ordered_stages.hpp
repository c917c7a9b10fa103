// Adds the stages of a layer's scans, tops and scatters to its plan, each after those that evaluate its
// inputs.
#pragma once

#include <lamina/plan/matching.hpp>

namespace lamina::detail {

class ordered_stages {
 public:
  constexpr ordered_stages(plan& result, pattern_matcher& matcher)
      : plan_(result), code_(result.code), matcher_(matcher) {}

  // Until `put_back`, the program has only the stores that other patterns make.
  constexpr void set_aside() {
    all_stores_ = code_.stores;
    if (!has_ordered_steps(code_)) return;
    for (const int id : reachable(code_, values_of(code_.stores))) {
      if (is_ordered(code_.nodes[id].code)) matcher_.set_aside(just(id), staging_cause::ordered);
    }
    for (int place = 0; place < all_stores_.size(); ++place) {
      if (follows_a_write(code_, all_stores_[place])) follows_writes_.insert(place);
    }
    code_.stores.count = 0;
    for (const store& each : all_stores_) {
      if (!is_scatter(each.mode) && !is_written_by_its_line(each)) code_.stores.push_back(each);
    }
  }
  constexpr void put_back() { code_.stores = all_stores_; }

  constexpr void match_scatters() {
    for (int place = 0; place < all_stores_.size(); ++place) {
      const store& each = all_stores_[place];
      if (!is_scatter(each.mode)) continue;
      matches_[place][0] = fit(each.value);
      matches_[place][1] = fit(each.cell);
    }
  }

  constexpr match fit(int value) {
    return matcher_.fit(matcher_.reductions_under(just(value)), code_.nodes[value].indices);
  }

  // Node `id`, a cumsum or an argtop, becomes a load of its results. `of_values` is the match of its body.
  constexpr void add_line(int id, const match& of_values) {
    const node line = code_.nodes[id];
    const int values = in_memory(line.operands[0], of_values);
    const bool is_output = all_stores_[0].value == id && is_written_by_its_line(all_stores_[0]);
    const int target =
        is_output ? all_stores_[0].target : add_temporary(line.code, line.result, line.indices, line.bound);
    code_.nodes[id] = load_of(target, line);
    ordered_pattern& shape =
        add_stage(line.code == op::cumsum ? pattern::scan : pattern::top, {target, values, store_mode::write})
            .ordered;
    shape.index = *members{line.bound};
    if (line.code == op::argtop) shape.rank = code_.nodes[line.operands[1]].symbol;
  }

  // They come before the other outputs, which may replace their inputs, unless they add to one of those.
  constexpr void add_scatters(bool after_writes) {
    for (int place = 0; place < all_stores_.size(); ++place) {
      store each = all_stores_[place];
      if (!is_scatter(each.mode) || follows_writes_.contains(place) != after_writes) continue;
      if (!is_plain_load(each.value)) each.value = in_memory(each.value, matches_[place][0]);
      each.cell = in_memory(each.cell, matches_[place][1]);
      ordered_pattern& shape = add_stage(pattern::scatter, each).ordered;
      shape.places = scatter_shape(code_, code_.accesses[each.target]);
      shape.adds_to_zeros = after_writes && finds_zeros(place);
      for (int& sorted : shape.sorted) sorted = add_access(op::argtop, type::i32, shape.places.along);
    }
  }

 private:
  // Whether the store just before this one fills its output with 0.
  constexpr bool finds_zeros(int place) const {
    const store& before = all_stores_[place - 1];
    return code_.accesses[before.target].tensor == code_.accesses[all_stores_[place].target].tensor &&
           before.mode == store_mode::write && is_float_constant(code_.nodes[before.value], 0);
  }

  // Whether the only output is a scan or a top as it is.
  constexpr bool is_written_by_its_line(const store& each) const {
    const node& value = code_.nodes[each.value];
    return all_stores_.size() == 1 && each.mode == store_mode::write && is_ordered(value.code) &&
           value.result == element_of(code_, each.target) &&
           value.indices == code_.accesses[each.target].indices;
  }

  constexpr int add_access(op code, type element, index_set indices) {
    const int tensor = code_.tensors.push_back({name_of(code), element, role::temporary, 0, indices, 0});
    return code_.accesses.push_back({tensor, 0, none, indices, {}});
  }

  constexpr int add_temporary(op code, type element, index_set indices, index_set bound) {
    plan_.staged.push_back({code, bound, staging_cause::ordered});
    return add_access(code, element, indices);
  }

  constexpr stage& add_stage(pattern kind, const store& only_store) {
    const match found{kind, code_.accesses[only_store.target].indices, 0, none};
    return plan_.stages[plan_.stages.push_back(stage_for(found, list_of(only_store)))];
  }

  constexpr bool is_plain_load(int id) const {
    return code_.nodes[id].code == op::load && is_plain(code_.accesses[code_.nodes[id].symbol]);
  }

  // A plain load of the value, in its own type.
  constexpr int in_memory(int id, const match& found) {
    const node value = code_.nodes[id];
    if (is_plain_load(id) && element_of(code_, value.symbol) == value.result) return id;
    const int target = add_temporary(op::load, value.result, value.indices, value.indices);
    plan_.stages.push_back(stage_for(found, list_of({target, id, store_mode::write})));
    return code_.nodes.push_back(load_of(target, value));
  }

  plan& plan_;
  program& code_;
  pattern_matcher& matcher_;
  store_list all_stores_{};
  bit_set<max_stores> follows_writes_{};
  match matches_[max_stores][2] = {};  // of each scatter's value and cell
};

}  // namespace lamina::detail
