// Solves the subscripts of a read for its indices: which points read the element at a given place?
#pragma once

#include <lamina/ir/division.hpp>
#include <lamina/ir/gradient/substitute.hpp>

namespace lamina::detail {

// The index that runs along each axis of a tensor's gradient.
using axis_indices = fixed_vector<int, max_rank>;

// A subscript as indices times uniform coefficients, and other terms.
class linear_form {
 public:
  int coefficients[max_indices] = {};
  index_set indices = 0;
  int rest;
  // Whether no index is in two terms, and each of the other terms is uniform or a part of a divided index.
  // Binding then refuses a subscript that leaves its axis, where it would clamp any other.
  bool is_exact = true;
  index_division division{};  // the last one among the other terms

  // Indices that are not `open` count among the other terms.
  constexpr linear_form(gradient_workspace& build, int subscript, index_set open)
      : rest(build.whole(0)), build_(build), open_(open) {
    take_in(subscript, build.whole(1));
  }

 private:
  constexpr void take_in(int id, int scale) {
    const node each = build_[id];
    const auto [a, b, c] = each.operands;
    const auto negated = [&] { return build_.folded(op::negate, scale); };
    const bool opens = !each.uniform && each.result != type::u32;
    if (opens && (each.code == op::add || each.code == op::subtract)) {
      take_in(a, scale);
      take_in(b, each.code == op::add ? scale : negated());
    } else if (opens && each.code == op::negate) {
      take_in(a, negated());
    } else if (opens && each.code == op::multiply && (build_[a].uniform || build_[b].uniform)) {
      const int factor = build_.convert(build_[a].uniform ? a : b, type::i32);
      take_in(build_[a].uniform ? b : a, build_.times(scale, factor));
    } else if (opens && each.code == op::convert && each.result == type::i64 &&
               build_[a].result == type::i32) {
      take_in(a, scale);
    } else {
      take_term(id, scale);
    }
  }

  constexpr void take_term(int id, int scale) {
    const node each = build_[id];
    is_exact = is_exact && (seen_ & each.indices) == 0;
    seen_ |= each.indices;
    if (each.code == op::index && has(open_, each.symbol)) {
      int& coefficient = coefficients[each.symbol];
      coefficient = has(indices, each.symbol) ? build_.plus(coefficient, scale) : scale;
      indices |= each.indices;
      return;
    }
    const index_division part = each.code == op::divide || each.code == op::remainder
                                    ? division_of(build_.code(), id)
                                    : index_division{};
    if (part.found() && has(open_, part.index)) division = part;
    is_exact = is_exact && (each.uniform || each.code == op::index || part.found());
    rest = build_.plus(rest, build_.times(scale, build_.convert(id, type::i32)));
  }

  gradient_workspace& build_;
  index_set open_;
  index_set seen_ = 0;
};

// The windows that reach a place stride * q + phase are q + first + skip * step, for `count` steps.
struct filter_axis {
  int tap;
  int phase;  // these two in terms of the new indices
  int step;
  int stride;
  int count;
  int first;
  int skip;
  int offset;  // the rest of the subscript
  int dilation;

  constexpr int shift_at(gradient_workspace& build, int some_step) const {
    return build.plus(first, build.times(skip, some_step));
  }
  // The tap times the dilation.
  constexpr int distance_at(gradient_workspace& build, int some_phase, int some_step) const {
    const int in_window = build.minus(some_phase, offset);
    return build.minus(in_window, build.times(stride, shift_at(build, some_step)));
  }
};

// Or -1, which is outside every extent, where it leaves a remainder.
constexpr int exact_quotient(gradient_workspace& build, int dividend, int divisor) {
  if (build.is(divisor, 1)) return dividend;
  if (build.is(divisor, -1)) return build.apply(op::negate, dividend);
  const int is_whole = build.test(op::equal, build.remainder(dividend, divisor), build.whole(0));
  return build.choose(is_whole, build.quotient(dividend, divisor), build.whole(-1));
}

// Each point of `summed` at which `condition` holds, and at which the values of `map` lie within their
// indices' extents, is one that reads the element.
class subscript_inversion {
 public:
  index_map map{};
  index_set summed = 0;
  index_set windows = 0;  // the old indices that share a subscript
  fixed_vector<filter_axis, max_rank> filters{};
  int condition = none;
  bool is_complete = true;  // otherwise `condition` picks few points out of many

