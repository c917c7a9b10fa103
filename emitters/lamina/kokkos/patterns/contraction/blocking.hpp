// Cuts a range into blocks that differ by at most one unit, and start afresh at each multiple of a period.
#pragma once

#include <lamina/kokkos/tiles/walk.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

class blocking {
 public:
  int64_t size;  // of the first block, than which none is larger
  int64_t count;

  // A block may exceed `largest` by less than a unit.
  void cut(int64_t total, int64_t period, int64_t unit, int64_t largest) {
    periods_ = period == total ? 1 : total / period;
    period_ = period;
    unit_ = unit;
    per_period_ = count = 1;
    size = period;
    if (period > largest || periods_ > 1) cut_each_period_into(divide_up(period, largest));
  }

  bool can_shrink() const { return size > unit_; }
  void halve() { cut_each_period_into(2 * per_period_); }
  void add_block() { cut_each_period_into(per_period_ + 1); }

  // Takes the last digit, in base `count`, off a task's number, and returns the block that it names.
  interval take(int64_t& number) const {
    if (count == 1) return {0, size};
    const int64_t block = number % count, within = block % per_period_;
    number /= count;
    const int64_t begin = start_of(within);
    return {block / per_period_ * period_ + begin, least(start_of(within + 1), period_) - begin};
  }

 private:
  // The longer blocks are spread evenly, so that workers who take equally many in a row get equal work.
  int64_t start_of(int64_t block) const {
    return (block * units_ + divide_up(block * longer_, per_period_)) * unit_;
  }

  [[gnu::noinline]] void cut_each_period_into(int64_t blocks) {
    const int64_t all_units = divide_up(period_, unit_);
    per_period_ = least(blocks, all_units);
    units_ = all_units / per_period_;
    longer_ = all_units % per_period_;
    size = least(divide_up(all_units, per_period_) * unit_, period_);
    count = periods_ * per_period_;
  }

  int64_t periods_, period_, unit_, per_period_;
  int64_t units_;   // in each block
  int64_t longer_;  // how many blocks have one more
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
