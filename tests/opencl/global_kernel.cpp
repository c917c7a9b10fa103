// A program whose kernel outlives `main`, built with other CL_HPP_* macros than the tests.
// Given a cache folder, it prints how many programs it compiled, and fails if the result is wrong.

#define CL_HPP_TARGET_OPENCL_VERSION 300
#define CL_HPP_ENABLE_EXCEPTIONS

#include <cstdio>
#include <optional>
#include <vector>

#include <lamina/opencl.hpp>

#include "support/opencl_device.hpp"

namespace {

namespace lm = lamina;
using namespace lamina::literals;

constexpr auto successor = [] {
  lm::index<"i"> i;
  lm::tensor<"x", int, 1> x;
  lm::tensor<"y", int, 1> y;
  return lm::layer("../successor", y(i) = x(i) + 1);
}();

// Constructed before the driver is loaded, and so destroyed after the driver's own static objects.
std::optional<lm::opencl::kernel<successor>> global_kernel;

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const cl::CommandQueue& queue = lm::testing::opencl_queue();
  global_kernel.emplace(queue, lm::opencl::options{.cache_folder = argv[1]});
  std::vector<int> values{1, 2};
  const cl::Buffer buffer(queue, values.begin(), values.end(), false);
  const auto view = lm::opencl::view<int>(buffer, {2});
  (*global_kernel)("x"_a = view, "y"_a = view);
  cl::copy(queue, buffer, values.begin(), values.end());
  std::printf("%d\n", static_cast<int>(global_kernel->counts().builds));
  return values == std::vector{2, 3} ? 0 : 1;
}
