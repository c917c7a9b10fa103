#pragma once

#include <vector>

#include <lamina/layers.hpp>
#include <lamina/opencl.hpp>

#include "plain_loops.hpp"
#include "releases/queue.hpp"

namespace releases {

inline cl::Buffer upload(std::vector<float> values) {
  return {queue().getInfo<CL_QUEUE_CONTEXT>(), CL_MEM_COPY_HOST_PTR, values.size() * sizeof(float),
          values.data()};
}

inline std::vector<float> download(const cl::Buffer& buffer) {
  std::vector<float> values(buffer.getInfo<CL_MEM_SIZE>() / sizeof(float));
  EXPECT_EQ(queue().enqueueReadBuffer(buffer, CL_TRUE, 0, values.size() * sizeof(float), values.data()),
            CL_SUCCESS);
  return values;
}

using dense_kernel = lamina::opencl::kernel<lamina::layers::dense<float>>;

// The arguments of a dense layer, on the device.
struct dense_buffers {
  int rows;
  int depth;
  int outputs;
  cl::Buffer x = upload(eighths(rows * depth, 1));
  cl::Buffer weights = upload(eighths(outputs * depth, 2));
  cl::Buffer bias = upload(eighths(outputs, 3));
  cl::Buffer y = upload(eighths(rows * outputs, 4));

  auto pass_to(const auto& function) const {
    using lamina::arg;
    using lamina::opencl::view;
    return function(arg<"x"> = view<const float>(x, {rows, depth}),
                    arg<"weights"> = view<const float>(weights, {outputs, depth}),
                    arg<"bias"> = view<const float>(bias, {outputs}),
                    arg<"y"> = view<float>(y, {rows, outputs}));
  }

  bool hold_the_result() const {
    return download(y) == plain_dense(download(x), download(weights), download(bias));
  }
};

}  // namespace releases
