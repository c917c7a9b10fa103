#pragma once

#include "conformance/fixture.hpp"

namespace lamina::testing {

struct window {
  i64 size;
  i64 stride = 1;
  i64 padding = 0;
  i64 dilation = 1;

  i64 outputs(i64 inputs) const { return (inputs + 2 * padding - dilation * (size - 1) - 1) / stride + 1; }
  i64 input(i64 output, i64 tap) const { return stride * output + dilation * tap - padding; }
};

inline double pixel_or(const array& x, const point& at, double outside) {
  return at[2] < 0 || at[2] >= x.extents()[2] || at[3] < 0 || at[3] >= x.extents()[3] ? outside : x[at];
}

// Random values of extents (n, c, i, j), with the channels innermost in memory.
template <class T = float>
array channels_last(const shape& extents) {
  const i64 channels = extents[1], width = extents[3];
  return random<T>({extents[0], extents[2], width, channels})
      .viewed(extents, {extents[2] * width * channels, 1, width * channels, channels});
}

}  // namespace lamina::testing
