// The points along a scatter, sorted by their cells. Those of one cell stay in their order, and those that
// miss the output are left out.
#pragma once

#include <cstdint>
#include <utility>

#include <lamina/kokkos/tiles/ordered/lines.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::ordered {

class sorted_points {
 public:
  int64_t count = 0;

  [[gnu::noinline]] sorted_points(const stage& step, const call& context)
      : context_(context),
        places_(step.ordered.places),
        cells_(context.code.nodes[step.stores[0].cell].symbol),
        first_cell_(pointer_to<const std::int32_t>(context.origin_of(cells_))),
        points_(pointer_to<std::int32_t>(context.origin_of(step.ordered.sorted[0]))) {
    std::int32_t previous = 0, all_bits = 0;
    bool is_sorted = true;
    for (int64_t point = 0, all = context.sizes.points(places_.along); point < all; ++point) {
      const std::int32_t cell = cell_of(point);
      if (cell < 0) continue;
      is_sorted = is_sorted && cell >= previous;
      previous = cell;
      all_bits |= cell;
      points_[count++] = static_cast<std::int32_t>(point);
    }
    auto* spare = pointer_to<std::int32_t>(context.origin_of(step.ordered.sorted[1]));
    for (int shift = 0; !is_sorted && shift < 32 && all_bits >> shift != 0; shift += digit_bits) {
      sort_by_digit(shift, spare);
      std::swap(points_, spare);
    }
  }

  std::int32_t cell_at(int64_t place) const { return cell_of(points_[place]); }

  // How many elements further on an access is at the point in that place.
  int64_t elements_to(int access_id, int64_t place) const { return offset_of(access_id, points_[place]); }

 private:
  static constexpr int digit_bits = 8, digits = 1 << digit_bits;

  int64_t offset_of(int access_id, int64_t point) const {
    const int64_t* const strides = context_.sizes.accesses[access_id].strides;
    auto rest = static_cast<std::uint32_t>(point);
    int64_t offset = 0;
    for (int level = places_.order.size() - 1; level > 0; --level) {
      const auto extent = static_cast<std::uint32_t>(context_.sizes.extents[places_.order[level]]);
      offset += rest % extent * strides[places_.order[level]];
      rest /= extent;
    }
    return places_.order.empty() ? 0 : offset + rest * strides[places_.order[0]];
  }

  std::int32_t cell_of(int64_t point) const { return first_cell_[offset_of(cells_, point)]; }

  void sort_by_digit(int shift, std::int32_t* sorted) const {
    const auto digit_at = [&](int64_t place) { return cell_at(place) >> shift & (digits - 1); };
    std::int32_t starts[digits + 1] = {};
    for (int64_t place = 0; place < count; ++place) ++starts[digit_at(place) + 1];
    for (int digit = 1; digit < digits; ++digit) starts[digit] += starts[digit - 1];
    for (int64_t place = 0; place < count; ++place) sorted[starts[digit_at(place)]++] = points_[place];
  }

  const call& context_;
  const scatter_shape& places_;
  int cells_;
  const std::int32_t* first_cell_;
  std::int32_t* points_;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::ordered
