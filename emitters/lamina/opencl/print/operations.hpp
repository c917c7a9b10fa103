#pragma once

// Each element-wise operation in OpenCL C. Where C's own falls short of the numeric contract (NaN in min and
// max, signed overflow, floor division), it becomes a small function.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include <lamina/ir/ranges.hpp>
#include <lamina/opencl/print/erfc.hpp>
#include <lamina/opencl/print/hopper_workaround.hpp>
#include <lamina/opencl/print/literals.hpp>
#include <lamina/opencl/print/program_printer.hpp>
#include <lamina/opencl/print/values.hpp>
#include <lamina/support/error.hpp>

namespace lamina::opencl::detail {

LAMINA_COLD inline std::string literal(type result, number value) {
  switch (result) {
    case type::f32: return real_literal(static_cast<float>(value.real));
    case type::f64: return real_literal(value.real);
    case type::boolean: return value.integer != 0 ? "true" : "false";
    case type::u32: return format("{}u", value.integer);
    case type::i64: return long_literal(value.integer);
    default: return int_literal(static_cast<std::int32_t>(value.integer));
  }
}

inline std::string small_literal(type result, int value) {
  return literal(result, {value, static_cast<double>(value)});
}

// Widens a value as it is in memory to its compute type. `bits` is a primary expression.
LAMINA_COLD inline std::string from_storage(program_printer& file, type element, std::string_view bits) {
  if (element == type::bf16)
    return format(dialect::bit_cast, c_type(type::f32), format("(uint){} << 16", bits));
  if (element != type::f16) return size_of(element) < 4 ? format("(int){}", bits) : std::string(bits);
  file.helper(
      "float_from_half",
      file.target().nvidia_architecture > 0
          ? R"(
static float float_from_half(ushort bits) {
  float value;
  __asm__("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
})"
          : "static float float_from_half(ushort bits) { return vload_half(0, (const half*)&bits); }");
  return format("float_from_half({})", bits);
}

// The inverse of `from_storage`, rounding to nearest even. `value` is a primary expression.
LAMINA_COLD inline std::string to_storage(program_printer& file, type element, std::string_view value) {
  if (element == type::bf16 && file.target().nvidia_architecture >= 80) {
    return format("{}({})", file.helper("bfloat16_from_float", R"(
static ushort bfloat16_from_float(float value) {
  ushort bits;
  __asm__("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
})"),
                  value);
  }
  if (element == type::bf16) {
    return format("{}({})", file.helper("bfloat16_from_float", R"(
static ushort bfloat16_from_float(float value) {
  const uint word = as_uint(value);
  return (ushort)((isnan(value) ? word | 0x400000u : word + 0x7FFFu + (word >> 16 & 1u)) >> 16);
})"),
                  value);
  }
  if (element != type::f16)
    return size_of(element) < 4 ? format("({}){}", c_type(element), value) : std::string(value);
  file.helper("half_from_float",
              format(R"(
static ushort half_from_float(float value) {
  ushort bits;
  {}
  return bits;
})",
                     file.target().nvidia_architecture > 0
                         ? R"(__asm__("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));)"
                         : "vstore_half_rte(value, 0, (half*)&bits);"));
  return format("half_from_float({})", value);
}

// The function that gives the greater or lesser of two values, and NaN if either is.
LAMINA_COLD inline std::string extremum_function(program_printer& file, bool greater, type operand) {
  const char* stem = greater ? "max" : "min";
  if (must_hide_extrema(file, operand)) {
    return typed_helper(
        file, stem, operand,
        format("static {3} {2}({3} left, {3} right) { return {0}(left {1} right, left, right); }",
               opaque_select_function(file, operand), greater ? ">" : "<", "{0}", "{1}"));
  }
  if (!is_float(operand)) return stem;
  if (operand == type::f32 && file.target().nvidia_architecture >= 80) {
    return typed_helper(file, stem, operand,
                        format(R"(
static float {1}(float left, float right) {
  float result;
  __asm__("{0}.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(left), "f"(right));
  return result;
})",
                               stem, "{0}"));
  }
  return typed_helper(
      file, stem, operand,
      greater ? "static {1} {0}({1} left, {1} right) { return left > right || isnan(left) ? left : right; }"
              : "static {1} {0}({1} left, {1} right) { return left < right || isnan(left) ? left : right; }");
}

LAMINA_COLD inline term infix(const term& left, std::string_view symbol, const term& right, tightness binds) {
  if (binds == tightness::loose) {
    return {format("{} {} {}", left.within(tightness::unary), symbol, right.within(tightness::unary)), binds};
  }
  const tightness tighter = binds == tightness::additive ? tightness::multiplicative : tightness::unary;
  return {format("{} {} {}", left.within(binds), symbol, right.within(tighter)), binds};
}

