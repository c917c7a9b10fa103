// Turns the adjoint of a read into a term of its tensor's gradient, in which each element gathers what the
// points that read it contribute.
#pragma once

#include <lamina/ir/gradient/filters.hpp>
#include <lamina/ir/gradient/sums.hpp>

namespace lamina::detail {

struct gradient_tools {
  gradient_workspace& build;
  value_keeper& keeper;
  term_algebra& terms;
  term_summer& sums;
};

class gather_maker {
 public:
  // `positions` are the indices of the layer's outputs.
  constexpr gather_maker(const gradient_tools& tools, int load, const axis_indices& axes, index_set positions)
      : build_(tools.build),
        keeper_(tools.keeper),
        terms_(tools.terms),
        sums_(tools.sums),
        load_(load),
        held_(build_[load].result),
        axes_(axes),
        positions_(positions),
        read_(build_.code().accesses[build_[load].symbol]),
        is_clamped_(!read_.padded()) {
    read_.fill = none;
    read_.indices = 0;
    for (int axis = 0; axis < read_.rank; ++axis) read_.indices |= build_.indices_of(read_.axes[axis].value);
    for (const int index : axes) results_ |= only(index);
    while (!build_.failed() && divide_an_index()) {
    }
  }

  // Otherwise a gather has to test every point for each element.
  constexpr bool inverts() { return is_identity() || invert(0).is_complete; }

  constexpr gradient_term gathered(gradient_term term) {
    if (is_identity() && splits_.empty()) return term;
    const subscript_inversion plain = invert(0);
    const index_set others = splits_.empty() ? open_sums(term, plain.windows) : 0;
    index_set moved = plain.map.unbounded;
    for (const index_map& split : splits_) moved |= split.mapped;
    keep_costly_parts(term, moved | plain.windows, others);
    for (const index_map& split : splits_) {
      substitution divided(build_, keeper_, split);
      term = substituted(term, split, divided, 0);
    }
    const subscript_inversion found = others == 0 ? plain : invert(others);
    substitution replace(build_, keeper_, found.map);
    if (splits_.empty()) read_own_element(term, replace);
    filter_tables tables(build_, keeper_, found, read_.indices | results_ | others);
    for (const int factor : term.factors) {
      if (tables.suits(factor)) replace.decide(factor, tables.copy_of(factor));
    }
    const bool tests_taps = (tables.taps() & ~zeroed_by_padding(term, found.map.unbounded)) != 0;
    const int has_tap = tests_taps ? tables.where_a_tap_is(held_) : none;
    term = substituted(term, found.map, replace, has_tap == none ? 0 : tables.taps());
    terms_.restrict(term, has_tap);
    terms_.restrict(term, found.condition);
    return sums_.summed(term, found.summed, held_);
  }

 private:
  constexpr bool is_identity() {
    bool same = true;
    for (int axis = 0; axis < read_.rank; ++axis)
      same = same && read_.axes[axis].value == build_.index(axes_[axis]) &&
             build_.spans(axes_[axis], read_.tensor, axis);
    return same;
  }

  constexpr subscript_inversion invert(index_set others) {
    return {build_, keeper_, read_, is_clamped_, axes_, others, positions_ | blocks_};
  }

  // Writes an index that a subscript divides as a block and a position, in which that subscript is affine.
  constexpr bool divide_an_index() {
    index_set open = read_.indices;
    for (int axis = 0; axis < read_.rank; ++axis) {
      if (build_[read_.axes[axis].value].code == op::index)
        open &= ~build_.indices_of(read_.axes[axis].value);
    }
    for (int axis = 0; axis < read_.rank && !splits_.full(); ++axis) {
      if (read_.axes[axis].kind != subscript_kind::computed) continue;
      const linear_form form(build_, read_.axes[axis].value, open);
      if (!form.is_exact || !form.division.found()) continue;
      split(form.division);
      return true;
    }
    return false;
  }

  constexpr void split(const index_division& division) {
    const int size = division.size != 0 ? build_.whole(division.size) : division.divisor;
    const int extent = build_.extent_of(division.index), zero = build_.whole(0), one = build_.whole(1);
    if (!build_.is_positive(size)) {
      build_.require_once(
          build_.either(build_.test(op::less, zero, size), build_.test(op::equal, extent, zero)),
          "a gradient cannot invert a subscript whose divisor is not positive");
    }
    const int count = build_.plus(build_.quotient(build_.minus(extent, one), size), one);
    const index_set taken = read_.indices | results_;
    const int block = build_.index_of_extent(build_.folded(op::max, count, zero), taken);
    const int position = build_.index_of_extent(
        build_.is_positive(size) ? size : build_.folded(op::max, size, zero), taken | only(block));
    index_map map{};
    map.set(division.index, build_.plus(build_.times(size, build_.index(block)), build_.index(position)),
            true);
    substitution replace(build_, keeper_, map);
    replace.decide(build_.apply(op::divide, build_.index(division.index), size), build_.index(block));
    replace.decide(build_.apply(op::remainder, build_.index(division.index), size), build_.index(position));
    for (int axis = 0; axis < read_.rank; ++axis) read_.axes[axis].value = replace(read_.axes[axis].value);
    read_.indices = (read_.indices & ~only(division.index)) | only(block) | only(position);
    blocks_ |= only(block);
    splits_.push_back(map);
  }

