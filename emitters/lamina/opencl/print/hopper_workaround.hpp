#pragma once

// NVIDIA's assembler (13.0) drops the negation in min(min(a, -b), c) of 32-bit integers, as it fuses the two
// for Hopper. Inline PTX can hide every minimum and maximum from it. Portable source, which may run there
// too, can only hide the negations that the layer spells out.

#include <cstdint>
#include <string>

#include <lamina/opencl/print/program_printer.hpp>

namespace lamina::opencl::detail {

constexpr bool is_word(type operand) { return operand == type::i32 || operand == type::u32; }

inline bool must_hide_extrema(const program_printer& file, type operand) {
  return file.target().nvidia_architecture >= 90 && is_word(operand);
}

LAMINA_COLD inline std::string opaque_select_function(program_printer& file, type operand) {
  return typed_helper(file, "select", operand, R"(
static {1} {0}(int condition, {1} if_true, {1} if_false) {
  {1} result;
  __asm__("{ .reg .pred p; setp.ne.s32 p, %1, 0; selp.b32 %0, %2, %3, p; }"
          : "=r"(result) : "r"(condition), "r"(if_true), "r"(if_false));
  return result;
})");
}

// If the node is -x, 0 - x, x * -1, -1 * x or x / -1 of 32-bit integers: which operand x is. Otherwise none.
inline int negated_operand(const program& code, const node& step) {
  if (!is_word(step.result)) return none;
  const auto is_constant = [&](int place, std::int32_t value) {
    const node& operand = code.nodes[step.operands[place]];
    return operand.code == op::constant && static_cast<std::int32_t>(operand.constant.integer) == value;
  };
  const bool scales = step.code == op::multiply || (step.code == op::divide && step.result == type::i32);
  if (step.code == op::negate || (scales && is_constant(1, -1))) return 0;
  return (step.code == op::subtract && is_constant(0, 0)) || (step.code == op::multiply && is_constant(0, -1))
             ? 1
             : none;
}

LAMINA_COLD inline std::string opaque_negation_function(program_printer& file, type operand) {
  return typed_helper(file, "negate", operand, R"(
// The offset is 0, but a compiler cannot know that. One loses a plain negation inside min and max.
static {1} {0}({1} value) { return as_{1}((uint)get_global_offset(0) - (uint)value); })");
}

}  // namespace lamina::opencl::detail
