#pragma once

#include <lamina/kokkos.hpp>

#include "support/emitters.hpp"
#include "support/small_stack.hpp"

namespace lamina::testing {

// Every call has only the stack that the manual promises to be enough, unless the layer has hundreds of
// operations.
template <const auto& Layer>
void run_with_kokkos(bool threaded, const detail::arguments& call) {
  const auto run = [&] {
    const detail::arguments gathered = call;  // as `run` has in its frame
    if (threaded) {
      kokkos::runner(Kokkos::OpenMP{}).template run<Layer>(gathered);
    } else {
      kokkos::runner(Kokkos::Serial{}).template run<Layer>(gathered);
    }
  };
  Layer.code.nodes.size() < 200 ? run_on_promised_stack(run) : run();
}

template <const auto& Layer>
inline constexpr erased_layer erased{&Layer.code, &detail::plan_of<Layer>, run_with_kokkos<Layer>};

}  // namespace lamina::testing
