// The OpenCL emitter.

#include <array>
#include <string>
#include <vector>

#include <lamina/check.hpp>
#include <lamina/layers.hpp>
#include <lamina/opencl.hpp>

#include "device_memory.hpp"

namespace releases {
namespace {

namespace lm = lamina;
using namespace lamina::literals;

constexpr auto multiply = [] {
  lm::index<"i"> i;
  return lm::layer("multiply", lm::tensor<"y", float, 1>{}(i) =
                                   lm::tensor<"x", float, 1>{}(i)*lm::scalar<"factor", float>{2});
}();

TEST(opencl, kernels_take_views_queues_and_events) {
  const cl::Buffer buffer = upload({1, 2, 3, 4, 5, 6, 7});
  const lm::opencl::buffer_view<float, 2> matrix = lm::opencl::view<float>(buffer, {2, 3}, {3, 1}, 1);
  const auto column = matrix.permute({1, 0}).slice(0, 1, 3).at(0, 0);
  EXPECT_EQ(column.offset(), 2);
  EXPECT_EQ(column.stride(0), 3);
  EXPECT_EQ(matrix.reshape({6}).extent(0), matrix.size());
  const lm::opencl::buffer_view<const float, 1> constant =
      lm::opencl::view<float>(column.buffer(), std::array{2}, std::array{3}, 2);

  const lm::opencl::kernel<multiply> layer(queue()());
  layer.prepare("x"_a = constant, "y"_a = column);
  const lm::opencl::statistics prepared = layer.counts();
  EXPECT_EQ(prepared.launches, 0);
  EXPECT_EQ(prepared.allocations, 0);
  const cl::Event first = layer("x"_a = constant, "y"_a = column);
  const cl::Event second = layer({first, cl::Event()}, "x"_a = constant, "y"_a = column, "factor"_a = 5);
  const cl::CommandQueue other(queue().getInfo<CL_QUEUE_CONTEXT>(), queue().getInfo<CL_QUEUE_DEVICE>());
  queue().flush();
  layer(other, std::vector{second}, "x"_a = constant, "y"_a = column, "factor"_a = -1).wait();
  EXPECT_EQ(download(buffer), (std::vector<float>{1, 2, -30, 4, 5, -60, 7}));
  EXPECT_EQ(layer.counts().builds, prepared.builds);
  EXPECT_EQ(layer.sources().size(), 1U);
  EXPECT_EQ(layer.target().name, lm::opencl::describe(queue()).name);
  EXPECT_THROW(
      layer("x"_a = lm::opencl::view<float>(buffer, {8}), "y"_a = lm::opencl::view<float>(buffer, {8})),
      lm::error);
}

TEST(opencl, weights_can_be_packed) {
  const dense_buffers call{3, 37, 10};
  const dense_kernel layer(queue());
  call.pass_to([&](const auto& x, const auto& weights, const auto& bias, const auto& y) {
    const lm::opencl::packed<float, 2> packed = layer.pack(weights);
    EXPECT_EQ(packed.view().extent(1), 37);
    layer(packed.ready(), x, "weights"_a = packed, bias, y);
  });
  EXPECT_TRUE(call.hold_the_result());
}

TEST(opencl, a_tuning_is_found_stored_and_used) {
  const dense_buffers call{1, 16, 1};
  const dense_kernel layer(queue());
  const lm::opencl::tuning found =
      call.pass_to([&](const auto&... arguments) { return layer.tune(arguments...); });
  EXPECT_EQ(download(call.y), eighths(1, 4));
  lm::opencl::tuning merged;
  EXPECT_TRUE(merged.empty());
  merged.merge(lm::opencl::tuning(found.text()));
  EXPECT_FALSE(merged.empty());
  EXPECT_TRUE(merged == found);
  call.pass_to(dense_kernel(queue(), {.tuned = merged}));
  EXPECT_TRUE(call.hold_the_result());
}

TEST(opencl, check_runs_on_a_description_of_ones_own) {
  const lm::opencl::device small{.name = "small",
                                 .max_group_size = 16,
                                 .local_memory_bytes = 1024,
                                 .compute_units = 1,
                                 .max_buffer_bytes = 1 << 20,
                                 .is_cpu = false,
                                 .fp64 = false,
                                 .correctly_rounded_division = false,
                                 .language_version = 120,
                                 .sub_groups = lm::opencl::sub_group_extension::none,
                                 .integer_dot = lm::opencl::integer_dot_extension::none,
                                 .nvidia_architecture = 0,
                                 .ptx_retargeting = false};
  lm::opencl::runner runner(queue(), {.target = small.without_vendor_paths()});
  const std::vector<float> x = eighths(3 * 50, 1);
  std::vector<float> y(x.size());
  const lm::check_report report = lm::check<lm::layers::softmax<float, 2>>(
      runner, "x"_a = lm::view(x, {3, 50}), "y"_a = lm::view(y, {3, 50}));
  EXPECT_TRUE(is_close(y, plain_softmax(x, 50)));
  EXPECT_LT(report.largest_error, 1e-6);
  EXPECT_GE(runner.counts().launches, 1);
}

TEST(opencl, source_is_printed_for_each_description) {
  namespace devices = lm::opencl::devices;
  const std::vector<lm::opencl::setting> settings{{"i", 64}};
  for (const lm::opencl::device& target :
       {devices::portable(), devices::h100(), devices::intel(), devices::mali()}) {
    EXPECT_NE(lm::opencl::source<multiply>(target, settings).find("factor"), std::string::npos)
        << target.name;
  }
  EXPECT_EQ(cl::Program(queue().getInfo<CL_QUEUE_CONTEXT>(), lm::opencl::source<multiply>()).build(),
            CL_SUCCESS);
}

}  // namespace
}  // namespace releases
