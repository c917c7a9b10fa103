#pragma once

// What is decided about a contraction in the pipelined form, besides its shape.
//
// Hopper's tensor copy engine brings a *box* of a tensor into local memory, and fills what lies outside the
// tensor with zeros. So a tile's lines are a box of their indices, and a step is a block of one depth index.

#include <array>
#include <cstddef>
#include <cstdint>

#include <lamina/analysis/streams.hpp>
#include <lamina/opencl/target/launch.hpp>
#include <lamina/opencl/target/stage_call.hpp>

namespace lamina::opencl::detail {

inline constexpr int most_copy_axes = 5;
inline constexpr int longest_copy_box = 256;
inline constexpr int tensor_map_bytes = 128;
// The work-items of four warps, which run one instruction together, their rows, and those of each warp.
inline constexpr int warp_group_size = 128, warp_group_rows = 64, warp_rows = 16;
// A turned tile lies in blocks of so many lines, and each is a copy of its own.
inline constexpr int turned_block_lines = 64;

enum class operand_source : std::uint8_t {
  in_place,
  // An earlier kernel writes it to scratch memory, with the depth innermost:
  prepared_factor,  // the factor's value at each of its indices
  prepared_tensor,  // the tensor that the factor reads, such as the image under a window
  decoded,          // from a block format, by the loading warps and not by the engine
};

// One axis of what the engine copies from. It is an axis of the tensor, or else stands for an index.
struct copy_axis {
  std::int8_t tensor_axis;
  // The index that moves along it, and by how many elements. None if the tensor's axis has none in the box.
  std::int8_t index;
  std::int8_t step;
  // In a prepared copy, its place among all axes but the first, from the outermost.
  std::int8_t order;
};

struct operand_copy {
  // The first is contiguous.
  std::array<copy_axis, most_copy_axes> axes;
  std::int8_t rank;
  operand_source source;
  // Whether the first axis follows the lines, and the second the depth. Otherwise the first follows the
  // depth, and the next ones the lines.
  bool turned;
  // Whether the memory that a prepared copy is made from follows the depth.
  bool made_along_depth;

  [[nodiscard]] const copy_axis& axis(int position) const { return axes[static_cast<std::size_t>(position)]; }
  [[nodiscard]] bool exists() const { return rank > 0; }
  [[nodiscard]] bool is_prepared() const { return source != operand_source::in_place && !is_decoded(); }
  [[nodiscard]] bool is_decoded() const { return source == operand_source::decoded; }
  [[nodiscard]] bool follows_tensor() const { return axes[0].tensor_axis != none; }
};

// Operands are numbered by side, and then by their position on it.
inline constexpr int most_operands = 2 * max_products;
constexpr int operand_number(int side, std::size_t position) {
  return side * max_products + static_cast<int>(position);
}

// The workspaces that follow those of the partial sums.
inline constexpr int tensor_maps_slot = max_products;
constexpr int prepared_slot(int number) { return tensor_maps_slot + 1 + number; }
static_assert(prepared_slot(most_operands - 1) < max_workspaces);

// For each stream of a block format: the bytes that one load from its tensor brings, or 0 if its line is not
// dense.
using stream_units = std::array<std::int16_t, max_streams>;

struct pipeline_layout {
  std::array<operand_copy, most_operands> copies;
  // The extent of a tile along each index of its lines.
  std::array<std::int16_t, max_indices> box;
  // The neighbouring outputs that a work-item stores at once, and the columns that its warp does.
  std::int16_t store_width;
  std::int16_t strip;
  std::array<stream_units, max_products> decoded_units;

  [[nodiscard]] const operand_copy& copy(int number) const {
    return copies[static_cast<std::size_t>(number)];
  }
  [[nodiscard]] int box_of(int index) const { return box[static_cast<std::size_t>(index)]; }

  // Or none.
  [[nodiscard]] int decoded_side() const {
    return copy(operand_number(0, 0)).is_decoded() ? 0 : (copy(operand_number(1, 0)).is_decoded() ? 1 : none);
  }

  [[nodiscard]] int prepared_operands() const {
    int count = 0;
    for (const operand_copy& each : copies) count += each.is_prepared() ? 1 : 0;
    return count;
  }
};

}  // namespace lamina::opencl::detail
