// Copies the part of a padded tensor that a task reads, border included. The kernels can then read every
// patch of a convolution in place, with no test and no copy for each patch.
#pragma once

#include <lamina/kokkos/tiles/products/problem.hpp>
#include <lamina/support/stack.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// The least and greatest position along each index.
struct index_box {
  point first;
  point last;

  void cover(const loop_nest& nest, interval range) {
    seek(nest, range.begin, first);
    seek(nest, range.begin + range.count - 1, last);
    bool wraps = false;
    for (const loop& each : nest) {
      if (wraps) {
        first.at[each.index] = 0;
        last.at[each.index] = each.extent - 1;
      }
      wraps = wraps || first.at[each.index] != last.at[each.index];
    }
  }
};

// The subscripts that a window takes while its indices stay in a box.
class window_region {
 public:
  // Sizes are capped here, which is beyond any buffer and keeps their products from overflowing.
  static constexpr int64_t too_large = int64_t{1} << 30;

  [[gnu::noinline]] explicit window_region(const factor_block& block) : source_(*block.factor.padded) {
    const auto& [whole, factor, origin, lines, depth] = block;
    index_box box{origin, origin};
    box.cover(factor.lines, lines);
    box.cover(factor.depth, depth);
    box.cover(whole.fold, {0, whole.fold_size});
    for (int axis = source_.rank - 1; axis >= 0; --axis) {
      int64_t low = source_.axes[axis].subscript.constant, high = low;
      for (const int index : members{source_.indices}) {
        const int64_t coefficient = source_.axes[axis].subscript.coefficients[index];
        low += coefficient * (coefficient < 0 ? box.last : box.first).at[index];
        high += coefficient * (coefficient < 0 ? box.first : box.last).at[index];
      }
      spans_[axis] = {low, high - low + 1};
      strides_[axis] = size_;
      size_ = least(size_ * least(spans_[axis].count, too_large), too_large);
    }
  }

  int64_t size() const { return size_; }

  // Fills `copy`. Returns the offset in it, in elements, of position 0, and gives the strides by index.
  [[gnu::noinline]] int64_t copy_to(char* copy, int element_bytes, int64_t* index_strides) const {
    simd::bytes fill;
    for (int at = 0; at < simd::register_bytes; ++at) fill[at] = source_.fill[at & (element_bytes - 1)];
    filler ahead{copy, fill};
    copy_inside(0, source_.tensor, copy, element_bytes, ahead, 0);
    ahead.fill_up_to(copy + size_ * element_bytes);

    int64_t offset = 0;
    for (int index = 0; index < max_indices; ++index) index_strides[index] = 0;
    for (int axis = 0; axis < source_.rank; ++axis) {
      offset += (source_.axes[axis].subscript.constant - spans_[axis].begin) * strides_[axis];
      for (const int index : members{source_.indices}) {
        index_strides[index] += source_.axes[axis].subscript.coefficients[index] * strides_[axis];
      }
    }
    return offset;
  }

 private:
  // Writes the fill just before the elements that replace it, while those lines are in the first cache.
  struct filler {
    char* next;
    simd::bytes fill;

    void fill_up_to(const char* end) {
      char* at = next;
      for (; at < end; at += simd::register_bytes) simd::write(at, simd::native_fence(fill));
      next = at;
    }
  };

