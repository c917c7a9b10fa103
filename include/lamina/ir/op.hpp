#pragma once

#include <cstdint>

#include <lamina/support/enum_table.hpp>

namespace lamina::detail {

// The order means nothing. Operands have the node's own type, unless a comment says otherwise.
// docs/numerics.md has the exact rules.
enum class op : std::uint8_t {
  constant,     // node::constant
  scalar,       // program::scalars[symbol]
  index,        // the position along program::indices[symbol]; i32
  extent,       // the extent of program::indices[symbol]; i32 or i64
  axis_extent,  // the extent of program::tensors[symbol] along axis constant.integer; i32 or i64
  load,         // program::accesses[symbol], widened to the compute type

  convert,   // from another compute type, but never float to integer or to boolean; integers wrap
  narrow,    // to node::storage and back: integers wrap, floats round to nearest even
  saturate,  // from any number into the range of node::storage; floats truncate, and NaN gives 0
  bit_cast,  // from an integer of its width to node::storage, a float; or from a float to such an integer

  negate,
  abs,
  bit_not,  // also the logical not of a boolean
  floor,
  ceil,
  round,  // ties away from zero
  rint,   // ties to even
  sqrt,
  rsqrt,
  exp,
  expm1,
  log,
  log1p,
  log2,
  tanh,
  erf,
  erfc,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,

  pow,
  divide,     // integers floor, and a zero divisor gives 0
  remainder,  // integers only; has the divisor's sign, and a zero divisor gives 0
  add,
  subtract,
  multiply,
  min,  // NaN if either is
  max,
  bit_and,  // these three also take booleans
  bit_or,
  bit_xor,
  shift_left,  // the count is taken modulo the width
  shift_right,

  less,  // comparisons take two numbers of one type and give a boolean
  less_equal,
  equal,
  not_equal,

  select,  // (boolean, if true, if false); the values are never booleans
  fma,     // floats only; rounds once

  sum,  // reductions of operands[0] over node::bound
  prod,
  maximum,  // of nothing: -inf, or the least integer of the type
  minimum,
  argmax,  // operands[1] (i32) where operands[0] is greatest: NaN beats all, then the least operands[1]; or 0
  cumsum,  // of operands[0] up to the position along node::bound, which is one index and stays free
  argtop,  // the position along node::bound, one index, that has the rank operands[1] in the order of argmax

