#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include <lamina/layers/activations.hpp>
#include <lamina/layers/pooling.hpp>

namespace lamina::layers {

struct max_pool2d_options {
  bool channels_last = false;
};

template <class T, auto Activation = identity, max_pool2d_options Options = max_pool2d_options{}>
inline constexpr auto max_pool2d = [] {
  const detail::pooling<T> pool{{Options.channels_last}};
  const expr lowest = std::is_integral_v<T> ? expr(std::numeric_limits<T>::lowest()) : expr(-INFINITY);
  return pool.layer("max_pool2d", Activation(maximum(pool.down.tap, pool.across.tap, pool.pixel(lowest))));
}();

}  // namespace lamina::layers
