#pragma once

#include <type_traits>
#include <utility>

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

template <const auto& Layer, class Runner, class Run, class... Named>
status_or<check_report> compare_with_reference(const Run& run, const Named&... named) {
  const reference::detail::standard_rounding mode;
  arguments call;
  LAMINA_TRY(gather_into<Layer, typename memory_of<std::remove_cvref_t<Runner>>::type>(call, named...));
  status_or<binding> sizes = reference::detail::bind_unpacked(Layer.code, call);
  LAMINA_TRY(sizes);
  reference::detail::interpreter points(Layer.code, call, *std::move(sizes));
  const auto expected = points.results();
  LAMINA_TRY(run(call));
  return reference::detail::compare_outputs(Layer.code, call, points, expected);
}

}  // namespace detail

// Runs a layer on host memory with `runner`, a lamina::kokkos::runner or lamina::opencl::runner, and compares
// the outputs with the reference interpreter's. They are left holding the runner's results.
template <const auto& Layer, class Runner, class... Named>
status_or<check_report> try_check(Runner&& runner, const Named&... named) {
  const auto run = [&](const detail::arguments& call) { return runner.template try_run<Layer>(call); };
  return detail::compare_with_reference<Layer, Runner>(run, named...);
}

template <const auto& Layer, class Runner, class... Named>
LAMINA_RAISES check_report check(Runner&& runner, const Named&... named) {
  const auto run = [&](const detail::arguments& call) { return runner.template run<Layer>(call), status(); };
  return detail::compare_with_reference<Layer, Runner>(run, named...).value();
}

}  // namespace lamina
