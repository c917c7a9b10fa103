#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <lamina/lamina.hpp>

namespace lamina::layers {

// int8 weights in clDNN's layout os_is_yx_osv16_isv4, padded with zeros.
struct blocked_weights {
  std::array<std::int64_t, 4> extents;
  std::vector<std::int8_t> bytes;

  host_view<const std::int8_t, 4> view() const { return lamina::view(bytes.data(), extents); }
};

// `weights` is (output, input).
inline blocked_weights to_blocked_layout(const host_view<const std::int8_t, 2>& weights) {
  const std::int64_t count = weights.size();
  blocked_weights result{{(weights.extent(0) + 15) / 16, (weights.extent(1) + 3) / 4, 16, 4}, {}};
  result.bytes.resize(static_cast<std::size_t>(result.view().size()));
  const auto blocked = view(result.bytes.data(), result.extents);
  for (std::int64_t position = 0; position < count; ++position) {
    const std::int64_t o = position / weights.extent(1);
    const std::int64_t i = position % weights.extent(1);
    blocked(o / 16, i / 4, o % 16, i % 4) = weights(o, i);
  }
  return result;
}

}  // namespace lamina::layers
