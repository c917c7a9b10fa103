// Sums a term over indices, in the shape that the planner's patterns take.
#pragma once

#include <lamina/ir/gradient/keeper.hpp>
#include <lamina/ir/gradient/terms.hpp>

namespace lamina::detail {

class term_summer {
 public:
  constexpr term_summer(gradient_workspace& build, value_keeper& keeper, term_algebra& terms)
      : build_(build), keeper_(keeper), terms_(terms), factor_type_(narrow_type_of(build.code())) {}

  constexpr gradient_term summed(const gradient_term& term, index_set over, type held) {
    if (over == 0 || term.coefficient == 0) return term;
    gradient_term inside = constant_term(1), outside = constant_term(term.coefficient);
    index_set bound = 0;
    const auto side_of = [&](int id) -> gradient_term& {
      bound |= build_.indices_of(id) & over;
      return (build_.indices_of(id) & over) != 0 ? inside : outside;
    };
    for (const int factor : term.factors) side_of(factor).factors.push_back(factor);
    for (const guard& each : term.guards) side_of(each.condition).guards.push_back(each);
    for (const int index : members{over & ~bound})
      terms_.multiply(outside, build_.convert(build_.extent_of(index), held));
    if (bound == 0) return outside;
    if (inside.factors.size() == 1 && inside.guards.empty() && is_centred(inside.factors[0], bound))
      return constant_term(0);
    terms_.insert(outside, build_.reduction(op::sum, held, bound, summand(inside, bound, held)));
    return outside;
  }

  // Terms are summed apart only where that frees a sum from an earlier reduction.
  constexpr term_list summed(const term_list& terms, index_set over, type held) {
    bool stay_apart = over == 0 || terms.size() <= 1;
    for (const gradient_term& term : terms) {
      for (const int factor : term.factors)
        stay_apart = stay_apart || ((build_.indices_of(factor) & over) == 0 && build_.has_reduction(factor));
    }
    term_list sums{};
    if (!stay_apart) terms_.add(sums, summed(terms_.joined(terms, held), over, held), held);
    for (int each = 0; stay_apart && each < terms.size(); ++each)
      terms_.add(sums, summed(terms[each], over, held), held);
    return sums;
  }

  // The value as a factor of a matrix product has it.
  constexpr int rounded(int id) {
    return factor_type_ == type::none || build_[id].result != type::f32
               ? id
               : build_.to_storage(op::narrow, factor_type_, id);
  }

 private:
  // The 16-bit type of all the layer's float tensors other than vectors, or none.
  static constexpr type narrow_type_of(const program& code) {
    type found = type::none;
    for (const tensor_symbol& each : code.tensors) {
      if (!each.is_argument() || !is_float(each.element) || each.rank < 2) continue;
      if (size_of(each.element) != 2 || (found != type::none && found != each.element)) return type::none;
      found = each.element;
    }
    return found;
  }

  // The indices of whose extents the node is the product, or 0.
  constexpr index_set counted_by(int id) const {
    const node& each = build_[id];
    if (each.code == op::convert) return counted_by(each.operands[0]);
    if (each.code == op::extent) return only(each.symbol);
    if (each.code != op::multiply) return 0;
    const index_set a = counted_by(each.operands[0]), b = counted_by(each.operands[1]);
    return a != 0 && b != 0 && (a & b) == 0 ? a | b : 0;
  }

  // Whether the node is a value less its mean, whose sum is 0.
  constexpr bool is_centred(int id, index_set bound) const {
    const node& difference = build_[id];
    if (difference.code != op::subtract) return false;
    const node& mean = build_[difference.operands[1]];
    if (mean.code != op::divide || counted_by(mean.operands[1]) != bound) return false;
    const node& sum = build_[mean.operands[0]];
    return sum.code == op::sum && sum.bound == bound && sum.operands[0] == difference.operands[0];
  }

