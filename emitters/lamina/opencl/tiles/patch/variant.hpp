#pragma once

// A *patch* is a small box of a stage's outputs, which one work-item computes in registers. This is what is
// decided about patches before their source is written.

#include <array>
#include <cstddef>
#include <cstdint>

#include <lamina/opencl/tiles/sweep/layout.hpp>

namespace lamina::opencl::detail {

// A small number for each index or axis.
template <std::size_t Count>
struct small_numbers {
  std::array<std::uint8_t, Count> values{};

  [[nodiscard]] int operator[](int position) const { return values[static_cast<std::size_t>(position)]; }
  void set(int position, std::int64_t value) {
    values[static_cast<std::size_t>(position)] = static_cast<std::uint8_t>(value);
  }
};

// What the source may assume about an argument. All counts are of elements.
struct tensor_layout {
  // The strides that are short enough to be written as literals; 0 for the others.
  small_numbers<max_rank> strides;
  // A power of two that divides the tensor's address and those other strides.
  std::uint8_t alignment = 1;
  // One that divides the extent of the axis whose stride is 1.
  std::uint8_t row_multiple = 1;
  // A bit for each axis that some subscript may leave.
  std::uint8_t doubtful_axes = 0;
};

// What the source may assume about a uniform node in a subscript: it is `rest` plus a multiple of `modulus`.
struct fixed_value {
  std::int16_t node = none;
  std::int8_t rest = 0;
  std::int8_t modulus = 0;
};

struct patch_variant {
  // If there are any, a whole group takes each patch, and these loads pass through local memory.
  access_set turned{};
  // The loops over the outer indices.
  nest_shape nest;
  // The indices that a patch covers from end to end. Those of a reduction are then unrolled. It also has the
  // outer ones that stay at 0, because they have no loop.
  index_set whole = 0;
  // Those whose last patch overhangs the end.
  index_set ragged = 0;
  int group_size = 1;
  // A patch's size along each index.
  small_numbers<max_indices> sizes;
  // How many neighbouring work-items lie side by side along each index. Their product divides the group.
  small_numbers<max_indices> spreads;
  std::array<tensor_layout, max_arguments> layouts{};
  std::array<fixed_value, 16> values{};
  bool wide = false;
  // Whether every division in a subscript has a positive divisor, and a dividend that has not wrapped.
  bool plain_divisions = false;
  // The turns of a reduction's loop whose reads are in flight together.
  std::uint8_t turns_in_flight = 1;
  // The index along which the turned loads lie.
  std::uint8_t turned_index = 0;

  [[nodiscard]] const tensor_layout& layout(int tensor) const {
    return layouts[static_cast<std::size_t>(tensor)];
  }

  // The product of the sizes along `indices`.
  [[nodiscard]] int points(index_set indices) const {
    int product = 1;
    for (const int index : members{indices}) product *= sizes[index];
    return product;
  }

  // Those of `indices` along which a patch has several points.
  [[nodiscard]] index_set moving(index_set indices) const {
    index_set found = 0;
    for (const int index : members{indices}) found |= sizes[index] > 1 ? only(index) : 0;
    return found;
  }
};

}  // namespace lamina::opencl::detail
