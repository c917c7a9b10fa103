#pragma once

#include <cstdint>
#include <memory>

#include <lamina/ir/program.hpp>

namespace lamina::detail {

inline constexpr std::int64_t scratch_alignment = 256;

// The element is at offset + sum of position[index] * strides[index], plus the computed subscripts' part,
// counted from the tensor's element at subscripts 0 (so without tensor_argument::offset).
struct bound_access {
  std::int64_t offset;
  std::int64_t strides[max_indices];  // 0 for an index of the program that it does not use
  std::uint32_t inside;               // bit a: subscript a is proved to stay within its axis
  std::int64_t scratch_offset;        // unless it is an argument, in bytes; a multiple of scratch_alignment
};

// A program's sizes for one call, all checked: products of extents and addresses fit 63 bits.
// An access that depends on an index of extent 0 is not checked, and must not be evaluated.
struct binding {
  std::int64_t extents[max_indices];
  bound_access* accesses;                 // one for each of the program's
  std::unique_ptr<bound_access[]> owned;  // unless the caller had room for them
  std::int64_t scratch_bytes;

  [[gnu::always_inline]] constexpr std::int64_t points(index_set indices) const {
    std::int64_t total = 1;
    for (const int index : members{indices}) total *= extents[index];
    return total;
  }
};

}  // namespace lamina::detail
