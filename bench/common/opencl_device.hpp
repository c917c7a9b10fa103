#pragma once

// Runs a benchmark's layers on the first GPU, with copies of the host's tensors.

#include <cstddef>
#include <exception>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <lamina/opencl.hpp>

#include "calls.hpp"

namespace bench::on_opencl {

const cl::CommandQueue& queue();

// Returns the device's name.
std::string open();
void finish();
std::string describe(const std::exception& problem);

// Owns the buffers of its views.
class placed_tensors {
 public:
  template <class T, std::size_t Rank>
  auto view(const host_tensor& tensor, bool is_output) {
    return lamina::opencl::view<T>(place(tensor, is_output), first<Rank>(tensor.extents),
                                   first<Rank>(tensor.strides));
  }

  void download() const;

 private:
  cl::Buffer place(const host_tensor& tensor, bool is_output);

  std::vector<cl::Buffer> inputs_;
  std::vector<std::pair<cl::Buffer, host_tensor>> outputs_;
};

lamina::opencl::options options_for(const call_request& request);

template <const auto& Layer, class... Named>
std::pair<std::function<void()>, lamina::call_explanation> bind(const call_request& request,
                                                                const Named&... arguments) {
  const lamina::opencl::kernel<Layer> kernel(queue(), options_for(request));
  return {[=] { kernel(arguments...); }, kernel.explain(arguments...)};
}

}  // namespace bench::on_opencl
