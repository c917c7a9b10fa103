#pragma once

#include <type_traits>

#include <lamina/reference.hpp>
#include <lamina/reference/compare.hpp>

namespace lamina {
namespace detail {

// A runner may name the views that it takes; all take those of host memory.
template <class Runner>
struct memory_of : std::type_identity<host_memory> {};
template <class Runner>
  requires requires { typename Runner::memory; }
struct memory_of<Runner> : std::type_identity<typename Runner::memory> {};

}  // namespace detail

// Runs a layer on host memory with `runner`, a lamina::kokkos::runner or lamina::opencl::runner, and compares
// the outputs with the reference interpreter's. They are left holding the runner's results.
template <const auto& Layer, class Runner, class... Named>
check_report check(Runner&& runner, const Named&... named) {
  const reference::detail::standard_rounding mode;
  const detail::arguments call =
      detail::gather<Layer, typename detail::memory_of<std::remove_cvref_t<Runner>>::type>(named...);
  reference::detail::interpreter points(Layer.code, call);
  const auto expected = points.results();
  runner.template run<Layer>(call);
  return reference::detail::compare_outputs(Layer.code, call, points, expected);
}

}  // namespace lamina
