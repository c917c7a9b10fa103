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
  // A kernel may move registers between its warps only if it has all those of its compute unit.
  for (std::size_t at = edited.find("setmaxnreg.dec"); at != std::string::npos;
       at = edited.find("setmaxnreg.dec", edited.find(".entry", at))) {
    const std::size_t heading = edited.rfind(".reqntid", at);
    if (heading == std::string::npos) return {};
    edited.insert(heading, ".minnctapersm 1\n");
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

// What a lane holds of one slab of 16 lines.
constexpr data_type fragment_type(type storage) { return {storage == type::f64 ? storage : type::u32, 4}; }

LAMINA_COLD inline std::string fragment_function(program_printer& file, type storage, int line_bytes,
                                                 bool turned) {
  if (storage == type::f64) {
    return file.helper("load_double_fragments", format(R"(
// The same run of two lines that are 8 apart.
static double4 load_double_fragments($local const uchar* run) {
  return (double4)(*($local const double2*)run, *($local const double2*)(run + 8 * {}));
})",
                                                       line_bytes));
  }
  const char* name = turned ? "load_turned_fragments" : "load_fragments";
  return file.helper(name, format(R"(
// Four blocks of 8 lines by 16 bytes. Each lane names one line.
static uint4 {}($local const uchar* line) {
  uint first, second, third, fourth;
  __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(first), "=r"(second), "=r"(third), "=r"(fourth)
                   : "r"((uint)(size_t)line) : "memory");
  return (uint4)(first, second, third, fourth);
})",
                                  name, turned ? ".trans" : ""));
}

// For the operands of matrix instructions.
constexpr const char* ptx_type(type storage) {
  if (storage == type::f64) return "f64";
  if (is_float(storage)) return storage == type::f16 ? "f16" : "bf16";
  return storage == type::i8 ? "s8" : "u8";
}

// `which` is "min" or "max".
LAMINA_COLD inline std::string extremum_in_warp_function(program_printer& file, const char* which) {
  return file.helper(format("{}_in_warp", which), format(R"(
static int {0}_in_warp(int value) {
  __asm__ volatile("redux.sync.{0}.s32 %0, %0, 0xffffffff;" : "+r"(value));
  return value;
})",
                                                         which));
}

// Rounds two floats to 16 bits each, and packs them.
LAMINA_COLD inline std::string pair_function(program_printer& file, type storage) {
  return file.helper(format("pair_{}", ptx_type(storage)), format(R"(
static uint pair_{0}(const float* two) {
  uint pair;
  __asm__("cvt.rn.{0}x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(two[1]), "f"(two[0]));
  return pair;
})",
                                                                  ptx_type(storage)));
}

// The type of the sums of such operands, and the constraint by which inline PTX updates one.
constexpr type sum_type_for(type storage) { return wrapping(compute_type(storage)).element; }
constexpr const char* sum_constraint(type sum) {
  if (sum == type::f64) return R"("+d")";
  return is_float(sum) ? R"("+f")" : R"("+r")";
}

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
  const char* factors =
      sum == type::f64 ? R"("d"(left.x), "d"(left.z), "d"(left.y), "d"(left.w), "d"(right.x), "d"(right.y))"
                       : R"("r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(right.x), "r"(right.y))";
  return file.helper(
      name, format(R"(
// Adds to 16 x 8 sums. A lane holds two neighbours in an upper row, and the two that are 8 rows lower.
static void {0}({1}* upper, {1}* lower, {4}4 left, {4}2 right) {
  __asm__ volatile("{2} "
                   "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                   : {3}(upper[0]), {3}(upper[1]), {3}(lower[0]), {3}(lower[1])
                   : {5});
})",
                   name, c_type(sum), ptx_spelling(instruction, left, right, instruction.shape.columns),
                   sum_constraint(sum), c_type(fragment_type(left).element), factors));
}

}  // namespace lamina::opencl::detail
