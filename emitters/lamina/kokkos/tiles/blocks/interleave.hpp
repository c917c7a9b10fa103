// Interleaves the lines of a stream, a panel at a time. It only moves bytes, so one copy of it serves every
// format, and a tensor that is packed keeps its size.
#pragma once

#include <cstdint>

#include <lamina/kokkos/microkernels/group_kernels.hpp>
#include <lamina/kokkos/simd/transpose.hpp>
#include <lamina/kokkos/tiles/walk.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::blocks {

using contraction::interval;

// Where a stream's elements are within a line. Steps are in bytes.
class line_shape {
 public:
  line_shape() = default;
  line_shape(const block_stream& stream, const tensor_argument& tensor) : span_(stream.span) {
    for (const int level : {0, 1}) {
      const int axis = level == 0 ? stream.axis : stream.inner_axis;
      extents_[level] = axis == none ? 1 : tensor.extents[axis];
      steps_[level] = extents_[level] > 1 ? tensor.strides[axis] * stream.element_bytes : 0;
    }
    const bool is_dense = extents_[1] >= span_ && (span_ == 1 || steps_[1] == stream.element_bytes) &&
                          (extents_[0] == 1 || steps_[0] == span_ * stream.element_bytes);
    const int64_t spare = elements() - stream.first - stream.elements;
    dense_periods_ = !is_dense || spare < 0 ? 0 : 1 + spare / greatest(stream.advance, 1);
  }

  int64_t elements() const { return extents_[0] * span_; }
  // So many periods lie wholly in the line, with their bytes side by side.
  int64_t dense_periods() const { return dense_periods_; }

  // Subscripts are clamped, as those of the formula are.
  int64_t offset_of(int64_t element) const {
    if (span_ == 1) return least(element, extents_[0] - 1) * steps_[0];
    return least(element / span_, extents_[0] - 1) * steps_[0] +
           least(element % span_, extents_[1] - 1) * steps_[1];
  }

 private:
  int64_t span_;
  int64_t extents_[2];
  int64_t steps_[2];
  int64_t dense_periods_;
};

// The lines of a panel. Lanes past the last column repeat it.
struct panel_lines {
  address starts[panel_columns];
  int64_t spacing;  // or 0, if they are not evenly spaced

  void space_evenly(address first, int64_t step, int64_t count) {
    for (int column = 0; column < panel_columns; ++column)
      starts[column] = first + least(column, count - 1) * step;
    spacing = count >= panel_columns ? step : 0;
  }
};

class interleaver {
 public:
  interleaver(const block_stream& stream, const line_shape& shape, const panel_lines& lines)
      : stream_(stream),
        shape_(shape),
        lines_(lines),
        period_bytes_(int64_t{stream.bytes()} * panel_columns) {}

  [[gnu::noinline]] void write(interval periods, char* target) const {
    const int64_t dense = greatest(least(periods.count, shape_.dense_periods() - periods.begin), 0);
    if (dense > 0) write_dense({periods.begin, dense}, target);
    for (int64_t done = dense; done < periods.count; ++done) {
      const int64_t first = stream_.first + (periods.begin + done) * stream_.advance;
      for (int offset = 0, size = 0; offset < stream_.bytes(); offset += size) {
        size = stream_.unit_size_at(offset);
        write_scattered(first + offset / stream_.element_bytes, size,
                        target + done * period_bytes_ + int64_t{offset} * panel_columns);
      }
    }
  }

 private:
  void write_dense(interval periods, char* target) const {
    const int64_t step = int64_t{stream_.advance} * stream_.element_bytes;
    const int64_t start = int64_t{stream_.first} * stream_.element_bytes + periods.begin * step;
    for (int offset = 0, size = 0; offset < stream_.bytes(); offset += size) {
      char* const units = target + int64_t{offset} * panel_columns;
      if (lines_.spacing != 0 && least(stream_.cuts.first_from(offset + 1), stream_.bytes()) - offset >= 16) {
        size = 16;
        turn_words(start + offset, step, periods.count, units);
      } else {
        size = stream_.unit_size_at(offset);
        copy_units(size, start + offset, step, periods.count, units, size);
      }
    }
  }

  // Four units of four bytes at once.
  void turn_words(int64_t start, int64_t step, int64_t periods, char* target) const {
    const int64_t spacing = lines_.spacing, period_bytes = period_bytes_;
    for (int64_t v = 0; v < panel_vectors; ++v) {
      address source = lines_.starts[v * simd::lanes] + start;
      char* to = target + v * simd::register_bytes;
      for (int64_t left = periods; left > 0; --left, source += step, to += period_bytes) {
        simd::f32 words[4];
        simd::load_columns(pointer_to(source), spacing, words);
#pragma GCC unroll 4
        for (int64_t word = 0; word < 4; ++word) simd::write(to + word * 4 * panel_columns, words[word]);
      }
    }
  }

  template <int Size = 4>
  void copy_units(int size, int64_t start, int64_t step, int64_t periods, char* target, int64_t pitch) const {
    if constexpr (Size > 1) {
      if (size < Size) return copy_units<Size / 2>(size, start, step, periods, target, pitch);
    }
    const int64_t period_bytes = period_bytes_;
    for (int column = 0; column < panel_columns; ++column) {
      const address source = lines_.starts[column] + start;
      char* const to = target + column * pitch;
#pragma GCC unroll 4
      for (int64_t period = 0; period < periods; ++period)
        __builtin_memcpy(to + period * period_bytes, pointer_to(source + period * step), Size);
    }
  }

  // One unit, from the element `first` on.
  void write_scattered(int64_t first, int size, char* target) const {
    const int bytes = stream_.element_bytes;
    if (lines_.spacing == bytes && size == 4) {
      if (bytes == 4) return join_adjacent<std::uint32_t>(first, target);
      return bytes == 2 ? join_adjacent<std::uint16_t>(first, target)
                        : join_adjacent<std::uint8_t>(first, target);
    }
    for (int at = 0; at < size; at += bytes)
      copy_units(bytes, shape_.offset_of(first + at / bytes), 0, 1, target + at, size);
  }

  // Where the columns lie side by side, as in w(k / 2, o).
  template <class Element>
  void join_adjacent(int64_t first, char* target) const {
    simd::u32 words[panel_vectors] = {};
    for (int64_t each = 0; each < 4 / int64_t{sizeof(Element)}; ++each) {
      const auto* const line = pointer_to<const Element>(lines_.starts[0] + shape_.offset_of(first + each));
      __builtin_prefetch(pointer_to(address_of(line) + cache_line_bytes), 0, 2);
      for (int64_t v = 0; v < panel_vectors; ++v)
        words[v] |= simd::as<std::uint32_t>(simd::load(line + v * simd::lanes))
                    << (8 * sizeof(Element) * each);
    }
    __builtin_memcpy(target, words, sizeof words);
  }

  const block_stream& stream_;
  const line_shape& shape_;
  const panel_lines& lines_;
  int64_t period_bytes_;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::blocks
