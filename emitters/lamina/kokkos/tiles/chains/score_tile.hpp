// A panel's scores for some keys, and the operations that turn them into terms and take those in.
#pragma once

#include <lamina/kokkos/tiles/chains/key_tile.hpp>
#include <lamina/kokkos/tiles/chains/running_results.hpp>
#include <lamina/kokkos/tiles/chains/tile_mask.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::chains {

class score_tile {
 public:
  score_tile(worker& self, const panel& rows, const kept_keys& kept, lookahead& ahead)
      : self_(self),
        made_(self.made),
        rows_(rows),
        keys_(kept.keys),
        mask_(kept.mask),
        shape_{kept.keys.count, rows.width},
        ahead_(ahead) {}

  // `queries` is the panel's own, as the block has loaded them.
  void multiply(key_tile* keys, const char* queries) const {
    for (int score = 0; score < made_.scores.size(); ++score) {
      const matrix left = keys[score].load(keys_);
      const char* const right = queries + self_.cuts.queries[score];
      if (left.few_rows != nullptr) {
        multiply_few_rows(self_, left, true, right, rows_, slot(score));
      } else {
        chains::multiply(self_, left, right, rows_.width, slot(score), ahead_, made_.scores[score].pairs);
      }
    }
  }

  // Evaluates one more value at each point, such as a score or a weight, in place of those that it needs.
  void map(const routine* work, const running_results& results) const {
    if (work == nullptr) return;
    buffer arrays[most_block_buffers];
    for (int each = 0; each < made_.slot_count; ++each) arrays[each] = {slot(each), 1, rows_.width, true};
    arrays[made_.slot_count] = {results.shifts(), 1, 0, true};
    self_.evaluate(*work, rows_, {self_.cuts.keys, keys_}, arrays, made_.slot_count + 1,
                   self_.cuts.element_bytes);
  }

  void raise_peaks(const running_results& results) const {
    made_.peak.kernels->start(results.spare_line(), rows_.width);
    made_.peak.kernels->take(results.spare_line(), terms_of(made_.peak), shape_, 0);
    results.raise_peaks(results.spare_line());
  }

  void reduce_rows(const running_results& results) const {
    for (int each = 0; each < made_.reductions.size(); ++each)
      made_.reductions[each].kernels->take(results.reduction(each), terms_of(made_.reductions[each]), shape_,
                                           keys_.begin);
  }

  void multiply(key_tile& values, const running_results& results) const {
    const char* const weights = terms_of(made_.weighted_sum);
    char* const sums = self_.memory + self_.cuts.tile_sums;
    const int64_t count = results.sum_shape().count();
    weigh(values.load(keys_), weights, sums);
    if (mask_ != nullptr && !made_.panels->is_finite(sums, count))
      weigh(finite_part(values, weights, results), weights, sums);
    made_.products->add(results.sums(), sums, count * self_.cuts.element_bytes);
  }

 private:
  char* slot(int number) const { return self_.memory + self_.cuts.slots + number * self_.cuts.slot_bytes; }

  const char* terms_of(const reduction_recipe& reduction) const {
    if (mask_ != nullptr) reduction.kernels->leave_out(slot(reduction.slot), mask_, shape_.count());
    return slot(reduction.slot);
  }

  void weigh(const matrix& values, const char* weights, char* sums) const {
    if (values.few_rows != nullptr) return multiply_few_rows(self_, values, false, weights, rows_, sums);
    chains::multiply(self_, values.turned(), weights, rows_.width, sums, ahead_);
  }

  // A value that is not finite must not reach the rows that are masked from it, as it would through a weight
  // of 0.
  [[gnu::cold]] matrix finite_part(key_tile& values, const char* weights,
                                   const running_results& results) const {
    const matrix copy = values.lend(keys_);
    const int64_t bytes = self_.cuts.element_bytes;
    for (int64_t key = 0; key < keys_.count; ++key) {
      made_.panels->take_out_infinite(pointer_to(address_of(copy.data) + key * copy.line_step),
                                      copy.depth_step / bytes, weights + key * rows_.width * bytes,
                                      mask_ + key * rows_.width, results.sums(), results.sum_shape());
    }
    return copy;
  }

  worker& self_;
  const recipe& made_;
  panel rows_;
  interval keys_;
  const std::int32_t* mask_;
  panel_shape shape_;
  lookahead& ahead_;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::chains
