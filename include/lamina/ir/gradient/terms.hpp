// An adjoint is a sum of terms, and a term is a product whose factors stay apart until it is used. So a sum
// can leave outside whatever does not vary along it.
#pragma once

#include <cstdint>

#include <lamina/ir/gradient/workspace.hpp>

namespace lamina::detail {

// Where its condition fails, a term is 0 even if its factors are not finite.
struct guard {
  int condition;
  bool is_applied;  // whether the factors already make it so
};

struct gradient_term {
  double coefficient;
  fixed_vector<int, 10> factors;  // by the number of their indices, then by those, then by position
  fixed_vector<guard, 6> guards;
};

constexpr gradient_term constant_term(double value) { return {value, {}, {}}; }

using term_list = fixed_vector<gradient_term, 6>;

class term_algebra {
 public:
  constexpr explicit term_algebra(gradient_workspace& build) : build_(build) {}

  // Whether the node is finite wherever the inputs are, short of overflow in a sum or a product.
  constexpr bool is_tame(int id) {
    if (tameness_[id] == unknown) tameness_[id] = find_tameness(id) ? tame : wild;
    return tameness_[id] == tame;
  }
  constexpr void vouch_for(int id) { tameness_[id] = tame; }

  // A condition on positions rather than on floats. What it leaves out may hold anything.
  constexpr bool is_mask(int condition) const {
    for (const int id : reachable(build_.code(), just(condition))) {
      if (is_float(build_[id].result) || is_kept_load(id)) return false;
    }
    return true;
  }

  constexpr void multiply(gradient_term& term, int factor) {
    const node each = build_[factor];
    const double size = each.constant.real < 0 ? -each.constant.real : each.constant.real;
    if (each.code == op::negate) {
      term.coefficient = -term.coefficient;
      return multiply(term, each.operands[0]);
    }
    if (each.code == op::constant && !__builtin_isnan(size) && (size == 0 || (size > 1e-3 && size < 1e3))) {
      term.coefficient *= each.constant.real;
      return;
    }
    if (each.code == op::exp) factor = with_its_denominator(term, factor);
    for (guard& other : term.guards) other.is_applied = other.is_applied && is_tame(factor);
    insert(term, factor);
  }

  constexpr void multiply(gradient_term& term, const gradient_term& other) {
    term.coefficient *= other.coefficient;
    for (const int factor : other.factors) multiply(term, factor);
    for (const guard& each : other.guards) restrict(term, each.condition);
  }

  // For a factor whose guards the term has.
  constexpr void insert(gradient_term& term, int factor) {
    if (term.factors.full()) factor = build_.apply(op::multiply, term.factors.pop_back(), factor);
    int place = term.factors.push_back(factor);
    for (; place > 0 && order_of(term.factors[place - 1]) > order_of(factor); --place)
      term.factors[place] = term.factors[place - 1];
    term.factors[place] = factor;
  }

  constexpr void restrict(gradient_term& term, int condition) {
    if (condition == none || has_guard(term, condition)) return;
    if (term.guards.full()) condition = build_.both(term.guards.pop_back().condition, condition);
    term.guards.push_back({condition, false});
  }

  // A guard on floats is applied as early as it can be, where it has fewer points to test.
  constexpr int product(const gradient_term& term, type held) {
    const bool has_constant = term.factors.empty() || (term.coefficient != 1 && term.coefficient != -1);
    int value = has_constant ? build_.real(held, term.coefficient) : none;
    int wild_factors = 0;
    for (const int factor : term.factors) wild_factors += is_tame(factor) ? 0 : 1;
    std::uint32_t waiting = 0;
    for (int each = 0; each < term.guards.size(); ++each)
      waiting |= term.guards[each].is_applied ? 0 : only(each);
    for (int place = 0; place < term.factors.size(); ++place) {
      const int factor = term.factors[place];
      value = value != none          ? build_.apply(op::multiply, value, factor)
              : term.coefficient < 0 ? build_.apply(op::negate, factor)
                                     : factor;
      wild_factors -= is_tame(factor) ? 0 : 1;
      const index_set indices = build_.indices_of(value);
      if (wild_factors > 0 || place + 1 == term.factors.size() ||
          includes(indices, build_.indices_of(term.factors[place + 1])))
        continue;
      for (const int each : members{waiting}) {
        const int condition = term.guards[each].condition;
        if (!includes(indices, build_.indices_of(condition)) || is_mask(condition)) continue;
        value = build_.zero_unless(condition, value);
        waiting &= ~only(each);
      }
    }
    for (const int each : members{waiting}) value = build_.zero_unless(term.guards[each].condition, value);
    return value;
  }

  // Like terms become one, or vanish.
  constexpr void add(term_list& terms, const gradient_term& term, type held) {
    if (term.coefficient == 0) return;
    for (gradient_term& other : terms) {
      if (!are_alike(other, term)) continue;
      other.coefficient += term.coefficient;
      if (other.coefficient == 0) other = terms.pop_back();
      return;
    }
    if (terms.full()) terms = {{joined(terms, held)}, 1};
    terms.push_back(term);
  }

