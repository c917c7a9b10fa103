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

  // How many taps of an undilated window fall within an input of this extent.
  constexpr expr taps_inside(const expr& input_extent) const {
    const expr start = stride * out - padding;
    return max(min(start + extent(tap), input_extent) - max(start, 0), 0);
  }
};

// Where a batch of images, or of filters, has its channels.
struct image_layout {
  bool channels_last;

  constexpr expr at(const auto& images, const expr& image, const expr& channel, const expr& row,
                    const expr& column) const {
    return channels_last ? images(image, row, column, channel) : images(image, channel, row, column);
  }

  constexpr expr channels(const auto& images) const { return extent(images, channels_last ? 3 : 1); }
  constexpr expr height(const auto& images) const { return extent(images, channels_last ? 1 : 2); }
  constexpr expr width(const auto& images) const { return extent(images, channels_last ? 2 : 3); }

  constexpr auto require_height(const window_axis& down, const expr& input_height) const {
    return require(down.covers(input_height),
                   channels_last ? "the height of y (axis 1) is not the number of windows down x"
                                 : "the height of y (axis 2) is not the number of windows down x");
  }

  constexpr auto require_width(const window_axis& across, const expr& input_width) const {
    return require(across.covers(input_width),
                   channels_last ? "the width of y (axis 2) is not the number of windows across x"
                                 : "the width of y (axis 3) is not the number of windows across x");
  }
};

}  // namespace lamina::layers::detail
