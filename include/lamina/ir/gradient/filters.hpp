// The gradient of a strided window finds each tap by a division. Small kept tables take that out of its
// loops, and are read at affine subscripts, as matrix units and vectors need.
#pragma once

#include <lamina/ir/gradient/inversion.hpp>

namespace lamina::detail {

class filter_tables {
 public:
  // A table's indices are none of those that are `taken`.
  constexpr filter_tables(gradient_workspace& build, value_keeper& keeper, const subscript_inversion& found,
                          index_set taken)
      : build_(build), keeper_(keeper), found_(found), taken_(taken | found.summed), to_places_(found.map) {
    constexpr int room_for_splits = 2;
    if (build.code().indices.size() + found.filters.size() + room_for_splits > max_indices) return;
    for (const filter_axis& each : found.filters) {
      taps_ |= only(each.tap);
      is_dilated_ = is_dilated_ || !build.is(each.dilation, 1);
    }
  }

  // There are none if the program has no room for tables.
  constexpr index_set taps() const { return taps_; }

  // Without a dilation, the filter itself can be read.
  constexpr bool suits(int factor) const {
    return is_dilated_ && build_[factor].code == op::load &&
           (build_.indices_of(factor) & found_.windows) == taps_ && keeper_.can_keep(factor);
  }

  // In terms of the new indices, and 0 where there is no tap.
  constexpr int copy_of(int filter) {
    taken_ |= build_.indices_of(filter);
    add_indices();
    const int taps = substitution(build_, keeper_, to_taps_)(filter);
    // The axis that the forward pass sums over trades places with the one that the gradient does.
    const index_set channels = build_.indices_of(filter) & ~taps_;
    return read_from_a_table(taps, count_of(channels) == 2 ? channels : 0);
  }

  // A condition in terms of the new indices, or none if it needs no table.
  constexpr int where_a_tap_is(type held) {
    bool is_certain = true;
    for (const filter_axis& each : found_.filters)
      is_certain =
          is_certain && build_.is_within(found_.map.values[each.tap], build_.extent_of(each.tap)) == none;
    if (is_certain || !keeper_.can_keep(build_.whole(0))) return none;
    add_indices();
    int is_tap = none;
    for (const int tap : members{taps_})
      is_tap = build_.both(is_tap, build_.is_within(to_taps_.values[tap], build_.extent_of(tap)));
    const int marks = read_from_a_table(build_.zero_unless(is_tap, build_.real(held, 1)), 0);
    return build_.test(op::less, build_.real(held, 0), marks);
  }

 private:
  // A table has the steps of one phase after another.
  constexpr void add_indices() {
    for (const filter_axis& each : found_.filters) {
      if (has(to_taps_.mapped, each.tap)) continue;
      const int index = build_.index_of_extent(build_.times(each.stride, each.count), taken_);
      taken_ |= only(index);
      const int phase = build_.quotient(build_.index(index), each.count);
      const int distance = each.distance_at(build_, phase, build_.remainder(build_.index(index), each.count));
      to_taps_.set(each.tap, exact_quotient(build_, distance, each.dilation), true);
      to_places_.set(index, build_.plus(build_.times(each.count, each.phase), each.step), false);
    }
  }

  constexpr int read_from_a_table(int value, index_set swapped) {
    return substitution(build_, keeper_, to_places_)(keeper_.keep(value, swapped));
  }

  gradient_workspace& build_;
  value_keeper& keeper_;
  const subscript_inversion& found_;
  index_set taken_;
  index_map to_places_;
  index_map to_taps_{};
  index_set taps_ = 0;
  bool is_dilated_ = false;
};

}  // namespace lamina::detail
