// usage: custom_layers [LESSON...]   runs the lessons with these numbers, or all of them

#include <algorithm>
#include <cstdlib>

#include "lesson.hpp"

namespace {

// On a GPU if there is one.
std::optional<cl::CommandQueue> find_queue() {
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  for (const cl_device_type kind : {cl_device_type{CL_DEVICE_TYPE_GPU}, cl_device_type{CL_DEVICE_TYPE_ALL}}) {
    for (const cl::Platform& platform : platforms) {
      cl_device_id found = nullptr;
      if (clGetDeviceIDs(platform(), kind, 1, &found, nullptr) != CL_SUCCESS) continue;
      const cl::Device device(found);
      return cl::CommandQueue(cl::Context(device), device);
    }
  }
  std::cout << "There is no OpenCL device, so the lessons run on the CPU only.\n";
  return std::nullopt;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<void (*)(const lesson&)> lessons{two_outputs,       reductions_that_feed_reductions,
                                                     epilogues,         index_arithmetic,
                                                     indices_as_values, loaded_subscripts,
                                                     own_packing,       own_activation,
                                                     attention_variant, own_format,
                                                     paged_cache,       gradients};
  std::vector<std::string> numbers;
  for (std::size_t k = 1; k <= lessons.size(); ++k) numbers.push_back(std::to_string(k));
  const auto chosen = argc > 1 ? std::vector<std::string>(argv + 1, argv + argc) : numbers;
  for (const std::string& number : chosen) {
    if (std::find(numbers.begin(), numbers.end(), number) != numbers.end()) continue;
    std::cerr << "usage: custom_layers [LESSON...], where each is a number from 1 to " << lessons.size()
              << '\n';
    return 2;
  }

  setenv("OMP_PROC_BIND", "false", 0);
  const Kokkos::ScopeGuard runtime(argc, argv);
  try {
    const lesson each_emitter(find_queue());
    for (const std::string& number : chosen) {
      std::cout << "\n== lesson " << number << '\n';
      lessons[std::stoul(number) - 1](each_emitter);
    }
  } catch (const std::exception& failure) {
    std::cerr << "the lesson failed: " << failure.what() << '\n';
    return 1;
  }
}
