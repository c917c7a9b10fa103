#pragma once

#include <vector>

#include <lamina/opencl/patterns/explain.hpp>
#include <lamina/opencl/source.hpp>

namespace lamina::testing {

// The plan of a call on dense row-major tensors of these sizes. It throws if the layer refuses a setting.
inline call_explanation explain_example(opencl::detail::layer_programs layer, const opencl::device& target,
                                        const std::vector<opencl::setting>& sizes,
                                        const opencl::tuning& tuned = {}) {
  const opencl::detail::example_call call(layer.written, sizes);
  call.outcome().raise_if_failed();
  return opencl::detail::explain_call(layer, target, call.given(), tuned).value();
}

}  // namespace lamina::testing
