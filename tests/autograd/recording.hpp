#pragma once

#include <map>
#include <string>

#include "support/array.hpp"

namespace lamina::testing {

// A call's inputs, outputs and gradients by their names, all in double. A scalar has rank 0.
using recorded_call = std::map<std::string, array>;

// What record.py wrote, by the names of the cases.
std::map<std::string, recorded_call> read_recording(const std::string& path);

}  // namespace lamina::testing
