#pragma once

// What lets a network be written once for both emitters. A backend has:
//   buffer<T>(backend, size)            memory for results, with view(), write() and read()
//   buffer<const T>(backend, values)    constants, borrowed on the CPU and uploaded to a device
//   launch<Layer>(backend, "step", ...) runs a layer on named arguments
//   pack<Layer>(backend, "name"_a = v)  a constant operand in the layout that the emitter likes best

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include <lamina/lamina.hpp>

#include "common/kokkos_backend.hpp"
#include "common/opencl_backend.hpp"

namespace examples {

namespace lm = lamina;

template <class Backend, class T>
using buffer = typename Backend::template buffer<T>;

template <class Backend, class T, std::size_t Rank>
using view_of = decltype(std::declval<buffer<Backend, T>>().view(std::declval<std::size_t (&)[Rank]>()));

// What pack() makes of a layer's "weights".
template <class Backend, const auto& Layer, class T, std::size_t Rank>
using packed_weights = decltype(pack<Layer>(std::declval<Backend&>(),
                                            lm::arg<"weights"> = std::declval<view_of<Backend, T, Rank>>()));

template <template <class> class Network, class Interface, class... Arguments>
std::unique_ptr<Interface> make_for(backend& chosen, const Arguments&... arguments) {
  if (auto* kokkos = dynamic_cast<kokkos_backend*>(&chosen)) {
    return std::make_unique<Network<kokkos_backend>>(*kokkos, arguments...);
  }
  return std::make_unique<Network<opencl_backend>>(dynamic_cast<opencl_backend&>(chosen), arguments...);
}

}  // namespace examples
