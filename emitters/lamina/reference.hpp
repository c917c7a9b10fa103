#pragma once

// The reference interpreter: slow, plain, and the meaning of a layer.

#include <lamina/lamina.hpp>
#include <lamina/reference/interpreter.hpp>

namespace lamina::reference {

// Runs a layer on views of host memory.
template <const auto& Layer, class... Named>
status try_run(const Named&... named) {
  const detail::standard_rounding mode;
  lamina::detail::arguments call;
  LAMINA_TRY(lamina::detail::gather_into<Layer, lamina::detail::host_memory>(call, named...));
  return detail::interpret(Layer.code, call);
}

template <const auto& Layer, class... Named>
LAMINA_RAISES void run(const Named&... named) {
  reference::try_run<Layer>(named...).raise_if_failed();
}

}  // namespace lamina::reference
