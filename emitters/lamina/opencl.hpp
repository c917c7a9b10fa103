#pragma once

// The OpenCL emitter and its launcher. For source alone, <lamina/opencl/source.hpp> needs no OpenCL headers.

#include <lamina/lamina.hpp>
#include <lamina/opencl/runtime/kernel.hpp>
#include <lamina/opencl/runtime/runner.hpp>
#include <lamina/opencl/runtime/view.hpp>
#include <lamina/opencl/source.hpp>
