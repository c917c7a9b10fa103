#pragma once

#include <cstdint>

#include <lamina/device/reductions.hpp>

namespace lamina::detail::item {

// For each node, how many of its innermost indices it is to have a table over, as several loops need it.
struct sharing {
  std::int8_t depths[max_nodes];
};

// Writes the steps that give a node's value at a point, unless earlier ones do.
//
// A costly value gets a table where it would otherwise be computed again, if the extents allow one. A tensor
// that a gradient keeps has no memory here: reading it evaluates what is stored to it, by the same rule.
class value_writer {
 public:
  constexpr value_writer(const program& code, const costs& prices, const sharing& shared, loop_writer& out)
      : code_(code), costs_(prices), shared_(shared), out_(out) {
    // A given extent is made of those that are not.
    for (const bool is_given : {false, true}) {
      for (int index = 0; index < code.indices.size(); ++index) {
        if ((code.indices[index].extent != none) == is_given) out.set_extent(index, find_extent(index));
      }
    }
  }

  constexpr const program& code() const { return code_; }
  constexpr loop_writer& out() const { return out_; }
  constexpr int times_computed(int id) const { return times_computed_[id]; }

  constexpr int value(int id, const point& at) {
    const node& each = code_.nodes[id];
    if (each.code == op::index) return at.along[each.symbol];
    if (out_.made().is_too_large) return 0;
    const holder* known = find(id, at);
    if (known != nullptr && known->over == 0) return known->id;
    const point here = out_.outermost(at, each.indices);
    const index_set over = known == nullptr && costs_.is_costly(id) ? indices_of_table(id, here) : 0;
    if (known == nullptr && over == 0) return remember(id, here, {compute(id, here), 0}).id;
    const holder held = known != nullptr ? *known : remember(id, here, tabulate(id, here, over));
    return remember(id, here, {out_.convert(out_.read(held, here), each.result), 0}).id;
  }

  // `so_far` plus the node. Which products are fused depends on the layer alone, so a value that is computed
  // twice has the same bits both times, as the gradient of a maximum needs.
  constexpr int plus(int so_far, int id, const point& at, bool negates_product = false) {
    if (!may_fuse(id)) return out_.operation(op::add, so_far, value(id, at));
    const node& product = code_.nodes[id];
    const int left = value(product.operands[0], at), right = value(product.operands[1], at);
    return out_.add({step_kind::multiply_add,
                     product.result,
                     none,
                     {negates_product ? out_.operation(op::negate, left) : left, right, so_far}});
  }

  // A load or a store, but for its operands. Subscripts are not clamped.
  constexpr step access_step(step_kind kind, const access& place, const point& at) {
    step fresh{.kind = kind, .symbol = place.tensor, .rank = place.rank};
    if (kind == step_kind::load) fresh.result = compute_type(code_.tensors[place.tensor].element);
    for (int axis = 0; axis < place.rank; ++axis) {
      fresh.subscripts[axis] = value(place.axes[axis].value, at);
      if (out_.fixed().is_array(place.tensor))
        out_.note_subscript(fresh.subscripts[axis],
                            kind == step_kind::load ? subscripted::input_array : subscripted::written_array);
    }
    return fresh;
  }

 private:
  struct memo {
    int earlier;  // of the same node, counted from 1
    std::uint64_t key;
    holder held;
  };

  static constexpr std::uint64_t key_of(const point& at, index_set indices) {
    std::uint64_t key = 0;
    for (const int index : members{indices}) key = hash_mix(key, at.along[index]);
    return key;
  }

  constexpr const holder* find(int id, const point& at) const {
    for (int link = latest_[id]; link != 0; link = memos_[link - 1].earlier) {
      const memo& known = memos_[link - 1];
      if (known.key == key_of(at, code_.nodes[id].indices & ~known.held.over)) return &known.held;
    }
    return nullptr;
  }

  constexpr holder remember(int id, const point& at, holder held) {
    if (!memos_.full())
      latest_[id] =
          1 + memos_.push_back({latest_[id], key_of(at, code_.nodes[id].indices & ~held.over), held});
    return held;
  }

  constexpr bool may_fuse(int id) const {
    const node& each = code_.nodes[id];
    return each.code == op::multiply && is_float(each.result) && !each.strict;
  }

  // The widest table that fits and saves work. Its indices are the node's innermost.
  constexpr index_set indices_of_table(int id, const point& at) {
    const index_set own = code_.nodes[id].indices;
    index_set passed = 0, chosen = 0, wanted = 0;
    for (int body = at.scope; body != 0; body = out_.made().scopes[body].parent) {
      const scope& loop = out_.made().scopes[body];
      const index_set before = passed;
      bool is_own_loop = false;
      for (const int index : members{own}) {
        if (out_.depth_of(at.along[index]) >= loop.depth) passed |= only(index);
        is_own_loop = is_own_loop || at.along[index] == loop.position;
      }
      const bool repeats = loop.index != none && !is_own_loop;
      const bool is_shared = count_of(before) < shared_.depths[id];
      const bool runs_inside = !includes(before, costs_.inner_indices(id));
      if (repeats) wanted = passed;
      if ((repeats || is_shared || runs_inside) && out_.fixed().points(passed) <= largest_table)
        chosen = passed;
    }
    if (out_.made().tables.size() >= max_tables / 2) chosen = 0;  // The rest are for those being filled.
    out_.note_repeated(wanted & ~chosen);
    return chosen;
  }

