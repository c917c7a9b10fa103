// Copies a program without what it does not need, and with each kept tensor's store before its loads.
#pragma once

#include <lamina/ir/annotate.hpp>
#include <lamina/ir/gradient/keeper.hpp>
#include <lamina/ir/scatter.hpp>

namespace lamina::detail {

class pruning {
 public:
  // `code` starts empty. Outputs without a store are left out. The loads before node `checked` stay even if
  // they are unused, so that a call's shapes are still checked.
  constexpr pruning(const program& from, program& code, int checked, const kept_values& shared)
      : from_(from), code_(code), build_(code), checked_(checked), shared_(shared) {}

  constexpr void run() {
    code_.name = from_.name;
    code_.scalars = from_.scalars;
    copy_arguments();
    find_indices();
    for (const store& each : from_.stores) {
      if (!is_kept(from_, each.target)) copy_store(each);
    }
    for (int id = 0; id < checked_; ++id) {
      if (is_checked_load(id) && !is_lost(id)) copy(id);
    }
    for (const requirement& each : from_.requirements) {
      if (!is_lost(each.condition)) require_once(copy(each.condition), each.message);
    }
    if (build_.failed()) return;
    annotate(code_);
    mark_reusable_inputs(code_);
  }

 private:
  constexpr bool is_checked_load(int id) const {
    return from_.nodes[id].code == op::load && tensors_[from_.accesses[from_.nodes[id].symbol].tensor] != 0 &&
           !is_kept(from_, from_.nodes[id].symbol);
  }

  constexpr void copy_arguments() {
    bit_set<max_tensors> written{};
    for (const store& each : from_.stores) written.insert(from_.accesses[each.target].tensor);
    for (int tensor = 0; tensor < from_.tensors.size(); ++tensor) {
      const tensor_symbol& each = from_.tensors[tensor];
      if (each.use == role::input || (each.use == role::output && written.contains(tensor)))
        add_tensor(tensor);
    }
    arguments_ = code_.tensors.size();
  }

  constexpr void add_tensor(int tensor) {
    if (code_.tensors.size() == max_arguments) {
      tensors_[tensor] = 1;
      return build_.report(mistake_kind::too_large, "24 tensors");
    }
    tensor_symbol symbol = from_.tensors[tensor];
    symbol.may_reuse = 0;
    symbol.indices = 0;
    if (symbol.use == role::kept) symbol.name = kept_tensor_names[code_.tensors.size() - arguments_];
    tensors_[tensor] = code_.tensors.push_back(symbol) + 1;
  }

  // The indices keep their order. One that only a dropped output gave an extent is lost.
  constexpr void find_indices() {
    for (const access& place : from_.accesses) {
      for (int axis = 0; axis < place.rank && !place.padded() && tensors_[place.tensor] != 0; ++axis) {
        if (place.axes[axis].kind == subscript_kind::bare)
          sized_ |= from_.nodes[place.axes[axis].value].indices;
      }
    }
    for (const store& each : from_.stores) {
      if (!is_kept(from_, each.target)) visit_store(each);
    }
    for (int id = 0; id < checked_; ++id) {
      if (is_checked_load(id) && !is_lost(id)) visit(id);
    }
    for (const requirement& each : from_.requirements) {
      if (!is_lost(each.condition)) visit(each.condition);
    }
    for (const int index : members{used_}) {
      const index_symbol& each = from_.indices[index];
      if (each.extent == none && !has(sized_, index))
        build_.report(mistake_kind::index_without_extent, each.name);
      indices_[index] =
          code_.indices.push_back({.name = each.name, .extent = none, .is_derived = each.is_derived});
      if (has(from_.value_indices, index) && each.extent != none &&
          from_.nodes[each.extent].result != type::i32)
        code_.value_indices |= only(indices_[index]);
    }
    for (const int index : members{used_}) {
      if (from_.indices[index].extent != none)
        code_.indices[indices_[index]].extent = copy(from_.indices[index].extent);
    }
  }

  // Calls `visit` with every node that this one is made of.
  template <class Visit>
  constexpr void for_each_source(const node& each, Visit&& visit) const {
    if (each.code == op::load) for_each_part(from_.accesses[each.symbol], visit);
    for (int position = 0; position < arity(each.code); ++position) visit(each.operands[position]);
    for (const int index : members{indices_named_by(each)}) {
      if (from_.indices[index].extent != none) visit(from_.indices[index].extent);
    }
  }

  static constexpr index_set indices_named_by(const node& each) {
    return each.code == op::index || each.code == op::extent ? only(each.symbol) : each.bound;
  }

  // Whether it needs the shape of an output that is left out.
  constexpr bool is_lost(int id) {
    if (!examined_.contains(id)) {
      examined_.insert(id);
      const node& each = from_.nodes[id];
      bool lost = each.code == op::axis_extent && from_.tensors[each.symbol].is_argument() &&
                  tensors_[each.symbol] == 0;
      for (const int index : members{indices_named_by(each) & ~sized_})
        lost = lost || from_.indices[index].extent == none;
      for_each_source(each, [&](int input) { lost = lost || is_lost(input); });
      if (lost) lost_.insert(id);
    }
    return lost_.contains(id);
  }

