#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <lamina/opencl/runtime/api.hpp>
#include <lamina/opencl/target/device.hpp>

namespace lamina::opencl {
namespace detail {

template <class Value>
std::int64_t device_number(cl_device_id device_id, cl_device_info name, std::uint64_t cap = INT32_MAX) {
  return static_cast<std::int64_t>(
      std::min<std::uint64_t>(query<Value>(clGetDeviceInfo, device_id, name), cap));
}

LAMINA_COLD inline int largest_group(cl_device_id device_id) {
  std::array<std::size_t, 16> item_sizes{};
  clGetDeviceInfo(device_id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof(item_sizes), item_sizes.data(), nullptr);
  return static_cast<int>(device_number<std::size_t>(device_id, CL_DEVICE_MAX_WORK_GROUP_SIZE,
                                                     std::clamp<std::size_t>(item_sizes[0], 1, 1024)));
}

// By their numbers on the PCI bus.
enum class gpu_vendor : std::uint16_t { amd = 0x1002, intel = 0x8086 };

LAMINA_COLD inline bool is_gpu_of(gpu_vendor vendor, cl_device_id device_id) {
  return (query<cl_device_type>(clGetDeviceInfo, device_id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0 &&
         query<cl_uint>(clGetDeviceInfo, device_id, CL_DEVICE_VENDOR_ID) == static_cast<cl_uint>(vendor);
}

// The rules count cores that each run whole groups. Intel's GPUs report their execution units, of which up
// to 16 make such a core.
LAMINA_COLD inline int core_count(cl_device_id device_id) {
  constexpr int units_per_core = 16;
  const auto units = static_cast<int>(device_number<cl_uint>(device_id, CL_DEVICE_MAX_COMPUTE_UNITS));
  return is_gpu_of(gpu_vendor::intel, device_id) ? (units + units_per_core - 1) / units_per_core : units;
}

// No query gives this.
LAMINA_COLD inline int item_registers(cl_device_id device_id) {
  if (is_gpu_of(gpu_vendor::intel, device_id)) return devices::intel().max_item_registers;
  return (is_gpu_of(gpu_vendor::amd, device_id) ? devices::amd() : devices::portable()).max_item_registers;
}

LAMINA_COLD inline void add_vendor_paths(device& described, cl_device_id device_id) {
  const std::string extensions = format(" {} ", device_text(device_id, CL_DEVICE_EXTENSIONS));
  const auto offers = [&](const char* name) {
    return extensions.find(format(" {} ", name)) != std::string::npos;
  };
  // A 3.0 device still gives 1.2 as its OpenCL C version.
  const bool has_version_2 = device_text(device_id, CL_DEVICE_OPENCL_C_VERSION).starts_with("OpenCL C 2");
  const bool has_version_3 = device_text(device_id, CL_DEVICE_VERSION).starts_with("OpenCL 3");
  if (has_version_2) described.language_version = 200;
  if (has_version_3) described.language_version = 300;
  if (offers("cl_intel_subgroups")) {
    described.sub_groups = sub_group_extension::intel;
  } else if (offers("cl_khr_subgroups") && described.language_version >= 200) {
    described.sub_groups = sub_group_extension::khr;
  }
  if (offers("cl_khr_integer_dot_product")) {
    described.integer_dot = integer_dot_extension::khr;
  } else if (offers("cl_arm_integer_dot_product_int8")) {
    described.integer_dot = integer_dot_extension::arm;
  } else if (offers("cl_qcom_dot_product8")) {
    described.integer_dot = integer_dot_extension::qcom;
  } else if (is_gpu_of(gpu_vendor::amd, device_id)) {
    described.integer_dot = integer_dot_extension::amd;
  }
  if (offers("cl_nv_device_attribute_query")) {
    constexpr cl_device_info capability_major = 0x4000;
    constexpr cl_device_info capability_minor = 0x4001;
    described.nvidia_architecture =
        static_cast<int>((10 * device_number<cl_uint>(device_id, capability_major)) +
                         device_number<cl_uint>(device_id, capability_minor));
    described.ptx_retargeting = described.nvidia_architecture == 90;
  }
}

}  // namespace detail

// What the device says of itself.
LAMINA_COLD inline status_or<device> try_describe(cl_device_id device_id) {
  using detail::device_number;
  const auto type = detail::query<cl_device_type>(clGetDeviceInfo, device_id, CL_DEVICE_TYPE);
  if (type == 0) return lamina::detail::failure("describe: there is no such OpenCL device");
  constexpr cl_device_info double_config = 0x1032;  // named only from OpenCL 1.2 on
  constexpr cl_device_fp_config correctly_rounded = 1U << 7U;
  const auto single =
      detail::query<cl_device_fp_config>(clGetDeviceInfo, device_id, CL_DEVICE_SINGLE_FP_CONFIG);
  device described{
      .name = detail::device_text(device_id, CL_DEVICE_NAME),
      .max_group_size = detail::largest_group(device_id),
      .local_memory_bytes = static_cast<int>(device_number<cl_ulong>(device_id, CL_DEVICE_LOCAL_MEM_SIZE)),
      .compute_units = detail::core_count(device_id),
      .max_buffer_bytes = device_number<cl_ulong>(device_id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, INT64_MAX),
      .is_cpu = (type & (CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU)) == CL_DEVICE_TYPE_CPU,
      .fp64 = detail::query<cl_device_fp_config>(clGetDeviceInfo, device_id, double_config) != 0,
      .correctly_rounded_division = (single & correctly_rounded) != 0,
      .max_parameter_bytes =
          static_cast<int>(device_number<std::size_t>(device_id, CL_DEVICE_MAX_PARAMETER_SIZE)),
      .max_item_registers = detail::item_registers(device_id)};
  detail::add_vendor_paths(described, device_id);
  // No query reveals that Mesa's software device does this.
  if (described.name.starts_with("llvmpipe")) described.max_loop_turns = 65535;
  return described;
}

// The device of a `cl::CommandQueue` or `cl_command_queue`.
inline status_or<device> try_describe(detail::queue_handle queue) { return try_describe(queue.device_id()); }

LAMINA_RAISES inline device describe(cl_device_id device_id) { return try_describe(device_id).value(); }
LAMINA_RAISES inline device describe(detail::queue_handle queue) { return try_describe(queue).value(); }

}  // namespace lamina::opencl
