#pragma once

#include <cstdint>

#include <lamina/device/values.hpp>
#include <lamina/ir/scatter.hpp>

namespace lamina::detail::item {

// Writes the loops over a layer's outputs.
class store_writer {
 public:
  constexpr store_writer(value_writer& values, const costs& prices)
      : values_(values), code_(values.code()), out_(values.out()), costs_(prices) {}

  // A scatter may add to what another store has written, so those come last.
  constexpr void write_all() {
    std::uint32_t direct = 0;
    for (int id = 0; id < code_.stores.size(); ++id) {
      if (!is_scatter(code_.stores[id].mode) && !is_kept(code_, code_.stores[id].target)) direct |= only(id);
    }
    write_direct(direct, {}, 0);
    for (const store& each : code_.stores) {
      if (is_scatter(each.mode)) write_scatter(each);
    }
  }

 private:
  constexpr const access& target_of(int id) const { return code_.accesses[code_.stores[id].target]; }

  constexpr std::uint32_t stores_along(int index, std::uint32_t stores) const {
    for (const int id : members{stores}) stores &= has(target_of(id).indices, index) ? ~0U : ~only(id);
    return stores;
  }

  // Outputs share their loops as far as they share indices. At each point every value is computed before any
  // is stored, which lets an output replace an input.
  constexpr void write_direct(std::uint32_t stores, const point& at, index_set open) {
    std::uint32_t complete = 0;
    for (const int id : members{stores}) complete |= target_of(id).indices == open ? only(id) : 0;
    for (const int id : members{complete}) values_.value(code_.stores[id].value, at);
    for (std::uint32_t rest = stores & ~complete; rest != 0;) {
      const int index = next_index(rest, open);
      const point inner = out_.enter(at, index);
      write_direct(stores_along(index, rest), inner, open | only(index));
      out_.leave(inner, at);
      rest &= ~stores_along(index, rest);
    }
    for (const int id : members{complete}) put(target_of(id), at, values_.value(code_.stores[id].value, at));
  }

  constexpr int next_index(std::uint32_t stores, index_set open) const {
    index_set indices = 0;
    node_set roots{};
    for (const int id : members{stores}) {
      indices |= target_of(id).indices & ~open;
      roots.insert(code_.stores[id].value);
    }
    int best = none;
    for (const int index : costs_.order_of(indices, roots)) {
      if (best == none || count_of(stores_along(index, stores)) > count_of(stores_along(best, stores)))
        best = index;
    }
    return best;
  }

  constexpr void put(const access& target, const point& at, int value) {
    step fresh = values_.access_step(step_kind::store, target, at);
    fresh.operands[0] = value;
    out_.add(fresh, at.scope);
  }

  constexpr void write_scatter(const store& each) {
    const access& target = code_.accesses[each.target];
    const scatter_shape shape(code_, target);
    const point at = out_.enter_all(out_.enter_all({}, shape.order), shape.within);
    int writes = out_.operation(op::less_equal, out_.integer(0), values_.value(each.cell, at));
    const type element = code_.tensors[target.tensor].element;
    const bool rounds = adds(each.mode) && is_float(element) && element != compute_type(element);
    int value = rounds ? sum_of_cell(each, shape, at, writes) : values_.value(each.value, at);
    point inside = at;
    inside.scope = out_.open_branch(at.scope);
    if (adds(each.mode))
      value = out_.operation(op::add,
                             out_.add(values_.access_step(step_kind::load, target, at), inside.scope), value);
    put(target, inside, value);
    out_.close_branch(inside.scope, writes);
    out_.leave(at, {});
  }

  // A 16-bit float is rounded once, so the last of the points that meet at it adds for all of them.
  constexpr int sum_of_cell(const store& each, const scatter_shape& shape, const point& at, int& writes) {
    const int total = out_.variable(at.scope, out_.constant(type::f32, {}));
    const int is_last = out_.variable(at.scope, out_.truth(false));
    const point other = out_.enter_all(at, shape.order);
    const int meets =
        out_.operation(op::equal, values_.value(each.cell, at), values_.value(each.cell, other));
    int is_same = out_.truth(true);
    for (const int index : shape.order)
      is_same = out_.operation(op::bit_and, is_same,
                               out_.operation(op::equal, at.along[index], other.along[index]));
    const int met = out_.open_branch(other.scope);
    out_.assign(met, total,
                out_.operation(op::add, out_.variable(met, total), values_.value(each.value, other)));
    out_.assign(met, is_last, is_same);
    out_.close_branch(met, meets);
    out_.leave(other, at);
    writes = out_.operation(op::bit_and, writes, is_last);
    return total;
  }

  value_writer& values_;
  const program& code_;
  loop_writer& out_;
  const costs& costs_;
};

}  // namespace lamina::detail::item
