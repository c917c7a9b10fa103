#pragma once

#include <cstdint>
#include <string>

namespace lamina::opencl {

enum class sub_group_extension : std::uint8_t { none, khr, intel };
enum class integer_dot_extension : std::uint8_t { none, khr, arm, amd, qcom };

// All that the emitter knows about a device. The defaults promise only OpenCL C 1.2, and `double` for
// the layers that use it.
// Lowering a limit or switching a feature off is always safe.
struct device {
  std::string name = "portable";
  int max_group_size = 256;
  int local_memory_bytes = 32 * 1024;
  int compute_units = 16;
  std::int64_t max_buffer_bytes = INT64_MAX;
  // A CPU runs the items of a group in turn, so that barriers are dear and groups should be small.
  bool is_cpu = false;
  bool fp64 = true;
  bool correctly_rounded_division = false;
  // 120, 200 or 300. Source asks for more than OpenCL C 1.2 only where an extension that it uses does.
  int language_version = 120;
  sub_group_extension sub_groups = sub_group_extension::none;
  integer_dot_extension integer_dot = integer_dot_extension::none;
  // NVIDIA's compute capability times ten (90 for Hopper). At 0, no inline PTX is written.
  int nvidia_architecture = 0;
  // Whether the driver's PTX may be edited and loaded again, for instructions that it refuses in source.
  bool ptx_retargeting = false;
  // Of all the arguments of one kernel.
  int max_parameter_bytes = 1024;
  // How often all the loops of one work-item may turn together, if the driver cuts them short after that.
  std::int64_t max_loop_turns = INT64_MAX;
  // The 32-bit registers of one work-item. If this is set, the rules keep sums within half of them.
  int max_item_registers = INT32_MAX;

  // The same limits, without extensions and inline PTX.
  [[nodiscard]] device without_vendor_paths() const {
    device plain = *this;
    plain.sub_groups = sub_group_extension::none;
    plain.integer_dot = integer_dot_extension::none;
    plain.nvidia_architecture = 0;
    plain.ptx_retargeting = false;
    return plain;
  }
};

// Descriptions for printing source where there is no device.
namespace devices {

inline device portable() { return {}; }

inline device h100() {
  return {.name = "h100",
          .max_group_size = 1024,
          .local_memory_bytes = 48 * 1024,
          .compute_units = 132,
          .correctly_rounded_division = true,
          .nvidia_architecture = 90,
          .ptx_retargeting = true,
          .max_parameter_bytes = 4352};
}

// An Intel Arc GPU, on which 16 work-items share a thread's 128 registers of 32 bytes. Older compilers make
// dot instructions of plain code, but not of `cl_khr_integer_dot_product`.
inline device intel() {
  return {.name = "intel",
          .max_group_size = 512,
          .local_memory_bytes = 64 * 1024,
          .compute_units = 32,
          .fp64 = false,
          .correctly_rounded_division = true,
          .language_version = 300,
          .sub_groups = sub_group_extension::intel,
          .max_parameter_bytes = 2048,
          .max_item_registers = 64};
}

// An AMD Radeon GPU of the RDNA 2 family. Its source suits AMD's other chips too.
inline device amd() {
  return {.name = "amd",
          .local_memory_bytes = 64 * 1024,
          .compute_units = 30,
          .correctly_rounded_division = true,
          .language_version = 200,
          .sub_groups = sub_group_extension::khr,
          .integer_dot = integer_dot_extension::amd,
          .max_item_registers = 256};
}

// A Qualcomm Adreno GPU of the 600 series or later.
inline device adreno() {
  return {.name = "adreno",
          .compute_units = 4,
          .fp64 = false,
          .language_version = 200,
          .sub_groups = sub_group_extension::khr,
          .integer_dot = integer_dot_extension::qcom};
}

// An Arm Mali GPU of the Valhall family.
inline device mali() {
  return {.name = "mali",
          .compute_units = 10,
          .fp64 = false,
          .language_version = 200,
          .sub_groups = sub_group_extension::khr,
          .integer_dot = integer_dot_extension::arm};
}

}  // namespace devices
}  // namespace lamina::opencl
