#pragma once

#include <cstdint>

#include <lamina/analysis/reducers.hpp>
#include <lamina/device/loops.hpp>

namespace lamina::detail::item {

// Writes the loops of one reduction. `Values` is value_writer, which writes its terms.
template <class Values>
class reduction_writer {
 public:
  constexpr reduction_writer(Values& values, const node& whole, const index_order& order)
      : values_(values), out_(values.out()), whole_(whole), order_(order) {}

  constexpr int value_at(const point& at) {
    if (whole_.code == op::cumsum) return running_sum(at);
    if (gives_position(whole_.code)) return ranked_position(at);
    return out_.convert(accumulate(at, 0).id, whole_.result);
  }

  // The results for all points of `inner`, whose loops are the innermost. They may be held in a wider type.
  constexpr holder accumulate(const point& at, index_set inner) {
    const holder total =
        out_.hold(at, inner, identity(is_long() && order_.size() > 1 ? type::f64 : whole_.result));
    if (is_long()) {
      add_in_blocks(total, at);
    } else {
      const point term = out_.enter_all(out_.enter_all(at, order_), inner);
      out_.write(total, term, merged(out_.read(total, term), term));
      out_.leave(term, at);
    }
    return total;
  }

 private:
  static constexpr int block_shift = 10;

  // A value, and the position that breaks a tie.
  struct entrant {
    int value;
    int place;
  };

  constexpr bool is_long() const {
    return (whole_.code == op::sum || whole_.code == op::cumsum) && whole_.result == type::f32 &&
           out_.fixed().points(whole_.bound) > 1 << block_shift;
  }

  constexpr int identity(type held) {
    return out_.constant(held, empty_value({merge_rule_of(whole_.code), {{held, type::none}, 1}}, 0));
  }

  constexpr int merged(int so_far, const point& at) {
    if (whole_.code == op::sum) return values_.plus(so_far, whole_.operands[0], at);
    const op merge = merging_operation(merge_rule_of(whole_.code));
    return out_.operation(merge, so_far, values_.value(whole_.operands[0], at));
  }

  // Each block of the last index is summed by itself. With further indices those may be short and many, so
  // their total is a double.
  constexpr void add_in_blocks(const holder& total, const point& at) {
    index_order outer = order_;
    const int last = outer.pop_back(), extent = out_.extent_of(last), shift = out_.integer(block_shift);
    const point line = out_.enter_all(at, outer);
    point block = line;
    block.scope = out_.open_loop(line.scope, none);
    const holder part = out_.hold(block, total.over, identity(type::f32));

    const point along = out_.enter(block, last), term = out_.enter_all(along, total.over);
    out_.write(part, term, merged(out_.read(part, term), term));
    out_.leave(term, along);
    const int first = out_.operation(op::shift_left, out_.position_in(block.scope), shift);
    const int length =
        out_.operation(op::min, out_.operation(op::subtract, extent, first), out_.integer(1 << block_shift));
    out_.close_loop(along.scope, first, out_.operation(op::add, first, length));

    const point each = out_.enter_all(block, total.over);
    const int so_far = out_.read(total, each);
    out_.write(total, each,
               out_.operation(op::add, so_far, out_.convert(out_.read(part, each), out_[so_far].result)));
    out_.leave(each, block);
    out_.close_loop(block.scope, out_.integer(0), plus_one(out_.operation(op::shift_right, extent, shift)));
    out_.leave(line, at);
  }

  constexpr int plus_one(int value) { return out_.operation(op::add, value, out_.integer(1)); }

