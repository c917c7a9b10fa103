#pragma once

// The patches of windows and stencils, whose neighbouring points read some of the same elements.

#include <algorithm>
#include <cstdint>

#include <lamina/opencl/patterns/patch/shape.hpp>

namespace lamina::opencl::detail {

// How the indices move the subscripts that are neither bare nor loaded.
class window_geometry {
 public:
  explicit window_geometry(const patch_shape& shape) : taps_(taps_of(shape.call)) {
    std::uint64_t read = 0;
    std::uint64_t read_again = 0;
    for (const int each : shape.inputs) {
      const std::uint64_t tensor = std::uint64_t{1} << shape.code.accesses[each].tensor;
      read_again |= read & tensor;
      read |= tensor;
    }
    for (const int each : shape.inputs) {
      const access& place = shape.code.accesses[each];
      const index_set loaded = gathering_indices(shape.code, place);
      for (int axis = 0; axis < place.rank; ++axis) {
        const subscript& along = place.axes[axis];
        if (along.kind == subscript_kind::bare) continue;
        const index_set indices = shape.code.nodes[along.value].indices & ~loaded;
        add(shape, along, indices);
        const bool is_stencil =
            taps_ == 0 && along.kind == subscript_kind::affine && (read_again >> place.tensor & 1) != 0;
        if (is_stencil) in_stencil_ |= indices;
      }
    }
  }

  [[nodiscard]] index_set taps() const { return taps_; }
  // The most that one step of the index moves a subscript. A computed one is taken to move by 1.
  [[nodiscard]] std::int64_t step(int index) const { return steps_[index]; }
  // Whether the outer index moves a window.
  [[nodiscard]] bool slides(int index) const { return has(in_stencil_, index) || taps_beside_[index] != 0; }

  [[nodiscard]] index_set taps_beside(int index) const { return taps_beside_[index]; }

  // Whether its neighbouring windows share elements, as far as the `unrolled` taps show.
  [[nodiscard]] bool overlaps(int index, index_set unrolled) const {
    return has(in_stencil_, index) || (has(overlapping_, index) && (taps_beside_[index] & unrolled) != 0);
  }

 private:
  void add(const patch_shape& shape, const subscript& along, index_set indices) {
    affine_form form;
    const bool is_linear =
        along.kind == subscript_kind::affine && shape.host.find_affine_form(along.value, form);
    const auto step_of = [&](int index) { return is_linear ? magnitude(form.coefficients[index]) : 1; };
    index_set taps = 0;
    std::int64_t reach = 0;
    for (const int index : members{indices}) {
      steps_[index] = greatest(steps_[index], step_of(index));
      if (!has(taps_, index) || shape.call.bound.extents[index] == 1) continue;
      taps |= only(index);
      reach += step_of(index) * (shape.call.bound.extents[index] - 1);
    }
    for (const int index : members{indices & ~taps_}) {
      taps_beside_[index] |= taps;
      if (step_of(index) <= reach) overlapping_ |= only(index);
    }
  }

  index_set taps_;
  index_set in_stencil_ = 0;
  index_set overlapping_ = 0;
  index_set taps_beside_[max_indices]{};
  std::int64_t steps_[max_indices]{};
};

// Lanes that do not slide share nothing, and only take registers. A stride widens what the others read.
inline int window_lanes(const patch_shape& shape, const window_geometry& window) {
  bool any_slides = false;
  for (const loop& each : shape.loops) any_slides = any_slides || window.slides(each.index);
  if (!any_slides || window.taps() == 0) return shape.full_vector();
  if (!window.slides(shape.inner)) return std::min(shape.full_vector(), constants::window_lanes / 2);
  // A filter that is too long to unroll is read an element at a time, which coalesces only without lanes.
  if (shape.call.bound.points(window.taps_beside(shape.inner)) > constants::most_unrolled_taps) return 1;
  return std::min(shape.full_vector(), constants::window_lanes) / (window.step(shape.inner) > 1 ? 2 : 1);
}

// Taps are unrolled, the nearest in memory first, for as long as their weights fit the registers. Points that
// do not slide each have weights of their own.
inline void unroll_taps(patch_shape& shape, const window_geometry& window) {
  patch_variant& variant = shape.variant;
  std::int64_t weights = shape.points() / (window.slides(shape.inner) ? variant.sizes[shape.inner] : 1);
  for (index_set left = window.taps(); left != 0;) {
    int tap = *members{left};
    for (const int other : members{left}) {
      if (shape.call.distance(shape.source, other) < shape.call.distance(shape.source, tap)) tap = other;
    }
    left &= ~only(tap);
    const std::int64_t extent = shape.call.bound.extents[tap];
    const bool is_near = window.step(tap) > 0 && window.step(tap) <= constants::widest_unrolled_dilation;
    if (extent > 1 && (!is_near || extent * weights > constants::most_unrolled_taps)) continue;
    weights *= extent;
    variant.sizes.set(tap, extent);
    variant.whole |= only(tap);
  }
  if (variant.moving(window.taps()) == 0) variant.turns_in_flight = constants::gathered_rows_in_flight;
}

// The outputs that read the very same window, as those of a group do.
inline void share_whole_windows(patch_shape& shape) {
  for (const loop& each : shape.loops) {
    if (!has(shape.code.accesses[shape.source].indices, each.index))
      shape.grow(each.index, constants::short_side, constants::window_patch);
  }
}

// The outermost of the indices whose windows overlap gets what the others leave.
inline void share_overlaps(patch_shape& shape, const window_geometry& window) {
  const bool is_strided = window.step(shape.inner) > 1;
  const int limit = window.slides(shape.inner) ? constants::window_patch / (is_strided ? 2 : 1)
                                               : 2 * constants::window_patch;
  int waiting = none;
  for (int level = shape.loops.size() - 2; level >= 0; --level) {
    if (!window.overlaps(shape.loops[level].index, shape.variant.whole)) continue;
    if (waiting != none) shape.grow(waiting, 2, limit);
    waiting = shape.loops[level].index;
  }
  if (waiting != none) shape.grow(waiting, limit, limit);
}

}  // namespace lamina::opencl::detail
