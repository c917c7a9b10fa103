#pragma once

// The OpenCL emitter and its launcher. For source alone, <lamina/opencl/source.hpp> needs no OpenCL headers.

#include <lamina/lamina.hpp>
#include <lamina/opencl/kernel.hpp>
#include <lamina/opencl/runner.hpp>
#include <lamina/opencl/source.hpp>
#include <lamina/opencl/view.hpp>
