#pragma once

#include <lamina/ir/written.hpp>

namespace lamina::detail {

// A weak value is a float made of literals, untyped scalars and integers alone. It is computed in double
// where it meets a double, and in float otherwise.
struct inferred_type {
  type result;
  bool weak;
};

inline constexpr inferred_type weak_float{type::f32, true};

constexpr inferred_type as_number(inferred_type value) {
  return value.result == type::boolean ? inferred_type{type::i32, false} : value;
}

constexpr inferred_type common_type(inferred_type left, inferred_type right) {
  if (left.weak) return is_float(right.result) ? right : left;
  if (right.weak) return is_float(left.result) ? left : right;
  return as_number(types[left.result].precedence >= types[right.result].precedence ? left : right);
}

// `known` has the types of all earlier nodes.
constexpr inferred_type infer(const written_node& written, const inferred_type* known) {
  const op code = written.code;
  if (code == op::constant)
    return written.element == type::f64 ? weak_float : inferred_type{written.element, false};
  if (code == op::index || code == op::extent || code == op::axis_extent || gives_position(code)) {
    return {type::i32, false};
  }
  if (written.element != type::none) return {compute_type(written.element), false};
  if (code == op::scalar) return weak_float;
  if (is_comparison(code)) return {type::boolean, false};
  if (code == op::select) return common_type(known[written.operands[1]], known[written.operands[2]]);

  inferred_type result = known[written.operands[0]];
  if (is_shift(code) || is_reduction(code)) return as_number(result);
  const inferred_type last = known[written.operands[written.operand_count - 1]];
  if (is_bitwise(code) && result.result == type::boolean && last.result == type::boolean) return result;
  for (int k = 0; k < written.operand_count; ++k) result = common_type(result, known[written.operands[k]]);
  const bool floats_only = code == op::convert || needs_floats(code);
  return floats_only ? common_type(result, weak_float) : result;
}

// The type in which a node of type `result` takes its operand at `position`.
constexpr type operand_type(const written_node& written, int position, type result,
                            const inferred_type* known) {
  const inferred_type own = known[written.operands[position]];
  const op code = written.code;
  if (is_comparison(code)) return common_type(known[written.operands[0]], known[written.operands[1]]).result;
  if (code == op::select && position == 0) return own.result;
  const bool keeps_own = code == op::index || code == op::extent || code == op::saturate ||
                         code == op::bit_cast || gives_position(code) ||
                         (code == op::load && position < written.rank) ||
                         (is_reduction(code) && position > 0) || (code == op::convert && !is_float(result));
  return keeps_own ? as_number(own).result : result;
}

}  // namespace lamina::detail