// Add, subtract or multiply. Signed overflow is undefined in C, and wraps here.
LAMINA_COLD inline term arithmetic(program_printer& file, op code, type result, const term& left,
                                   const term& right, bool may_overflow = true) {
  if (!may_overflow || is_float(result) || result == type::u32) {
    return infix(left, name_of(code), right,
                 code == op::multiply ? tightness::multiplicative : tightness::additive);
  }
  const char* stem = code == op::add ? "add" : (code == op::subtract ? "subtract" : "multiply");
  const std::string definition =
      format("static {1} {0}({1} left, {1} right) { return as_{1}(({2})left {3} ({2})right); }", "{0}", "{1}",
             "{2}", name_of(code));
  return {format("{}({}, {})", typed_helper(file, stem, result, definition), left.text, right.text)};
}

// Where a factor is widened outside the loop, a compiler may no longer see that it is a word.
LAMINA_COLD inline std::string word_product_function(program_printer& file) {
  return file.helper("multiply_words", R"(
static long multiply_words(int left, int right) {
  long product;
  __asm__("mul.wide.s32 %0, %1, %2;" : "=l"(product) : "r"(left), "r"(right));
  return product;
})");
}

// `natural` says that neither operand can be negative.
LAMINA_COLD inline std::string floor_division_function(program_printer& file, op code, type result,
                                                       bool natural) {
  if ((natural || result == type::u32) && code == op::divide) {
    return typed_helper(file, "natural_divide", result, R"(
static {1} {0}({2} left, {2} right) { return right == 0 ? 0 : left / right; })");
  }
  if (natural || result == type::u32) {
    return typed_helper(file, "natural_remainder", result, R"(
static {1} {0}({2} left, {2} right) { return left % max(right, ({2})1); })");
  }
  if (code == op::divide) {
    return typed_helper(file, "divide", result, R"(
static {1} {0}({1} left, {1} right) {
  if (right == 0) return 0;
  if (right == -1) return as_{1}(-({2})left);
  return left / right - (left % right != 0 && (left < 0) != (right < 0));
})");
  }
  return typed_helper(file, "remainder", result, R"(
static {1} {0}({1} left, {1} right) {
  if (right == 0 || right == -1) return 0;
  const {1} rest = left % right;
  return rest != 0 && (rest < 0) != (right < 0) ? rest + right : rest;
})");
}

// convert_T_sat would do, but drivers differ on NaN and at the ends of the range.
LAMINA_COLD inline std::string float_saturation_function(program_printer& file, type from, type to) {
  const range limits = range_of(to);
  const type result = compute_type(to);
  const std::string name = format("saturate_{}_to_{}", c_type(from), c_type(to));
  if (from == type::f32 && to == type::i32 && file.target().nvidia_architecture > 0) {
    return typed_helper(file, "saturate_float_to", to, R"(
static int {0}(float value) {
  int result;
  __asm__("cvt.rzi.s32.f32 %0, %1;" : "=r"(result) : "f"(value));
  return result;
})");
  }
  const std::string low = literal(from, {0, static_cast<double>(limits.low)});
  const std::string high = literal(from, {0, static_cast<double>(limits.high)});
  const std::string body =
      size_of(to) < 4 ? format("return isnan(value) ? 0 : (int)fmin(fmax(value, {}), {});", low, high)
                      : format(
                            "if (value <= {}) return {};\n  if (value >= {}) return {};\n  return "
                            "isnan(value) ? 0 : ({})value;",
                            low, literal(result, {limits.low, 0}), high, literal(result, {limits.high, 0}),
                            c_type(result));
  return file.helper(name,
                     format("static {} {}({} value) {\n  {}\n}", c_type(result), name, c_type(from), body));
}

LAMINA_COLD inline term conversion(program_printer& file, const node& step, const term& operand) {
  const type from = file.code().nodes[step.operands[0]].result;
  const std::string value = operand.within(tightness::unary);
  const char* result = c_type(step.result);
  if (step.code == op::saturate && is_float(from)) {
    return {format("{}({})", float_saturation_function(file, from, step.storage), operand.text)};
  }
  if (step.code == op::saturate && from != type::boolean) {
    const std::string saturated = format(dialect::saturating_cast, c_type(step.storage), operand);
    return {format("({}){}", result, saturated), tightness::unary};
  }
  if (step.code != op::narrow) return {format("({}){}", result, value), tightness::unary};
  if (step.storage == type::f16 || step.storage == type::bf16) {
    const std::string rounded =
        from_storage(file, step.storage, to_storage(file, step.storage, operand.text));
    return {step.result == type::f32 ? rounded : format("({}){}", result, rounded), tightness::unary};
  }
  return {format("({})({}){}", result, c_type(step.storage), value), tightness::unary};
}

