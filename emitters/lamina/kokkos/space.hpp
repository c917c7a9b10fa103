// A launcher on a Kokkos execution space. This is the emitter's only parallel_for.
#pragma once

#include <type_traits>

#include <Kokkos_Core.hpp>

#include <lamina/kokkos/launcher.hpp>
#include <lamina/program/error.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

template <class Space>
concept execution_space = Kokkos::is_execution_space<Space>::value;

// Work on these spaces is over when its parallel_for returns. Fencing them would only allocate a label.
template <class Space>
inline constexpr bool is_synchronous = false;
#if defined(KOKKOS_ENABLE_SERIAL)
template <>
inline constexpr bool is_synchronous<Kokkos::Serial> = true;
#endif
#if defined(KOKKOS_ENABLE_OPENMP)
template <>
inline constexpr bool is_synchronous<Kokkos::OpenMP> = true;
#endif

inline void require_kokkos(const char* layer_name) {
  if (!Kokkos::is_initialized()) {
    fail(layer_name, {"Kokkos is not running: call this between Kokkos::initialize and Kokkos::finalize"});
  }
}

template <class Space>
void fork_on(const void* erased_space, int count, launcher::job work, const void* closure) {
  const Space& space = *static_cast<const Space*>(erased_space);
  Kokkos::parallel_for("lamina", Kokkos::RangePolicy<Space>(space, 0, count),
                       [=](auto worker) { work(closure, static_cast<int>(worker)); });
  if constexpr (!is_synchronous<Space>) space.fence();
}

// `space` has to outlive the result.
template <class Space>
launcher launcher_on(const Space& space, const char* layer_name) {
  static_assert(Kokkos::SpaceAccessibility<Space, Kokkos::HostSpace>::accessible,
                "this emitter runs on the host: pass a host execution space, or use lamina::opencl");
  require_kokkos(layer_name);
  // Small launches run on the calling thread, which must not overtake the space's earlier work.
  if constexpr (!is_synchronous<Space>) space.fence();
  return {static_cast<int>(lesser(space.concurrency(), max_workers)), true, &space, &fork_on<Space>};
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
