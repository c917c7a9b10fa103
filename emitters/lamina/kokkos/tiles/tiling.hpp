// Cuts a loop nest into numbered tiles.
#pragma once

#include <cstdint>

#include <lamina/call/loops.hpp>
#include <lamina/kokkos/evaluator/sweep.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// The loop that is `depth` levels out from the innermost, if there is one.
inline loop from_inside(const loop_nest& nest, int depth) {
  return depth < nest.size() ? nest[nest.size() - 1 - depth] : single_step;
}

// The length of the fewest equal parts, each a multiple of `unit`, that are no longer than `most`.
[[gnu::noinline]] inline std::int64_t even_part(std::int64_t extent, std::int64_t most, std::int64_t unit) {
  if (extent <= most) return greatest(extent, 1);
  return divide_up(extent, divide_up(extent, greatest(most / unit, 1) * unit) * unit) * unit;
}

// The part of the two innermost loops that a tile covers.
struct tile {
  loop inner;
  loop next;
};

class tiling {
 public:
  tiling() = default;
  tiling(const loop_nest& nest, std::int64_t inner_length, std::int64_t next_length) {
    cut(nest, inner_length, next_length);
  }

  // Once only. A tile spans one step of every loop but the innermost two.
  [[gnu::noinline]] void cut(const loop_nest& nest, std::int64_t inner_length, std::int64_t next_length) {
    levels_ = nest.size();
    for (int depth = 0; depth < levels_; ++depth) {
      const loop whole = from_inside(nest, depth);
      const std::int64_t length = depth == 0 ? inner_length : depth == 1 ? next_length : 1;
      cuts_[depth] = {whole, length, whole.extent == length ? 1 : divide_up(whole.extent, length)};
      count_ *= cuts_[depth].parts;
    }
  }

  std::int64_t count() const { return count_; }

  // The tiles of one series differ only along the innermost loop.
  std::int64_t series_of(std::int64_t number) const { return levels_ < 2 ? 0 : number / cuts_[0].parts; }

  // The tile that comes at place `number` if each series goes diagonally across the two innermost loops.
  std::int64_t diagonally(std::int64_t number) const {
    const std::int64_t across = cuts_[0].parts, down = cuts_[1].parts;
    const std::int64_t column = number % across, line = number / across % down;
    return number + ((line + column * down / across) % down - line) * across;
  }

  // Sets the positions in `origin` of the nest's indices.
  tile locate(std::int64_t number, std::int64_t* origin) const {
    tile found{single_step, single_step};
    for (int depth = 0; depth < levels_; ++depth) {
      const level_cut& level = cuts_[depth];
      const std::int64_t rest = number < level.parts ? 0 : number / level.parts;
      const std::int64_t first = (number - rest * level.parts) * level.length;
      number = rest;
      origin[level.whole.index] = first;
      if (depth < 2)
        (depth == 0 ? found.inner : found.next) =
            loop{level.whole.index, least(level.length, level.whole.extent - first)};
    }
    return found;
  }

 private:
  struct level_cut {
    loop whole;
    std::int64_t length;
    std::int64_t parts;
  };

  int levels_ = 0;
  std::int64_t count_ = 1;
  level_cut cuts_[max_indices];
};

// Roughly how long a routine takes over the points of `indices`.
inline double cycles_for(const routine& task, const binding& sizes, index_set indices) {
  double points = 1;
  for (const int index : members{indices | task.work->nested})
    points *= static_cast<double>(sizes.extents[index]);
  return points * task.work->cost / (2 * simd::lanes);
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
