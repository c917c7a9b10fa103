// Runs a layer with lm::device::evaluate, in a kernel of one work-item on Kokkos's default execution space.
#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include <lamina/device.hpp>

#include "support/emitters.hpp"

namespace lamina::testing {

template <const auto& Layer, int Position>
using entry_of = decltype(detail::signature_entry_at<Layer, Position>());

template <const auto& Layer>
inline constexpr int tensor_count = detail::count_arguments(Layer.code);

template <const auto& Layer, int Position>
LAMINA_HOST_DEVICE auto named_from(const detail::arguments& call) {
  using entry = entry_of<Layer, Position>;
  using element = typename entry::type;
  const decltype(entry::name) name{};
  if constexpr (entry::is_tensor) {
    const detail::tensor_argument& view = call.tensors[Position];
    return name = host_view<element, entry::rank>(
               static_cast<element*>(view.data), detail::layout<entry::rank>::of(view.extents, view.strides));
  } else if constexpr (std::is_integral_v<element>) {
    return name = static_cast<element>(call.scalars[Position - tensor_count<Layer>].integer);
  } else {
    return name = static_cast<double>(call.scalars[Position - tensor_count<Layer>].real);
  }
}

template <const auto& Layer, class Positions>
struct evaluation;

template <const auto& Layer, int... Positions>
struct evaluation<Layer, std::integer_sequence<int, Positions...>> {
  detail::arguments call;

  KOKKOS_FUNCTION void operator()(int /*item*/) const {
    device::evaluate<Layer>(named_from<Layer, Positions>(call)...);
  }
};

// Calls `launch` with the same call in the default memory space, and brings the outputs back.
template <class Launch>
void in_default_memory(const detail::program& code, const detail::arguments& call, Launch launch) {
  if (Kokkos::SpaceAccessibility<Kokkos::DefaultExecutionSpace, Kokkos::HostSpace>::accessible)
    return launch(call);
  using host_bytes = Kokkos::View<char*, Kokkos::HostSpace, Kokkos::MemoryUnmanaged>;
  std::vector<std::pair<host_bytes, Kokkos::View<char*>>> copies;
  detail::arguments moved = call;
  for (int tensor = 0; tensor < detail::count_arguments(code); ++tensor) {
    const auto [first, last] =
        detail::check_view(code.name, code.tensors[tensor], call.tensors[tensor]).value();
    char* const data = static_cast<char*>(call.tensors[tensor].data);
    const std::int64_t lead = first > last ? 0 : call.tensors[tensor].address - first;
    const host_bytes source(data - lead, last - first + 1);
    const Kokkos::View<char*> copy("copy", source.size());
    Kokkos::deep_copy(copy, source);
    moved.tensors[tensor].data = copy.data() + lead;
    copies.emplace_back(source, copy);
  }
  launch(moved);
  for (int tensor = 0; tensor < std::ssize(copies); ++tensor) {
    if (code.tensors[tensor].use == detail::role::output)
      Kokkos::deep_copy(copies[tensor].first, copies[tensor].second);
  }
}

template <const auto& Layer>
void run_on_work_item(const detail::arguments& call) {
  in_default_memory(Layer.code, call, [](const detail::arguments& there) {
    Kokkos::parallel_for(
        1, evaluation<Layer, std::make_integer_sequence<int, detail::argument_count<Layer>>>{there});
    Kokkos::fence();
  });
}

// For lm::check.
struct work_item_runner {
  template <const auto& Layer>
  void run(const detail::arguments& call) const {
    run_on_work_item<Layer>(call);
  }
};

template <const auto& Layer>
constexpr erased_layer with_work_item(erased_layer layer) {
  layer.on_work_item = run_on_work_item<Layer>;
  return layer;
}

}  // namespace lamina::testing
