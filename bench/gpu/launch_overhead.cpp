// The host's time for a small dense layer, against the driver alone, which queues the same source with its
// arguments already set.

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>

#include <lamina/layers.hpp>

#include "layer_list.hpp"

namespace bench {
namespace {

using namespace lamina::literals;

double launch_overhead() {
  constexpr int size = 64;
  constexpr int launches = 100;
  const cl::CommandQueue& queue = device::queue();
  const cl::Context context = queue.getInfo<CL_QUEUE_CONTEXT>();
  std::array<cl::Buffer, 4> buffers;
  // Room for the driver's launches, in which every extent, offset and stride is `size`.
  for (cl::Buffer& buffer : buffers) buffer = {context, CL_MEM_READ_WRITE, 4 * sizeof(float) * size * size};

  const auto matrix = [&](std::size_t which) {
    return lm::opencl::view<float>(buffers[which], {size, size});
  };
  const auto arguments =
      lm::bundle("x"_a = matrix(0), "weights"_a = matrix(1),
                 "bias"_a = lm::opencl::view<float>(buffers[2], {size}), "y"_a = matrix(3));
  const lm::opencl::kernel<lm::layers::dense<float, lm::relu>> dense(queue);
  const auto launch_dense = [&] { dense(arguments); };
  launch_dense();

  cl::Kernel plain(cl::Program(context, dense.sources().at(0), true), "lamina_dense");
  std::size_t next_buffer = 0;
  for (cl_uint position = 0; position < plain.getInfo<CL_KERNEL_NUM_ARGS>(); ++position) {
    const bool is_buffer = clSetKernelArg(plain(), position, sizeof(size), &size) != CL_SUCCESS;
    if (is_buffer) plain.setArg(position, buffers.at(next_buffer++));
  }
  const std::size_t group =
      plain.getWorkGroupInfo<CL_KERNEL_COMPILE_WORK_GROUP_SIZE>(queue.getInfo<CL_QUEUE_DEVICE>())[0];
  const auto launch_plain = [&] {
    cl::Event done;
    queue.enqueueNDRangeKernel(plain, cl::NullRange, group, group, nullptr, &done);
  };
  const auto host_time = [&](const auto& launch) {
    queue.finish();
    return microseconds_each(launches, [&] {
      for (int count = 0; count < launches; ++count) launch();
    });
  };
  std::array<double, 51> differences{};
  for (double& difference : differences) difference = host_time(launch_dense) - host_time(launch_plain);
  queue.finish();
  std::ranges::sort(differences);
  return differences[differences.size() / 2];
}

}  // namespace

BENCH_EXPORT int bench_launch_overhead() {
  return answer([] { return std::to_string(launch_overhead()); });
}

}  // namespace bench
