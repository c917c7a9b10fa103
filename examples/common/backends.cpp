#include "common/backends.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <stdexcept>

namespace examples {
namespace {

std::string processor_name() {
  std::ifstream information("/proc/cpuinfo");
  for (std::string line; std::getline(information, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

void check(cl_int status, const std::string& action) {
  if (status == CL_SUCCESS) return;
  throw std::runtime_error("opencl: cannot " + action + " (OpenCL error " + std::to_string(status) + ")");
}

std::vector<cl::Device> all_devices() {
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  std::vector<cl::Device> devices;
  for (const cl::Platform& platform : platforms) {
    std::vector<cl::Device> found;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &found);
    devices.insert(devices.end(), found.begin(), found.end());
  }
  return devices;
}

// `devices` is not empty.
cl::Device choose_device(const std::vector<cl::Device>& devices, const std::string& wanted) {
  for (std::size_t position = 0; position < devices.size(); ++position) {
    const cl_device_type type = devices[position].getInfo<CL_DEVICE_TYPE>();
    if (wanted == std::to_string(position) || (wanted == "cpu" && (type & CL_DEVICE_TYPE_CPU) != 0) ||
        ((wanted == "gpu" || wanted.empty()) && (type & CL_DEVICE_TYPE_GPU) != 0)) {
      return devices[position];
    }
  }
  if (wanted.empty()) return devices.front();
  throw std::runtime_error("no OpenCL device matches \"" + wanted + "\"; --list-devices shows them");
}

}  // namespace

kokkos_backend::kokkos_backend() : backend("kokkos") {
  // States OpenMP's default, which Kokkos otherwise warns about. A main thread that is bound to one core
  // would pass that on to the threads of an OpenCL driver.
  setenv("OMP_PROC_BIND", "false", /*replace=*/0);
  Kokkos::initialize();
}

kokkos_backend::~kokkos_backend() { Kokkos::finalize(); }

std::string kokkos_backend::device() const {
  const int threads = Kokkos::DefaultHostExecutionSpace().concurrency();
  return processor_name() + ", " + std::string(lamina::kokkos::instruction_set()) + ", " +
         std::to_string(threads) + (threads == 1 ? " thread" : " threads");
}

opencl_backend::opencl_backend(const cl::Device& device, const std::filesystem::path& cache)
    : backend("opencl"), device_(device) {
  cl_int status = CL_SUCCESS;
  context_ = cl::Context(device, nullptr, nullptr, nullptr, &status);
  check(status, "make a context");
  queue_ = cl::CommandQueue(context_, device, 0, &status);
  check(status, "make a queue");
  options_.cache_folder = cache.string();
}

std::string opencl_backend::device() const { return device_.getInfo<CL_DEVICE_NAME>(); }

void opencl_backend::wait() { check(queue_.finish(), "finish the queue"); }

std::map<std::string, std::string> opencl_backend::sources() const {
  std::map<std::string, std::string> files;
  std::map<std::string, int> programs_by_name;
  for (const auto& [layer, kernel] : kernels_) {
    const std::string name(kernel->name());
    for (const std::string& source : kernel->sources()) {
      files[name + "_" + std::to_string(++programs_by_name[name]) + ".cl"] = source;
    }
  }
  return files;
}

std::int64_t opencl_backend::programs_compiled() const {
  std::int64_t total = 0;
  for (const auto& [layer, kernel] : kernels_) total += kernel->builds();
  return total;
}

cl::Buffer opencl_backend::allocate(std::size_t bytes) const {
  cl_int status = CL_SUCCESS;
  cl::Buffer memory(context_, CL_MEM_READ_WRITE, bytes, nullptr, &status);
  check(status, "allocate " + std::to_string(bytes) + " bytes");
  return memory;
}

void opencl_backend::upload(const cl::Buffer& memory, std::span<const std::byte> bytes) {
  check(queue_.enqueueWriteBuffer(memory, CL_TRUE, 0, bytes.size(), bytes.data()), "write a buffer");
}

void opencl_backend::download(const cl::Buffer& memory, std::span<std::byte> bytes) {
  check(queue_.enqueueReadBuffer(memory, CL_TRUE, 0, bytes.size(), bytes.data()), "read a buffer");
}

std::vector<std::string> opencl_devices() {
  std::vector<std::string> names;
  for (const cl::Device& device : all_devices()) names.push_back(device.getInfo<CL_DEVICE_NAME>());
  return names;
}

std::vector<std::unique_ptr<backend>> open_backends(const backend_options& options) {
  if (options.emitter == "kokkos" && !options.device.empty())
    throw std::runtime_error("--device chooses an OpenCL device, so it needs --emitter opencl or all");
  std::vector<std::unique_ptr<backend>> backends;
  if (options.emitter != "opencl") backends.push_back(std::make_unique<kokkos_backend>());
  if (options.emitter == "kokkos") return backends;

  const std::vector<cl::Device> devices = all_devices();
  if (!devices.empty()) {
    backends.push_back(
        std::make_unique<opencl_backend>(choose_device(devices, options.device), options.cache));
  } else if (backends.empty() || !options.device.empty()) {
    throw std::runtime_error("no OpenCL device was found");
  } else {
    std::cerr << "No OpenCL device was found, so only Kokkos runs.\n";
  }
  return backends;
}

}  // namespace examples
