// Reverse mode. The adjoint of a node has the node's free indices: each use of the node contributes its own
// adjoint times a derivative, summed over the indices that the node lacks.
#pragma once

#include <lamina/ir/gradient/forward_values.hpp>
#include <lamina/ir/gradient/gather.hpp>
#include <lamina/ir/gradient/prune.hpp>
#include <lamina/ir/gradient/rules.hpp>
#include <lamina/ir/gradient/shifts.hpp>
#include <lamina/ir/rename.hpp>

namespace lamina::detail {

// Rewrites a layer's program into its gradient's, which still has to be pruned.
class reverse_sweep {
 public:
  // Precondition: every node follows the stores of the kept tensors that it reads.
  constexpr reverse_sweep(program& code, const gradient_names& names)
      : code_(code),
        names_(names),
        forward_stores_(code.stores),
        forward_nodes_(code.nodes.size()),
        build_(code),
        keeper_(build_),
        terms_(build_),
        sums_(build_, keeper_, terms_),
        idle_(idle_shifts(code)),
        active_(find_active_nodes()),
        values_(build_, keeper_, terms_, active_extremes(), idle_) {}

  constexpr program run() {
    code_.name = names_.of_layer();
    const int checked = read_seeds();
    for (const store& each : forward_stores_) {
      if (!is_kept(code_, each.target)) seed(each);
    }
    for (int id = forward_nodes_ - 1; id >= 0 && !build_.failed(); --id) {
      for (const store& each : forward_stores_) {
        if (each.value == id && is_kept(code_, each.target)) pass_through_memory(each);
      }
      if (slots_[id] != 0) pass_on(id, take_adjoint(id));
    }
    for (int position = 0; position < names_.wanted.size() && !build_.failed(); ++position)
      write_result(position);
    return pruned(code_, checked, keeper_.shared());
  }

 private:
  // The gradient of a tensor or of a scalar, as far as its reads have been seen.
  struct gathering {
    bool has_axes;
    axis_indices axes;
    term_list terms;
  };

  struct scattered {
    access place;  // its tensor is the input's
    int value;
  };

  constexpr bool is_wanted(const char* name) const {
    for (const char* const each : names_.wanted) {
      if (same_name(each, name)) return true;
    }
    return false;
  }

  constexpr bool is_active_tensor(int tensor, const node_set& active) const {
    const tensor_symbol& symbol = code_.tensors[tensor];
    if (symbol.use == role::kept) return active.contains(first_store_to(code_, tensor).value);
    return symbol.use == role::input && is_wanted(symbol.name);
  }

  // Those whose values depend smoothly on a wanted input.
  constexpr node_set find_active_nodes() const {
    node_set active{};
    for (int id = 0; id < forward_nodes_; ++id) {
      const node& each = code_.nodes.items[id];
      if (!is_float(each.result) || idle_.contains(id)) continue;
      bool depends = each.code == op::scalar && is_wanted(code_.scalars[each.symbol].name);
      if (each.code == op::load) {
        const access& place = code_.accesses[each.symbol];
        depends = is_active_tensor(place.tensor, active) || (place.padded() && active.contains(place.fill));
      }
      for (int position = 0; position < arity(each.code); ++position)
        depends =
            depends || (passes_gradient(each.code, position) && active.contains(each.operands[position]));
      if (depends) active.insert(id);
    }
    return active;
  }

  constexpr node_set active_extremes() const {
    node_set needed{}, found{};
    for (const store& each : forward_stores_) needed.insert(each.value);
    const auto stops = [&](int id) { return !active_.contains(id); };
    for (const int id : reachable(code_, needed, stops)) {
      if (!stops(id) && (code_.nodes[id].code == op::maximum || code_.nodes[id].code == op::minimum))
        found.insert(id);
    }
    return found;
  }

  // Each float output becomes the input that holds its adjoint. Returns the count of nodes that check shapes.
  constexpr int read_seeds() {
    code_.stores.count = 0;
    bool has_any = false;
    for (const store& each : forward_stores_) {
      const access target = code_.accesses[each.target];
      tensor_symbol& tensor = code_.tensors[target.tensor];
      positions_ |= target.indices;
      if (tensor.use == role::kept) code_.stores.push_back(each);
      if (tensor.use == role::kept || !is_float(tensor.element)) continue;
      tensor.use = role::input;
      tensor.name = names_.of_seed(target.tensor);
      build_.load(target);
      has_any = true;
    }
    if (!has_any) build_.report(mistake_kind::gradient_of_nothing, forward_name_);
    return code_.nodes.size();
  }

  constexpr void seed(const store& each) {
    const int value = each.mode == store_mode::add ? build_[each.value].operands[1] : each.value;
    if (!active_.contains(value)) return;
    access place = code_.accesses[each.target];
    const index_set indices = place.indices;
    gradient_term term = constant_term(1);
    if (each.mode == store_mode::scatter) terms_.restrict(term, is_last_at_its_cell(each));
    for (int axis = 0; axis < place.rank; ++axis) {
      if (place.axes[axis].kind == subscript_kind::computed)
        place.fill = build_.real(build_[value].result, 0);
      place.axes[axis].value = values_.of(place.axes[axis].value);
    }
    if (place.padded()) terms_.restrict(term, is_inside(place));
    terms_.insert(term, build_.load(place));
    contribute(value, {{term}, 1}, indices);
  }

