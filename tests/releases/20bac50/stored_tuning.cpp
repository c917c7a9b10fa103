// dense.tuning holds what `tune` found for these three calls. Its winners must still be launched.

#include <dlfcn.h>

#include <cstddef>
#include <fstream>
#include <functional>
#include <numeric>
#include <sstream>
#include <vector>

#include <lamina/opencl.hpp>

#include "device_memory.hpp"

namespace releases {
namespace {

struct grid {
  std::size_t groups;
  std::size_t group_size;
};

std::vector<grid> launched;

struct winner {
  bool is_cpu;
  grid products;
  std::size_t kernels;
};

void expect_winner(const dense_buffers& call, const winner& expected) {
  std::ostringstream text;
  text << std::ifstream(RELEASE_FOLDER "/dense.tuning").rdbuf();
  // A fixed description, so that the device of the day does not matter.
  const lamina::opencl::device target{.is_cpu = expected.is_cpu};
  const dense_kernel tuned(queue(), {.target = target, .tuned = lamina::opencl::tuning(text.str())});
  launched.clear();
  call.pass_to(tuned);
  EXPECT_TRUE(call.hold_the_result());
  ASSERT_EQ(launched.size(), expected.kernels);
  EXPECT_EQ(launched[0].groups, expected.products.groups);
  EXPECT_EQ(launched[0].group_size, expected.products.group_size);

  const dense_kernel ruled(queue(), {.target = target});
  call.pass_to([&](const auto&... arguments) { ruled.prepare(arguments...); });
  EXPECT_NE(tuned.sources(), ruled.sources());
}

TEST(stored_tuning, splits_a_long_sum) {
  // Tiles of 1 x 4 in 32 parts, one for each work-item.
  expect_winner({1, 4096, 64}, {.is_cpu = false, .products = {64 / 4 * 32 / 128, 128}, .kernels = 2});
}

TEST(stored_tuning, chooses_a_tile_in_local_memory) {
  // Tiles of 32 x 32 in 2 parts, one for each group.
  expect_winner({64, 512, 96}, {.is_cpu = false, .products = {64 / 32 * (96 / 32) * 2, 64}, .kernels = 2});
}

TEST(stored_tuning, applies_on_a_cpu) {
  // 20 tiles of 8 x 2, one for each work-item.
  expect_winner({6, 200, 40}, {.is_cpu = true, .products = {1, 32}, .kernels = 1});
}

}  // namespace
}  // namespace releases

// Stands between Lamina and the driver, to see each launch.
extern "C" cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                                         const size_t* offset, const size_t* global, const size_t* local,
                                         cl_uint waits, const cl_event* after, cl_event* done) {
  const auto volume = [&](const size_t* sizes) {
    return sizes == nullptr ? 1 : std::accumulate(sizes, sizes + axes, std::size_t{1}, std::multiplies());
  };
  releases::launched.push_back({volume(global) / volume(local), volume(local)});
  const auto driver =
      reinterpret_cast<decltype(&clEnqueueNDRangeKernel)>(dlsym(RTLD_NEXT, "clEnqueueNDRangeKernel"));
  return driver(queue, kernel, axes, offset, global, local, waits, after, done);
}
