// A set of indices is walked as one flat range, in the order of a loop nest.
#pragma once

#include <cstdint>

#include <lamina/kokkos/evaluator/sweep.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

using std::int64_t;

struct interval {
  int64_t begin;
  int64_t count;
};

// A position along every index.
struct point {
  int64_t at[max_indices];
};

// Indices, outermost first.
using index_order = fixed_vector<int, max_indices>;

// The indices of `set` in the order of an access's axes, and then those that it has no axis for.
constexpr index_order order_by_axes(const program& code, index_set set, int leader) {
  index_order order{};
  for (int axis = 0; leader != none && axis < code.accesses[leader].rank; ++axis) {
    const index_set used = code.nodes[code.accesses[leader].axes[axis].value].indices & set;
    for (const int index : members{used}) order.push_back(index);
    set &= ~used;
  }
  for (const int index : members{set}) order.push_back(index);
  return order;
}

// Loops of extent 1 are left out, and with a footprint, those that are contiguous in all of it are merged.
// Returns the number of points.
[[gnu::noinline]] inline int64_t list_loops(const index_order& order, const binding& sizes,
                                            const footprint* merged, loop_nest& nest) {
  int64_t points = 1;
  nest.count = 0;
  for (const int index : order) {
    loop next{index, sizes.extents[index]};
    points *= next.extent;
    if (next.extent == 1) continue;
    if (merged != nullptr && !nest.empty() && can_merge(*merged, sizes, nest[nest.size() - 1], next)) {
      next.extent *= nest.pop_back().extent;
    }
    nest.push_back(next);
  }
  return points;
}

inline loop innermost(const loop_nest& nest) { return nest.empty() ? single_step : nest[nest.size() - 1]; }

inline int64_t stride_along(const int64_t* strides, loop along) {
  return along.index == none ? 0 : strides[along.index];
}

inline bool is_contiguous(const loop_nest& nest, const int64_t* strides) {
  return nest.empty() || (nest.size() == 1 && strides[nest[0].index] == 1);
}

inline void seek(const loop_nest& nest, int64_t position, point& target) {
  for (int level = nest.size() - 1; level > 0; --level) {
    target.at[nest[level].index] = position % nest[level].extent;
    position /= nest[level].extent;
  }
  if (!nest.empty()) target.at[nest[0].index] = position;
}

inline int64_t offset_of(const loop_nest& nest, const point& position, const int64_t* strides) {
  int64_t offset = 0;
  for (const loop& each : nest) offset += position.at[each.index] * strides[each.index];
  return offset;
}

// A range along a nest of at most one loop is a single run. Returns it, and moves `position` to its start.
inline loop only_run(const loop_nest& nest, interval range, point& position) {
  if (nest.empty()) return single_step;
  position.at[nest[0].index] = range.begin;
  return {nest[0].index, range.count};
}

// Goes through a range in runs along the innermost loop, and keeps `position` at the start of each.
class run_walker {
 public:
  [[gnu::noinline]] run_walker(const loop_nest& nest, interval range, point& position)
      : nest_(nest), position_(position), total_(range.count), run_(innermost(nest)) {
    seek(nest, range.begin, position);
    if (run_.index != none) run_.extent = least(run_.extent - position.at[run_.index], total_);
  }

  bool more() const { return done_ < total_; }
  // How much of the range lies before this run.
  int64_t done() const { return done_; }
  loop run() const { return run_; }

  [[gnu::noinline]] void next() {
    done_ += run_.extent;
    if (!more()) return;
    position_.at[run_.index] = 0;
    run_.extent = least(innermost(nest_).extent, total_ - done_);
    for (int level = nest_.size() - 2; ++position_.at[nest_[level].index] == nest_[level].extent; --level) {
      position_.at[nest_[level].index] = 0;
    }
  }

 private:
  const loop_nest& nest_;
  point& position_;
  int64_t total_;
  int64_t done_ = 0;
  loop run_;
};

// Writes the offset in bytes of each position in the range.
template <class Offset>
[[gnu::noinline]] void list_offsets(const loop_nest& nest, interval range, const int64_t* strides,
                                    int64_t element_bytes, Offset* offsets) {
  if (nest.size() <= 1) {
    const int64_t step = stride_along(strides, innermost(nest)) * element_bytes;
    for (int64_t each = 0; each < range.count; ++each)
      offsets[each] = static_cast<Offset>((range.begin + each) * step);
    return;
  }
  point position;
  for (run_walker walker(nest, range, position); walker.more(); walker.next()) {
    const int64_t step = stride_along(strides, walker.run()) * element_bytes;
    int64_t offset = offset_of(nest, position, strides) * element_bytes;
    for (int64_t left = walker.run().extent; left > 0; --left, offset += step) {
      *offsets++ = static_cast<Offset>(offset);
    }
  }
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
