#pragma once

// The reference interpreter: slow, plain, and the meaning of a layer.

#include <lamina/lamina.hpp>
#include <lamina/reference/interpreter.hpp>

namespace lamina::reference {

// Runs a layer on views of host memory.
template <const auto& Layer, class... Named>
void run(const Named&... named) {
  const detail::standard_rounding mode;
  detail::interpret(Layer.code, lamina::detail::gather<Layer, lamina::detail::host_memory>(named...));
}

}  // namespace lamina::reference
