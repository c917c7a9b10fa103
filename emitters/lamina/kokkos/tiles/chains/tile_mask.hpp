// Finds which keys of a tile each panel of a block has. Bounds settle most tiles, and in the others the mask
// is evaluated.
#pragma once

#include <lamina/kokkos/tiles/chains/worker.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::chains {

struct kept_keys {
  interval keys;             // It may be empty.
  const std::int32_t* mask;  // a panel for those keys; null where the mask holds throughout
};

class tile_mask {
 public:
  tile_mask(worker& self, interval panels)
      : self_(self), panels_(panels), values_(self.made.step->chain.bounds.values) {
    for (int each = 0; each < values_.size(); ++each) {
      for (int64_t number = 0; !values_[each].is_along_keys && number < panels.count; ++number)
        find_bounds(each, {self.cuts.rows, self.cuts.rows_of(panels.begin + number)}, number);
    }
  }

  void move_to(interval keys) {
    keys_ = keys;
    if (self_.made.bounds == nullptr) return;
    buffer arrays[2 + 2 * max_bounded_values] = {{may_hold_, 1, 0, true}, {must_hold_, 1, 0, true}};
    for (int each = 0; each < values_.size(); ++each) {
      if (values_[each].is_along_keys) find_bounds(each, {self_.cuts.keys, keys}, 0);
      for (int end = 0; end < 2; ++end)
        arrays[2 + 2 * each + end] = {bounds_[each][end], values_[each].is_along_keys ? 0 : 1, 0, true};
    }
    self_.evaluator.sweep(*self_.made.bounds, {self_.origin.at, {none, panels_.count}}, arrays);
  }

  // `number` counts within the block.
  kept_keys keys_of(int64_t number, const panel& rows) const {
    if (self_.made.bounds == nullptr || must_hold_[number] != 0) return {keys_, nullptr};
    if (may_hold_[number] == 0) return {{keys_.begin, 0}, nullptr};
    char* const target = self_.memory + self_.cuts.mask;
    self_.fill(*self_.made.mask, rows, {self_.cuts.keys, keys_}, target, sizeof(std::int32_t));
    const auto* const mask = reinterpret_cast<const std::int32_t*>(target);
    int64_t first = 0, end = keys_.count;
    while (first < end && !any_holds(mask + first * rows.width, rows.width)) ++first;
    while (first < end && !any_holds(mask + (end - 1) * rows.width, rows.width)) --end;
    return {{keys_.begin + first, end - first}, mask + first * rows.width};
  }

 private:
  static bool any_holds(const std::int32_t* mask, int64_t width) {
    simd::mask any{};
    for (int64_t row = 0; row < width; row += simd::lanes) any |= simd::load(mask + row);
    return simd::any(any);
  }

  void find_bounds(int value, const stretch& along, int64_t place) {
    std::int32_t taken[whole_vectors(tuning::most_tile_keys)];
    const buffer target{taken, 1, 0, true};
    const int bytes = sizeof(std::int32_t);
    evaluate_block(self_.evaluator, *self_.made.bounded_values[value], self_.origin, along,
                   {loop_nest{}, {0, 1}}, &target, &bytes, 1);
    std::int32_t low = taken[0], high = low;
    for (int64_t each = 0; each < along.range.count; ++each) {
      low = taken[each] < low ? taken[each] : low;
      high = taken[each] > high ? taken[each] : high;
    }
    bounds_[value][0][place] = low;
    bounds_[value][1][place] = high;
  }

  static constexpr int64_t room = whole_vectors(tuning::most_block_panels);

  worker& self_;
  interval panels_;
  const fixed_vector<bounded_value, max_bounded_values>& values_;
  interval keys_{};
  std::int32_t bounds_[max_bounded_values][2][room] = {};
  std::int32_t may_hold_[room] = {}, must_hold_[room] = {};
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::chains
