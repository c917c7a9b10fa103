#include "opencl_device.hpp"

#include <array>
#include <stdexcept>

namespace bench::on_opencl {
namespace {

cl::Device first_gpu() {
  std::array<cl_platform_id, 16> platforms{};
  clGetPlatformIDs(platforms.size(), platforms.data(), nullptr);
  for (cl_platform_id platform : platforms) {
    cl_device_id found = nullptr;
    if (platform != nullptr &&
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &found, nullptr) == CL_SUCCESS) {
      return cl::Device(found);
    }
  }
  throw std::runtime_error("this machine has no GPU with an OpenCL driver");
}

}  // namespace

// Never destroyed: the driver may be unloaded first.
const cl::CommandQueue& queue() {
  static const auto* const only = new cl::CommandQueue(cl::Context(first_gpu()), first_gpu());
  return *only;
}

std::string open() {
  const cl::Device gpu = queue().getInfo<CL_QUEUE_DEVICE>();
  return gpu.getInfo<CL_DEVICE_NAME>() + ", driver " + gpu.getInfo<CL_DRIVER_VERSION>();
}

void finish() { queue().finish(); }

std::string describe(const std::exception& problem) {
  const auto* const refusal = dynamic_cast<const cl::Error*>(&problem);
  return problem.what() + (refusal != nullptr ? " gave " + std::to_string(refusal->err()) : "");
}

cl::Buffer placed_tensors::place(const host_tensor& tensor, bool is_output) {
  cl::Buffer buffer(queue().getInfo<CL_QUEUE_CONTEXT>(), CL_MEM_READ_WRITE, tensor.bytes);
  if (is_output) {
    queue().enqueueFillBuffer(buffer, unwritten_byte, 0, tensor.bytes);
    outputs_.emplace_back(buffer, tensor);
  } else {
    queue().enqueueWriteBuffer(buffer, CL_TRUE, 0, tensor.bytes, tensor.data);
    inputs_.push_back(buffer);
  }
  return buffer;
}

void placed_tensors::download() const {
  for (const auto& [buffer, tensor] : outputs_)
    queue().enqueueReadBuffer(buffer, CL_TRUE, 0, tensor.bytes, tensor.data);
}

lamina::opencl::options options_for(const call_request& request) {
  lamina::opencl::options chosen;
  if (request.portable) chosen.target = lamina::opencl::describe(queue()).without_vendor_paths();
  return chosen;
}

}  // namespace bench::on_opencl