  // `others` are further indices that the caller sums over, and `positions` those of the layer's outputs.
  constexpr subscript_inversion(gradient_workspace& build, value_keeper& keeper, const access& read,
                                bool is_clamped, const axis_indices& axes, index_set others,
                                index_set positions)
      : build_(build),
        keeper_(keeper),
        read_(read),
        axes_(axes),
        positions_(positions),
        open_(read.indices),
        is_clamped_(is_clamped) {
    for (const int index : axes) results_ |= only(index);
    taken_ = results_ | others | read.indices;
    std::uint32_t left = only(read.rank) - 1;
    for (const int most_unknowns : {1, 1, max_indices}) {
      for (const int axis : members{left}) {
        if (count_of(build.indices_of(read.axes[axis].value) & open_) <= most_unknowns && solve(axis))
          left &= ~only(axis);
      }
    }
    for (const int axis : members{left})
      is_complete = is_complete && (build.indices_of(read.axes[axis].value) & open_) == 0;
    for (const int index : members{open_ | others}) sum_over(index);
    for (const int axis : members{left}) compare(axis);
  }

 private:
  constexpr int substituted(int id) { return substitution(build_, keeper_, map)(id); }

  // Returns the value that the index then has.
  constexpr int sum_over(int index) {
    int own = index;
    if (has(results_, index))
      own = build_.twin_of(index, results_ | summed | (taken_ & ~read_.indices) | open_);
    if (own != index) map.set(index, build_.index(own), false);
    open_ &= ~only(index);
    summed |= only(own);
    taken_ |= only(own);
    return build_.index(own);
  }

  constexpr void decide(int index, int value, bool may_lie_outside) {
    open_ &= ~only(index);
    if (value != build_.index(index) || may_lie_outside) map.set(index, value, may_lie_outside);
  }

  constexpr void compare(int axis) {
    int subscript = build_.to_storage(op::saturate, type::i32, substituted(read_.axes[axis].value));
    if (clamps(axis)) subscript = build_.clamped(subscript, read_.tensor, axis);
    condition = build_.both(condition, build_.test(op::equal, build_.index(axes_[axis]), subscript));
  }

  constexpr bool clamps(int axis) const {
    return is_clamped_ && read_.axes[axis].kind == subscript_kind::computed;
  }

  constexpr bool solve(int axis) {
    const linear_form form(build_, read_.axes[axis].value, open_);
    if (form.indices == 0 || (build_.indices_of(form.rest) & open_) != 0 || (clamps(axis) && !form.is_exact))
      return false;
    const int position = position_in(form), stride = form.coefficients[position];
    const int place = build_.index(axes_[axis]);
    if (read_.axes[axis].value == build_.index(position)) {
      decide(position, place, !build_.spans(position, read_.tensor, axis));
      return true;
    }
    const index_set taps = form.indices & ~only(position);
    if (taps != 0) windows |= form.indices;
    const int offset = substituted(form.rest);
    if (count_of(taps) == 1 && build_.is(offset, 0) && is_digit(form, *members{taps}, stride)) {
      decide(position, build_.quotient(place, stride), true);
      decide(*members{taps}, build_.remainder(place, stride), false);
    } else if (taps != 0 && build_[offset].uniform && !build_.is(stride, 1) && !build_.is(stride, -1)) {
      solve_by_phases(form, position, place, offset);
    } else {
      int distance = build_.minus(place, offset);
      for (const int tap : members{taps}) distance = less_a_tap(distance, tap, form.coefficients[tap]);
      require_steps(stride);
      decide(position, exact_quotient(build_, distance, stride), true);
    }
    return true;
  }

  // The index to solve for is the one that is likely to be long, so that the sum is over short ones.
  constexpr int position_in(const linear_form& form) {
    int best = none, best_score = -1;
    for (const int index : members{form.indices}) {
      const int given = build_.code().indices[index].extent;
      const bool is_short = given != none && build_[given].code == op::constant;
      const int score = (is_short ? 0 : 4) + (has(positions_, index) ? 2 : 0) + (given == none ? 1 : 0);
      if (score <= best_score) continue;
      best = index;
      best_score = score;
    }
    return best;
  }