  // `outer_step` leads to what will be read after this axis.
  [[gnu::noinline]] void copy_inside(int axis, address from, char* to, int element_bytes, filler& ahead,
                                     int64_t outer_step) const {
    const interval inside = inside_of(axis);
    const int64_t from_step = source_.axes[axis].stride * element_bytes,
                  to_step = strides_[axis] * element_bytes;
    from += inside.begin * from_step;
    to += (inside.begin - spans_[axis].begin) * to_step;
    const int last = source_.rank - 1;
    if (axis == last) {
      ahead.fill_up_to(to + inside.count * to_step);
      if (from_step == element_bytes) return copy_row(from, to, inside.count * element_bytes, 0);
      for (int64_t step = 0; step < inside.count; ++step)
        simd::copy_in_two_pieces<8>(to + step * to_step, pointer_to(from + step * from_step), element_bytes);
      return;
    }
    if (axis + 1 == last && source_.axes[last].stride == 1) {
      ahead.fill_up_to(to + inside.count * to_step);
      const interval row = inside_of(last);
      from += row.begin * element_bytes;
      to += (row.begin - spans_[last].begin) * element_bytes;
      for (int64_t step = 0; step < inside.count; ++step)
        copy_row(from + step * from_step, to + step * to_step, row.count * element_bytes, outer_step);
      return;
    }
    for (int64_t step = 0; step < inside.count; ++step)
      copy_inside(axis + 1, from + step * from_step, to + step * to_step, element_bytes, ahead, from_step);
  }

  // The subscripts along an axis that the tensor has. If there are none, it begins within the span.
  interval inside_of(int axis) const {
    const int64_t begin = greatest(spans_[axis].begin, 0);
    const int64_t end = least(spans_[axis].begin + spans_[axis].count, source_.axes[axis].extent);
    return begin < end ? interval{begin, end - begin} : interval{spans_[axis].begin, 0};
  }

  // The rows of a plane are too few for the hardware to find the next plane's in time.
  LAMINA_INLINE static void copy_row(address from, char* to, int64_t size, int64_t to_next_plane) {
    if (size < simd::register_bytes)
      return simd::copy_in_two_pieces(to, pointer_to(from), static_cast<int>(size));
    const int64_t last = size - simd::register_bytes;
    for (int64_t at = 0; at < last; at += simd::register_bytes) {
      __builtin_prefetch(pointer_to(from + to_next_plane + at));
      simd::write(to + at, simd::native_fence(simd::read<simd::bytes>(pointer_to(from + at))));
    }
    simd::write(to + last, simd::read<simd::bytes>(pointer_to(from + last)));
  }

  const window& source_;
  interval spans_[max_rank];
  int64_t strides_[max_rank];
  int64_t size_ = 1;
};

inline void copy_window(const factor_block& block, int element_bytes, char* target, int64_t room,
                        location& found) {
  const window_region region(block);
  if (region.size() > room) return;
  found.offset = region.copy_to(target, element_bytes, found.window_strides);
  found.data = target;
  found.strides = found.window_strides;
}

// Precondition: binding has checked the access, whose fill is uniform.
[[gnu::noinline]] inline void describe_window(const call& context, int access_id, window& described) {
  const access& read = context.code.accesses[access_id];
  const tensor_argument& tensor = context.values.tensors[read.tensor];
  host_values host(context.code, context.values, context.sizes,
                   LAMINA_ON_STACK(host_values::entry, context.code.nodes.size()));
  host.evaluate_uniform_nodes();
  described.tensor = context.tensor_origin(access_id);
  described.size_of = [](const factor_block& block) { return window_region(block).size(); };
  described.copy = &copy_window;
  described.indices = read.indices;
  described.rank = read.rank;
  for (int axis = 0; axis < read.rank; ++axis) {
    window::axis& along = described.axes[axis];
    along.extent = tensor.extents[axis];
    along.stride = along.extent > 1 ? tensor.strides[axis] : 0;
    host.find_affine_form(read.axes[axis].value, along.subscript);
    for (const int index : members{read.indices}) {
      if (context.sizes.extents[index] <= 1) along.subscript.coefficients[index] = 0;
    }
  }
  const number fill = host.value(read.fill);
  switch (context.code.tensors[read.tensor].element) {
    case type::f32: return simd::write(described.fill, static_cast<float>(fill.real));
    case type::bf16: return simd::write(described.fill, bfloat16(static_cast<float>(fill.real)));
    case type::f64: return simd::write(described.fill, fill.real);
    case type::i64: return simd::write(described.fill, fill.integer);
    case type::i32:
    case type::u32: return simd::write(described.fill, static_cast<std::uint32_t>(fill.integer));
    default: return simd::write(described.fill, static_cast<std::uint8_t>(fill.integer));
  }
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
