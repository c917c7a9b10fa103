#pragma once

// How a source file offers its layers to library.py, on the device that its library is built for.

#include <string>
#include <string_view>

#include <lamina/lamina.hpp>

#include "calls.hpp"
#ifdef BENCH_OPENCL
#include "opencl_device.hpp"
#else
#include "kokkos_device.hpp"
#endif

namespace bench {

namespace lm = lamina;
#ifdef BENCH_OPENCL
namespace device = on_opencl;
#else
namespace device = on_kokkos;
#endif

// The tensors come from Python, by their names. Returns true, so that it can initialise a variable.
template <const auto& Layer, class... Scalars>
bool list_layer(std::string_view name, const Scalars&... scalars) {
  listed_layers()[std::string(name)] = [=](const call_request& request) {
    device::placed_tensors placed;
    const auto tensors = lm::bundle_for<Layer>([&](auto entry) {
      using described = decltype(entry);
      if constexpr (described::is_tensor) {
        using element = typename described::type;
        const std::string text(described::text);
        return placed.view<element, described::rank>(
            find_tensor(request, text, sizeof(element), described::rank), described::is_output);
      }
    });
    auto [launch, explanation] = device::bind<Layer>(request, tensors, scalars...);
    return bound_call{launch, [placed] { placed.download(); }, explanation.text, explanation.scratch_bytes};
  };
  return true;
}

// Each under its own name.
template <const auto&... Layers>
bool list_layers() {
  return (list_layer<Layers>(Layers.name()) && ...);
}

}  // namespace bench
