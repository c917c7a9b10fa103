#include <vector>

#include <gtest/gtest.h>

#include <lamina/opencl.hpp>

#include "bundles/dense_case.hpp"
#include "support/opencl_device.hpp"

namespace {

namespace lm = lamina;
using namespace lamina::literals;
using namespace dense_case;
using lm::testing::opencl_queue;

cl::Buffer upload(std::vector<float> values) {
  return {lm::testing::opencl_context(), CL_MEM_COPY_HOST_PTR, values.size() * sizeof(float), values.data()};
}

class opencl_bundle : public testing::Test {
 protected:
  auto pack_weights() const {
    return kernel.pack("weights"_a = lm::opencl::view<const float>(upload(given.weights), {outputs, inputs}));
  }
  auto others() const {
    return lm::bundle("x"_a = lm::opencl::view<const float>(x, {rows, inputs}),
                      "bias"_a = lm::opencl::view<const float>(bias, {outputs}),
                      "y"_a = lm::opencl::view<float>(y, {rows, outputs}));
  }
  std::vector<float> take_y() const {
    std::vector<float> result(rows * outputs);
    opencl_queue().enqueueReadBuffer(y, CL_TRUE, 0, result.size() * sizeof(float), result.data());
    opencl_queue().enqueueFillBuffer(y, 0.0F, 0, result.size() * sizeof(float));
    return result;
  }

  operands given;
  cl::Buffer x = upload(given.x);
  cl::Buffer bias = upload(given.bias);
  cl::Buffer y = upload(std::vector<float>(rows * outputs));
  lm::opencl::kernel<layer> kernel{opencl_queue()};
};

TEST_F(opencl_bundle, owns_packed_weights_and_serves_every_call) {
  const auto trained = lm::bundle("weights"_a = pack_weights());
  kernel.prepare(trained, others());
  const auto builds = kernel.counts().builds;

  kernel(trained, others());
  EXPECT_EQ(take_y(), given.expected());
  kernel(trained["weights"_a].ready(), others(), trained);
  EXPECT_EQ(take_y(), given.expected());
  kernel(opencl_queue(), lm::bundle(trained, others()));
  EXPECT_EQ(take_y(), given.expected());
  EXPECT_EQ(kernel.counts().builds, builds);

  lm::opencl::options chosen;
  chosen.tuned = kernel.tune(others(), trained);
  lm::opencl::kernel<layer>(opencl_queue(), chosen)(trained, others());
  EXPECT_EQ(take_y(), given.expected());
}

TEST_F(opencl_bundle, refers_to_packed_weights_that_have_a_name) {
  lm::opencl::packed<float, 2> weights;
  const auto all = lm::bundle("weights"_a = weights, others());
  weights = pack_weights();
  kernel(all);
  EXPECT_EQ(take_y(), given.expected());
}

}  // namespace
