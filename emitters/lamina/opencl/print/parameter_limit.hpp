#pragma once

// Two ways to keep a kernel's arguments within the device's limit. Reads that differ only in their offsets,
// as a stencil's do, share their strides. Sizes that still do not fit are read from a table, which small
// kernels fill from their own arguments: that keeps the order of any queue, and needs nothing more of a
// program that runs exported source.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <lamina/opencl/print/program_printer.hpp>

namespace lamina::opencl::detail {

// The subscript less the uniform terms that are added to it last.
LAMINA_COLD inline int moving_part(const program& code, int id) {
  const node& sum = code.nodes[id];
  if (sum.code != op::add && sum.code != op::subtract) return id;
  if (code.nodes[sum.operands[1]].uniform) return moving_part(code, sum.operands[0]);
  return sum.code == op::add && code.nodes[sum.operands[0]].uniform ? moving_part(code, sum.operands[1]) : id;
}

// Whether the binding gives both the same strides in every call.
LAMINA_COLD inline bool move_alike(const program& code, const access& left, const access& right) {
  if (left.tensor != right.tensor || left.indices != right.indices) return false;
  const auto strided_part = [&](const subscript& along) {
    const bool moves = along.kind != subscript_kind::computed && !code.nodes[along.value].uniform;
    return moves ? moving_part(code, along.value) : none;
  };
  return std::equal(
      left.axes, left.axes + left.rank, right.axes,
      [&](const subscript& a, const subscript& b) { return strided_part(a) == strided_part(b); });
}

LAMINA_COLD inline int first_moving_alike(const program& code, int access_id) {
  int first = 0;
  while (!move_alike(code, code.accesses[first], code.accesses[access_id])) ++first;
  return first;
}

// Each argument is aligned to its size. With the least limit that a full profile may have, OpenCL also allows
// only as many arguments as pointers would fit.
LAMINA_COLD inline bool fits_device(const std::vector<parameter>& parameters, const device& target) {
  constexpr int pointer_bytes = 8;
  constexpr int least_limit = 1024;
  std::int64_t total = 0;
  for (const parameter& each : parameters) {
    const int bytes =
        each.bytes == 0 || target.max_parameter_bytes <= least_limit ? pointer_bytes : each.bytes;
    total = rounded_up(total, bytes) + bytes;
  }
  return total <= target.max_parameter_bytes;
}

// Takes sizes out of the kernel's parameters until the rest fit, and returns them. `table` is the name for
// the parameter that replaces them. Scalars stay, since an exported kernel may be given other values.
LAMINA_COLD inline std::vector<parameter> move_sizes_to_table(program_printer& file, kernel_signature& kernel,
                                                              type size_type, const std::string& table) {
  std::vector<parameter>& kept = kernel.parameters;
  kept.push_back({parameter_kind::size_table, 0, 0, 0,
                  dialect::unaliased_pointer(dialect::global_input, size_type), table});
  std::vector<parameter> moved;
  for (auto each = kept.end(); each != kept.begin() && !fits_device(kept, file.target());) {
    if ((--each)->bytes == 0 || each->kind == parameter_kind::scalar) continue;
    moved.insert(moved.begin(), *each);
    kept.back().part += each->bytes;
    each = kept.erase(each);
  }
  if (fits_device(kept, file.target())) return moved;
  file.refuse(
      format("{}: a kernel needs {} arguments for buffers and scalars, but the device \"{}\" has "
             "max_parameter_bytes {}",
             file.code().name, kept.size(), file.target().name, file.target().max_parameter_bytes));
  return moved;
}

// The kernels that put `sizes` into the table of `user`, which is its last parameter.
LAMINA_COLD inline std::vector<kernel_signature> table_fillers(const device& target,
                                                               const kernel_signature& user, type size_type,
                                                               const std::vector<parameter>& sizes) {
  std::vector<kernel_signature> fillers;
  for (const parameter& each : sizes) {
    if (!fillers.empty()) {
      fillers.back().parameters.push_back(each);
      if (fits_device(fillers.back().parameters, target)) continue;
      fillers.back().parameters.pop_back();
    }
    parameter table = user.parameters.back();
    table.type = dialect::unaliased_pointer(dialect::global, size_type);
    fillers.push_back({.name = format("{}_sizes{}", user.name, fillers.size() + 1),
                       .parameters = {table, each},
                       .prepares = true});
  }
  return fillers;
}

}  // namespace lamina::opencl::detail