  constexpr int is_last_at_its_cell(const store& each) {
    const scatter_shape shape(code_, code_.accesses[each.target]);
    if (shape.along == 0) return none;
    index_map others{};
    index_set twins = 0;
    int turn = build_.whole(0);
    for (const int index : shape.order) {
      const int twin = build_.twin_of(index, shape.along | shape.within | twins);
      twins |= only(twin);
      others.set(index, build_.index(twin), false);
      turn = build_.plus(build_.times(turn, build_.extent_of(index)), build_.index(index));
    }
    substitution other(build_, keeper_, others);
    const int cell = values_.of(each.cell);
    const int is_later = build_.test(op::less, turn, other(turn));
    const int replaces = build_.both(is_later, build_.test(op::equal, cell, other(cell)));
    const int count = build_.reduction(op::sum, type::i32, twins, build_.convert(replaces, type::i32));
    return build_.test(op::equal, count, build_.whole(0));
  }

  constexpr int is_inside(const access& place) {
    int inside = none;
    for (int axis = 0; axis < place.rank; ++axis) {
      const int subscript = build_.to_storage(op::saturate, type::i32, place.axes[axis].value);
      if (!stays_on_its_axis(place, axis))
        inside = build_.both(inside, build_.is_within(subscript, build_.axis_extent(place.tensor, axis)));
    }
    return inside;
  }

  constexpr bool stays_on_its_axis(const access& place, int axis) {
    const node along = build_[place.axes[axis].value];
    return along.code == op::index && build_.spans(along.symbol, place.tensor, axis);
  }

  // `terms` are over `indices`.
  constexpr void contribute(int id, const term_list& terms, index_set indices) {
    const type held = build_[id].result;
    if (slots_[id] == 0) {
      if (free_slots_.empty() && adjoints_.full())
        return build_.report(mistake_kind::too_large, "384 operations");
      slots_[id] = 1 + (free_slots_.empty() ? adjoints_.push_back({}) : free_slots_.pop_back());
    }
    for (const gradient_term& term : sums_.summed(terms, indices & ~build_.indices_of(id), held))
      terms_.add(adjoints_[slots_[id] - 1], term, held);
  }

  constexpr term_list take_adjoint(int id) {
    const int slot = slots_[id] - 1;
    const term_list terms = adjoints_[slot];
    adjoints_[slot].count = 0;
    free_slots_.push_back(slot);
    return terms;
  }

  constexpr void pass_on(int id, term_list adjoint) {
    const node each = build_[id];
    if (adjoint.empty()) return;
    if (each.code == op::load) return pass_to_tensor(id, adjoint);
    if (each.code == op::scalar) {
      gatherings_[max_tensors + each.symbol].terms = adjoint;
      return;
    }
    if (!has_plain_derivative(each.code)) adjoint = {{terms_.joined(adjoint, each.result)}, 1};
    if (each.code == op::convert)
      adjoint[0] = terms_.converted_to(adjoint[0], each.result, build_[each.operands[0]].result);
    if (each.code == op::cumsum)
      adjoint[0] = {1, {{sum_to_the_end(terms_.product(adjoint[0], each.result), each)}, 1}, {}};
    const bool needs_values =
        !has_plain_derivative(each.code) && each.code != op::convert && each.code != op::cumsum;
    derivative_rules rules(build_, terms_, needs_values ? values_.with_operands(id) : each,
                           needs_values ? values_.of(id) : id);
    for (int position = 0; position < arity(each.code); ++position) {
      if (!passes_gradient(each.code, position) || !active_.contains(each.operands[position])) continue;
      const gradient_term derivative = rules.by_operand(position);
      term_list terms = adjoint;
      for (gradient_term& term : terms) terms_.multiply(term, derivative);
      contribute(each.operands[position], terms, each.indices | each.bound);
    }
  }

  // A running sum from the other end.
  constexpr int sum_to_the_end(int value, const node& scan) {
    const int index = *members{scan.bound};
    index_map mirror{};
    mirror.set(index,
               build_.minus(build_.minus(build_.extent_of(index), build_.whole(1)), build_.index(index)),
               false);
    substitution mirrored(build_, keeper_, mirror);
    return mirrored(build_.reduction(op::cumsum, scan.result, scan.bound, mirrored(value)));
  }