  // The indices of the two sides, if the term is a matrix product's.
  constexpr bool find_sides(const gradient_term& term, index_set bound, index_set (&sides)[2]) const {
    int count = 0;
    const auto take_in = [&](int id) {
      const index_set own = build_.indices_of(id);
      for (int side = 0; side < count; ++side) {
        if (!includes(sides[side], own) && !includes(own, sides[side])) continue;
        sides[side] |= own;
        return true;
      }
      if (count == 2) return false;
      sides[count++] = own;
      return true;
    };
    for (int place = term.factors.size() - 1; place >= 0; --place) {
      if (!take_in(term.factors[place])) return false;
    }
    for (const guard& each : term.guards) {
      if (!each.is_applied && !take_in(each.condition)) return false;
    }
    return count == 2 && (sides[0] & ~sides[1] & ~bound) != 0 && (sides[1] & ~sides[0] & ~bound) != 0;
  }

  constexpr int summand(const gradient_term& term, index_set bound, type held) {
    index_set indices[2] = {};
    if (!find_sides(term, bound, indices)) return terms_.product(term, held);
    gradient_term sides[2] = {constant_term(1), constant_term(1)};
    const auto fits = [&](int side, int id) { return includes(indices[side], build_.indices_of(id)); };
    // A side that is a plain load stays one if it can.
    const auto better_side = [&](int id) {
      const bool is_plain = sides[0].factors.size() == 1 && build_[sides[0].factors[0]].code == op::load;
      return fits(1, id) && (!fits(0, id) || is_plain) ? 1 : 0;
    };
    for (int place = term.factors.size() - 1; place >= 0; --place)
      terms_.insert(sides[better_side(term.factors[place])], term.factors[place]);
    int masks[2] = {none, none};
    for (const auto [condition, is_applied] : term.guards) {
      const int first = better_side(condition);
      for (const int side : {first, 1 - first}) {
        bool needs_it = !is_applied && side == first;
        for (const int factor : sides[side].factors)
          needs_it = needs_it || (!is_applied && !terms_.is_tame(factor));
        if (!fits(side, condition)) continue;
        if (needs_it) terms_.restrict(sides[side], condition);
        if (!needs_it && side != first && terms_.is_mask(condition))
          masks[side] = build_.both(masks[side], condition);
      }
    }
    const auto factor = [&](int side) {
      return build_.zero_unless(masks[side], as_factor(terms_.product(sides[side], held)));
    };
    const int left = factor(0);
    return build_.apply(op::multiply, left, factor(1));
  }

  // A side that needs a reduction is kept, unless it is as large as attention's scores. Those are recomputed.
  constexpr int as_factor(int side) {
    if (!build_.has_reduction(side)) return rounded(side);
    if (keeper_.is_small(build_.indices_of(side)) && keeper_.can_keep(side))
      return keeper_.share(rounded(side));
    int results[max_nodes] = {};
    return rounded(with_lines_kept(side, build_.indices_of(side), results));
  }

  // Keeps what is worked out for each row of the scores, since a chain along the rows would repeat that.
  constexpr int with_lines_kept(int id, index_set all, int* results) {
    const node each = build_[id];
    if (results[id] != 0) return results[id];
    if (each.uniform || !is_float(each.result) || each.code == op::load) return id;
    if (each.indices != all) {
      const bool is_worth_it = keeper_.is_small(each.indices) && keeper_.can_keep(id) && is_derived(id);
      return is_worth_it ? keeper_.keep(id) : id;
    }
    if (is_reduction(each.code)) return id;
    const auto replace = [&](int input) { return with_lines_kept(input, all, results); };
    return results[id] = add_with_inputs(build_, build_.code(), each, replace);
  }

  constexpr bool is_derived(int id) const {
    for (const int part : scope_of(build_.code(), just(id))) {
      const node& each = build_[part];
      if (is_reduction(each.code) || (each.code == op::load && is_kept(build_.code(), each.symbol)))
        return true;
    }
    return false;
  }

  gradient_workspace& build_;
  value_keeper& keeper_;
  term_algebra& terms_;
  type factor_type_;
};

}  // namespace lamina::detail
