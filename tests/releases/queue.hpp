#pragma once

// The frozen programs' one link to the rest of the suite, so that the rest can change.

#include <lamina/opencl.hpp>

#include "support/opencl_device.hpp"

namespace releases {

inline const cl::CommandQueue& queue() { return lamina::testing::opencl_queue(); }

}  // namespace releases
