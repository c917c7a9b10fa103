#pragma once

// Products of words, without the matrix units.

#include <string>
#include <string_view>

#include <lamina/opencl/tiles/product_printer.hpp>

namespace lamina::opencl::detail {

// A word of four ones: its product with another word is the sum of that word's bytes.
inline constexpr const char* four_ones = "0x01010101u";

LAMINA_COLD inline std::string byte_dot_function(program_printer& file, type left, type right) {
  const device& target = file.target();
  const auto sign = [](type element) { return element == type::i8 ? "s" : "u"; };
  std::string body;
  if (target.nvidia_architecture >= 61) {
    body = format(R"(__asm__("dp4a.{}32.{}32 %0, %1, %2, %0;" : "+r"(sum) : "r"(left), "r"(right));
  return sum;)",
                  sign(left), sign(right));
  } else if (target.integer_dot == integer_dot_extension::khr) {
    file.use_device_language();
    body = format("return sum + (uint)dot_4x8packed_{}{}_{}(left, right);", sign(left), sign(right),
                  left == type::u8 && right == type::u8 ? "uint" : "int");
  } else if (target.integer_dot == integer_dot_extension::arm && left == right) {
    file.enable("cl_arm_integer_dot_product_int8");
    body = format("return sum + (uint)arm_dot(as_{0}4(left), as_{0}4(right));", c_type(left));
  } else {
    body = format(R"(const int4 products = convert_int4(as_{}4(left)) * convert_int4(as_{}4(right));
  return sum + (uint)(products.x + products.y + products.z + products.w);)",
                  c_type(left), c_type(right));
  }
  const std::string name = format("dot_{}4_{}4", c_type(left), c_type(right));
  return file.helper(name, format("static uint {}(uint left, uint right, uint sum) {\n  {}\n}", name, body));
}

// Adds the product of two words to `sum`.
LAMINA_COLD inline void multiply_add(product_printer& out, int term, std::string_view left,
                                     std::string_view right, std::string_view sum) {
  if (out.packed()) {
    const std::string dot =
        byte_dot_function(out.file(), out.operand_of(term, 0).storage, out.operand_of(term, 1).storage);
    out.line("{3} = {0}({1}, {2}, {3});", dot, left, right, sum);
  } else if (!is_float(out.product_type())) {
    out.line("{3} += ({0}){1} * ({0}){2};", out.sum_type(), left, right, sum);
  } else if (out.file().target().nvidia_architecture > 0) {
    out.line("{2} = fma({0}, {1}, {2});", left, right, sum);
  } else {
    // Where there is no such instruction, fma is emulated, and mad may be less accurate.
    out.open();
    out.line("#pragma OPENCL FP_CONTRACT ON");
    out.line("{2} += {0} * {1};", left, right, sum);
    out.close();
  }
}

// Adds the bytes of `word` to the total of the operand's line `line`.
LAMINA_COLD inline void add_to_total(product_printer& out, const operand& source, std::string_view word) {
  out.line("{0}_totals[line] = {1}({2}, {3}, {0}_totals[line]);", source.name,
           byte_dot_function(out.file(), source.storage, source.storage), word, four_ones);
}

}  // namespace lamina::opencl::detail
