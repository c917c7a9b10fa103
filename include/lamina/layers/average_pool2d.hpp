#pragma once

#include <lamina/layers/activations.hpp>
#include <lamina/layers/pooling.hpp>

namespace lamina::layers {

struct average_pool2d_options {
  bool channels_last = false;
  bool count_padding = true;  // as zeros; otherwise the mean is over the part of the window within x
};

template <class T, auto Activation = identity, average_pool2d_options Options = average_pool2d_options{}>
inline constexpr auto average_pool2d = [] {
  const detail::pooling<T> pool{{Options.channels_last}};
  auto inside =
      pool.down.taps_inside(pool.layout.height(pool.x)) * pool.across.taps_inside(pool.layout.width(pool.x));
  auto average = Options.count_padding ? mean(pool.down.tap, pool.across.tap, pool.pixel(0))
                                       : sum(pool.down.tap, pool.across.tap, pool.pixel(0)) / inside;
  return pool.layer("average_pool2d", Activation(average));
}();

}  // namespace lamina::layers