  constexpr void visit_store(const store& each) {
    visit(each.value);
    for_each_part(from_.accesses[each.target], [&](int part) { visit(part); });
  }

  constexpr void visit(int id) {
    if (visited_.contains(id)) return;
    visited_.insert(id);
    const node& each = from_.nodes[id];
    used_ |= indices_named_by(each);
    for_each_source(each, [&](int input) { visit(input); });
    if (each.code == op::load && is_kept(from_, each.symbol))
      visit_store(first_store_to(from_, from_.accesses[each.symbol].tensor));
  }

  constexpr void require_once(int condition, const char* message) {
    for (const requirement& each : code_.requirements) {
      if (each.condition == condition) return;
    }
    build_.require(condition, message);
  }

  // Each stage, and each temporary, that a plan may need counts as a reduction.
  constexpr void count_reductions(int count) {
    reductions_ += count;
    if (reductions_ > max_reductions) build_.report(mistake_kind::too_large, "32 reductions");
  }

  constexpr access copy_access(int id) {
    access place = from_.accesses[id];
    if (tensors_[place.tensor] == 0) copy_store(first_store_to(from_, place.tensor));
    for_each_part(place, [&](int& part) { part = copy(part); });
    place.tensor = tensors_[place.tensor] - 1;
    return place;
  }

  constexpr void copy_store(const store& each) {
    const bool keeps = is_kept(from_, each.target);
    const int value = keeps ? computed(each.value) : copy(each.value);
    if (keeps) add_tensor(from_.accesses[each.target].tensor);
    count_reductions(keeps ? 1 : is_scatter(each.mode) ? 4 : 0);
    const access place = copy_access(each.target);
    const int target = build_.add_access(place);
    if (build_.failed()) return;
    if (code_.tensors[place.tensor].indices == 0)
      code_.tensors[place.tensor].indices = code_.accesses[target].indices;
    if (is_scatter(each.mode)) {
      add_scatter(code_, build_, target, value, each.mode);
    } else {
      code_.stores.push_back({target, value, each.mode});
    }
  }

  // A value that is kept in any case is read rather than computed again.
  constexpr int copy(int id) {
    for (const kept_value& each : shared_) {
      if (each.value == id && visited_.contains(id) && is_read(each.load)) return computed(each.load);
    }
    return computed(id);
  }

  constexpr bool is_read(int load) const {
    const int tensor = from_.accesses[from_.nodes[load].symbol].tensor;
    for (const int id : visited_) {
      if (from_.nodes[id].code == op::load && from_.accesses[from_.nodes[id].symbol].tensor == tensor)
        return true;
    }
    return false;
  }

  constexpr int computed(int id) {
    if (build_.failed()) return 0;
    if (copies_[id] == 0) copies_[id] = rebuilt(from_.nodes[id]) + 1;
    return copies_[id] - 1;
  }

  constexpr int rebuilt(node each) {
    if (each.code == op::load) {
      const access place = copy_access(each.symbol);
      return build_.failed() ? 0 : build_.load(place);
    }
    if (each.code == op::index || each.code == op::extent) each.symbol = indices_[each.symbol];
    if (each.code == op::axis_extent) {
      if (tensors_[each.symbol] == 0) return extent_without_its_tensor(each);
      each.symbol = tensors_[each.symbol] - 1;
    }
    for (int position = 0; position < arity(each.code); ++position)
      each.operands[position] = copy(each.operands[position]);
    index_set bound = 0;
    for (const int index : members{each.bound}) bound |= only(indices_[index]);
    each.bound = bound;
    each.written_as = {};
    each.strict = false;
    if (is_reduction(each.code)) count_reductions(is_ordered(each.code) ? 2 : 1);
    return build_.failed() ? 0 : build_.add(each);
  }

  constexpr int extent_without_its_tensor(const node& extent) {
    build_.report(mistake_kind::index_without_extent, from_.tensors[extent.symbol].name);
    return 0;
  }

  const program& from_;
  program& code_;
  program_builder build_;
  int checked_;
  kept_values shared_;
  int tensors_[max_tensors] = {};  // one more than each new position, or 0
  int copies_[max_nodes] = {};     // likewise
  int indices_[max_indices] = {};
  index_set sized_ = 0;
  index_set used_ = 0;
  node_set visited_{};
  node_set examined_{};
  node_set lost_{};
  int arguments_ = 0;
  int reductions_ = 0;
};

constexpr program pruned(const program& from, int checked, const kept_values& shared = {}) {
  program code{};
  code.name = from.name;
  code.first_mistake = from.first_mistake;
  if (from.first_mistake.kind == mistake_kind::no_mistake) pruning(from, code, checked, shared).run();
  return code;
}

}  // namespace lamina::detail
