#pragma once

#include "support/emitters.hpp"

namespace lamina::fuzz {

// A generated file makes one of these for each of its layers, to have fuzz_kokkos run it.
struct compiled_layer {
  compiled_layer(const char* id, const testing::erased_layer& layer);
};

}  // namespace lamina::fuzz
