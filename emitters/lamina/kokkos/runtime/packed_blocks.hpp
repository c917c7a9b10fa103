// Packs a tensor in a block format by interleaving it, which can be undone.
#pragma once

#include <cstdint>

#include <lamina/kokkos/tiles/blocks/geometry.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::blocks {

// How a layer reads a tensor as a stream.
struct interleaving {
  block_stream stream{};
  int column_axis = none;
  int rank = 0;

  // Whether the stream has every element of the tensor.
  bool takes_all_of(const tensor_argument& view) const {
    return !is_empty(view, rank) &&
           (stream.inner_axis == none || view.extents[stream.inner_axis] == stream.span);
  }

  int64_t slices_of(const tensor_argument& view) const {
    int64_t count = 1;
    for (int axis = 0; axis < rank; ++axis)
      count *= stream.follows(axis) || axis == column_axis ? 1 : view.extents[axis];
    return count;
  }

  // Calls `visit(lines, offset)` for each panel, with its place in the interleaved tensor.
  template <class Visit>
  void for_each_panel(const tensor_argument& view, const Visit& visit) const {
    const interleaved_tensor sizes(stream, column_axis, view);
    const int64_t columns = view.extents[column_axis],
                  step = columns > 1 ? view.strides[column_axis] * stream.element_bytes : 0;
    int64_t offset = 0;
    for (int64_t slice = 0; slice < slices_of(view); ++slice) {
      address first = address_of(view.data);
      for (int64_t axis = rank - 1, rest = slice; axis >= 0; --axis) {
        if (stream.follows(static_cast<int>(axis)) || axis == column_axis) continue;
        first += rest % view.extents[axis] * view.strides[axis] * stream.element_bytes;
        rest /= view.extents[axis];
      }
      for (int64_t column = 0; column < columns; column += panel_columns, offset += sizes.panel_bytes) {
        panel_lines lines;
        lines.space_evenly(first + column * step, step, columns - column);
        visit(lines, offset);
      }
    }
  }

  void interleave(const tensor_argument& view, char* target) const {
    const line_shape shape(stream, view);
    const int64_t periods = interleaved_tensor(stream, column_axis, view).periods;
    for_each_panel(view, [&](const panel_lines& lines, int64_t offset) {
      interleaver(stream, shape, lines).write({0, periods}, target + offset);
    });
  }

  // Writes the elements of `view`.
  [[gnu::cold]] void restore(const char* interleaved, const tensor_argument& view) const {
    const line_shape shape(stream, view);
    for_each_panel(view, [&](const panel_lines& lines, int64_t offset) {
      for (int64_t element = 0; element < shape.elements(); ++element) {
        const auto byte = static_cast<int>(element % stream.advance * stream.element_bytes);
        const stream_unit unit = stream.unit_with(byte);
        const char* const units =
            interleaved + offset + (element / stream.advance * stream.bytes() + unit.offset) * panel_columns;
        for (int64_t column = 0; column < panel_columns; ++column) {
          simd::copy_in_two_pieces<4>(pointer_to(lines.starts[column] + shape.offset_of(element)),
                                      units + column * unit.size + (byte - unit.offset),
                                      stream.element_bytes);
        }
      }
    });
  }
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::blocks
