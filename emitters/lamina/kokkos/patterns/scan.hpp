// The scan pattern: running sums along a line.
//
// A line is cut into blocks by its length alone. A result is the sum of the earlier blocks plus the running
// sum in its own, so it has the same bits whether one worker takes the line or several do.
#pragma once

#include <cstdint>
#include <type_traits>

#include <lamina/kokkos/threads/launcher.hpp>
#include <lamina/kokkos/tiles/ordered/lines.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::ordered {

template <class T>
class scan {
 public:
  static launcher team(const stage& step, const call& context, const launcher& threads) {
    return threads.for_cycles(2 * static_cast<double>(context.sizes.points(step.outer)));
  }

  static void run(const stage& step, const call& context, const launcher& threads) {
    if (context.script != nullptr) context.script->abandon();
    const launcher workers = team(step, context, threads);
    const scan all(step, context);
    const int64_t length = context.sizes.extents[step.ordered.index];
    if (all.bundles_.count() >= workers.workers || length <= all.block_) {
      return workers.run(all.bundles_.count(), [&](int64_t number, int) { all.take_bundle(number); });
    }
    const tiling lines(all.nest_, 1, 1);
    for (int64_t number = 0; number < lines.count(); ++number) all.share_line(lines, number, workers);
  }

 private:
  // Integers wrap.
  using sum = std::conditional_t<std::is_integral_v<T>, std::uint64_t, double>;

  scan(const stage& step, const call& context)
      : step_(step),
        context_(context),
        input_(input_of(step, context)),
        length_(context.sizes.extents[step.ordered.index]),
        block_(greatest(tuning::shortest_scan_block, divide_up(length_, tuning::most_scan_blocks))),
        nest_(loops_over_lines(step, context)) {
    // Lines that lie side by side are taken together, so that each cache line is fetched once.
    const int across = from_inside(nest_, 0).index;
    const bool adjoin = across != none && strided_distance(context.sizes, input_, across) <
                                              strided_distance(context.sizes, input_, step.ordered.index);
    bundles_.cut(nest_, adjoin ? tuning::most_scanned_lines : 1, 1);
  }

  line<const T> values_at(const int64_t* origin, int along) const {
    return line_at<const T>(context_, input_, origin, along);
  }
  line<T> results_at(const int64_t* origin, int along) const {
    return line_at<T>(context_, step_.stores[0].target, origin, along);
  }

  // Returns the block's own sum.
  template <bool Writes>
  sum take_block(line<const T> values, line<T> results, int64_t first, sum earlier) const {
    sum running = 0;
    for (int64_t at = first, end = least(first + block_, length_); at < end; ++at) {
      running += static_cast<sum>(values[at]);
      if constexpr (Writes) results[at] = static_cast<T>(earlier + running);
    }
    return running;
  }

  void take_bundle(int64_t number) const {
    int64_t origin[max_indices]{};
    const loop across = bundles_.locate(number, origin).inner;
    const line<const T> values = values_at(origin, step_.ordered.index);
    const line<T> results = results_at(origin, step_.ordered.index);
    if (across.extent == 1) {
      sum earlier = 0;
      for (int64_t first = 0; first < length_; first += block_)
        earlier += take_block<true>(values, results, first, earlier);
      return;
    }
    const int64_t value_step = values_at(origin, across.index).step,
                  result_step = results_at(origin, across.index).step;
    sum earlier[tuning::most_scanned_lines] = {};
    for (int64_t first = 0; first < length_; first += block_) {
      sum running[tuning::most_scanned_lines] = {};
      for (int64_t at = first, end = least(first + block_, length_); at < end; ++at) {
        const line<const T> row{&values[at], value_step};
        const line<T> sums{&results[at], result_step};
        for (int64_t each = 0; each < across.extent; ++each) {
          running[each] += static_cast<sum>(row[each]);
          sums[each] = static_cast<T>(earlier[each] + running[each]);
        }
      }
      for (int64_t each = 0; each < across.extent; ++each) earlier[each] += running[each];
    }
  }

  void share_line(const tiling& lines, int64_t number, const launcher& workers) const {
    int64_t origin[max_indices]{};
    lines.locate(number, origin);
    const line<const T> values = values_at(origin, step_.ordered.index);
    const line<T> results = results_at(origin, step_.ordered.index);
    const int64_t blocks = divide_up(length_, block_);
    sum earlier[tuning::most_scan_blocks] = {};
    workers.run(blocks - 1, [&](int64_t block, int) {
      earlier[block + 1] = take_block<false>(values, results, block * block_, 0);
    });
    for (int64_t block = 1; block < blocks; ++block) earlier[block] += earlier[block - 1];
    workers.run(blocks, [&](int64_t block, int) {
      take_block<true>(values, results, block * block_, earlier[block]);
    });
  }

  const stage& step_;
  const call& context_;
  int input_;
  int64_t length_;
  int64_t block_;
  loop_nest nest_;
  tiling bundles_;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::ordered
