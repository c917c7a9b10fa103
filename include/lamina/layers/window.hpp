#pragma once

#include <lamina/lamina.hpp>

namespace lamina::layers::detail {

// One spatial axis of a sliding window.
struct window_axis {
  expr out;  // the index of the window
  expr tap;  // the index within it
  expr stride;
  expr padding;
  expr dilation;

  constexpr expr input() const { return stride * out + dilation * tap - padding; }

  constexpr expr is_sound() const { return stride > 0 && dilation > 0 && padding >= 0 && extent(tap) > 0; }

  // Whether `out` counts the windows that fit an input of this extent.
  constexpr expr covers(const expr& input_extent) const {
    return extent(out) ==
           max((input_extent + 2 * padding - dilation * (extent(tap) - 1) - 1) / stride + 1, 0);
  }
};

}  // namespace lamina::layers::detail
