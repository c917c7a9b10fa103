#pragma once

// NVIDIA's matrix instructions and asynchronous copies, each as a function of OpenCL C.

#include <cstddef>
#include <string>
#include <string_view>

#include <lamina/opencl/print/program_printer.hpp>
#include <lamina/opencl/print/source_writer.hpp>
#include <lamina/opencl/tiles/product/instructions.hpp>

namespace lamina::opencl::detail {

// The driver compiles source for sm_90, which has no wgmma and allows 48 KB of local memory. So such
// instructions start out as comments behind this text, and the kernel stops unless it is removed.
inline constexpr std::string_view hopper_only = "trap; // sm_90a: ";

// Empty if the text is not the PTX that was expected.
LAMINA_COLD inline std::string retarget_to_hopper(const std::string& ptx) {
  constexpr std::string_view target = ".target sm_90";
  const std::size_t found = ptx.find(target);
  if (found == std::string::npos || ptx.find(hopper_only) == std::string::npos) return {};
  std::string edited = ptx;
  if (edited[found + target.size()] != 'a') edited.insert(found + target.size(), "a");
  for (std::size_t at = edited.find(hopper_only); at != std::string::npos;
       at = edited.find(hopper_only, at)) {
    edited.erase(at, hopper_only.size());
  }
  return edited;
}

// A statement without operands, across which no access to memory moves.
LAMINA_COLD inline void write_ptx(source_writer& out, std::string_view instruction) {
  out.line(R"(__asm__ volatile("{};" ::: "memory");)", instruction);
}

LAMINA_COLD inline void write_hopper_ptx(source_writer& out, std::string_view instruction) {
  write_ptx(out, format("{}{}", hopper_only, instruction));
}

LAMINA_COLD inline std::string copy_function(program_printer& file) {
  return file.helper("start_copy", R"(
// Copies `bytes` in the background, and fills the rest of the 16 with zeros.
static void start_copy($local uchar* target, $global const void* source, int bytes) {
  __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                   :: "r"((uint)(size_t)target), "l"(source), "r"(bytes) : "memory");
})");
}

LAMINA_COLD inline std::string fragment_function(program_printer& file) {
  return file.helper("load_fragments", R"(
// Four blocks of 8 lines by 16 bytes. Each lane names one line.
static uint4 load_fragments($local const uchar* line) {
  uint first, second, third, fourth;
  __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(first), "=r"(second), "=r"(third), "=r"(fourth)
                   : "r"((uint)(size_t)line) : "memory");
  return (uint4)(first, second, third, fourth);
})");
}

// For the operands of matrix instructions.
constexpr const char* ptx_type(type storage) {
  if (is_float(storage)) return storage == type::f16 ? "f16" : "bf16";
  return storage == type::i8 ? "s8" : "u8";
}

// The type of the sums of such operands, and the constraint by which inline PTX updates one.
constexpr type sum_type_for(type storage) { return wrapping(compute_type(storage)).element; }
constexpr const char* sum_constraint(type sum) { return is_float(sum) ? R"("+f")" : R"("+r")"; }

LAMINA_COLD inline std::string ptx_spelling(const product_instruction& instruction, type left, type right,
                                            int columns) {
  return format(instruction.spelling, ptx_type(left), ptx_type(right),
                format("m{}n{}k{}", instruction.shape.rows, columns, instruction.shape.depth));
}

LAMINA_COLD inline std::string warp_product_function(program_printer& file,
                                                     const product_instruction& instruction, type left,
                                                     type right) {
  const type sum = sum_type_for(left);
  const std::string name = format("warp_product_{}_{}", ptx_type(left), ptx_type(right));
  return file.helper(
      name, format(R"(
// Adds to 16 x 8 sums. A lane holds two neighbours in an upper row, and the two that are 8 rows lower.
static void {0}({1}* upper, {1}* lower, uint4 left, uint2 right) {
  __asm__ volatile("{2} "
                   "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                   : {3}(upper[0]), {3}(upper[1]), {3}(lower[0]), {3}(lower[1])
                   : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(right.x), "r"(right.y));
})",
                   name, c_type(sum), ptx_spelling(instruction, left, right, instruction.shape.columns),
                   sum_constraint(sum)));
}

LAMINA_COLD inline std::string group_product_function(program_printer& file,
                                                      const product_instruction& instruction, type left,
                                                      type right, int columns) {
  file.helper("describe_tile", R"(
// Lines of 128 bytes, swizzled, in blocks of 8 lines.
static ulong describe_tile($local const uchar* start) {
  return ((uint)(size_t)start & 0x3FFFF) >> 4 | 1UL << 16 | 64UL << 32 | 1UL << 62;
})");
  const type sum = sum_type_for(left);
  const int count = columns / 2;
  std::string registers;
  std::string operands;
  for (int held = 0; held < count; ++held) {
    append_item(registers, held % 16 == 0 ? ", \"\n      \"" : ", ", format("%{}", held));
    append_item(operands, held % 4 == 0 ? ",\n        " : ", ",
                format("{}(sums[{}][{}])", sum_constraint(sum), held / 2 % 2, held / 4 * 2 + held % 2));
  }
  const std::string name = format("start_group_product_{}_{}_{}", ptx_type(left), ptx_type(right), columns);
  const std::string spelling = format("{}{}", hopper_only, ptx_spelling(instruction, left, right, columns));
  return file.helper(name, format(R"(
// Four warps add to 64 x {2} sums in the background.
static __attribute__((always_inline)) void {0}(
    {1} sums[2][{3}], $local const uchar* left, $local const uchar* right) {
  __asm__ volatile(
      "{4} {"
      "{5}}, %{6}, %{7}, {8};"
      : {9}
      : "l"(describe_tile(left)), "l"(describe_tile(right))
      : "memory");
})",
                                  name, c_type(sum), columns, columns / 4, spelling, registers, count,
                                  count + 1, instruction.last_operands, operands));
}

}  // namespace lamina::opencl::detail
