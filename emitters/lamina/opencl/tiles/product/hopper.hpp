#pragma once

// What kernels on Hopper's wgmma have in common: a large local memory, signals between the warps that load
// and those that multiply, and the instruction itself.

#include <cstddef>
#include <string>

#include <lamina/opencl/print/kernel_writer.hpp>
#include <lamina/opencl/tiles/pipeline_layout.hpp>
#include <lamina/opencl/tiles/product/ptx.hpp>

namespace lamina::opencl::detail {

// The driver would refuse so much local memory in source. Returns its address.
LAMINA_COLD inline std::string reserve_in_ptx(kernel_writer& out, int bytes) {
  out.describe(
      "To run it, take its PTX, delete each trap with the comment mark behind it, and set the target to "
      "sm_90a.");
  out.file().retarget_ptx(retarget_to_hopper);
  const array_variable address = out.declare({type::u32, "ring_address", {}});
  out.line(R"(__asm__ volatile("{}{ .shared .align 1024 .b8 ring[{}]; mov.u32 %0, ring; }" : "=r"({}));)",
           hopper_only, bytes, address);
  return format("(size_t){}", address);
}

// A group's last four warps load, and give up the registers that the others take.
LAMINA_COLD inline void share_out_registers(source_writer& out, int group_size, bool is_loading) {
  constexpr int of_compute_unit = 65536, loading = 56, most = 256, unit = 8;
  if (of_compute_unit / group_size >= most) return;
  const int of_group = of_compute_unit / group_size / unit * unit * group_size;
  const int multiplying =
      (of_group - loading * warp_group_size) / (group_size - warp_group_size) / unit * unit;
  write_hopper_ptx(out, format("setmaxnreg.{}.sync.aligned.u32 {}", is_loading ? "dec" : "inc",
                               is_loading ? loading : multiplying));
}

LAMINA_COLD inline void synchronise_warp(source_writer& out) { write_ptx(out, "bar.warp.sync 0xffffffff"); }

// Keeps the compiler from moving the value's readers and writers across the statements around this one.
LAMINA_COLD inline void pin(source_writer& out, type held, const piece& value) {
  out.line(R"(__asm__ volatile("" : {}({}) :: "memory");)", sum_constraint(held), value);
}

LAMINA_COLD inline std::string start_signal_function(program_printer& file) {
  return file.helper("start_signal", format(R"(
// A round of the signal is over when so many have arrived at it.
static void start_signal($local long* signal, uint arrivals) {
  __asm__ volatile("{}mbarrier.init.shared::cta.b64 [%0], %1;"
                   :: "r"((uint)(size_t)signal), "r"(arrivals) : "memory");
})",
                                            hopper_only));
}

LAMINA_COLD inline std::string arrive_function(program_printer& file) {
  return file.helper("arrive", format(R"(
static void arrive($local long* signal) {
  __asm__ volatile("{}mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"((uint)(size_t)signal) : "memory");
})",
                                      hopper_only));
}

LAMINA_COLD inline std::string await_round_function(program_printer& file) {
  return file.helper("await_round", format(R"(
// Only the parity of the round counts, so a new signal has just finished round 1.
static void await_round($local long* signal, uint round) {
  __asm__ volatile("{}{ .reg .pred over; AGAIN: "
                   "mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1; @!over bra AGAIN; }"
                   :: "r"((uint)(size_t)signal), "r"(round % 2) : "memory");
})",
                                           hopper_only));
}

LAMINA_COLD inline std::string describe_tile_function(program_printer& file, bool is_turned) {
  if (is_turned) {
    return file.helper("describe_turned_tile", R"(
// Blocks of 64 lines. In each, a value of the depth has 128 bytes, swizzled.
static ulong describe_turned_tile($local const uchar* start) {
  return ((uint)(size_t)start & 0x3FFFF) >> 4 | 512UL << 16 | 64UL << 32 | 1UL << 62;
})");
  }
  return file.helper("describe_tile", R"(
// Lines of 128 bytes, swizzled, in blocks of 8 lines.
static ulong describe_tile($local const uchar* start) {
  return ((uint)(size_t)start & 0x3FFFF) >> 4 | 1UL << 16 | 64UL << 32 | 1UL << 62;
})");
}

struct group_product_form {
  word_packing packing;
  type left, right;
  int columns;             // of each array of sums
  std::size_t arrays = 1;  // whose right tiles follow each other
  bool turned[2] = {};
  bool has_left_in_registers = false;  // of 16-bit floats only
};

// Its arguments are the arrays of sums, and then the operands: the tiles' descriptions, in which 1 is 16
// bytes further.
LAMINA_COLD inline std::string group_product_function(program_printer& file, const group_product_form& form) {
  const product_instruction& instruction = instruction_for(product_unit::warp_group, form.packing);
  const type sum = sum_type_for(form.left);
  std::string parameters;
  std::string registers;
  std::string operands;
  int held = 0;
  for (std::size_t pair = 0; pair < form.arrays; ++pair) {
    const std::string array = numbered("sums", pair);
    append_item(parameters, ", ", format("{} {}[2][{}]", c_type(sum), array, form.columns / 4));
    for (int own = 0; own < form.columns / 2; ++own, ++held) {
      append_item(registers, held % 16 == 0 ? ", \"\n      \"" : ", ", format("%{}", held));
      append_item(operands, held % 4 == 0 ? ",\n        " : ", ",
                  format("{}({}[{}][{}])", sum_constraint(sum), array, own / 2 % 2, own / 4 * 2 + own % 2));
    }
  }
  const bool in_registers = form.has_left_in_registers;
  const std::string name = format("start_group_product_{}{}_{}{}_{}{}", ptx_type(form.left),
                                  in_registers ? "_held" : (form.turned[0] ? "_turned" : ""),
                                  ptx_type(form.right), form.turned[1] ? "_turned" : "",
                                  form.arrays > 1 ? format("{}x", form.arrays) : "", form.columns);
  const std::string factors = in_registers
                                  ? format("{%{}, %{}, %{}, %{}}, %{}, 1, 1, 1, {}", held, held + 1, held + 2,
                                           held + 3, held + 4, form.turned[1])
                                  : format("%{}, %{}, {}", held, held + 1,
                                           format(instruction.last_operands, form.turned[0], form.turned[1]));
  const std::string statement =
      format("\"{}{} {\"\n      \"{}}, {};\"", hopper_only,
             ptx_spelling(instruction, form.left, form.right, 2 * held), registers, factors);
  const char* left = in_registers ? R"("r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w))" : R"("l"(left))";
  return file.helper(
      name, format(R"(
// Four warps add to 64 x {} sums in the background.
static __attribute__((always_inline)) void {}(
    {}, {} left, ulong right) {
  __asm__ volatile(
      {}
      : {}
      : {}, "l"(right)
      : "memory");
})",
                   2 * held, name, parameters, in_registers ? "uint4" : "ulong", statement, operands, left));
}

// Waits until at most so many of the committed groups of products are running.
LAMINA_COLD inline void await_group_products(source_writer& out, int running) {
  write_hopper_ptx(out, format("wgmma.wait_group.sync.aligned {}", running));
}

}  // namespace lamina::opencl::detail
