#pragma once

// Runs a benchmark's layers through Kokkos, on the host's own tensors.

#include <cstddef>
#include <cstring>
#include <exception>
#include <functional>
#include <string>
#include <utility>

#include <lamina/kokkos.hpp>

#include "calls.hpp"

namespace bench::on_kokkos {

// Returns the processor's name and the number of threads.
std::string open();
inline void finish() {}
inline std::string describe(const std::exception& problem) { return problem.what(); }

struct placed_tensors {
  template <class T, std::size_t Rank>
  auto view(const host_tensor& tensor, bool is_output) {
    if (is_output) std::memset(tensor.data, unwritten_byte, tensor.bytes);
    return lamina::view(static_cast<T*>(tensor.data), first<Rank>(tensor.extents),
                        first<Rank>(tensor.strides));
  }

  void download() const {}
};

template <const auto& Layer, class... Named>
std::pair<std::function<void()>, lamina::call_explanation> bind(const call_request& /*request*/,
                                                                const Named&... arguments) {
  return {[=] { lamina::kokkos::run<Layer>(arguments...); }, lamina::kokkos::explain<Layer>(arguments...)};
}

}  // namespace bench::on_kokkos
