#pragma once

// The layers that the benchmark can run, by the names that its Python files use.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <lamina/lamina.hpp>
#include <lamina/opencl.hpp>

namespace bench {

namespace lm = lamina;

struct device_tensor {
  cl::Buffer buffer;
  std::size_t bytes = 0;
  std::array<std::int64_t, 6> extents{};
};

// The queue and options for a layer, and its inputs followed by its outputs.
struct setting {
  cl::CommandQueue queue;
  lm::opencl::options options;
  std::vector<device_tensor> tensors;

  template <class T, std::size_t Rank>
  [[nodiscard]] auto view(std::size_t position) const {
    const device_tensor& tensor = tensors.at(position);
    std::array<std::int64_t, Rank> extents{};
    std::copy_n(tensor.extents.begin(), Rank, extents.begin());
    return lm::opencl::view<T>(tensor.buffer, extents);
  }
};

struct bound_layer {
  std::function<void()> launch;
  std::function<std::string()> source;
};

using layer_table = std::map<std::string, bound_layer (*)(const setting&)>;

template <const auto& Layer, class... Named>
bound_layer bind_layer(const setting& given, const Named&... arguments) {
  const auto kernel = std::make_shared<lm::opencl::kernel<Layer>>(given.queue, given.options);
  return {[=] { (*kernel)(arguments...); }, [=] { return kernel->sources().at(0); }};
}

layer_table contraction_layers();
layer_table row_layers();

}  // namespace bench