  constexpr holder tabulate(int id, const point& at, index_set over) {
    const node& each = code_.nodes[id];
    const point outside = out_.outermost(at, each.indices & ~over);
    if ((costs_.inner_indices(id) & over) != 0) {
      ++times_computed_[id];
      return reduction_writer(*this, each, costs_.bound_order(id)).accumulate(outside, over);
    }
    const holder held{out_.add_table(each.result, out_.fixed().points(over)), over};
    const point inner = out_.enter_all(outside, costs_.order_of(over, just(id)));
    out_.write(held, inner, compute(id, inner));
    out_.leave(inner, outside);
    return held;
  }

  constexpr int compute(int id, const point& at) {
    const node& each = code_.nodes[id];
    ++times_computed_[id];
    if (is_leaf(each.code)) return leaf(each);
    if (each.code == op::load) return load(code_.accesses[each.symbol], at);
    if (is_reduction(each.code)) return reduction_writer(*this, each, costs_.bound_order(id)).value_at(at);
    for (int side = 0; side < 2 && each.code == op::add; ++side) {
      if (may_fuse(each.operands[side]))
        return plus(value(each.operands[1 - side], at), each.operands[side], at);
    }
    // Any other difference may be of equal values, and has to be exactly 0 then.
    if (each.code == op::subtract && code_.nodes[each.operands[0]].code == op::constant &&
        may_fuse(each.operands[1]))
      return plus(value(each.operands[0], at), each.operands[1], at, true);
    step fresh{
        .kind = step_kind::operation, .result = each.result, .code = each.code, .storage = each.storage};
    for (int position = 0; position < arity(each.code); ++position)
      fresh.operands[position] = value(each.operands[position], at);
    return out_.add(fresh);
  }

  constexpr int leaf(const node& each) {
    if (each.code == op::constant) return out_.constant(each.result, each.constant);
    if (each.code == op::scalar) {
      return out_.add({.kind = step_kind::scalar,
                       .result = each.result,
                       .symbol = each.symbol,
                       .constant = code_.scalars[each.symbol].default_value});
    }
    return out_.convert(each.code == op::extent
                            ? out_.extent_of(each.symbol)
                            : axis_extent(each.symbol, static_cast<int>(each.constant.integer)),
                        each.result);
  }

  constexpr int index_on_kept_axis(int tensor, int axis) const {
    return code_.nodes[code_.accesses[first_store_to(code_, tensor).target].axes[axis].value].symbol;
  }

  constexpr int axis_extent(int tensor, int axis) {
    if (const int extent = out_.fixed().of_axis(tensor, axis); extent != 0) return out_.integer(extent);
    if (code_.tensors[tensor].use == role::kept) return out_.extent_of(index_on_kept_axis(tensor, axis));
    return out_.add(
        {.kind = step_kind::axis_extent, .result = type::i32, .symbol = tensor, .constant = {axis, 0}});
  }

  constexpr int find_extent(int index) {
    if (const int extent = out_.fixed().of_index(index); extent != 0) return out_.integer(extent);
    if (const int given = code_.indices[index].extent; given != none)
      return out_.convert(value(given, {}), type::i32);
    for (const access& place : code_.accesses) {
      for (int axis = 0; axis < place.rank && code_.tensors[place.tensor].is_argument(); ++axis) {
        if (is_plain_axis(place, axis) && code_.nodes[place.axes[axis].value].symbol == index)
          return axis_extent(place.tensor, axis);
      }
    }
    return out_.integer(0);
  }

  constexpr int load(const access& place, const point& at) {
    step fresh = access_step(step_kind::load, place, at);
    int& is_inside = fresh.operands[0];
    for (int axis = 0; axis < place.rank; ++axis) {
      if (!place.evaluates(axis)) continue;
      int& subscript = fresh.subscripts[axis];
      const int extent = axis_extent(place.tensor, axis);
      if (place.padded()) {
        const int fits =
            out_.operation(op::less, out_.convert(subscript, type::u32), out_.convert(extent, type::u32));
        is_inside = is_inside == none ? fits : out_.operation(op::bit_and, is_inside, fits);
      } else {
        const int last = out_.operation(op::subtract, extent, out_.integer(1));
        subscript = out_.operation(op::min, out_.operation(op::max, subscript, out_.integer(0)), last);
      }
    }
    if (is_inside != none) fresh.operands[1] = value(place.fill, at);
    return code_.tensors[place.tensor].use == role::kept ? kept_value(fresh, at) : out_.add(fresh);
  }

  constexpr int kept_value(const step& read, const point& at) {
    const bool is_padded = read.operands[0] != none;
    point there{is_padded ? out_.open_branch(at.scope) : at.scope, {}};
    for (int axis = 0; axis < read.rank; ++axis) {
      const int position = out_.convert(read.subscripts[axis], type::i32);
      there.along[index_on_kept_axis(read.symbol, axis)] =
          is_padded ? out_.variable(there.scope, position) : position;
    }
    int found = value(first_store_to(code_, read.symbol).value, there);
    if (const type element = code_.tensors[read.symbol].element; element != read.result)
      found = out_.add({step_kind::operation, read.result, none, {found, none, none}, op::narrow, element});
    if (!is_padded) return found;
    const int result = out_.variable(at.scope, read.operands[1]);
    out_.assign(there.scope, result, found);
    out_.close_branch(there.scope, read.operands[0]);
    return result;
  }

  const program& code_;
  const costs& costs_;
  const sharing& shared_;
  loop_writer& out_;
  fixed_vector<memo, 2 * max_steps> memos_{};
  int latest_[max_nodes] = {};
  int times_computed_[max_nodes] = {};
};

}  // namespace lamina::detail::item