  constexpr void pass_to_tensor(int id, const term_list& adjoint) {
    const int load = values_.of(id), fill = code_.accesses[build_[id].symbol].fill;
    const access place = code_.accesses[build_[load].symbol];
    const type held = build_[id].result;
    if (fill != none && active_.contains(fill)) {
      gradient_term outside = terms_.joined(adjoint, held);
      if (const int inside = is_inside(place); inside != none) {
        terms_.restrict(outside, build_.opposite(inside));
        contribute(fill, {{outside}, 1}, build_.indices_of(id));
      }
    }
    if (!is_active_tensor(place.tensor, active_)) return;
    // Indices that only the fill has.
    index_set own = 0;
    for (int axis = 0; axis < place.rank; ++axis) own |= build_.indices_of(place.axes[axis].value);
    const term_list terms = sums_.summed(adjoint, place.indices & ~own, held);
    if (terms.empty()) return;
    gathering& result = gathering_of(place.tensor);
    gather_maker gather({build_, keeper_, terms_, sums_}, load, result.axes, positions_);
    if (code_.tensors[place.tensor].use != role::kept && !scatters_.full() && !gather.inverts())
      return scatter(place, terms_.joined(terms, held), held);
    for (const gradient_term& term : terms) terms_.add(result.terms, gather.gathered(term), held);
  }

  constexpr void scatter(access place, gradient_term term, type held) {
    if (place.padded()) terms_.restrict(term, is_inside(place));
    for (int axis = 0; axis < place.rank; ++axis) {
      if (place.evaluates(axis) && !stays_on_its_axis(place, axis))
        place.axes[axis].value = build_.clamped(place.axes[axis].value, place.tensor, axis);
    }
    place.fill = none;
    scatters_.push_back({place, terms_.product(term, held)});
  }

  // An axis takes an index that already runs along it, if there is one.
  constexpr gathering& gathering_of(int tensor) {
    gathering& result = gatherings_[tensor];
    index_set taken = 0;
    for (int axis = 0; axis < code_.tensors[tensor].rank && !result.has_axes; ++axis) {
      int index = none;
      if (code_.tensors[tensor].use == role::kept)
        index = build_[code_.accesses[first_store_to(code_, tensor).target].axes[axis].value].symbol;
      for (int each = 0; each < code_.accesses.size() && index == none; ++each) {
        const access place = code_.accesses[each];
        if (place.tensor == tensor && (build_.indices_of(place.axes[axis].value) & taken) == 0 &&
            stays_on_its_axis(place, axis))
          index = build_[place.axes[axis].value].symbol;
      }
      if (index == none) index = build_.index_of_extent(build_.axis_extent(tensor, axis), taken);
      taken |= only(index);
      result.axes.push_back(index);
    }
    result.has_axes = true;
    return result;
  }

  constexpr void pass_through_memory(const store& each) {
    const access target = code_.accesses[each.target];
    if (!gatherings_[target.tensor].terms.empty())
      contribute(each.value, gatherings_[target.tensor].terms, target.indices);
  }

  constexpr void write_result(int position) {
    const int input = find_symbol(code_.tensors, names_.wanted[position]);
    const int scalar = find_symbol(code_.scalars, names_.wanted[position]);
    const gathering& result = scalar == none ? gathering_of(input) : gatherings_[max_tensors + scalar];
    const type element = scalar == none ? code_.tensors[input].element : code_.scalars[scalar].declared;
    if (code_.tensors.full() || code_.stores.size() + 1 + scatters_.size() > max_stores)
      return build_.report(mistake_kind::too_large, "24 tensors");
    access place{code_.tensors.push_back(
                     {names_.of_result(position), element, role::output, result.axes.size(), 0, 0}),
                 result.axes.size(),
                 none,
                 0,
                 {}};
    for (int axis = 0; axis < place.rank; ++axis) place.axes[axis].value = build_.index(result.axes[axis]);
    code_.stores.push_back(
        {build_.add_access(place), terms_.total(result.terms, compute_type(element)), store_mode::write});
    for (scattered each : scatters_) {
      if (scalar != none || each.place.tensor != input) continue;
      each.place.tensor = place.tensor;
      code_.stores.push_back({build_.add_access(each.place), each.value, store_mode::scatter_add});
    }
  }

  program& code_;
  const gradient_names& names_;
  const char* forward_name_ = code_.name;
  store_list forward_stores_;
  int forward_nodes_;
  gradient_workspace build_;
  value_keeper keeper_;
  term_algebra terms_;
  term_summer sums_;
  node_set idle_;
  node_set active_;
  forward_values values_;
  index_set positions_ = 0;  // the indices of the outputs
  // Only the nodes that wait for their turn have an adjoint. A slot is one more than its position, or 0.
  int slots_[max_nodes] = {};
  fixed_vector<term_list, 128> adjoints_{};
  fixed_vector<int, 128> free_slots_{};
  gathering gatherings_[max_tensors + max_scalars] = {};
  fixed_vector<scattered, max_outputs> scatters_{};
};

// The result points into `names`.
constexpr program differentiate(const program& code, const gradient_names& names) {
  if (names.first_mistake.kind != mistake_kind::no_mistake) {
    program refused{};
    refused.name = code.name;
    refused.first_mistake = names.first_mistake;
    return refused;
  }
  program work = pruned(has_ordered_steps(code) ? code : with_unified_indices(code), code.nodes.size());
  return work.first_mistake.kind == mistake_kind::no_mistake ? reverse_sweep(work, names).run() : work;
}

}  // namespace lamina::detail
