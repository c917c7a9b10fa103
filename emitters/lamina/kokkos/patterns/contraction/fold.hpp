// The running values of a reduction around a task's sums, such as the maximum of a pooling or the sum over
// groups with scales of their own.
#pragma once

#include <lamina/kokkos/patterns/contraction/task.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// Precondition: the task's problem has a fold.
class running_fold {
 public:
  explicit running_fold(const task& block) : block_(block), rule_(block.whole.folded) {}

  void start() const {
    rule_.start(values(), count());
    if (has_totals()) rule_.start(totals(), count());
  }

  // Where a strip's terms go if they are more than its sums. They are contiguous as the output is.
  buffer terms() const { return as_terms(block_.room(block_.order.scratch.terms)); }

  void include_terms(interval strip) const {
    const int64_t lines = block_.order.form.transposes() ? block_.columns.count : strip.count;
    rule_.include(values_of(strip), terms().data, lines * terms().depth_stride);
  }

  void include_sums(interval strip) const {
    rule_.include(values_of(strip), block_.sums_of(0, strip).base, strip.count * block_.order.cuts.pitch);
  }

  // A long float sum goes to its totals a block of terms at a time.
  void end_step(int64_t step) const {
    if (!has_totals()) return;
    if ((step + 1) % tuning::terms_in_a_block == 0) rule_.carry(totals(), values(), count());
    if (step + 1 == block_.whole.fold_size) rule_.include(values(), totals(), count());
  }

  // After the last step.
  value_tile results_at(interval strip) const {
    value_tile results = block_.tile_at(strip);
    results.add(rule_.term != nullptr ? as_terms(values_of(strip)) : block_.as_sums(values_of(strip)),
                rule_.element_bytes);
    return results;
  }

 private:
  bool has_totals() const { return block_.order.scratch.fold_total_bytes != 0; }
  int64_t count() const { return block_.order.cuts.folded_count(block_.rows.count); }
  char* values() const { return block_.room(block_.order.scratch.folded); }
  char* totals() const { return block_.room(block_.order.scratch.fold_totals); }

  char* values_of(interval strip) const {
    return values() + (strip.begin - block_.rows.begin) * block_.order.cuts.pitch * rule_.element_bytes;
  }

  buffer as_terms(const char* data) const {
    const task_cuts& cuts = block_.order.cuts;
    return {data, 1, block_.order.form.transposes() ? cuts.strip_rows : cuts.pitch, true};
  }

  const task& block_;
  const folding& rule_;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
