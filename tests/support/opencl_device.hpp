#pragma once

// LAMINA_TEST_DEVICE chooses the device of the OpenCL tests: cpu (the default) or gpu.
// LAMINA_TEST_PORTABLE=1 switches extensions and inline PTX off.
// LAMINA_TEST_AS_GPU=1 gives a CPU device the kernels of a GPU.
// LAMINA_TEST_NO_DOUBLE=1 describes the device as one without `double`.

#include <cstdlib>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/opencl/runtime/describe.hpp>

namespace lamina::testing {

inline std::string_view environment(const char* name, std::string_view fallback = "") {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no test sets a variable.
  return value == nullptr ? fallback : value;
}

// Throws if there is none: a test that cannot run must not pass.
inline cl::Device opencl_device() {
  const std::string_view kind = environment("LAMINA_TEST_DEVICE", "cpu");
  if (kind != "cpu" && kind != "gpu") throw std::runtime_error("LAMINA_TEST_DEVICE must be cpu or gpu");
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  for (const cl::Platform& platform : platforms) {
    cl_device_id found = nullptr;
    const cl_device_type type = kind == "gpu" ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU;
    if (clGetDeviceIDs(platform(), type, 1, &found, nullptr) == CL_SUCCESS) return cl::Device(found);
  }
  throw std::runtime_error("there is no OpenCL device of the kind " + std::string(kind));
}

// Never destroyed, as Oclgrind is gone by then.
inline const cl::Context& opencl_context() {
  static const auto* const context = new cl::Context(opencl_device());
  return *context;
}

// An in-order queue that all tests of a process share.
inline const cl::CommandQueue& opencl_queue() {
  static const auto* const queue = new cl::CommandQueue(opencl_context(), opencl_device());
  return *queue;
}

// The description to give a kernel or runner as `options::target`.
inline opencl::device opencl_target() {
  opencl::device described = opencl::describe(opencl_queue());
  if (environment("LAMINA_TEST_AS_GPU") == "1") described.is_cpu = false;
  if (environment("LAMINA_TEST_NO_DOUBLE") == "1") described.fp64 = false;
  return environment("LAMINA_TEST_PORTABLE") == "1" ? described.without_vendor_paths() : described;
}

}  // namespace lamina::testing
