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

}  // namespace lamina::testing
