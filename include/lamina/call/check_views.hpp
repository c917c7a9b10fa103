#pragma once

#include <cstdint>

#include <lamina/call/overlap.hpp>
#include <lamina/ir/arguments.hpp>
#include <lamina/support/error.hpp>

namespace lamina::detail {
inline namespace LAMINA_ISA {

// The addresses of the first and last byte that the view spans; low > high if it has none.
inline status_or<range> check_view(const char* layer, const tensor_symbol& tensor,
                                   const tensor_argument& view) {
  std::int64_t count = 1;
  range span{0, 0};
  bool has_bytes = view.packed == nullptr;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    const std::int64_t extent = view.extents[axis];
    if (extent < 0)
      return failure(layer, {tensor.name, " has the negative extent ", extent, " on axis ", axis});
    has_bytes = has_bytes && extent > 0;
    if (extent <= 1) continue;
    std::int64_t reach = extent - 1;
    const bool fits =
        multiply_within_limit(count, extent) && multiply_within_limit(reach, view.strides[axis]);
    if (fits) span = {span.low + least(reach, 0), span.high + greatest(reach, 0)};
    if (!fits || span.high - span.low > max_count) {
      return failure(layer, {tensor.name, " is too large: its extents or strides overflow on axis ", axis});
    }
  }
  if (!has_bytes) return range{1, 0};
  const int size = size_of(tensor.element);
  if (view.data == nullptr) return failure(layer, {tensor.name, " is not empty, but has no memory"});
  if ((view.address & (size - 1)) != 0)
    return failure(layer, {tensor.name, " is not aligned to its ", size, "-byte elements"});
  return range{view.address + span.low * size, view.address + span.high * size + size - 1};
}

// Checks the views by themselves and against each other, whatever the layer computes.
inline status check_views(const program& code, const arguments& call) {
  range bytes[max_arguments];
  std::uint32_t occupied = 0;
  for (int tensor = 0, count = count_arguments(code); tensor < count; ++tensor) {
    status_or<range> spanned = check_view(code.name, code.tensors[tensor], call.tensors[tensor]);
    if (!spanned.ok()) return spanned;
    bytes[tensor] = *spanned;
    if (bytes[tensor].low <= bytes[tensor].high) occupied |= only(tensor);
  }
  for (const int written : members{occupied}) {
    const tensor_symbol& output = code.tensors[written];
    if (output.use != role::output) continue;
    const tensor_argument& view = call.tensors[written];
    if (overlaps_itself(view, output.rank))
      return failure(code.name, {"output ", output.name, " has elements that share memory"});
    for (const int read : members{occupied & ~only(written)}) {
      const bool apart = bytes[read].high < bytes[written].low || bytes[written].high < bytes[read].low;
      if (apart || view.allocation != call.tensors[read].allocation) continue;
      const tensor_symbol& other = code.tensors[read];
      const bool reusable = has(output.may_reuse, read) && size_of(other.element) == size_of(output.element);
      if (reusable && same_view(view, call.tensors[read], output.rank)) continue;
      if (!share_memory(view, output, call.tensors[read], other)) continue;
      return failure(code.name, {"output ", output.name, " overlaps ", other.name,
                                 reusable ? "; to work in place they must be exactly the same view"
                                          : ", and this layer cannot write one in place of the other"});
    }
  }
  return {};
}

}  // namespace LAMINA_ISA
}  // namespace lamina::detail
