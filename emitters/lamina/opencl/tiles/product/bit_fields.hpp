#pragma once

// Weights of a few bits come from memory faster than a GPU can shift, mask and convert them. Masked in place
// and given the right exponent, a field already is a float, plus a constant.

#include <bit>
#include <cstdint>
#include <optional>
#include <string>

#include <lamina/opencl/print/program_printer.hpp>

namespace lamina::opencl::detail {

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
