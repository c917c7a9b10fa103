#pragma once

// The ways in which one work-item multiplies four bytes by four, as data. All give the same bits, and wrap.

#include <cstdint>
#include <string>

#include <lamina/opencl/print/program_printer.hpp>
#include <lamina/opencl/print/values.hpp>

namespace lamina::opencl::detail {

// Which of two words hold signed bytes, as a set of the cases that a way covers.
namespace byte_signs {
inline constexpr std::uint8_t both = 1, neither = 2, mixed = 4, same = both | neither, any = same | mixed;
}

// The macro in AMD's conditions. Whether a chip has an instruction is known only to its compiler.
inline constexpr const char* amd_builtin_test =
    R"(// Before clang 15, __has_builtin does not ask whether the chip has the instruction.
#if defined(__AMDGCN__) && __clang_major__ >= 15
#define AMD_HAS(builtin) __has_builtin(builtin)
#else
#define AMD_HAS(builtin) 0
#endif
)";

inline constexpr const char* qualcomm_extension = R"(#ifdef cl_qcom_dot_product8
#pragma OPENCL EXTENSION cl_qcom_dot_product8 : enable
#endif
)";

struct byte_dot {
  // What the device must have. A way with neither suits any device.
  integer_dot_extension extension = integer_dot_extension::none;
  int nvidia_architecture = 0;
  std::uint8_t signs = byte_signs::any;
  // For the preprocessor. Where it fails, the next way that suits the device is compiled.
  const char* condition = nullptr;
  // The body of a function of `left`, `right` and `sum`, as a pattern for `format`. {0} and {1} are the
  // types of the bytes, {2} and {3} their signs as `s` or `u`, and {4} the type of their dot product. {5} and
  // {6} say whether each is signed. Where the signs differ, {7} is the signed word and {8} the other.
  const char* body;
  // What the body needs at the top of the file.
  const char* directive = "";
  bool needs_device_language = false;

  [[nodiscard]] constexpr bool suits(const device& target, type left, type right) const {
    const auto wanted =
        left != right ? byte_signs::mixed : (left == type::i8 ? byte_signs::both : byte_signs::neither);
    return (signs & wanted) != 0 && target.nvidia_architecture >= nvidia_architecture &&
           (extension == integer_dot_extension::none || extension == target.integer_dot);
  }
};

// The best first.
inline constexpr byte_dot byte_dots[] = {
    {.nvidia_architecture = 61,
     .body = R"(__asm__("dp4a.{2}32.{3}32 %0, %1, %2, %0;" : "+r"(sum) : "r"(left), "r"(right));
  return sum;)"},
    {.extension = integer_dot_extension::khr,
     .body = "return sum + (uint)dot_4x8packed_{2}{3}_{4}(left, right);",
     .needs_device_language = true},
    {.extension = integer_dot_extension::arm,
     .signs = byte_signs::same,
     .body = "return sum + (uint)arm_dot(as_{0}4(left), as_{1}4(right));",
     .directive = "#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable\n"},

    // AMD's last argument asks for saturation.
    {.extension = integer_dot_extension::amd,
     .signs = byte_signs::neither,
     .condition = "AMD_HAS(__builtin_amdgcn_udot4)",
     .body = "return __builtin_amdgcn_udot4(left, right, sum, false);",
     .directive = amd_builtin_test},
    {.extension = integer_dot_extension::amd,
     .signs = byte_signs::both | byte_signs::mixed,
     .condition = "AMD_HAS(__builtin_amdgcn_sudot4)",
     .body = "return __builtin_amdgcn_sudot4({5}, left, {6}, right, sum, false);",
     .directive = amd_builtin_test},
    {.extension = integer_dot_extension::amd,
     .signs = byte_signs::both,
     .condition = "AMD_HAS(__builtin_amdgcn_sdot4)",
     .body = "return __builtin_amdgcn_sdot4(left, right, sum, false);",
     .directive = amd_builtin_test},
    {.extension = integer_dot_extension::amd,
     .signs = byte_signs::mixed,
     .condition = "AMD_HAS(__builtin_amdgcn_sdot4)",
     .body = R"(// Flipping its top bit makes a signed byte that is 128 less.
  const uint lost = __builtin_amdgcn_sdot4({7}, 0x80808080u, 0, false);
  return __builtin_amdgcn_sdot4({7}, {8} ^ 0x80808080u, sum - lost, false);)",
     .directive = amd_builtin_test},

    // Qualcomm's functions saturate, so they never get the sum. `qcom_dot8_acc` is signed times unsigned.
    {.extension = integer_dot_extension::qcom,
     .signs = byte_signs::neither,
     .condition = "defined(cl_qcom_dot_product8)",
     .body = "return sum + (uint)qcom_udot8_acc(left, right, 0);",
     .directive = qualcomm_extension,
     .needs_device_language = true},
    {.extension = integer_dot_extension::qcom,
     .signs = byte_signs::mixed,
     .condition = "defined(cl_qcom_dot_product8)",
     .body = "return sum + (uint)qcom_dot8_acc({7}, {8}, 0);",
     .directive = qualcomm_extension,
     .needs_device_language = true},
    {.extension = integer_dot_extension::qcom,
     .signs = byte_signs::both,
     .condition = "defined(cl_qcom_dot_product8)",
     .body = R"(// Flipping its top bit makes an unsigned byte that is 128 more.
  const int gained = qcom_dot8_acc(left, 0x80808080u, 0);
  return sum + (uint)qcom_dot8_acc(left, right ^ 0x80808080u, -gained);)",
     .directive = qualcomm_extension,
     .needs_device_language = true},

    // Intel's compiler makes its `dp4a` of this.
    {.body = R"(const int4 products = convert_int4(as_{0}4(left)) * convert_int4(as_{1}4(right));
  return sum + (uint)(products.x + products.y + products.z + products.w);)"},
};

// Defines a function that adds the dot product of two words of bytes to a sum, and returns its name.
LAMINA_COLD inline std::string byte_dot_function(program_printer& file, type left, type right) {
  const auto sign = [](type element) { return element == type::i8 ? "s" : "u"; };
  const auto is_signed = [](type element) { return element == type::i8 ? "true" : "false"; };
  const type result = left == type::u8 && right == type::u8 ? type::u32 : type::i32;
  std::string lines;
  for (const byte_dot& way : byte_dots) {
    if (!way.suits(file.target(), left, right)) continue;
    file.directive(way.directive);
    if (way.needs_device_language) file.use_device_language();
    const std::string body = format(way.body, c_type(left), c_type(right), sign(left), sign(right),
                                    c_type(result), is_signed(left), is_signed(right),
                                    left == type::i8 ? "left" : "right", left == type::i8 ? "right" : "left");
    if (way.condition == nullptr) {
      lines += format(lines.empty() ? "  {}\n" : "#else\n  {}\n#endif\n", body);
      break;
    }
    lines += format("{} {}\n  {}\n", lines.empty() ? "#if" : "#elif", way.condition, body);
  }
  const std::string name = format("dot_{}4_{}4", c_type(left), c_type(right));
  return file.helper(name, format("static uint {}(uint left, uint right, uint sum) {\n{}}", name, lines));
}

}  // namespace lamina::opencl::detail
