#pragma once

// NVIDIA's matrix instructions and asynchronous copies, each as a function of OpenCL C.

#include <cstddef>
#include <string>
#include <string_view>

#include <lamina/opencl/print/program_printer.hpp>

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
inline std::string ptx_statement(std::string_view instruction, bool hopper = false) {
  return format(R"(__asm__ volatile("{}{};" ::: "memory");)", hopper ? hopper_only : "", instruction);
}

LAMINA_COLD inline std::string copy_function(program_printer& file) {
  return file.helper("start_copy", R"(
// Copies `bytes` in the background, and fills the rest of the 16 with zeros.
static void start_copy(local uchar* target, global const void* source, int bytes) {
  __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                   :: "r"((uint)(size_t)target), "l"(source), "r"(bytes) : "memory");
})");
}

LAMINA_COLD inline std::string fragment_function(program_printer& file) {
  return file.helper("load_fragments", R"(
// Four blocks of 8 lines by 16 bytes. Each lane names one line.
static uint4 load_fragments(local const uchar* line) {
  uint first, second, third, fourth;
  __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(first), "=r"(second), "=r"(third), "=r"(fourth)
                   : "r"((uint)(size_t)line) : "memory");
  return (uint4)(first, second, third, fourth);
})");
}

// How PTX spells a product of two storage types.
struct matrix_types {
  const char* left;
  const char* right;
  bool real;

  matrix_types(type left_storage, type right_storage)
      : left(spelling(left_storage)), right(spelling(right_storage)), real(is_float(left_storage)) {}

  [[nodiscard]] int depth() const { return real ? 16 : 32; }
  [[nodiscard]] const char* sum() const { return real ? "f32" : "s32"; }
  [[nodiscard]] const char* c_sum() const { return real ? "float" : "uint"; }
  [[nodiscard]] const char* constraint() const { return real ? R"("+f")" : R"("+r")"; }

 private:
  static const char* spelling(type storage) {
    if (is_float(storage)) return storage == type::f16 ? "f16" : "bf16";
    return storage == type::i8 ? "s8" : "u8";
  }
};

LAMINA_COLD inline std::string warp_product_function(program_printer& file, const matrix_types& types) {
  const std::string name = format("warp_product_{}_{}", types.left, types.right);
  return file.helper(name, format(R"(
// Adds to 16 x 8 sums. A lane holds two neighbours in an upper row, and the two that are 8 rows lower.
static void {0}({1}* upper, {1}* lower, uint4 left, uint2 right) {
  __asm__ volatile("mma.sync.aligned.m16n8k{2}.row.col.{3}.{4}.{5}.{3} "
                   "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                   : {6}(upper[0]), {6}(upper[1]), {6}(lower[0]), {6}(lower[1])
                   : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(right.x), "r"(right.y));
})",
                                  name, types.c_sum(), types.depth(), types.sum(), types.left, types.right,
                                  types.constraint()));
}

LAMINA_COLD inline std::string group_product_function(program_printer& file, const matrix_types& types,
                                                      int columns) {
  file.helper("describe_tile", R"(
// Lines of 128 bytes, swizzled, in blocks of 8 lines.
static ulong describe_tile(local const uchar* start) {
  return ((uint)(size_t)start & 0x3FFFF) >> 4 | 1UL << 16 | 64UL << 32 | 1UL << 62;
})");
  const int count = columns / 2;
  std::string registers;
  std::string operands;
  for (int held = 0; held < count; ++held) {
    append_item(registers, held % 16 == 0 ? ", \"\n      \"" : ", ", format("%{}", held));
    append_item(operands, held % 4 == 0 ? ",\n        " : ", ",
                format("{}(sums[{}][{}])", types.constraint(), held / 2 % 2, held / 4 * 2 + held % 2));
  }
  const std::string name = format("start_group_product_{}_{}_{}", types.left, types.right, columns);
  const std::string instruction = format("{}wgmma.mma_async.sync.aligned.m64n{}k{}.{}.{}.{}", hopper_only,
                                         columns, types.depth(), types.sum(), types.left, types.right);
  return file.helper(name, format(R"(
// Four warps add to 64 x {2} sums in the background.
static __attribute__((always_inline)) void {0}(
    {1} sums[2][{3}], local const uchar* left, local const uchar* right) {
  __asm__ volatile(
      "{4} {"
      "{5}}, %{6}, %{7}, 1{8};"
      : {9}
      : "l"(describe_tile(left)), "l"(describe_tile(right))
      : "memory");
})",
                                  name, types.c_sum(), columns, columns / 4, instruction, registers, count,
                                  count + 1, types.real ? ", 1, 1, 0, 0" : "", operands));
}

}  // namespace lamina::opencl::detail
