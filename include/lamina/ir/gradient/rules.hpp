// The derivative of each operation by each of its operands. docs/gradients.md has the conventions.
#pragma once

#include <initializer_list>
#include <numbers>

#include <lamina/ir/gradient/terms.hpp>

namespace lamina::detail {

// Whether an operation whose result is a float passes a gradient to the operand at `position`.
constexpr bool passes_gradient(op code, int position) {
  return !is_rounding(code) && code != op::bit_cast && (code != op::select || position > 0);
}

// Whether the derivative has no factor, so that the terms of an adjoint can pass one by one.
constexpr bool has_plain_derivative(op code) {
  return code == op::add || code == op::subtract || code == op::negate || code == op::narrow ||
         code == op::sum;
}

class derivative_rules {
 public:
  // `result` has the value of `forward`, whose operands are those that the gradient is to use.
  constexpr derivative_rules(gradient_workspace& build, term_algebra& terms, const node& forward, int result)
      : build_(build), terms_(terms), forward_(forward), result_(result) {}

  // Precondition: passes_gradient. Converting the adjoint, or summing it for a cumsum, is left to the caller.
  constexpr gradient_term by_operand(int position) {
    using std::numbers::inv_sqrtpi;
    const int y = result_, a = forward_.operands[0], b = forward_.operands[1];
    const bool is_first = position == 0;
    switch (forward_.code) {
      case op::negate: return times(-1);
      case op::subtract: return times(is_first ? 1 : -1);
      case op::multiply: return times(1, {is_first ? b : a});
      case op::fma: return position == 2 ? times(1) : times(1, {is_first ? b : a});
      case op::divide: return is_first ? times(1, {inverse(b)}) : times(-1, {y, inverse(b)});
      case op::abs:
        return where(differ(a, real(0)), times(1, {build_.choose(less(a, real(0)), real(-1), real(1))}));
      case op::sqrt: return times(0.5, {inverse(y)});
      case op::rsqrt: return times(-0.5, {y, y, y});
      case op::exp: return times(1, {y});
      case op::expm1: return times(1, {of(op::exp, a)});
      case op::log: return times(1, {inverse(a)});
      case op::log1p: return times(1, {inverse(one_plus(a))});
      case op::log2: return times(std::numbers::log2e, {inverse(a)});
      case op::tanh: return times(1, {one_minus(square(y))});
      case op::erf: return times(2 * inv_sqrtpi, {bell(a)});
      case op::erfc: return times(-2 * inv_sqrtpi, {bell(a)});
      case op::sin: return times(1, {of(op::cos, a)});
      case op::cos: return times(-1, {of(op::sin, a)});
      case op::tan: return times(1, {one_plus(square(y))});
      case op::asin: return times(1, {of(op::rsqrt, of(op::multiply, one_minus(a), one_plus(a)))});
      case op::acos: return times(-1, {of(op::rsqrt, of(op::multiply, one_minus(a), one_plus(a)))});
      case op::atan: return times(1, {inverse(one_plus(square(a)))});
      case op::sinh: return times(1, {of(op::cosh, a)});
      case op::cosh: return times(1, {of(op::sinh, a)});
      case op::pow: return is_first ? by_base(a, b) : by_exponent(a, b);
      case op::max: return is_first ? unless_beaten(a, b) : unless_beaten(b, a);
      case op::min: return is_first ? unless_beaten(b, a) : unless_beaten(a, b);
      case op::select: return where(position == 1 ? a : build_.opposite(a), times(1));
      case op::maximum: return shared_among(build_.opposite(less(a, y)));
      case op::minimum: return shared_among(build_.opposite(less(y, a)));
      case op::prod: return times(1, {product_of_the_others(a)});
      case op::add:
      case op::convert:
      case op::narrow:
      case op::sum:
      case op::cumsum: return times(1);
      default: build_.report(mistake_kind::gradient_without_rule, name_of(forward_.code)); return times(0);
    }
  }

 private:
  constexpr gradient_term times(double coefficient, std::initializer_list<int> factors = {}) {
    gradient_term term = constant_term(coefficient);
    for (const int factor : factors) terms_.multiply(term, factor);
    return term;
  }
  constexpr gradient_term where(int condition, gradient_term term) {
    terms_.restrict(term, condition);
    return term;
  }

  constexpr int real(double value) { return build_.real(forward_.result, value); }
  constexpr int of(op code, int a, int b = none) { return build_.apply(code, a, b); }
  constexpr int less(int a, int b) { return build_.test(op::less, a, b); }
  constexpr int equal(int a, int b) { return build_.test(op::equal, a, b); }
  constexpr int differ(int a, int b) { return build_.opposite(equal(a, b)); }
  constexpr int square(int a) { return of(op::multiply, a, a); }
  constexpr int one_plus(int a) { return of(op::add, real(1), a); }
  constexpr int one_minus(int a) { return of(op::subtract, real(1), a); }
  constexpr int count(int condition) {
    return build_.reduction(op::sum, forward_.result, forward_.bound, build_.zero_unless(condition, real(1)));
  }

  constexpr int inverse(int a) {
    const double value = build_[a].constant.real;
    const bool is_ordinary =
        build_[a].code == op::constant && !__builtin_isnan(value) && value * value > 1e-30;
    return is_ordinary ? real(1 / value) : of(op::divide, real(1), a);
  }

  constexpr int bell(int a) {
    const int value = of(op::exp, of(op::negate, square(a)));
    if (terms_.is_tame(a)) terms_.vouch_for(value);
    return value;
  }

  constexpr gradient_term unless_beaten(int own, int other) {
    return where(build_.opposite(less(own, other)),
                 times(1, {build_.choose(equal(own, other), real(0.5), real(1))}));
  }

  constexpr gradient_term shared_among(int is_extreme) {
    return where(is_extreme, times(1, {inverse(count(is_extreme))}));
  }

  constexpr gradient_term by_base(int base, int exponent) {
    if (build_.is(exponent, 0)) return times(0);
    const node given = build_[exponent];
    const bool is_literal = given.code == op::constant && __builtin_isfinite(given.constant.real) != 0;
    const int lower = is_literal ? real(given.constant.real - 1) : of(op::subtract, exponent, real(1));
    return where(is_literal ? none : differ(exponent, real(0)),
                 times(1, {exponent, of(op::pow, base, lower)}));
  }

  constexpr gradient_term by_exponent(int base, int exponent) {
    return where(build_.either(differ(base, real(0)), less(exponent, real(0))),
                 times(1, {result_, of(op::log, base)}));
  }

  constexpr int product_of_the_others(int own) {
    const int is_zero = equal(own, real(0));
    const int nonzero = build_.choose(is_zero, real(1), own);
    const int others_at_zero = of(op::subtract, count(is_zero), build_.zero_unless(is_zero, real(1)));
    const int whole = build_.reduction(op::prod, forward_.result, forward_.bound, nonzero);
    return build_.zero_unless(equal(others_at_zero, real(0)), of(op::divide, whole, nonzero));
  }

  gradient_workspace& build_;
  term_algebra& terms_;
  node forward_;
  int result_;
};

}  // namespace lamina::detail
