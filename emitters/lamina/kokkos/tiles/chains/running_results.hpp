// What a panel's rows have gathered along the keys so far: their peaks, reductions and weighted sums.
#pragma once

#include <lamina/kokkos/tiles/chains/worker.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::chains {

class running_results {
 public:
  running_results(worker& self, const panel& rows, char* memory)
      : self_(self), made_(self.made), rows_(rows), memory_(memory) {}

  const panel& rows() const { return rows_; }
  char* reduction(int number) const { return memory_ + self_.cuts.state.reductions[number]; }
  char* sums() const { return memory_ + self_.cuts.state.sums; }
  panel_shape sum_shape() const { return {self_.cuts.values.inner_count, rows_.width}; }
  // A line of the worker's, in which a caller may gather the candidates for `raise_peaks`.
  char* spare_line() const { return line(0); }
  // After `raise_peaks`, and until that of other results.
  char* shifts() const { return line(2); }

  void start() const {
    if (made_.peak.kernels != nullptr) made_.peak.kernels->start(peaks(), rows_.width);
    for (int each = 0; each < made_.reductions.size(); ++each)
      made_.reductions[each].kernels->start(reduction(each), rows_.width);
    __builtin_memset(sums(), 0, sum_shape().count() * self_.cuts.element_bytes);
  }

  // Rescales what is weighted, where a candidate is above the peak.
  void raise_peaks(const char* candidates) const {
    char* const decay = line(1);
    if (!made_.panels->raise(peaks(), candidates, decay, shifts(), rows_.width)) return;
    const buffer arrays[] = {{decay, 1, 0, true}, {shifts(), 1, 0, true}};
    self_.evaluate(*made_.decay, rows_, {self_.cuts.keys, {0, 1}}, arrays, 2, self_.cuts.element_bytes);
    for (int each = 0; each < made_.reductions.size(); ++each) {
      if (made_.reductions[each].is_weighted) made_.panels->scale(reduction(each), decay, {1, rows_.width});
    }
    if (made_.weighted_sum.is_weighted) made_.panels->scale(sums(), decay, sum_shape());
  }

  // Takes in the results of later keys, and spoils them.
  void merge(const running_results& later) const {
    if (made_.peak.kernels != nullptr) {
      later.raise_peaks(peaks());
      raise_peaks(later.peaks());
    }
    for (int each = 0; each < made_.reductions.size(); ++each)
      made_.reductions[each].kernels->merge(reduction(each), later.reduction(each), rows_.width);
    made_.products->add(sums(), later.sums(), sum_shape().count() * self_.cuts.element_bytes);
  }

  // An output for each row may replace an input that the others read, so it comes last.
  void store() const {
    buffer arrays[max_chain_reductions + 1];
    int bytes[max_chain_reductions + 1];
    int count = 0;
    const auto add = [&](const reduction_recipe& result, char* states, int64_t feature_step) {
      if (result.kernels == nullptr) return;
      result.kernels->finish(states, rows_.width);
      arrays[count] = {states, 1, feature_step, true};
      bytes[count++] = result.kernels->result_bytes;
    };
    for (int each = 0; each < made_.reductions.size(); ++each)
      add(made_.reductions[each], reduction(each), 0);
    add(made_.peak, peaks(), 0);
    add(made_.weighted_sum, sums(), rows_.width);
    const stretch down{self_.cuts.rows, rows_.rows};
    if (made_.feature_stores != nullptr) store_features(down, arrays, bytes, count);
    if (made_.row_stores != nullptr)
      evaluate_block(self_.evaluator, *made_.row_stores, self_.origin, down, {loop_nest{}, {0, 1}}, arrays,
                     bytes, count);
  }

 private:
  char* peaks() const { return memory_ + self_.cuts.state.peak; }
  char* line(int number) const {
    return self_.memory + self_.cuts.peaks + number * self_.cuts.panel_rows * self_.cuts.element_bytes;
  }

  void store_features(const stretch& down, const buffer* arrays, const int* bytes, int count) const {
    const stretch across{self_.cuts.values.inner, {0, self_.cuts.values.inner_count}};
    if (!self_.cuts.stores_along_features)
      return evaluate_block(self_.evaluator, *made_.feature_stores, self_.origin, down, across, arrays, bytes,
                            count);
    buffer turned[max_chain_reductions + 1];
    for (int each = 0; each < count; ++each)
      turned[each] = {arrays[each].data, arrays[each].depth_stride, 1, false};
    evaluate_block(self_.evaluator, *made_.feature_stores, self_.origin, across, down, turned, bytes, count);
  }

  worker& self_;
  const recipe& made_;
  panel rows_;
  char* memory_;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::chains
