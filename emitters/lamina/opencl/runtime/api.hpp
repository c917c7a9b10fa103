#pragma once

// The launcher takes and gives OpenCL-CLHPP's objects, but calls the C interface, which behaves the same
// whatever CL_HPP_* macros the user has set.

#if !defined(CL_HPP_TARGET_OPENCL_VERSION)
#if defined(CL_TARGET_OPENCL_VERSION)
#define CL_HPP_TARGET_OPENCL_VERSION CL_TARGET_OPENCL_VERSION
#elif defined(CL_HPP_MINIMUM_OPENCL_VERSION) && CL_HPP_MINIMUM_OPENCL_VERSION > 120
#define CL_HPP_TARGET_OPENCL_VERSION CL_HPP_MINIMUM_OPENCL_VERSION
#else
#define CL_HPP_TARGET_OPENCL_VERSION 120
#endif
#endif
#if !defined(CL_HPP_MINIMUM_OPENCL_VERSION) && CL_HPP_TARGET_OPENCL_VERSION < 200
#define CL_HPP_MINIMUM_OPENCL_VERSION CL_HPP_TARGET_OPENCL_VERSION
#endif

#include <CL/opencl.hpp>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include <lamina/opencl/target/text.hpp>
#include <lamina/support/error.hpp>

namespace lamina::opencl::detail {

LAMINA_COLD inline std::string describe_status(cl_int answer) {
  const char* meaning = "failed";
  switch (answer) {
    case CL_MEM_OBJECT_ALLOCATION_FAILURE: meaning = "could not allocate device memory"; break;
    case CL_OUT_OF_RESOURCES: meaning = "ran out of device resources"; break;
    case CL_OUT_OF_HOST_MEMORY: meaning = "ran out of host memory"; break;
    case CL_COMPILER_NOT_AVAILABLE: meaning = "found no compiler"; break;
    case CL_INVALID_BUFFER_SIZE: meaning = "was asked for more memory than one buffer may hold"; break;
    case CL_INVALID_BUILD_OPTIONS: meaning = "refused the build options"; break;
    case CL_INVALID_COMMAND_QUEUE: meaning = "was given no valid queue"; break;
    case CL_INVALID_CONTEXT: meaning = "was given objects of different contexts"; break;
    case CL_INVALID_EVENT:
    case CL_INVALID_EVENT_WAIT_LIST: meaning = "was given an invalid event to wait for"; break;
    case CL_INVALID_MEM_OBJECT: meaning = "was given no valid buffer"; break;
    case CL_INVALID_WORK_GROUP_SIZE: meaning = "refused the size of the work-groups"; break;
    default: break;
  }
  return format("{} (OpenCL error {})", meaning, answer);
}

LAMINA_COLD inline status failed_call(std::string_view subject, const char* call, cl_int answer) {
  return lamina::detail::failure(format("{}: {} {}", subject, call, describe_status(answer)));
}

// `subject` opens the message: usually the layer's name.
[[gnu::always_inline]] inline status check_status(const char* subject, const char* call, cl_int answer) {
  if (answer == CL_SUCCESS) return {};
  return failed_call(subject, call, answer);
}

// A fixed-size answer of one of the clGet...Info functions, or zero if there is none.
template <class Value, class Query, class Handle>
Value query(Query get_info, Handle handle, cl_uint name) {
  Value value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression,bugprone-multi-level-implicit-pointer-conversion): handles.
  return get_info(handle, name, sizeof(Value), &value, nullptr) == CL_SUCCESS ? value : Value{};
}

// `get_info` takes a size, a destination and a place for the size that is needed.
template <class Query>
std::string query_text(Query get_info) {
  std::size_t size = 0;
  if (get_info(0, nullptr, &size) != CL_SUCCESS) return {};
  std::string text(size, '\0');
  if (get_info(size, text.data(), nullptr) != CL_SUCCESS) return {};
  return text.substr(0, text.find('\0'));
}

LAMINA_COLD inline std::string device_text(cl_device_id device_id, cl_device_info name) {
  return query_text([&](std::size_t size, void* text, std::size_t* needed) {
    return clGetDeviceInfo(device_id, name, size, text, needed);
  });
}

template <auto Release>
struct releaser {
  template <class Object>
  void operator()(Object* handle) const {
    Release(handle);
  }
};

// Owns one reference to an OpenCL object.
template <class Handle, auto Release>
using owned = std::unique_ptr<std::remove_pointer_t<Handle>, releaser<Release>>;

using owned_buffer = owned<cl_mem, clReleaseMemObject>;
using owned_event = owned<cl_event, clReleaseEvent>;
using owned_kernel = owned<cl_kernel, clReleaseKernel>;
using owned_program = owned<cl_program, clReleaseProgram>;
using owned_queue = owned<cl_command_queue, clReleaseCommandQueue>;

inline status_or<owned_queue> retained(const char* subject, cl_command_queue queue) {
  LAMINA_TRY(check_status(subject, "clRetainCommandQueue", clRetainCommandQueue(queue)));
  return owned_queue(queue);
}

// A queue, given as either kind of handle.
class queue_handle {
 public:
  // NOLINTBEGIN(google-explicit-constructor): stands for either in a parameter list.
  queue_handle(cl_command_queue queue) : queue_(queue) {}
  queue_handle(const cl::CommandQueue& queue) : queue_(queue()) {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] cl_command_queue get() const { return queue_; }
  [[nodiscard]] cl_context context() const {
    return query<cl_context>(clGetCommandQueueInfo, queue_, CL_QUEUE_CONTEXT);
  }
  [[nodiscard]] cl_device_id device_id() const {
    return query<cl_device_id>(clGetCommandQueueInfo, queue_, CL_QUEUE_DEVICE);
  }
  [[nodiscard]] bool in_order() const {
    return (query<cl_command_queue_properties>(clGetCommandQueueInfo, queue_, CL_QUEUE_PROPERTIES) &
            CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
  }

 private:
  cl_command_queue queue_;
};

}  // namespace lamina::opencl::detail
