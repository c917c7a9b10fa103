#pragma once

// A layer as plain scalar code for one work-item of your own Kokkos or CUDA kernel. See docs/device.md.

#include <lamina/device/checks.hpp>
#include <lamina/lamina.hpp>

namespace lamina::device {
inline namespace LAMINA_ISA {

// Neither allocates nor throws, and checks only types. Precondition: `check` accepts such arguments.
template <const auto& Layer, class... Named>
LAMINA_ITEM_INLINE void evaluate(const Named&... named) {
  if constexpr ((detail::is_bundle<Named> || ...)) {
#if defined(__NVCC__) && !defined(__CUDACC_RELAXED_CONSTEXPR__)
    static_assert(sizeof...(Named) == 0, "nvcc opens a bundle only with --expt-relaxed-constexpr");
#endif
    detail::item::with_bundles_opened<detail::item::running<Layer>>(named...);
  } else {
    detail::item::run<Layer>(named...);
  }
}

// On the host, checks the shapes, requirements and overlap of a call to `evaluate`. It reads no element, so
// the arguments may lie in a device's memory.
template <const auto& Layer, class... Named>
status try_check(const Named&... named) {
  return detail::item::with_bundles_opened<detail::item::checking<Layer>>(named...);
}

template <const auto& Layer, class... Named>
LAMINA_RAISES void check(const Named&... named) {
  device::try_check<Layer>(named...).raise_if_failed();
}

// On the host, says what `evaluate` keeps and what it computes again. Only the arguments' types count.
template <const auto& Layer, class... Named>
explanation explain(const Named&... named) {
  return detail::item::with_bundles_opened<detail::item::explaining<Layer>>(named...);
}

}  // namespace LAMINA_ISA
}  // namespace lamina::device
