#pragma once

#include <cstdint>

#include <lamina/opencl/target/stage_call.hpp>

namespace lamina::opencl::detail {

// How a load moves along a run: to the next element after every `divisor` values.
struct run_motion {
  // 0 if it moves in any other way.
  std::int64_t divisor = 0;
  // The computed subscript that moves it; none if the binding's stride does.
  int axis = none;
  // Whether it jumps after each word, as in a blocked layout.
  bool in_words = false;

  [[nodiscard]] int elements(int run) const { return divisor >= run ? 1 : run / static_cast<int>(divisor); }
};

// The positive constant by which the node divides an index, or takes its remainder; otherwise 0.
inline std::int64_t index_divisor(const program& code, const node& subscript) {
  const op how = subscript.code;
  if (how != op::divide && how != op::shift_right && how != op::remainder) return 0;
  const node& by = code.nodes[subscript.operands[1]];
  if (code.nodes[subscript.operands[0]].code != op::index || by.code != op::constant) return 0;
  if (how == op::shift_right) return std::int64_t{1} << (by.constant.integer & 31);
  return by.constant.integer > 0 ? by.constant.integer : 0;
}

inline run_motion motion_along(const program& code, const access& place, int index, int run) {
  if (place.padded()) return {};
  const bool strided = has(strided_indices(code, place), index);
  run_motion quotient;
  run_motion remainder;
  for (int axis = 0; axis < place.rank; ++axis) {
    const node& subscript = code.nodes[place.axes[axis].value];
    if (!place.evaluates(axis) || !has(subscript.indices, index)) continue;
    run_motion& found = subscript.code == op::remainder ? remainder : quotient;
    if (strided || found.axis != none) return {};
    found = {index_divisor(code, subscript), axis};
    if (found.divisor == 0) return {};
  }
  if (remainder.axis != none) {
    const std::int64_t length = remainder.divisor;
    const bool is_word =
        length > 1 && length * size_of(code.tensors[place.tensor].element) == 4 && run % length == 0;
    return is_word && quotient.divisor == length ? run_motion{1, remainder.axis, true} : run_motion{};
  }
  if (quotient.axis == none) return {strided ? 1 : 0};
  return quotient.divisor % run == 0 || run % quotient.divisor == 0 ? quotient : run_motion{};
}

}  // namespace lamina::opencl::detail
