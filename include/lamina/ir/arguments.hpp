#pragma once

#include <cstdint>

#include <lamina/ir/program.hpp>

namespace lamina::detail {

// A view, whatever memory it is of. Offsets and strides count elements; strides may be negative or zero.
struct tensor_argument {
  void* data;           // host memory: the element at subscripts 0. Otherwise the emitter's handle.
  std::int64_t offset;  // of that element from `data`; 0 for host memory
  std::int64_t extents[max_rank];
  std::int64_t strides[max_rank];
  // For finding overlap: that element is at byte `address` of `allocation`. That is null for host memory,
  // unless an emitter's `pack` made it.
  const void* allocation;
  std::int64_t address;
  const void*
      packed;  // the emitter's own record of a packed operand, for which only `extents` count; or null
};

// The values of a call, at their symbols' positions in the program. Unused entries are uninitialised.
struct arguments {
  tensor_argument tensors[max_arguments];
  number scalars[max_scalars];
};

}  // namespace lamina::detail
