// Fetches memory a little after each register tile, so that waiting for it overlaps with multiplying.
#pragma once

#include <cstdint>

#include <lamina/support/isa.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// Goes through equally spaced runs of bytes. A prefetch cannot fault, so they need not lie in any tensor.
class prefetcher {
 public:
  static constexpr std::int64_t line_bytes = 64;

  // Covers them in about `turns` turns.
  void aim(std::uintptr_t first, std::int64_t run_bytes, std::int64_t spacing, std::int64_t runs,
           std::int64_t turns) {
    run_ = first;
    next_ = start_of_line(first);
    run_bytes_ = run_bytes;
    spacing_ = spacing;
    runs_left_ = runs;
    lines_per_turn_ = (runs * (run_bytes / line_bytes + 1) + turns - 1) / turns;
  }

  [[gnu::noinline]] void take_turn() {
    for (std::int64_t lines = lines_per_turn_; lines > 0 && runs_left_ > 0;) {
      std::uintptr_t next = next_;
      const std::uintptr_t end = run_ + run_bytes_;
      for (; next < end && lines > 0; next += line_bytes, --lines)
        __builtin_prefetch(reinterpret_cast<const void*>(next), 0, 2);
      next_ = next;
      if (next < end) return;
      --runs_left_;
      run_ += spacing_;
      next_ = start_of_line(run_);
    }
  }

  bool is_done() const { return runs_left_ == 0; }

 private:
  static std::uintptr_t start_of_line(std::uintptr_t address) { return address - address % line_bytes; }

  std::uintptr_t run_ = 0;
  std::uintptr_t next_ = 0;
  std::int64_t run_bytes_ = 0;
  std::int64_t spacing_ = 0;
  std::int64_t runs_left_ = 0;
  std::int64_t lines_per_turn_ = 0;
};

struct lookahead {
  prefetcher left;    // the rows of the next tile
  prefetcher output;  // where the epilogue will write this strip; in a chain, the next tile's values
  // The next block of packed panels is too large for turns: the main kernel fetches it as it goes.
  std::uintptr_t panels = 0;
  std::int64_t panel_bytes_per_round = 0;

  [[gnu::always_inline]] void take_turn() {
    if (!left.is_done()) left.take_turn();
    if (!output.is_done()) output.take_turn();
  }
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
