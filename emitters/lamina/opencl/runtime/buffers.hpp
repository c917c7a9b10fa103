#pragma once

// Checks the caller's buffers against their views. A kernel that strays is not caught by the driver.

#include <cstddef>
#include <cstdint>

#include <lamina/call/check_views.hpp>
#include <lamina/opencl/runtime/api.hpp>
#include <lamina/opencl/target/stage_call.hpp>

namespace lamina::opencl::detail {

// Sub-buffers, and buffers on host memory, can overlap others, and the latter need not be aligned.
inline void find_allocation(tensor_argument& view, cl_mem memory, cl_mem_flags flags) {
  view.allocation = memory;
  if ((flags & CL_MEM_USE_HOST_PTR) != 0) {
    view.allocation = nullptr;
    view.address = reinterpret_cast<std::intptr_t>(query<void*>(clGetMemObjectInfo, memory, CL_MEM_HOST_PTR));
  } else if (auto* parent = query<cl_mem>(clGetMemObjectInfo, memory, CL_MEM_ASSOCIATED_MEMOBJECT)) {
    view.allocation = parent;
    view.address = static_cast<std::int64_t>(query<std::size_t>(clGetMemObjectInfo, memory, CL_MEM_OFFSET));
  }
}

// Also fills in the view's `allocation` and `address`.
inline status locate_buffer(const program& code, int position, tensor_argument& view, cl_context context) {
  const char* const layer = code.name;
  const tensor_symbol& tensor = code.tensors[position];
  view.address = 0;
  LAMINA_TRY(check_view(layer, tensor, view));
  auto* const memory = static_cast<cl_mem>(view.data);
  if (is_empty(view, tensor.rank)) {
    view.data = nullptr;
    return {};
  }
  if (query<cl_context>(clGetMemObjectInfo, memory, CL_MEM_CONTEXT) != context) {
    return failure(layer,
                   {"the buffer of ", tensor.name, " belongs to another OpenCL context than the queue"});
  }
  const auto flags = query<cl_mem_flags>(clGetMemObjectInfo, memory, CL_MEM_FLAGS);
  if ((flags & CL_MEM_READ_ONLY) != 0 && tensor.use == role::output)
    return failure(layer, {"the buffer of ", tensor.name, " is read-only, but is written"});
  if ((flags & CL_MEM_WRITE_ONLY) != 0 && (tensor.use == role::input || is_added_to(code, position)))
    return failure(layer, {"the buffer of ", tensor.name, " is write-only, but is read"});
  const int element_bytes = size_of(tensor.element);
  const auto capacity =
      static_cast<std::int64_t>(query<std::size_t>(clGetMemObjectInfo, memory, CL_MEM_SIZE)) / element_bytes;
  const range reach = span_of(view, tensor.rank);
  if (view.offset < -reach.low || view.offset >= capacity - reach.high) {
    return failure(layer, {"the view of ", tensor.name, " reaches elements ", reach.low, " to ", reach.high,
                           " from the offset ", view.offset, ", but its buffer holds ", capacity});
  }
  find_allocation(view, memory, flags);
  view.address += view.offset * element_bytes;
  return {};
}

}  // namespace lamina::opencl::detail
