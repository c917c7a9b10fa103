#pragma once

#include "support/erase.hpp"
#include "support/work_item.hpp"

namespace lamina::fuzz {

template <const auto& Layer>
inline constexpr testing::erased_layer on_every_emitter =
    testing::with_work_item<Layer>(testing::erased<Layer>);

// A generated file makes one of these for each of its layers, to have fuzz_kokkos run it. `respelt` is
// any_respelling of the layer, or null.
struct compiled_layer {
  compiled_layer(const char* id, const testing::erased_layer& layer, const testing::erased_layer* respelt);
};

// The same for a gradient of differentiable_layer(seed).
struct compiled_gradient {
  compiled_gradient(int seed, const testing::erased_layer& gradient);
};

}  // namespace lamina::fuzz
