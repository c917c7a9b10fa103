// The C functions through which the benchmark's Python files run Lamina. Each returns whether it succeeded,
// and leaves its answer or its complaint for `bench_message`.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <exception>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "layers.hpp"

namespace bench {
namespace {

struct host_tensor {
  const void* data;
  std::int64_t bytes;
  std::array<std::int64_t, 6> extents;
};

struct open_device {
  cl::Context context;
  setting current;
  bound_layer layer;
  std::string message;
};

// Never destroyed: the driver may be unloaded first.
open_device& state() {
  static auto* const only = new open_device;
  return *only;
}

template <class Work>
int answer(Work work) {
  try {
    state().message = work(state());
    return 1;
  } catch (const cl::Error& problem) {
    state().message = std::string(problem.what()) + " gave " + std::to_string(problem.err());
  } catch (const std::exception& problem) {
    state().message = problem.what();
  }
  return 0;
}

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

template <class Work>
double microseconds_each(int count, Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / count;
}

// A small dense layer against the driver alone, which queues the same source with its arguments already set.
double launch_overhead(const open_device& open) {
  constexpr int size = 64;
  constexpr int launches = 100;
  // Room for the driver's launches, in which every extent, offset and stride is `size`.
  constexpr std::size_t bytes = 4 * sizeof(float) * size * size;
  setting small{open.current.queue, {}, {}};
  small.tensors.resize(4, {{}, bytes, {size, size}});
  for (device_tensor& tensor : small.tensors)
    tensor.buffer = cl::Buffer(open.context, CL_MEM_READ_WRITE, bytes);
  const bound_layer dense = contraction_layers().at("dense float")(small);
  dense.launch();

  cl::Kernel plain(cl::Program(open.context, dense.source(), true), "lamina_dense");
  auto tensor = small.tensors.begin();
  for (cl_uint position = 0; position < plain.getInfo<CL_KERNEL_NUM_ARGS>(); ++position) {
    const bool is_buffer = clSetKernelArg(plain(), position, sizeof(size), &size) != CL_SUCCESS;
    if (is_buffer) plain.setArg(position, (tensor++)->buffer);
  }
  const std::size_t group = plain.getWorkGroupInfo<CL_KERNEL_COMPILE_WORK_GROUP_SIZE>(first_gpu())[0];
  const auto launch_plain = [&] {
    cl::Event done;
    small.queue.enqueueNDRangeKernel(plain, cl::NullRange, group, group, nullptr, &done);
  };
  const auto host_time = [&](const auto& launch) {
    small.queue.finish();
    return microseconds_each(launches, [&] {
      for (int count = 0; count < launches; ++count) launch();
    });
  };
  std::array<double, 51> differences{};
  for (double& difference : differences) difference = host_time(dense.launch) - host_time(launch_plain);
  std::ranges::sort(differences);
  return differences[differences.size() / 2];
}

}  // namespace

extern "C" {

const char* bench_message() { return state().message.c_str(); }

int bench_open_device() {
  return answer([](open_device& open) {
    const cl::Device device = first_gpu();
    open.context = cl::Context(device);
    open.current.queue = cl::CommandQueue(open.context, device);
    return device.getInfo<CL_DEVICE_NAME>() + ", driver " + device.getInfo<CL_DRIVER_VERSION>();
  });
}

int bench_upload(const host_tensor* tensors, int count) {
  return answer([&](open_device& open) {
    open.layer = {};
    open.current.tensors.clear();
    for (const host_tensor& tensor : std::span(tensors, static_cast<std::size_t>(count))) {
      const auto bytes = static_cast<std::size_t>(tensor.bytes);
      const cl::Buffer buffer(open.context, CL_MEM_READ_WRITE, bytes);
      open.current.queue.enqueueWriteBuffer(buffer, CL_TRUE, 0, bytes, tensor.data);
      open.current.tensors.push_back({buffer, bytes, tensor.extents});
    }
    return "";
  });
}

int bench_select(const char* name, int portable) {
  return answer([&](open_device& open) {
    layer_table layers = contraction_layers();
    layers.merge(row_layers());
    const lm::opencl::device described = lm::opencl::describe(open.current.queue);
    open.current.options.target = portable != 0 ? described.without_vendor_paths() : described;
    open.layer = layers.at(name)(open.current);
    return "";
  });
}

int bench_time(int launches) {
  return answer([&](open_device& open) {
    open.current.queue.finish();
    return std::to_string(microseconds_each(launches, [&] {
      for (int count = 0; count < launches; ++count) open.layer.launch();
      open.current.queue.finish();
    }));
  });
}

int bench_take(int position, void* destination) {
  return answer([&](open_device& open) {
    const device_tensor& tensor = open.current.tensors.at(static_cast<std::size_t>(position));
    open.current.queue.enqueueReadBuffer(tensor.buffer, CL_TRUE, 0, tensor.bytes, destination);
    open.current.queue.enqueueFillBuffer(tensor.buffer, cl_uchar{0x7F}, 0, tensor.bytes);
    return "";
  });
}

int bench_launch_overhead() {
  return answer([](const open_device& open) { return std::to_string(launch_overhead(open)); });
}

}  // extern "C"
}  // namespace bench