  count,  // no operation
};

// Operations of one family are typed alike.
enum class op_family : std::uint8_t {
  leaf,
  load,
  conversion,
  arithmetic,
  integer_arithmetic,
  rounding,
  root,
  transcendental,
  bitwise,
  shift,
  comparison,
  selection,
  reduction,
};

struct op_properties {
  op key;
  const char* name;  // as the language spells it
  std::uint8_t arity;
  op_family family;
};

inline constexpr enum_table<op_properties> operations = [] {
  using enum op_family;
  return enum_table<op_properties>({
      {op::constant, "constant", 0, leaf},
      {op::scalar, "scalar", 0, leaf},
      {op::index, "index", 0, leaf},
      {op::extent, "extent", 0, leaf},
      {op::axis_extent, "extent", 0, leaf},
      {op::load, "load", 0, load},
      {op::convert, "cast", 1, conversion},
      {op::narrow, "cast", 1, conversion},
      {op::saturate, "saturate", 1, conversion},
      {op::bit_cast, "bit_cast", 1, conversion},
      {op::negate, "-", 1, arithmetic},
      {op::abs, "abs", 1, arithmetic},
      {op::add, "+", 2, arithmetic},
      {op::subtract, "-", 2, arithmetic},
      {op::multiply, "*", 2, arithmetic},
      {op::divide, "/", 2, arithmetic},
      {op::min, "min", 2, arithmetic},
      {op::max, "max", 2, arithmetic},
      {op::fma, "fma", 3, arithmetic},
      {op::remainder, "%", 2, integer_arithmetic},
      {op::floor, "floor", 1, rounding},
      {op::ceil, "ceil", 1, rounding},
      {op::round, "round", 1, rounding},
      {op::rint, "rint", 1, rounding},
      {op::sqrt, "sqrt", 1, root},
      {op::rsqrt, "rsqrt", 1, root},
      {op::exp, "exp", 1, transcendental},
      {op::expm1, "expm1", 1, transcendental},
      {op::log, "log", 1, transcendental},
      {op::log1p, "log1p", 1, transcendental},
      {op::log2, "log2", 1, transcendental},
      {op::tanh, "tanh", 1, transcendental},
      {op::erf, "erf", 1, transcendental},
      {op::erfc, "erfc", 1, transcendental},
      {op::sin, "sin", 1, transcendental},
      {op::cos, "cos", 1, transcendental},
      {op::tan, "tan", 1, transcendental},
      {op::asin, "asin", 1, transcendental},
      {op::acos, "acos", 1, transcendental},
      {op::atan, "atan", 1, transcendental},
      {op::sinh, "sinh", 1, transcendental},
      {op::cosh, "cosh", 1, transcendental},
      {op::pow, "pow", 2, transcendental},
      {op::bit_not, "~", 1, bitwise},
      {op::bit_and, "&", 2, bitwise},
      {op::bit_or, "|", 2, bitwise},
      {op::bit_xor, "^", 2, bitwise},
      {op::shift_left, "<<", 2, shift},
      {op::shift_right, ">>", 2, shift},
      {op::less, "<", 2, comparison},
      {op::less_equal, "<=", 2, comparison},
      {op::equal, "==", 2, comparison},
      {op::not_equal, "!=", 2, comparison},
      {op::select, "select", 3, selection},
      {op::sum, "sum", 1, reduction},
      {op::prod, "prod", 1, reduction},
      {op::maximum, "maximum", 1, reduction},
      {op::minimum, "minimum", 1, reduction},
      {op::argmax, "argmax", 2, reduction},
      {op::cumsum, "cumsum", 1, reduction},
      {op::argtop, "argtop", 2, reduction},
  });
}();

constexpr const char* name_of(op code) { return operations[code].name; }
[[gnu::always_inline]] constexpr int arity(op code) { return operations.rows[static_cast<int>(code)].arity; }
[[gnu::always_inline]] constexpr op_family family_of(op code) {
  return operations.rows[static_cast<int>(code)].family;
}

constexpr bool is_leaf(op code) { return family_of(code) == op_family::leaf; }
constexpr bool is_conversion(op code) { return family_of(code) == op_family::conversion; }
constexpr bool is_rounding(op code) { return family_of(code) == op_family::rounding; }
constexpr bool is_transcendental(op code) { return family_of(code) == op_family::transcendental; }
constexpr bool is_bitwise(op code) { return family_of(code) == op_family::bitwise; }
constexpr bool is_shift(op code) { return family_of(code) == op_family::shift; }
constexpr bool is_comparison(op code) { return family_of(code) == op_family::comparison; }
constexpr bool is_reduction(op code) { return family_of(code) == op_family::reduction; }

// Such a reduction gives a whole line of results, and always has a stage of its own.
constexpr bool is_ordered(op code) { return code == op::cumsum || code == op::argtop; }
constexpr bool gives_position(op code) { return code == op::argmax || code == op::argtop; }

constexpr bool is_ring_operation(op code) {
  return code == op::add || code == op::subtract || code == op::multiply;
}

// Whether its value follows from its operands' at the same point.
constexpr bool is_elementwise(op code) { return arity(code) > 0 && !is_reduction(code); }
constexpr bool needs_floats(op code) { return family_of(code) == op_family::root || is_transcendental(code); }
constexpr bool needs_integers(op code) {
  return is_bitwise(code) || is_shift(code) || family_of(code) == op_family::integer_arithmetic;
}

}  // namespace lamina::detail