  // A sum for each place in each window, as over a convolution's filters, joins the sum over the windows.
  // Returns its indices.
  constexpr index_set open_sums(gradient_term& term, index_set windows) {
    for (int place = 0; place < term.factors.size() && windows != 0; ++place) {
      const node sum = build_[term.factors[place]];
      if (sum.code != op::sum || !includes(sum.indices, windows) || (sum.bound & read_.indices) != 0)
        continue;
      for (; place + 1 < term.factors.size(); ++place) term.factors[place] = term.factors[place + 1];
      term.factors.pop_back();
      const node body = build_[sum.operands[0]];
      terms_.insert(term, body.code == op::multiply ? body.operands[0] : sum.operands[0]);
      if (body.code == op::multiply) terms_.insert(term, body.operands[1]);
      return sum.bound;
    }
    return 0;
  }

  // What needs a reduction is kept, so that it is not recomputed for each element that reads it. A factor
  // takes along the others that have no further indices, and their guards.
  constexpr void keep_costly_parts(gradient_term& term, index_set moved, index_set others) {
    const index_set all = build_.indices_of(load_) | others;
    for (int place = term.factors.size() - 1; place >= 0; --place) {
      const index_set indices = build_.indices_of(term.factors[place]);
      if ((indices & moved) == 0 || indices == all) continue;
      gradient_term part = constant_term(1), rest = constant_term(term.coefficient);
      const auto side_of = [&](int id) -> gradient_term& {
        return includes(indices, build_.indices_of(id)) && (build_.indices_of(id) & moved) != 0 ? part : rest;
      };
      for (const int factor : term.factors) side_of(factor).factors.push_back(factor);
      for (const guard& each : term.guards) side_of(each.condition).guards.push_back(each);
      const int value = terms_.product(part, held_);
      if (!build_.has_reduction(value) || !keeper_.can_keep(value)) continue;
      terms_.insert(rest, keeper_.share(rest.factors.empty() ? value : sums_.rounded(value)));
      term = rest;
      place = term.factors.size();
    }
    int results[max_nodes] = {};
    for (int& factor : term.factors) factor = with_reductions_kept(factor, moved, results);
    for (guard& each : term.guards) each.condition = with_reductions_kept(each.condition, moved, results);
  }

  constexpr int with_reductions_kept(int id, index_set moved, int* results) {
    const node each = build_[id];
    if ((each.indices & moved) == 0 || each.code == op::index) return id;
    if (is_reduction(each.code)) return keeper_.can_keep(id) ? keeper_.keep(id) : id;
    if (results[id] == 0) {
      const auto replace = [&](int input) { return with_reductions_kept(input, moved, results); };
      results[id] = add_with_inputs(build_, build_.code(), each, replace) + 1;
    }
    return results[id] - 1;
  }

  // Where a term has the read itself, that is the element whose gradient this is.
  constexpr void read_own_element(const gradient_term& term, substitution& replace) {
    if (!reachable(build_.code(), roots_of(term)).contains(load_)) return;
    access place{read_.tensor, read_.rank, none, 0, {}};
    for (int axis = 0; axis < place.rank; ++axis) place.axes[axis].value = build_.index(axes_[axis]);
    replace.decide(load_, build_.load(place));
  }

  // `settled` are the indices for which the caller sees to it that nothing counts outside their extents.
  constexpr gradient_term substituted(const gradient_term& term, const index_map& map, substitution& replace,
                                      index_set settled) {
    gradient_term result = constant_term(term.coefficient);
    for (const int factor : term.factors) terms_.insert(result, replace(factor));
    for (const guard& each : term.guards) result.guards.push_back({replace(each.condition), each.is_applied});
    for (const int index :
         members{map.unbounded & ~settled & ~blocks_ & ~zeroed_by_padding(term, map.unbounded)})
      terms_.restrict(result, build_.is_within(map.values[index], build_.extent_of(index)));
    return result;
  }

  static constexpr node_set roots_of(const gradient_term& term) {
    node_set roots{};
    for (const int factor : term.factors) roots.insert(factor);
    for (const guard& each : term.guards) roots.insert(each.condition);
    return roots;
  }

  // The indices outside whose extents a factor reads 0, while the others stay finite.
  constexpr index_set zeroed_by_padding(const gradient_term& term, index_set unbounded) {
    index_set zeroed = 0;
    for (const int factor : term.factors) {
      const node each = build_[factor];
      if (each.code != op::load) {
        if ((each.indices & unbounded) != 0 && !terms_.is_tame(factor)) return 0;
        continue;
      }
      const access place = build_.code().accesses[each.symbol];
      if (place.padded() && !build_.is(place.fill, 0)) {
        if ((each.indices & unbounded) != 0) return 0;
        continue;
      }
      for (int axis = 0; axis < place.rank; ++axis) {
        const node along = build_[place.axes[axis].value];
        if (along.code == op::index && build_.spans(along.symbol, place.tensor, axis))
          zeroed |= along.indices;
      }
    }
    return zeroed;
  }

  gradient_workspace& build_;
  value_keeper& keeper_;
  term_algebra& terms_;
  term_summer& sums_;
  int load_;
  type held_;
  axis_indices axes_;
  index_set positions_;
  access read_;  // without its fill, and in terms of the split indices
  bool is_clamped_;
  index_set results_ = 0;
  index_set blocks_ = 0;  // one that is outside its extent puts the divided index outside its own
  fixed_vector<index_map, 3> splits_{};
};

}  // namespace lamina::detail
