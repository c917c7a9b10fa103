#pragma once

// The part of the CPU emitter that runs on the calling thread. It includes nothing of Kokkos, whose headers
// need run-time type information. docs/kokkos.md is its manual.

#include <cstddef>
#include <span>

#include <lamina/kokkos/runtime/execute.hpp>
#include <lamina/kokkos/runtime/memory.hpp>
#include <lamina/lamina.hpp>

namespace lamina::kokkos {
inline namespace LAMINA_ISA {

// Those that hold a call's arguments are never inlined: their frames are most of a page, and must not be
// added to the caller's.

// The scratch memory that `evaluate` needs for these arguments; often 0.
template <const auto& Layer, class... Named>
[[gnu::noinline]] status_or<std::size_t> try_scratch_bytes(const Named&... named) {
  detail::arguments values;
  LAMINA_TRY(detail::cpu::gather_arguments<Layer>(values, named...));
  if constexpr (detail::names_are_right<Layer, Named...>())
    return detail::cpu::scratch_bytes(detail::cpu::compiled_of<detail::plan_of<Layer>>, values);
  return std::size_t{0};
}

template <const auto& Layer, class... Named>
LAMINA_RAISES std::size_t scratch_bytes(const Named&... named) {
  return kokkos::try_scratch_bytes<Layer>(named...).value();
}

// Runs a layer on the calling thread. It allocates nothing and calls nothing of Kokkos's runtime.
template <const auto& Layer, detail::named... Named>
[[gnu::noinline]] status try_evaluate(std::span<std::byte> scratch, const Named&... named) {
  detail::arguments values;
  LAMINA_TRY(detail::cpu::gather_arguments<Layer>(values, named...));
  if constexpr (detail::names_are_right<Layer, Named...>())
    return detail::cpu::execute(detail::cpu::compiled_of<detail::plan_of<Layer>>, values, {}, scratch);
  return {};
}

// The same, for a call whose scratch_bytes is 0.
template <const auto& Layer, detail::named... Named>
status try_evaluate(const Named&... named) {
  return kokkos::try_evaluate<Layer>(std::span<std::byte>(), named...);
}

template <const auto& Layer, detail::named... Named>
LAMINA_RAISES void evaluate(std::span<std::byte> scratch, const Named&... named) {
  kokkos::try_evaluate<Layer>(scratch, named...).raise_if_failed();
}

template <const auto& Layer, detail::named... Named>
LAMINA_RAISES void evaluate(const Named&... named) {
  kokkos::try_evaluate<Layer>(std::span<std::byte>(), named...).raise_if_failed();
}

// Copies one input, such as `"weights"_a = view`, into the layout that the layer reads fastest. Pass the
// result in the view's place. It runs on the calling thread, and does not keep the view.
template <const auto& Layer, detail::named Named>
  requires detail::is_named_argument<Named>
[[gnu::noinline]] auto try_pack(const Named& named) {
  constexpr int tensor = detail::find_symbol(Layer.code.tensors, Named::label.text);
  constexpr bool is_input = tensor != detail::none && Layer.code.tensors[tensor].use == detail::role::input;
  static_assert(is_input, "pack takes one of the layer's input tensors, like \"weights\"_a = view");
  if constexpr (is_input) {
    constexpr detail::tensor_symbol symbol = Layer.code.tensors[tensor];
    using element = detail::cpp_type<symbol.element>;
    detail::arguments values;
    const status gathered =
        detail::gather_tensor<Layer, detail::cpu::kokkos_memory, Named::label>(named.value, values);
    if (!gathered.ok()) return status_or<packed<element, symbol.rank>>(gathered);
    return detail::packed_traits<element, symbol.rank>::template make<detail::plan_of<Layer>, tensor>(
        values.tensors[tensor]);
  } else {
    return status_or<int>(0);
  }
}

template <const auto& Layer, detail::is_bundle Bundle>
status_or<int> try_pack(const Bundle& /*bundle*/) {
  static_assert(detail::is_named_argument<Bundle>,
                "pack takes one tensor, like \"weights\"_a = view, not a bundle");
  return 0;
}

template <const auto& Layer, detail::named Named>
LAMINA_RAISES [[nodiscard]] auto pack(const Named& named) {
  return kokkos::try_pack<Layer>(named).value();
}

// What this file's layers are compiled for: "AVX-512", "AVX2", "NEON" or "baseline".
constexpr const char* instruction_set() { return detail::simd::instruction_set_name; }

}  // namespace LAMINA_ISA
}  // namespace lamina::kokkos
