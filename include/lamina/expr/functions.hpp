#pragma once

#include <lamina/expr/expr.hpp>
#include <lamina/expr/operands.hpp>
#include <lamina/expr/operators.hpp>

namespace lamina::detail::language {

template <op Code>
struct function {
  constexpr expr operator()(const expr& a) const
    requires(arity(Code) == 1)
  {
    return combine(Code, {&a});
  }
  constexpr expr operator()(const expr& a, const expr& b) const
    requires(arity(Code) == 2)
  {
    return combine(Code, {&a, &b});
  }
  constexpr expr operator()(const expr& a, const expr& b, const expr& c) const
    requires(arity(Code) == 3)
  {
    return combine(Code, {&a, &b, &c});
  }
};

}  // namespace lamina::detail::language

// Each function exists twice: as an object, so that lamina::exp can be passed as an activation, and as a
// function that argument-dependent lookup finds, so that exp(e) needs no prefix.
#define LAMINA_FUNCTION(spelling, parameters, ...)                                     \
  namespace lamina::detail::language {                                                 \
  constexpr expr spelling parameters { return function<op::spelling>{}(__VA_ARGS__); } \
  }                                                                                    \
  namespace lamina {                                                                   \
  inline constexpr detail::language::function<detail::op::spelling> spelling{};        \
  }                                                                                    \
  static_assert(true)
#define LAMINA_UNARY(spelling) LAMINA_FUNCTION(spelling, (const expr& a), a)
#define LAMINA_BINARY(spelling) LAMINA_FUNCTION(spelling, (const expr& a, const expr& b), a, b)
#define LAMINA_TERNARY(spelling) \
  LAMINA_FUNCTION(spelling, (const expr& a, const expr& b, const expr& c), a, b, c)

LAMINA_UNARY(abs);
LAMINA_UNARY(floor);
LAMINA_UNARY(ceil);
LAMINA_UNARY(round);
LAMINA_UNARY(rint);
LAMINA_UNARY(sqrt);
LAMINA_UNARY(rsqrt);
LAMINA_UNARY(exp);
LAMINA_UNARY(expm1);
LAMINA_UNARY(log);
LAMINA_UNARY(log1p);
LAMINA_UNARY(log2);
LAMINA_UNARY(tanh);
LAMINA_UNARY(erf);
LAMINA_UNARY(erfc);
LAMINA_UNARY(sin);
LAMINA_UNARY(cos);
LAMINA_UNARY(tan);
LAMINA_UNARY(asin);
LAMINA_UNARY(acos);
LAMINA_UNARY(atan);
LAMINA_UNARY(sinh);
LAMINA_UNARY(cosh);
LAMINA_BINARY(pow);
LAMINA_BINARY(min);
LAMINA_BINARY(max);
LAMINA_TERNARY(select);
LAMINA_TERNARY(fma);

#undef LAMINA_TERNARY
#undef LAMINA_BINARY
#undef LAMINA_UNARY
#undef LAMINA_FUNCTION

namespace lamina {
namespace detail::language {

constexpr expr clamp(const expr& value, const expr& low, const expr& high) {
  return min(max(value, low), high);
}

struct clamp_function {
  constexpr expr operator()(const expr& value, const expr& low, const expr& high) const {
    return clamp(value, low, high);
  }
  // As an activation, it takes its bounds with the call.
  constexpr expr operator()(const expr& value) const {
    return clamp(value, scalar<"lower">{}, scalar<"upper">{});
  }
};

}  // namespace detail::language

inline constexpr detail::language::clamp_function clamp{};

}  // namespace lamina
