#pragma once

#include <cstdint>

namespace lamina::detail {

// Operands have the node's own type, unless a comment says otherwise. docs/numerics.md has the exact rules.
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
};

constexpr bool is_reduction(op code) { return code >= op::sum; }
constexpr bool is_comparison(op code) { return code >= op::less && code <= op::not_equal; }
constexpr bool is_transcendental(op code) { return code >= op::exp && code <= op::pow; }

constexpr int arity(op code) {
  if (code <= op::load) return 0;
  if (code <= op::cosh) return 1;
  if (code == op::select || code == op::fma) return 3;
  return is_reduction(code) && code != op::argmax ? 1 : 2;
}

// The function or operator as the language spells it.
constexpr const char* name_of(op code) {
  constexpr const char* names[] = {
      "constant", "scalar", "index", "extent", "extent", "load",    "cast",    "cast",  "saturate", "-",
      "abs",      "~",      "floor", "ceil",   "round",  "rint",    "sqrt",    "rsqrt", "exp",      "expm1",
      "log",      "log1p",  "log2",  "tanh",   "erf",    "erfc",    "sin",     "cos",   "tan",      "asin",
      "acos",     "atan",   "sinh",  "cosh",   "pow",    "/",       "%",       "+",     "-",        "*",
      "min",      "max",    "&",     "|",      "^",      "<<",      ">>",      "<",     "<=",       "==",
      "!=",       "select", "fma",   "sum",    "prod",   "maximum", "minimum", "argmax"};
  static_assert(sizeof(names) / sizeof(names[0]) == static_cast<int>(op::argmax) + 1);
  return names[static_cast<int>(code)];
}

}  // namespace lamina::detail
