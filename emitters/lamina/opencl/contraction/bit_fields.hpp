#pragma once

// Weights of a few bits come from memory faster than a GPU can shift, mask and convert them. Masked in place
// and given the right exponent, a field already is a float, plus a constant.

#include <bit>
#include <cstdint>
#include <optional>
#include <string>

#include <lamina/opencl/print/program_printer.hpp>

namespace lamina::opencl::detail {

// The float `((load >> shift) & mask) + addend`.
struct bit_field {
  int load;
  // A node, or none.
  int shift;
  std::int64_t mask;
  std::int64_t addend;
};

LAMINA_COLD inline std::optional<bit_field> find_bit_field(const program& code, int id) {
  if (code.nodes[id].code != op::convert || code.nodes[id].result != type::f32) return {};
  // If `id` applies `operation` to a small constant, moves on to the other operand.
  const auto peel = [&](op operation) -> std::optional<std::int64_t> {
    const node& step = code.nodes[id];
    if (step.code != operation || !is_integer(step.result)) return {};
    for (const int place : {1, 0}) {
      const node& other = code.nodes[step.operands[place]];
      if (other.code != op::constant || (place == 0 && operation == op::subtract)) continue;
      if (!includes(range_of(type::i16), {other.constant.integer, other.constant.integer})) continue;
      id = step.operands[1 - place];
      return other.constant.integer;
    }
    return {};
  };

  id = code.nodes[id].operands[0];
  bit_field field{none, none, 0, 0};
  // An unsigned difference would wrap.
  if (code.nodes[id].result == type::i32) {
    field.addend = -peel(op::subtract).value_or(0);
    field.addend += peel(op::add).value_or(0);
  }
  field.mask = peel(op::bit_and).value_or(0);
  range shifts{0, 0};
  if (code.nodes[id].code == op::shift_right) {
    field.shift = code.nodes[id].operands[1];
    shifts = code.nodes[field.shift].values;
    id = code.nodes[id].operands[0];
  }
  if (code.nodes[id].code != op::load || field.mask <= 0 || field.mask > UINT8_MAX) return {};
  const auto width = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(field.mask)));
  const int element_bits = 8 * size_of(element_of(code, code.nodes[id].symbol));
  if (element_bits > 32 || !includes(range{0, element_bits - width}, shifts)) return {};
  field.load = id;
  return field;
}

LAMINA_COLD inline std::string bit_field_function(program_printer& file) {
  return file.helper(
      "float_from_field",
      format(
          R"(
// (float)((word >> position & mask) + addend), under an exponent that makes the field's lowest bit worth 1.
static float float_from_field(uint word, int position, uint mask, float addend) {
  const uint bits = word >> (position & 16);
  const uint field = mask << (position & 15);
  const uint exponent = 0x4B000000u - ((uint)(position & 15) << 23);
  uint merged;
  {}
  return as_float(merged) - (as_float(exponent) - addend);
})",
          file.target().nvidia_architecture >= 50
              ? R"(__asm__("lop3.b32 %0, %1, %2, %3, 0xEA;" : "=r"(merged) : "r"(bits), "r"(field), "r"(exponent));)"
              : "merged = (bits & field) | exponent;"));
}

}  // namespace lamina::opencl::detail
