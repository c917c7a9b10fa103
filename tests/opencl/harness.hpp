#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <lamina/check.hpp>
#include <lamina/layers.hpp>
#include <lamina/opencl.hpp>

#include "support/array.hpp"
#include "support/emitters.hpp"
#include "support/explain_example.hpp"
#include "support/opencl_device.hpp"

namespace lamina::testing {

template <const auto& Layer>
constexpr opencl::detail::layer_programs programs() {
  return opencl::detail::programs_of<Layer>();
}

// The test device, described as a small GPU.
inline opencl::device gpu_like(int max_group_size = 64) {
  opencl::device target = opencl_target();
  target.is_cpu = false;
  target.compute_units = 4;
  target.max_group_size = std::min(target.max_group_size, max_group_size);
  return target;
}

// Never released: Intel's CPU runtime can hang when one of its own threads drops the last reference.
inline const cl::CommandQueue& unordered_queue() {
  static const auto* const queue =
      new cl::CommandQueue(opencl_context(), opencl_device(), CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  return *queue;
}

inline constexpr auto softmax = layers::softmax<float, 2>;

inline constexpr auto scaled = [] {
  index<"i"> i;
  tensor<"x", float, 1> x;
  tensor<"y", float, 1> y;
  return layer("scaled", y(i) = x(i) * scalar<"factor", float>{2});
}();

// Under `gpu_like`, a lone row of this length takes two kernels and scratch memory.
inline constexpr int long_row = 13000;

template <class T>
cl::Buffer upload(std::vector<T> values) {
  return {opencl_context(), CL_MEM_COPY_HOST_PTR, values.size() * sizeof(T), values.data()};
}

template <class T = float>
std::vector<T> download(const cl::Buffer& buffer) {
  std::vector<T> values(buffer.getInfo<CL_MEM_SIZE>() / sizeof(T));
  EXPECT_EQ(opencl_queue().enqueueReadBuffer(buffer, CL_TRUE, 0, values.size() * sizeof(T), values.data()),
            CL_SUCCESS);
  return values;
}

struct temporary_folder {
  temporary_folder() {
    std::string pattern = std::filesystem::temp_directory_path() / "lamina-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
    path = pattern;
  }
  temporary_folder(const temporary_folder&) = delete;
  temporary_folder& operator=(const temporary_folder&) = delete;
  ~temporary_folder() { std::filesystem::remove_all(path); }

  std::filesystem::path path;
};

inline auto throws(const std::string& phrase) {
  return ::testing::ThrowsMessage<error>(::testing::HasSubstr(phrase));
}

// One layer on the test device, under a description of the test's choosing.
class checked_layer {
 public:
  checked_layer(opencl::detail::layer_programs layer, const opencl::device& target)
      : written_(layer.written),
        launcher_(opencl::detail::make_launcher(layer, opencl_queue(), {.target = target}).value()) {}

  void run(const std::vector<argument>& given) {
    opencl::detail::run_on_host_memory(*launcher_, arguments_for(written_, given)).raise_if_failed();
  }

  // Runs the layer, and compares it with the reference interpreter.
  double largest_error(const std::vector<argument>& given) {
    const detail::arguments call = arguments_for(written_, given);
    reference::detail::interpreter points(written_, call);
    const auto expected = points.results();
    run(given);
    return reference::detail::compare_outputs(written_, call, points, expected).largest_error;
  }

  // Empty unless all calls so far took the same variant.
  [[nodiscard]] std::string only_source() const {
    const std::vector<std::string> sources = launcher_->sources();
    return sources.size() == 1 ? sources[0] : "";
  }

 private:
  const detail::program& written_;
  std::unique_ptr<opencl::detail::launcher> launcher_;
};

}  // namespace lamina::testing