  constexpr int total(const term_list& terms, type held) {
    int value = none;
    for (gradient_term term : terms) {
      const bool subtracts = value != none && term.coefficient < 0;
      if (subtracts) term.coefficient = -term.coefficient;
      const int next = product(term, held);
      value = value == none ? next : build_.apply(subtracts ? op::subtract : op::add, value, next);
    }
    return value == none ? build_.real(held, 0) : value;
  }

  // The sum as one term. Precondition: there is at least one.
  constexpr gradient_term joined(const term_list& terms, type held) {
    if (terms.size() == 1) return terms[0];
    gradient_term common = constant_term(1);
    for (const guard& each : terms[0].guards) {
      bool is_shared = true;
      for (const gradient_term& other : terms) is_shared = is_shared && has_guard(other, each.condition);
      if (is_shared) common.guards.push_back({each.condition, true});
    }
    if (const int any = where_any_counts(terms, common); any != none && !common.guards.full())
      common.guards.push_back({any, true});
    common.factors.push_back(total(terms, held));
    return common;
  }

  // The term as one factor of another type.
  constexpr gradient_term converted_to(gradient_term term, type from, type to) {
    const int value = build_.convert(product(term, from), to);
    for (guard& each : term.guards) each.is_applied = true;
    return {1, {{value}, 1}, term.guards};
  }

 private:
  enum tameness : std::uint8_t { unknown, tame, wild };

  constexpr bool is_kept_load(int id) const {
    return build_[id].code == op::load && is_kept(build_.code(), build_[id].symbol);
  }

  constexpr std::int64_t order_of(int factor) const {
    const index_set indices = build_.indices_of(factor);
    return (((std::int64_t{count_of(indices)} << max_indices) | indices) * max_nodes) + factor;
  }

  static constexpr bool has_guard(const gradient_term& term, int condition) {
    for (const guard& each : term.guards) {
      if (each.condition == condition) return true;
    }
    return false;
  }

  static constexpr bool are_alike(const gradient_term& a, const gradient_term& b) {
    bool alike = a.factors.size() == b.factors.size() && a.guards.size() == b.guards.size();
    for (int each = 0; alike && each < a.factors.size(); ++each) alike = a.factors[each] == b.factors[each];
    for (int each = 0; alike && each < a.guards.size(); ++each)
      alike = a.guards[each].condition == b.guards[each].condition &&
              a.guards[each].is_applied == b.guards[each].is_applied;
    return alike;
  }

  // Apart from the guards of `common`.
  constexpr int where_any_counts(const term_list& terms, const gradient_term& common) {
    for (const gradient_term& term : terms) {
      if (term.guards.size() == common.guards.size()) return none;
    }
    int any = none;
    for (const gradient_term& term : terms) {
      int all = none;
      for (const guard& each : term.guards)
        all = has_guard(common, each.condition) ? all : build_.both(all, each.condition);
      any = &term == terms.begin() ? all : build_.either(any, all);
    }
    return any;
  }

  // An exponential e that overflows would make NaN of e / (c + e), which is then 1.
  constexpr int with_its_denominator(gradient_term& term, int power) {
    for (int place = 0; place < term.factors.size(); ++place) {
      const int inverse = term.factors[place];
      const node quotient = build_[inverse];
      if (quotient.code != op::divide || !build_.is(quotient.operands[0], 1)) continue;
      const auto [a, b, c] = build_[quotient.operands[1]].operands;
      if (build_[quotient.operands[1]].code != op::add || (a != power && b != power)) continue;
      const node rest = build_[a == power ? b : a];
      if (rest.code != op::constant || !(rest.constant.real > 0 && rest.constant.real < 1e6)) continue;
      for (; place + 1 < term.factors.size(); ++place) term.factors[place] = term.factors[place + 1];
      term.factors.pop_back();
      const int is_huge = build_.test(op::less, build_.real(rest.result, rest.constant.real * 0x1p60), power);
      const int share =
          build_.choose(is_huge, build_.real(rest.result, 1), build_.apply(op::multiply, power, inverse));
      vouch_for(share);
      return share;
    }
    return power;
  }

  constexpr bool find_tameness(int id) {
    const node each = build_[id];
    if (each.code == op::constant) return __builtin_isfinite(each.constant.real) != 0;
    if (each.uniform || !is_float(each.result)) return true;
    switch (each.code) {
      case op::load: {
        const access place = build_.code().accesses[each.symbol];
        return (!place.padded() || is_tame(place.fill)) &&
               (!is_kept_load(id) || is_tame(first_store_to(build_.code(), place.tensor).value));
      }
      case op::select: return is_tame(each.operands[1]) && is_tame(each.operands[2]);
      case op::divide: return is_tame(each.operands[0]) && build_[each.operands[1]].uniform;
      case op::tanh:
      case op::erf:
      case op::erfc:
      case op::sin:
      case op::cos:
      case op::atan: break;
      default:
        if (needs_floats(each.code) || each.code == op::bit_cast) return false;
    }
    for (int position = 0; position < arity(each.code); ++position) {
      if (!is_tame(each.operands[position])) return false;
    }
    return true;
  }

  gradient_workspace& build_;
  tameness tameness_[max_nodes] = {};
};

}  // namespace lamina::detail
