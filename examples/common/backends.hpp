#pragma once

// What lets a network be written once for both emitters. A backend has:
//   buffer<T>(backend, size)            memory for results, with view(), write() and read()
//   buffer<const T>(backend, values)    constants, borrowed on the CPU and uploaded to a device
//   launch<Layer>(backend, "step", ...) runs a layer on named arguments
//   pack<Layer>(backend, "name"_a = v)  a constant operand in the layout that the emitter likes best

#include <cstddef>
#include <memory>
#include <vector>

#include <lamina/lamina.hpp>

#include "common/kokkos_backend.hpp"
#include "common/opencl_backend.hpp"

namespace examples {

namespace lm = lamina;

template <class Backend, class T>
using buffer = typename Backend::template buffer<T>;

// The first `size` values of a buffer, in host memory.
template <class T>
std::vector<T> download(const auto& source, std::size_t size) {
  std::vector<T> values(size);
  source.read(values);
  return values;
}

template <template <class> class Network, class Interface, class... Arguments>
std::unique_ptr<Interface> make_for(backend& chosen, const Arguments&... arguments) {
  if (auto* kokkos = dynamic_cast<kokkos_backend*>(&chosen)) {
    return std::make_unique<Network<kokkos_backend>>(*kokkos, arguments...);
  }
  return std::make_unique<Network<opencl_backend>>(dynamic_cast<opencl_backend&>(chosen), arguments...);
}

}  // namespace examples
