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
inline status_or<blocked_weights> try_to_blocked_layout(const host_view<const std::int8_t, 2>& weights) {
  const status_or<std::int64_t> count = weights.try_size();
  LAMINA_TRY(count);
  const auto [outputs, inputs] = layout_of(weights).extents;
  blocked_weights result{{(outputs + 15) / 16, (inputs + 3) / 4, 16, 4}, {}};
  const status_or<std::int64_t> bytes = result.view().try_size();
  LAMINA_TRY(bytes);
  result.bytes.resize(static_cast<std::size_t>(*bytes));
  const auto blocked = view(result.bytes.data(), result.extents);
  for (std::int64_t position = 0; position < *count; ++position) {
    const std::int64_t o = position / inputs;
    const std::int64_t i = position % inputs;
    blocked(o / 16, i / 4, o % 16, i % 4) = weights(o, i);
  }
  return result;
}

LAMINA_RAISES inline blocked_weights to_blocked_layout(const host_view<const std::int8_t, 2>& weights) {
  return try_to_blocked_layout(weights).value();
}

}  // namespace lamina::layers
