#pragma once

// For devices on which tiles have to mind the registers of a work-item.

#include <cstdint>

#include <lamina/opencl/target/device.hpp>

namespace lamina::opencl::detail {

inline bool limits_registers(const device& target) { return target.max_item_registers != INT32_MAX; }

// The most 32-bit registers that a work-item's tile may take. The rest hold operands and addresses.
inline int tile_registers(const device& target) { return target.max_item_registers / 2; }

}  // namespace lamina::opencl::detail
