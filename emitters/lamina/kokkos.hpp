#pragma once

// The CPU emitter. docs/kokkos.md is its manual.

#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>

#include <lamina/kokkos/runtime/execute.hpp>
#include <lamina/kokkos/runtime/explain.hpp>
#include <lamina/kokkos/runtime/memory.hpp>
#include <lamina/kokkos/runtime/prepared.hpp>
#include <lamina/kokkos/runtime/space.hpp>
#include <lamina/lamina.hpp>

namespace lamina::kokkos {
inline namespace LAMINA_ISA {

// These are never inlined: their frames are most of a page, and must not be added to the caller's.

// Runs a layer on a host execution space, and returns when its outputs are written.
template <const auto& Layer, detail::cpu::execution_space Space, class... Named>
[[gnu::noinline]] void run(const Space& space, const Named&... named) {
  const auto values = detail::cpu::gather_arguments<Layer>(named...);
  if constexpr (detail::names_are_right<Layer, Named...>()) {
    detail::cpu::execute(detail::cpu::compiled_of<detail::plan_of<Layer>>, values,
                         detail::cpu::launcher_on(Layer.code.name, &space));
  }
}

// The same on the default host execution space.
template <const auto& Layer, class... Named>
  requires(!(detail::cpu::execution_space<Named> || ...))
[[gnu::noinline]] void run(const Named&... named) {
  const auto values = detail::cpu::gather_arguments<Layer>(named...);
  if constexpr (detail::names_are_right<Layer, Named...>()) {
    detail::cpu::execute(detail::cpu::compiled_of<detail::plan_of<Layer>>, values,
                         detail::cpu::launcher_on(Layer.code.name));
  }
}

// Makes the checks and choices of `run` once, and returns a callable that runs the layer. It writes nothing.
template <const auto& Layer, detail::cpu::execution_space Space, class... Named>
[[nodiscard]] prepared<Layer, Space> prepare(const Space& space, Named&&... named) {
  return detail::cpu::preparation::make<Layer>(&space, std::forward<Named>(named)...);
}

// The same on the default host execution space.
template <const auto& Layer, class... Named>
  requires(!(detail::cpu::execution_space<std::remove_cvref_t<Named>> || ...))
[[nodiscard]] prepared<Layer> prepare(Named&&... named) {
  return detail::cpu::preparation::make<Layer, Kokkos::DefaultHostExecutionSpace>(
      nullptr, std::forward<Named>(named)...);
}

// How `run` would run this call, and why any of it is slow. It makes the same checks, and runs nothing.
template <const auto& Layer, detail::cpu::execution_space Space, class... Named>
[[nodiscard, gnu::noinline]] call_explanation explain(const Space& space, const Named&... named) {
  const auto values = detail::cpu::gather_arguments<Layer>(named...);
  if constexpr (detail::names_are_right<Layer, Named...>()) {
    return detail::cpu::explain(Layer.code, detail::cpu::compiled_of<detail::plan_of<Layer>>, values,
                                detail::cpu::launcher_on(Layer.code.name, &space));
  } else {
    return {};
  }
}

// The same on the default host execution space.
template <const auto& Layer, class... Named>
  requires(!(detail::cpu::execution_space<Named> || ...))
[[nodiscard, gnu::noinline]] call_explanation explain(const Named&... named) {
  const auto values = detail::cpu::gather_arguments<Layer>(named...);
  if constexpr (detail::names_are_right<Layer, Named...>()) {
    return detail::cpu::explain(Layer.code, detail::cpu::compiled_of<detail::plan_of<Layer>>, values,
                                detail::cpu::launcher_on(Layer.code.name));
  } else {
    return {};
  }
}

// The scratch memory that `evaluate` needs for these arguments; often 0.
template <const auto& Layer, class... Named>
[[gnu::noinline]] std::size_t scratch_bytes(const Named&... named) {
  const auto values = detail::cpu::gather_arguments<Layer>(named...);
  if constexpr (detail::names_are_right<Layer, Named...>()) {
    return static_cast<std::size_t>(
        detail::cpu::scratch_bytes(detail::cpu::compiled_of<detail::plan_of<Layer>>, values));
  }
  return 0;
}

// Runs a layer on the calling thread. It allocates nothing and calls nothing of Kokkos's runtime.
template <const auto& Layer, detail::named... Named>
[[gnu::noinline]] void evaluate(std::span<std::byte> scratch, const Named&... named) {
  const auto values = detail::cpu::gather_arguments<Layer>(named...);
  if constexpr (detail::names_are_right<Layer, Named...>())
    detail::cpu::execute(detail::cpu::compiled_of<detail::plan_of<Layer>>, values, {}, scratch);
}

// The same, for a call whose scratch_bytes is 0.
template <const auto& Layer, detail::named... Named>
void evaluate(const Named&... named) {
  kokkos::evaluate<Layer>(std::span<std::byte>(), named...);
}

// Copies one input, such as `"weights"_a = view`, into the layout that the layer reads fastest. Pass the
// result in the view's place. It runs on the calling thread, and does not keep the view.
template <const auto& Layer, detail::named Named>
  requires detail::is_named_argument<Named>
[[nodiscard, gnu::noinline]] auto pack(const Named& named) {
  constexpr int tensor = detail::find_symbol(Layer.code.tensors, Named::label.text);
  constexpr bool is_input = tensor != detail::none && Layer.code.tensors[tensor].use == detail::role::input;
  static_assert(is_input, "pack takes one of the layer's input tensors, like \"weights\"_a = view");
  if constexpr (is_input) {
    constexpr detail::tensor_symbol symbol = Layer.code.tensors[tensor];
    detail::arguments values;
    detail::gather_tensor<Layer, detail::cpu::kokkos_memory, Named::label>(named.value, values);
    using traits = detail::packed_traits<detail::cpp_type<symbol.element>, symbol.rank>;
    return traits::template make<detail::plan_of<Layer>, tensor>(values.tensors[tensor]);
  }
}

template <const auto& Layer, detail::is_bundle Bundle>
auto pack(const Bundle& /*bundle*/) {
  static_assert(detail::is_named_argument<Bundle>,
                "pack takes one tensor, like \"weights\"_a = view, not a bundle");
}

// What this file's layers are compiled for: "AVX-512", "AVX2", "NEON" or "baseline".
constexpr const char* instruction_set() { return detail::simd::instruction_set_name; }

// The emitter, as lamina::check takes it.
template <detail::cpu::execution_space Space = Kokkos::DefaultHostExecutionSpace>
class runner {
 public:
  using memory = detail::cpu::kokkos_memory;

  explicit runner(const Space& space = Space()) : space_(space) {}

  template <const auto& Layer>
  void run(const detail::arguments& values) const {
    detail::cpu::execute(detail::cpu::compiled_of<detail::plan_of<Layer>>, values,
                         detail::cpu::launcher_on(Layer.code.name, &space_));
  }

 private:
  Space space_;
};

}  // namespace LAMINA_ISA
}  // namespace lamina::kokkos
