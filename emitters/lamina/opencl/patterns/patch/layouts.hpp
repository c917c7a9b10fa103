#pragma once

// The patches of a map whose input lies otherwise than its output.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>

#include <lamina/opencl/patterns/patch/shape.hpp>
#include <lamina/opencl/print/dialect.hpp>

namespace lamina::opencl::detail {

// The index along which a large access lies, if that is not the output's; otherwise none.
inline int crossing_index(const patch_shape& shape, int access_id) {
  const access& place = shape.code.accesses[access_id];
  const bool is_large = access_id == shape.source || includes(place.indices, shape.call.step.outer);
  if (!is_large || !has(place.indices, shape.inner)) return none;
  int along = shape.inner;
  for (const loop& each : shape.loops) {
    if (shape.call.distance(access_id, each.index) < shape.call.distance(access_id, along))
      along = each.index;
  }
  return along == shape.inner || has(computed_indices(shape.code, place), along) ? none : along;
}

// The greatest power of two up to `most` that leaves few work-items idle at the end of a line of patches.
inline int spread_over(std::int64_t patches, int most) {
  int spread = most;
  while (spread > 1 && (rounded_up(patches, spread) - patches) * 3 > patches) spread /= 2;
  return spread;
}

// Registers turn a patch well only if it is written in vectors. Otherwise a group turns it in local memory,
// unless the matrices are too small to fill that. Returns whether it does.
inline bool turn_in_local_memory(patch_shape& shape) {
  constexpr int side = constants::turned_side;
  const device& target = shape.call.target;
  const std::int64_t columns = shape.extents[shape.inner];
  const bool is_narrow = columns < side / 2;
  const bool writes_well = shape.points() >= shape.full_vector() ||
                           (!is_narrow && shape.points() * shape.bytes_of(shape.output) >= vector_bytes / 2);
  if (writes_well) return false;
  access_set turned{};
  int bytes = 0;
  int across = crossing_index(shape, shape.source);
  for (const int each : shape.inputs) {
    if (across == none) across = crossing_index(shape, each);
    if (across == none || crossing_index(shape, each) != across) continue;
    turned.insert(each);
    bytes += size_of(compute_type(element_of(shape.code, each)));
  }
  if (turned.empty() || target.max_group_size < side / 2) return false;

  const std::int64_t rows = shape.extents[across];
  const auto side_for = [](std::int64_t extent) {
    return side / 2 * spread_over(divide_up(extent, side / 2), 2);
  };
  const std::int64_t width = is_narrow ? columns : side_for(columns);
  std::int64_t height = is_narrow ? 2 * side : side_for(rows);
  const auto fits = [&] { return width * (height + 1) * bytes <= target.local_memory_bytes; };
  if (!fits()) height = side / 2;
  if (!fits() || rounded_up(columns, width) * rounded_up(rows, height) > 2 * columns * rows) return false;
  shape.reset();
  shape.resize(shape.inner, width);
  shape.resize(across, height);
  shape.variant.turned = turned;
  shape.variant.turned_index = static_cast<std::uint8_t>(across);
  shape.variant.group_size = group_size_for(
      target, static_cast<int>(is_narrow ? height : width * height / constants::turned_points));
  return true;
}

// An access that crosses the output gets a vector along its own index. The group then spreads along both, so
// that it reads and writes whole sectors of memory.
inline void turn_in_registers(patch_shape& shape, int access_id) {
  patch_variant& variant = shape.variant;
  const int along = crossing_index(shape, access_id);
  if (along == none || variant.spreads[shape.inner] > 1 || variant.sizes[along] > 1) return;
  const int most = std::min(constants::largest_patch / shape.points(), vector_bytes);
  if (shape.extents[along] <= std::min(constants::short_side, most))
    return shape.resize(along, shape.extents[along]);
  const int lanes =
      shape.vector_along(access_id, along, static_cast<int>(std::bit_floor(static_cast<unsigned>(most))));
  shape.resize(along, lanes > 1 ? lanes : std::min(constants::patch_rows, most));
  if (has(variant.whole, along)) return;

  const auto patches = [&](int index) { return divide_up(shape.extents[index], variant.sizes[index]); };
  const int bytes = variant.sizes[shape.inner] * shape.bytes_of(shape.output);
  const int to_a_line = std::min(static_cast<int>(constants::cache_line_bytes) / bytes, warp_size);
  const int wanted = bytes >= vector_bytes ? constants::vectors_along_output : to_a_line;
  const int across = spread_over(patches(shape.inner), group_size_for(shape.call.target, wanted));
  variant.spreads.set(shape.inner, across);
  variant.spreads.set(along, spread_over(patches(along), variant.group_size / across));
}

// The points after which a quotient or remainder of one index repeats its pattern; 1 for any other node.
inline std::int64_t period_of(const patch_shape& shape, int id) {
  const node& each = shape.code.nodes[id];
  if (count_of(each.indices) != 1 || each.result != type::i32) return 1;
  if (each.code != op::divide && each.code != op::remainder)
    return greatest(division_of(shape.code, id).size, 1);
  if (!shape.code.nodes[each.operands[1]].uniform) return 1;
  const bool continues = shape.code.nodes[each.operands[0]].code == op::divide;
  const std::int64_t before = continues ? period_of(shape, each.operands[0]) : 1;
  return std::clamp<std::int64_t>(shape.host.integer(each.operands[1]) * before, 1, constants::largest_patch);
}

// With i / 2 or c % 2 in a subscript, as in a pixel shuffle, a patch takes whole blocks.
inline void cover_periods(patch_shape& shape) {
  for (const int id : shape.code.host_nodes) {
    const std::int64_t period = period_of(shape, id);
    if (period == 1 || period > constants::largest_fixed_value) continue;
    const int index = *members{shape.code.nodes[id].indices};
    const std::int64_t size = std::lcm(period, shape.variant.sizes[index]);
    const bool fits = size <= shape.extents[index] &&
                      shape.points() / shape.variant.sizes[index] * size <= constants::largest_patch;
    if (fits && index != shape.inner &&
        moves_within_patches(shape.code, shape.code.accesses[shape.source], index))
      shape.resize(index, size);
  }
}

}  // namespace lamina::opencl::detail