  // The sum grows with the loop along its index if that is the innermost. Otherwise it has a loop of its own.
  constexpr int running_sum(const point& at) {
    const int index = order_[0], position = at.along[index];
    const bool follows_loop = out_[position].kind == step_kind::position &&
                              out_.outermost(at, whole_.indices & ~whole_.bound).scope != at.scope &&
                              out_[position].scope == at.scope;
    const type held = is_long() ? type::f64 : whole_.result;
    const int total = out_.variable(follows_loop ? before_loop(at.scope) : at.scope, out_.constant(held, {}));
    const point term = follows_loop ? at : out_.enter(at, index);
    const int addend = out_.convert(values_.value(whole_.operands[0], term), held);
    out_.assign(term.scope, total, out_.operation(op::add, out_.variable(term.scope, total), addend));
    if (!follows_loop) out_.close_loop(term.scope, out_.integer(0), plus_one(position));
    return out_.convert(out_.variable(at.scope, total), whole_.result);
  }

  // Outside the loop over its blocks, if it has one.
  constexpr int before_loop(int body) const {
    const int parent = out_.made().scopes[body].parent;
    const bool is_in_blocks =
        out_.made().scopes[parent].position != none && out_.made().scopes[parent].index == none;
    return is_in_blocks ? out_.made().scopes[parent].parent : parent;
  }

  constexpr int both(int a, int b) { return out_.operation(op::bit_and, a, b); }
  constexpr int either(int a, int b) { return out_.operation(op::bit_or, a, b); }

  constexpr int beats(int a, int b) {
    const int is_greater = out_.operation(op::less, b, a);
    if (!is_float(out_[a].result)) return is_greater;
    return either(is_greater, both(out_.operation(op::not_equal, a, a), out_.operation(op::equal, b, b)));
  }

  constexpr int precedes(entrant a, entrant b) {
    const int wins = beats(a.value, b.value), loses = beats(b.value, a.value);
    const int is_earlier = out_.operation(op::less, a.place, b.place);
    return either(wins, both(out_.operation(op::bit_not, loses), is_earlier));
  }

  constexpr entrant copy_in(int scope, entrant from) {
    return {out_.variable(scope, from.value), out_.variable(scope, from.place)};
  }

  constexpr entrant nobody() {
    return {out_.constant(values_.code().nodes[whole_.operands[0]].result, {}), out_.integer(0)};
  }

  // The first in the order of argmax. For an argtop, only among those after `bar`, unless `is_first_pass`.
  constexpr entrant best_of(const point& at, entrant bar = {}, int is_first_pass = none) {
    const entrant best = copy_in(at.scope, nobody());
    const int is_vacant = out_.variable(at.scope, out_.truth(true));
    const point term = out_.enter_all(at, order_);
    const entrant so_far = copy_in(term.scope, best);
    const entrant next{
        values_.value(whole_.operands[0], term),
        whole_.code == op::argtop ? term.along[order_[0]] : values_.value(whole_.operands[1], term)};
    int takes = either(is_vacant, precedes(next, so_far));
    if (is_first_pass != none) takes = both(takes, either(is_first_pass, precedes(bar, next)));
    const int taken = out_.open_branch(term.scope);
    out_.assign(taken, best.value, next.value);
    out_.assign(taken, best.place, next.place);
    out_.assign(taken, is_vacant, out_.truth(false));
    out_.close_branch(taken, takes);
    out_.leave(term, at);
    return best;
  }

  // An argtop makes one pass for each rank up to its own.
  constexpr int ranked_position(const point& at) {
    if (whole_.code == op::argmax) return best_of(at).place;
    const entrant bar = copy_in(at.scope, nobody());
    point pass = at;
    pass.scope = out_.open_loop(at.scope, order_[0]);
    const entrant best = best_of(pass, copy_in(pass.scope, bar),
                                 out_.operation(op::equal, out_.position_in(pass.scope), out_.integer(0)));
    out_.assign(pass.scope, bar.value, best.value);
    out_.assign(pass.scope, bar.place, best.place);
    out_.close_loop(pass.scope, out_.integer(0), plus_one(values_.value(whole_.operands[1], at)));
    return bar.place;
  }

  Values& values_;
  loop_writer& out_;
  const node& whole_;
  const index_order& order_;
};

}  // namespace lamina::detail::item
