// Reads a block of a factor, from memory or by evaluating it.
#pragma once

#include <lamina/kokkos/tiles/products/problem.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// Whether a factor is better read along its lines than along the depth.
inline bool runs_along_lines(const factor_access& factor, const int64_t* strides) {
  const loop line = innermost(factor.lines), depth = innermost(factor.depth);
  if (depth.extent < simd::lanes && line.extent > depth.extent) return stride_along(strides, line) <= 1;
  return stride_along(strides, line) == 1 && stride_along(strides, depth) != 1;
}

// How a factor's bytes become those that the kernels take, which have one signedness on each side. A factor
// of the other has its top bit inverted, which moves it by 128, and its offset moves with it.
struct byte_conversion {
  std::uint32_t flip;
  std::uint32_t shift;  // what the flip adds to each
  bool has_offsets;

  byte_conversion(const factor_access& factor, bool to_signed)
      : flip(factor.is_signed == to_signed ? 0 : top_bits),
        shift(flip == 0 ? 0 : (to_signed ? -128U : 128U)),
        has_offsets(flip != 0 || factor.offsets != nullptr) {}
};

// One slice of a factor.
struct source {
  sweeper& evaluator;
  const factor_access& factor;
  const point& origin;
  int element_bytes;
  const char* data;  // line 0 at depth 0; null where the factor has to be evaluated
  const int64_t* strides;

  bool has_contiguous_depth() const { return data != nullptr && is_contiguous(factor.depth, strides); }

  // Offsets from `data`, in bytes. The last is repeated `spare` times.
  void list_lines(interval lines, int64_t* offsets, int spare = 0) const {
    list_offsets(factor.lines, lines, strides, element_bytes, offsets);
    for (int64_t line = lines.count; line < lines.count + spare; ++line) offsets[line] = offsets[line - 1];
  }

  // Strides count elements.
  void evaluate(interval lines, interval depth, char* target, int64_t line_stride,
                int64_t depth_stride) const {
    const stretch across{factor.lines, lines}, along{factor.depth, depth};
    const bool by_lines = runs_along_lines(factor, strides);
    const buffer values{target, by_lines ? line_stride : depth_stride, by_lines ? depth_stride : line_stride,
                        false};
    evaluate_block(evaluator, *factor.values, origin, by_lines ? across : along, by_lines ? along : across,
                   &values, &element_bytes, 1);
  }

  // Writes each line contiguously. `offsets` is their list, unless they are evaluated.
  [[gnu::noinline]] void copy_lines(interval lines, interval depth, char* target, int64_t line_bytes,
                                    const int64_t* offsets) const {
    if (data == nullptr) return evaluate(lines, depth, target, line_bytes / element_bytes, 1);
    point position;
    seek(factor.depth, depth.begin + depth.count - 1, position);
    const int64_t last_end = (offset_of(factor.depth, position, strides) + 1) * element_bytes;
    for (run_walker walker(factor.depth, depth, position); walker.more(); walker.next()) {
      const int64_t start = offset_of(factor.depth, position, strides) * element_bytes;
      const int64_t step = stride_along(strides, walker.run()) * element_bytes;
      char* to = target + walker.done() * element_bytes;
      if (step == element_bytes) {
        const int64_t size = walker.run().extent * element_bytes;
        // A short run is one whole word, if later runs lie beyond that both where it is read and written.
        constexpr int64_t word = 8;
        const bool may_overrun = size < word && start + word <= last_end &&
                                 walker.done() * element_bytes + word <= depth.count * element_bytes;
        copy_from_each(start, offsets, lines.count, to, line_bytes, may_overrun ? word : size);
        continue;
      }
      for (int64_t each = 0; each < walker.run().extent; ++each) {
        copy_from_each(start + each * step, offsets, lines.count, to + each * element_bytes, line_bytes,
                       element_bytes);
      }
    }
  }

 private:
  // Copies `size` bytes of each line as two pieces that may overlap, or one if they are the same.
  template <int Piece = 16>
  LAMINA_INLINE static void copy_short(const char* base, int64_t start, const int64_t* offsets, int64_t count,
                                       char* to, int64_t line_bytes, int64_t size) {
    if constexpr (Piece > 1) {
      if (size < Piece) return copy_short<Piece / 2>(base, start, offsets, count, to, line_bytes, size);
    }
    if (size == Piece) {
#pragma GCC unroll 4
      for (int64_t line = 0; line < count; ++line, to += line_bytes)
        __builtin_memcpy(to, base + (start + offsets[line]), Piece);
      return;
    }
    for (int64_t line = 0; Piece > 1 && line < count; ++line, to += line_bytes) {
      const char* from = base + (start + offsets[line]);
      __builtin_memcpy(to, from, Piece);
      __builtin_memcpy(to + size - Piece, from + size - Piece, Piece);
    }
  }

  [[gnu::noinline]] void copy_from_each(int64_t start, const int64_t* offsets, int64_t count, char* to,
                                        int64_t line_bytes, int64_t size) const {
    if (size <= 32) return copy_short(data, start, offsets, count, to, line_bytes, size);
    for (int64_t line = 0; line < count; ++line) {
      __builtin_memcpy(to + line * line_bytes, data + (start + offsets[line]), size);
    }
  }
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
