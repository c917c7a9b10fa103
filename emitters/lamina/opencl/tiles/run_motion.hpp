#pragma once

#include <cstdint>

#include <lamina/opencl/target/stage_call.hpp>

namespace lamina::opencl::detail {

// How a load moves along a run: to the next element after every `divisor` values.
struct run_motion {
  // 0 if it moves in any other way.
  std::int64_t divisor = 0;
  // The computed subscript that moves it; none if the binding's stride does.
  int axis = none;
  // Whether it jumps after each word, as in a blocked layout.
  bool in_words = false;

  [[nodiscard]] int elements(int run) const { return divisor >= run ? 1 : run / static_cast<int>(divisor); }
};

inline run_motion motion_along(const program& code, const access& place, int index, int run) {
  if (place.padded()) return {};
  const blocked_motion blocks = blocked_motion_of(code, place, index);
  if (!has(computed_indices(code, place), index)) return {blocks.strided ? 1 : 0};
  if (blocks.strided || blocks.block_axis == none) return {};
  if (blocks.position_axis != none) {
    const bool is_word = blocks.size > 1 && blocks.size * size_of(code.tensors[place.tensor].element) == 4 &&
                         run % blocks.size == 0;
    return is_word ? run_motion{1, blocks.position_axis, true} : run_motion{};
  }
  const bool fits_runs = blocks.size % run == 0 || run % blocks.size == 0;
  return fits_runs ? run_motion{blocks.size, blocks.block_axis} : run_motion{};
}

}  // namespace lamina::opencl::detail