  // As in block * extent(k) + k.
  constexpr bool is_digit(const linear_form& form, int tap, int stride) {
    return build_.is(form.coefficients[tap], 1) && build_.extent_of(tap) == stride;
  }

  // The taps are taken from the last, so that the window still runs forwards.
  constexpr int less_a_tap(int distance, int tap, int coefficient) {
    const int step = sum_over(tap), last = build_.minus(build_.extent_of(tap), build_.whole(1));
    map.set(tap, build_.minus(last, step), false);
    return build_.plus(build_.minus(distance, build_.times(coefficient, last)),
                       build_.times(coefficient, step));
  }

  constexpr void require_steps(int stride) {
    if (build_.is_positive(stride) || build_[stride].values.high < 0) return;
    build_.require_once(build_.test(op::not_equal, stride, build_.whole(0)),
                        "a gradient cannot invert a subscript in which an index is multiplied by 0");
  }

  // With place = stride * q + r, the windows that reach a place are q plus a few steps, and the tap follows
  // from r and the step alone. The canonical form then splits the place, which leaves a plain convolution for
  // each r.
  constexpr void solve_by_phases(const linear_form& form, int position, int place, int offset) {
    const int signed_stride = form.coefficients[position];
    require_steps(signed_stride);
    const int stride = magnitude_of(signed_stride), zero = build_.whole(0), one = build_.whole(1);
    const index_set taps = form.indices & ~only(position);
    int lowest = offset, highest = offset;
    for (const int tap : members{taps}) {
      const int reach = build_.times(form.coefficients[tap], build_.minus(build_.extent_of(tap), one));
      const bool rises = build_.is_positive(form.coefficients[tap]);
      if (!rises) lowest = build_.plus(lowest, build_.folded(op::min, reach, zero));
      highest = build_.plus(highest, rises ? reach : build_.folded(op::max, reach, zero));
    }
    const int first = build_.folded(op::negate, build_.quotient(highest, stride));
    const int last = build_.quotient(build_.minus(build_.minus(stride, one), lowest), stride);
    int solved = *members{taps};
    for (const int tap : members{taps}) solved = build_.code().indices[tap].extent == none ? tap : solved;
    // Without a stride, only every so many windows of a dilated filter reach the place.
    const int dilation = form.coefficients[solved];
    const bool may_skip =
        count_of(taps) == 1 && !build_.is(dilation, 1) && build_[stride].code != op::constant;
    const int skip =
        may_skip ? build_.choose(build_.test(op::equal, stride, one), magnitude_of(dilation), one) : one;
    const int count =
        build_.folded(op::max, build_.plus(build_.quotient(build_.minus(last, first), skip), one), zero);
    const int step = new_sum_of(count);
    const filter_axis filter{
        solved, build_.remainder(place, stride), step, stride, count, first, skip, offset, dilation};
    if (count_of(taps) == 1) filters.push_back(filter);

    int distance = filter.distance_at(build_, filter.phase, step);
    for (const int tap : members{taps & ~only(solved)})
      distance = build_.minus(distance, build_.times(form.coefficients[tap], sum_over(tap)));
    require_steps(dilation);
    decide(solved, exact_quotient(build_, distance, dilation), true);
    const int window = build_.plus(build_.quotient(place, stride), filter.shift_at(build_, step));
    decide(position,
           stride == signed_stride ? window : build_.times(build_.quotient(signed_stride, stride), window),
           true);
  }

  constexpr int magnitude_of(int id) { return build_.is_positive(id) ? id : build_.folded(op::abs, id); }

  constexpr int new_sum_of(int count) {
    if (build_.is(count, 1)) return build_.whole(0);
    const int index = build_.index_of_extent(count, taken_);
    summed |= only(index);
    taken_ |= only(index);
    return build_.index(index);
  }

  gradient_workspace& build_;
  value_keeper& keeper_;
  access read_;
  axis_indices axes_;
  index_set positions_;
  index_set open_;  // the old indices that are neither solved nor summed over
  bool is_clamped_;
  index_set results_ = 0;
  index_set taken_ = 0;
};

}  // namespace lamina::detail
