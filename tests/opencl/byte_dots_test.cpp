// AMD's and Qualcomm's ways to multiply four bytes, with their built-in functions written as plain OpenCL C.

#include <gmock/gmock.h>

#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "harness.hpp"

namespace lamina::testing {
namespace {

// AMD's wrap unless they are asked to clamp, and Qualcomm's saturate.
constexpr const char* emulated_dots = R"(
static int emulated_sudot4(bool is_left_signed, uint left, bool is_right_signed, uint right, int sum, bool clamps) {
  const int4 each = (is_left_signed ? convert_int4(as_char4(left)) : convert_int4(as_uchar4(left))) *
                    (is_right_signed ? convert_int4(as_char4(right)) : convert_int4(as_uchar4(right)));
  const int all = each.x + each.y + each.z + each.w;
  return clamps ? add_sat(sum, all) : as_int((uint)sum + (uint)all);
}
#define emulated_sdot4(left, right, sum, clamps) emulated_sudot4(true, left, true, right, sum, clamps)
#define emulated_udot4(left, right, sum, clamps) emulated_sudot4(false, left, false, right, sum, clamps)
#define emulated_dot8_acc(left, right, sum) emulated_sudot4(true, left, false, right, sum, true)
#define emulated_udot8_acc(left, right, sum) emulated_sudot4(false, left, false, right, sum, true)
)";

int replace_each(std::string& text, const std::string& old, const std::string& replacement) {
  int count = 0;
  for (std::size_t at = 0; (at = text.find(old, at)) != std::string::npos; at += replacement.size(), ++count)
    text.replace(at, old.size(), replacement);
  return count;
}

// Its kernel takes four words at a time. Bits 0 and 1 of `signs` say whether the left and right are signed.
std::string source_of_dots(const opencl::device& target, const std::vector<std::string>& conditions_met) {
  opencl::detail::program_printer file(programs<scaled>().planned, target, false);
  std::string body;
  for (int signs = 0; signs < 4; ++signs) {
    const std::string function =
        opencl::detail::byte_dot_function(file, (signs & 1) != 0 ? detail::type::i8 : detail::type::u8,
                                          (signs & 2) != 0 ? detail::type::i8 : detail::type::u8);
    body += opencl::detail::format("sums[own + {}] = {}(words[own], words[own + 1], words[own + 2]);\n",
                                   signs, function);
  }
  std::string source = file.finish(emulated_dots).value().text;
  for (const std::string& condition : conditions_met)
    EXPECT_GT(replace_each(source, condition, "1"), 0) << condition;
  replace_each(source, ")qcom_", ")emulated_");
  replace_each(source, " qcom_", " emulated_");
  replace_each(source, " __builtin_amdgcn_", " emulated_");
  return source +
         "kernel void dots(global const uint* words, global uint* sums) {\n"
         "const size_t own = 4 * get_global_id(0);\n" +
         body + "}\n";
}

std::uint32_t plain_dot(std::uint32_t left, std::uint32_t right, std::uint32_t sum, std::size_t signs) {
  const auto value = [](std::uint32_t word, int place, bool is_signed) {
    const auto byte = static_cast<int>((word >> (8 * place)) & 255U);
    return is_signed && byte > 127 ? byte - 256 : byte;
  };
  for (int place = 0; place < 4; ++place)
    sum += static_cast<std::uint32_t>(value(left, place, (signs & 1U) != 0) *
                                      value(right, place, (signs & 2U) != 0));
  return sum;
}

void expect_plain_dots(const opencl::device& target, const std::vector<std::string>& conditions_met) {
  std::mt19937 draw(1);
  std::vector<std::uint32_t> words;
  const std::vector<std::uint32_t> extremes{0, 0x7F7F7F7F, 0x80808080, 0xFFFFFFFF, 0x7FFFFFFF, 0x80000000};
  for (const std::uint32_t left : extremes) {
    for (const std::uint32_t right : extremes) {
      for (const std::uint32_t sum : extremes) words.insert(words.end(), {left, right, sum, 0U});
    }
  }
  while (words.size() < 4096) words.push_back(static_cast<std::uint32_t>(draw()));
  std::vector<std::uint32_t> expected;
  for (std::size_t at = 0; at < words.size(); at += 4) {
    for (std::size_t signs = 0; signs < 4; ++signs)
      expected.push_back(plain_dot(words[at], words[at + 1], words[at + 2], signs));
  }

  const cl::Program built(opencl_context(), source_of_dots(target, conditions_met));
  ASSERT_EQ(built.build(), CL_SUCCESS) << built.getBuildInfo<CL_PROGRAM_BUILD_LOG>(opencl_device());
  const cl::Buffer given = upload(words), sums = upload(words);
  cl::Kernel dots(built, "dots");
  dots.setArg(0, given);
  dots.setArg(1, sums);
  ASSERT_EQ(opencl_queue().enqueueNDRangeKernel(dots, cl::NullRange, cl::NDRange(words.size() / 4)),
            CL_SUCCESS);
  EXPECT_EQ(download<std::uint32_t>(sums), expected);
}

TEST(byte_dots, fall_back_where_the_compiler_has_no_instruction) {
  expect_plain_dots(opencl::devices::amd(), {});
  expect_plain_dots(opencl::devices::adreno(), {});
}

TEST(byte_dots, of_amd_take_any_signs_and_wrap) {
  expect_plain_dots(opencl::devices::amd(),
                    {"AMD_HAS(__builtin_amdgcn_udot4)", "AMD_HAS(__builtin_amdgcn_sdot4)"});
  expect_plain_dots(opencl::devices::amd(), {"AMD_HAS(__builtin_amdgcn_sudot4)"});
}

TEST(byte_dots, of_qualcomm_take_any_signs_and_wrap) {
  expect_plain_dots(opencl::devices::adreno(), {"defined(cl_qcom_dot_product8)"});
}

}  // namespace
}  // namespace lamina::testing
