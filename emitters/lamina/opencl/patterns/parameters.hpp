#pragma once

// What a call passes to the printed kernels, whether it is launched or exported.

#include <array>
#include <cstddef>
#include <cstdint>

#include <lamina/opencl/patterns/schedule.hpp>

namespace lamina::opencl::detail {

// The value of a parameter that is an extent, offset, stride or number.
inline std::int64_t size_value(const parameter& wanted, const program& code, const arguments& given,
                               const binding& bound, const stage_launch& launch) {
  switch (wanted.kind) {
    case parameter_kind::index_extent: return bound.extents[wanted.id];
    case parameter_kind::axis_extent: return given.tensors[wanted.id].extents[wanted.part];
    case parameter_kind::axis_stride: return given.tensors[wanted.id].strides[wanted.part];
    case parameter_kind::tensor_offset: return given.tensors[wanted.id].offset;
    case parameter_kind::access_stride: return bound.accesses[wanted.id].strides[wanted.part];
    case parameter_kind::access_offset: {
      const int tensor = code.accesses[wanted.id].tensor;
      return bound.accesses[wanted.id].offset +
             (code.tensors[tensor].is_argument() ? given.tensors[tensor].offset : 0);
    }
    default: return launch.numbers[static_cast<std::size_t>(wanted.id)];
  }
}

// Scratch buffers are numbered: the workspaces, which stages share, one for each tensor of the plan, and the
// table of sizes, which kernels share.
inline constexpr int scratch_slots = max_workspaces + max_tensors + 1;

inline int scratch_slot(const parameter& wanted) {
  if (wanted.kind == parameter_kind::size_table) return scratch_slots - 1;
  return wanted.kind == parameter_kind::workspace ? wanted.id : max_workspaces + wanted.id;
}

inline bool is_scratch(const parameter& wanted, const program& code) {
  return wanted.kind == parameter_kind::workspace || wanted.kind == parameter_kind::size_table ||
         (wanted.kind == parameter_kind::buffer && !code.tensors[wanted.id].is_argument());
}

inline std::int64_t scratch_size(const parameter& wanted, const program& code, const binding& bound,
                                 const stage_launch& launch) {
  if (wanted.kind == parameter_kind::size_table) return wanted.part;
  if (wanted.kind == parameter_kind::workspace)
    return launch.workspace_bytes[static_cast<std::size_t>(wanted.id)];
  return bound.points(code.tensors[wanted.id].indices) * size_of(code.tensors[wanted.id].element);
}

inline const stage_launch& launch_of(const schedule& stages, const kernel_signature& kernel) {
  return stages[static_cast<std::size_t>(kernel.stage)].launch;
}

// In work-items. It holds a 0 if the kernel is to be skipped.
inline std::array<std::size_t, 3> global_size(const schedule& stages, const kernel_signature& kernel) {
  const auto& groups = launch_of(stages, kernel).groups[static_cast<std::size_t>(kernel.position)];
  if (kernel.prepares) return {groups[0] == 0 ? 0U : 1U, 1, 1};
  return {static_cast<std::size_t>(groups[0] * kernel.group_size), static_cast<std::size_t>(groups[1]),
          static_cast<std::size_t>(groups[2])};
}

}  // namespace lamina::opencl::detail
