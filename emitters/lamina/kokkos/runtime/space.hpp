// A launcher on a Kokkos execution space. This is the emitter's only parallel_for.
#pragma once

#include <cstdint>
#include <type_traits>

#include <Kokkos_Core.hpp>
#if defined(KOKKOS_ENABLE_OPENMP) || defined(_OPENMP)
#include <omp.h>
#endif

#include <lamina/kokkos/threads/launcher.hpp>
#include <lamina/support/error.hpp>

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

// Null stands for the default instance. From Kokkos 4 on, making one allocates, so small launches make none.
template <class Space>
Space instance_at(const void* space) {
  return space != nullptr ? *static_cast<const Space*>(space) : Space();
}

template <class Space>
void fork_on(const void* erased_space, int count, launcher::job work, const void* closure) {
  const auto space = instance_at<Space>(erased_space);
  Kokkos::parallel_for("lamina", Kokkos::RangePolicy<Space>(space, 0, count),
                       [=](auto worker) { work(closure, static_cast<int>(worker)); });
  if constexpr (!is_synchronous<Space>) space.fence();
}

// Whether this thread is running a parallel loop already. A launch from there would wait for that loop, or be
// refused. Only OpenMP can tell: Kokkos 5 has no way to ask its other spaces.
inline bool is_in_parallel_region() {
#if defined(_OPENMP)
  return omp_get_level() > 0;
#else
  return false;
#endif
}

[[gnu::always_inline]] inline status check_kokkos(const char* layer_name) {
  if (Kokkos::is_initialized()) return {};
  return failure(layer_name,
                 {"Kokkos is not running: call this between Kokkos::initialize and Kokkos::finalize"});
}

// `space` is null for the default instance, and has to outlive the result. Precondition: Kokkos is running.
template <class Space>
launcher launcher_on(const Space* space) {
  static_assert(Kokkos::SpaceAccessibility<Space, Kokkos::HostSpace>::accessible,
                "this emitter runs on the host: pass a host execution space, or use lamina::opencl");
  if (is_in_parallel_region()) return {.may_allocate = true};
  std::int64_t workers = 1;
  if constexpr (!is_synchronous<Space>) {
    const auto instance = instance_at<Space>(space);
    instance.fence();  // Small launches run on the calling thread, and must not overtake earlier work.
    workers = instance.concurrency();
  }
#if defined(KOKKOS_ENABLE_OPENMP)
  // Kokkos sets this to the size of its pool. Its own concurrency() makes an instance in version 4.
  if constexpr (std::is_same_v<Space, Kokkos::OpenMP>) workers = omp_get_max_threads();
#endif
  return {static_cast<int>(least(workers, max_workers)), true, space, &fork_on<Space>};
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
