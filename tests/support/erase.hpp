#pragma once

#include <lamina/kokkos.hpp>

#include "support/emitters.hpp"

namespace lamina::testing {

template <const auto& Layer>
void run_with_kokkos(bool threaded, const detail::arguments& call) {
  if (threaded) {
    kokkos::runner(Kokkos::OpenMP{}).template run<Layer>(call);
  } else {
    kokkos::runner(Kokkos::Serial{}).template run<Layer>(call);
  }
}

template <const auto& Layer>
inline constexpr erased_layer erased{&Layer.code, &detail::plan_of<Layer>, run_with_kokkos<Layer>};

}  // namespace lamina::testing
