#pragma once

// The CPU emitter. docs/kokkos.md is its manual.

#include <type_traits>
#include <utility>

#include <lamina/evaluate.hpp>
#include <lamina/kokkos/runtime/explain.hpp>
#include <lamina/kokkos/runtime/prepared.hpp>
#include <lamina/kokkos/runtime/space.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

inline constexpr const Kokkos::DefaultHostExecutionSpace* default_instance = nullptr;

// These are never inlined: their frames are most of a page, and must not be added to the caller's.

template <const auto& Layer, class Space, class... Named>
[[gnu::noinline]] status run_on(const Space* space, const Named&... named) {
  arguments values;
  LAMINA_TRY(gather_arguments<Layer>(values, named...));
  LAMINA_TRY(check_kokkos(Layer.code.name));
  if constexpr (names_are_right<Layer, Named...>())
    return execute(compiled_of<plan_of<Layer>>, values, launcher_on(space));
  return {};
}

template <const auto& Layer, class Space, class... Named>
[[gnu::noinline]] status_or<call_explanation> explain_on(const Space* space, const Named&... named) {
  arguments values;
  LAMINA_TRY(gather_arguments<Layer>(values, named...));
  LAMINA_TRY(check_kokkos(Layer.code.name));
  if constexpr (names_are_right<Layer, Named...>())
    return cpu::explain(Layer.code, compiled_of<plan_of<Layer>>, values, launcher_on(space));
  return call_explanation{};
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu

namespace lamina::kokkos {
inline namespace LAMINA_ISA {

// Runs a layer on a host execution space, and returns when its outputs are written.
template <const auto& Layer, detail::cpu::execution_space Space, class... Named>
status try_run(const Space& space, const Named&... named) {
  return detail::cpu::run_on<Layer>(&space, named...);
}

// The same on the default host execution space.
template <const auto& Layer, class... Named>
  requires(!(detail::cpu::execution_space<Named> || ...))
status try_run(const Named&... named) {
  return detail::cpu::run_on<Layer>(detail::cpu::default_instance, named...);
}

// Makes the checks and choices of `run` once, and returns a callable that runs the layer. It writes nothing.
template <const auto& Layer, detail::cpu::execution_space Space, class... Named>
status_or<prepared<Layer, Space>> try_prepare(const Space& space, Named&&... named) {
  return detail::cpu::preparation::make<Layer>(&space, std::forward<Named>(named)...);
}

// The same on the default host execution space.
template <const auto& Layer, class... Named>
  requires(!(detail::cpu::execution_space<std::remove_cvref_t<Named>> || ...))
status_or<prepared<Layer>> try_prepare(Named&&... named) {
  return detail::cpu::preparation::make<Layer>(detail::cpu::default_instance, std::forward<Named>(named)...);
}

// How `run` would run this call, and why any of it is slow. It makes the same checks, and runs nothing.
template <const auto& Layer, detail::cpu::execution_space Space, class... Named>
status_or<call_explanation> try_explain(const Space& space, const Named&... named) {
  return detail::cpu::explain_on<Layer>(&space, named...);
}

// The same on the default host execution space.
template <const auto& Layer, class... Named>
  requires(!(detail::cpu::execution_space<Named> || ...))
status_or<call_explanation> try_explain(const Named&... named) {
  return detail::cpu::explain_on<Layer>(detail::cpu::default_instance, named...);
}

template <const auto& Layer, class... Given>
LAMINA_RAISES void run(const Given&... given) {
  kokkos::try_run<Layer>(given...).raise_if_failed();
}

template <const auto& Layer, detail::cpu::execution_space Space, class... Named>
LAMINA_RAISES [[nodiscard]] prepared<Layer, Space> prepare(const Space& space, Named&&... named) {
  return kokkos::try_prepare<Layer>(space, std::forward<Named>(named)...).value();
}

template <const auto& Layer, class... Named>
  requires(!(detail::cpu::execution_space<std::remove_cvref_t<Named>> || ...))
LAMINA_RAISES [[nodiscard]] prepared<Layer> prepare(Named&&... named) {
  return kokkos::try_prepare<Layer>(std::forward<Named>(named)...).value();
}

template <const auto& Layer, class... Given>
LAMINA_RAISES [[nodiscard]] call_explanation explain(const Given&... given) {
  return kokkos::try_explain<Layer>(given...).value();
}

// The emitter, as lamina::check takes it.
template <detail::cpu::execution_space Space = Kokkos::DefaultHostExecutionSpace>
class runner {
 public:
  using memory = detail::cpu::kokkos_memory;

  explicit runner(const Space& space = Space()) : space_(space) {}

  template <const auto& Layer>
  status try_run(const detail::arguments& values) const {
    LAMINA_TRY(detail::cpu::check_kokkos(Layer.code.name));
    return detail::cpu::execute(detail::cpu::compiled_of<detail::plan_of<Layer>>, values,
                                detail::cpu::launcher_on(&space_));
  }

  template <const auto& Layer>
  LAMINA_RAISES void run(const detail::arguments& values) const {
    try_run<Layer>(values).raise_if_failed();
  }

 private:
  Space space_;
};

}  // namespace LAMINA_ISA
}  // namespace lamina::kokkos