// Node `step`, which is neither a leaf nor a reduction, applied to its operands.
LAMINA_COLD inline term operation(program_printer& file, const node& step,
                                  const std::array<term, 3>& operands) {
  const auto& [first, second, third] = operands;
  const bool real = is_float(step.result);
  const bool may_overflow = !real && includes(step.values, range_of(step.result));
  const auto call = [&](std::string_view function) {
    constexpr const char* patterns[] = {"{}({})", "{}({}, {})", "{}({}, {}, {})"};
    return term{format(patterns[arity(step.code) - 1], function, operands[0].text, operands[1].text,
                       operands[2].text)};
  };
  const auto prefix = [&](const char* symbol) {
    return term{format("{}{}", symbol, operands[0].within(tightness::primary)), tightness::unary};
  };
  if (const int negated = negated_operand(file.code(), step); negated != none) {
    return {
        format("{}({})", opaque_negation_function(file, step.result), (negated == 0 ? first : second).text)};
  }
  if (file.target().nvidia_architecture > 0 && multiplies_words(file.code(), step))
    return call(word_product_function(file));
  LAMINA_BEGIN_EXHAUSTIVE
  switch (step.code) {
    case op::convert:
    case op::narrow:
    case op::saturate: return conversion(file, step, first);
    case op::bit_cast:
      return {size_of(step.storage) == 2
                  ? from_storage(file, step.storage, format("(ushort){}", first.within(tightness::unary)))
                  : format(dialect::bit_cast, c_type(step.result), first)};
    case op::negate:
      return real ? prefix("-")
                  : arithmetic(file, op::subtract, step.result, {small_literal(step.result, 0)}, first);
    case op::abs:
      if (real) return call("fabs");
      return call(
          typed_helper(file, "abs", step.result,
                       "static {1} {0}({1} value) { return value > 0 ? value : as_{1}(-({2})value); }"));
    case op::bit_not: return prefix(step.result == type::boolean ? "!" : "~");
    case op::rsqrt:
      // The built-in is not correctly rounded.
      if (step.strict)
        return infix({small_literal(step.result, 1)}, "/", call("sqrt"), tightness::multiplicative);
      return call("rsqrt");
    case op::divide:
    case op::remainder: {
      const bool counts_up = file.code().nodes[step.operands[0]].values.low >= 0;
      const std::int64_t least_divisor = file.code().nodes[step.operands[1]].values.low;
      if (real || (counts_up && least_divisor > 0))
        return infix(first, name_of(step.code), second, tightness::multiplicative);
      return call(floor_division_function(file, step.code, step.result, counts_up && least_divisor == 0));
    }
    case op::add:
    case op::subtract:
    case op::multiply: return arithmetic(file, step.code, step.result, first, second, may_overflow);
    case op::min:
    case op::max: return call(extremum_function(file, step.code == op::max, step.result));
    case op::select:
      if (must_hide_extrema(file, step.result)) return call(opaque_select_function(file, step.result));
      return {format("{} ? {} : {}", first.within(tightness::additive), second.within(tightness::additive),
                     third.within(tightness::additive)),
              tightness::loose};
    // OpenCL C takes shift counts modulo the width, as the contract does.
    case op::shift_left:
    case op::shift_right:
    case op::bit_and:
    case op::bit_or:
    case op::bit_xor:
    case op::less:
    case op::less_equal:
    case op::equal:
    case op::not_equal: return infix(first, name_of(step.code), second, tightness::loose);
    case op::erfc: return call(erfc_function(file, step.result));
    // These have built-ins of the same name.
    case op::floor:
    case op::ceil:
    case op::round:
    case op::rint:
    case op::sqrt:
    case op::exp:
    case op::expm1:
    case op::log:
    case op::log1p:
    case op::log2:
    case op::tanh:
    case op::erf:

    case op::sin:
    case op::cos:
    case op::tan:
    case op::asin:
    case op::acos:
    case op::atan:
    case op::sinh:
    case op::cosh:
    case op::pow:
    case op::fma: return call(name_of(step.code));
    // These need more than their operands, and are the kernel_printer's.
    case op::constant:
    case op::scalar:
    case op::index:
    case op::extent:
    case op::axis_extent:
    case op::load:
    case op::sum:
    case op::prod:
    case op::maximum:
    case op::minimum:
    case op::argmax:
    case op::cumsum:
    case op::argtop:
    case op::count: break;
  }
  LAMINA_END_EXHAUSTIVE
  raise_bug("a bug in the OpenCL emitter took a node for an element-wise operation");
}

}  // namespace lamina::opencl::detail
