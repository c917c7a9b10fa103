#pragma once

#include <string>
#include <vector>

#include <lamina/check.hpp>
#include <lamina/opencl.hpp>

#include "support/array.hpp"
#include "support/emitters.hpp"
#include "support/opencl_device.hpp"

namespace lamina::testing {

template <const auto& Layer>
constexpr opencl::detail::layer_programs programs() {
  return opencl::detail::programs_of<Layer>();
}

/// One layer on the test device, under a description of the test's choosing.
class checked_layer {
 public:
  checked_layer(opencl::detail::layer_programs layer, const opencl::device& target)
      : written_(layer.written), launcher_(layer, opencl_queue(), {.target = target}) {}

  void run(const std::vector<argument>& given) { opencl::detail::run_on_host_memory(launcher_, arguments_for(written_, given)); }

  /// Runs the layer, and compares it with the reference interpreter.
  double largest_error(const std::vector<argument>& given) {
    const detail::arguments call = arguments_for(written_, given);
    reference::detail::interpreter points(written_, call);
    const auto expected = points.results();
    run(given);
    return reference::detail::compare_outputs(written_, call, points, expected).largest_error;
  }

  /// Empty unless all calls so far took the same variant.
  [[nodiscard]] std::string only_source() const {
    const std::vector<std::string> sources = launcher_.sources();
    return sources.size() == 1 ? sources[0] : "";
  }

 private:
  const detail::program& written_;
  opencl::detail::launcher launcher_;
};

}  // namespace lamina::testing
