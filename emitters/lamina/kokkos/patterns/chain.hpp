// The chain pattern: each panel of rows meets one tile of keys after another, and keeps only running results.
#pragma once

#include <cstddef>
#include <string>

#include <lamina/kokkos/tiles/chains/score_tile.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::chains {

// A block of panels, and a part of the keys.
class task {
 public:
  // The last blocks come first, since under a causal mask they take longest.
  task(worker& self, int64_t number, char* shared)
      : self_(self), cuts_(self.cuts), shared_(shared), part_(number % cuts_.part_count) {
    const int64_t block = number / cuts_.part_count;
    const int64_t first = (cuts_.block_count - 1 - block % cuts_.block_count) * cuts_.block_panels;
    panels_ = {first, least(cuts_.block_panels, cuts_.panel_count - first)};
    batch_ = block / cuts_.block_count;
    seek(cuts_.batch, batch_, self.origin);
  }

  [[gnu::noinline]] void run() {
    const recipe& made = self_.made;
    for (int score = 0; score < made.scores.size(); ++score) {
      keys_[score] = {self_, made.scores[score].keys, cuts_.key_operands[score]};
      load_queries(score);
    }
    values_ = {self_, made.values, cuts_.values};
    tile_mask mask(self_, panels_);
    const int64_t end = least((part_ + 1) * cuts_.part_keys, cuts_.key_count);
    const int64_t stretch_keys = tuning::key_tiles_per_total * cuts_.tile_keys;
    for (int64_t each = 0; cuts_.has_totals && each < panels_.count; ++each) totals(each, part_).start();
    for (int64_t first = part_ * cuts_.part_keys; first < end; first += stretch_keys) {
      for (int64_t each = 0; each < panels_.count; ++each) running(each).start();
      for (int64_t key = first; key < least(first + stretch_keys, end); key += cuts_.tile_keys)
        take_tile({key, least(cuts_.tile_keys, end - key)}, mask);
      for (int64_t each = 0; cuts_.has_totals && each < panels_.count; ++each)
        totals(each, part_).merge(running(each));
    }
    for (int64_t each = 0; cuts_.part_count == 1 && each < panels_.count; ++each)
      (cuts_.has_totals ? totals(each, 0) : running(each)).store();
  }

  // Precondition: all parts have run.
  void merge_parts() const {
    for (int64_t each = 0; each < panels_.count; ++each) {
      for (int64_t part = 1; part < cuts_.part_count; ++part) totals(each, 0).merge(totals(each, part));
      totals(each, 0).store();
    }
  }

 private:
  panel rows(int64_t number) const { return self_.panel_at(panels_.begin + number); }
  char* queries(int64_t number) const { return self_.memory + number * cuts_.query_bytes; }
  running_results running(int64_t number) const {
    return {self_, rows(number), self_.memory + cuts_.states + number * cuts_.state.bytes};
  }

  running_results totals(int64_t number, int64_t part) const {
    if (cuts_.part_count == 1)
      return {self_, rows(number), self_.memory + cuts_.totals + number * cuts_.state.bytes};
    const int64_t place = (batch_ * cuts_.panel_count + panels_.begin + number) * cuts_.part_count + part;
    return {self_, rows(number), shared_ + place * cuts_.state.bytes};
  }

  void load_queries(int score) const {
    const keyed_operand& keys = cuts_.key_operands[score];
    const routine& work = *self_.made.scores[score].queries.values;
    const stretch depth{keys.inner, {0, keys.inner_count}};
    for (int64_t each = 0; each < panels_.count; ++each) {
      char* const target = queries(each) + cuts_.queries[score];
      if (keys.is_in_lanes) {
        self_.fill_rows(work, rows(each), depth, target);
      } else {
        self_.fill(work, rows(each), depth, target, cuts_.element_bytes);
      }
    }
  }

  // The last tile is followed by the first of the next position in the batch.
  lookahead toward_tile_after(interval keys) const {
    point origin = self_.origin;
    int64_t first = keys.begin + keys.count;
    if (first == cuts_.key_count) {
      first = 0;
      seek(cuts_.batch, least(batch_ + 1, cuts_.batch_count - 1), origin);
    }
    const interval next{first, least(cuts_.tile_keys, cuts_.key_count - first)};
    const int64_t turns = panels_.count * divide_up(keys.count, self_.made.products->tile_rows);
    lookahead ahead;
    keys_[0].aim(ahead.left, origin, next, turns);
    values_.aim(ahead.output, origin, next, turns);
    return ahead;
  }

  void take_tile(interval keys, tile_mask& mask) {
    const recipe& made = self_.made;
    mask.move_to(keys);
    for (key_tile& each : keys_) each.move_to(keys);
    values_.move_to(keys);
    lookahead ahead = toward_tile_after(keys);
    for (int64_t number = 0; number < panels_.count; ++number) {
      const running_results results = running(number);
      const kept_keys kept = mask.keys_of(number, results.rows());
      if (kept.keys.count == 0) continue;
      const score_tile scores(self_, results.rows(), kept, ahead);
      scores.multiply(keys_, queries(number));
      scores.map(made.online_score, results);
      if (made.peak.kernels != nullptr) scores.raise_peaks(results);
      scores.map(made.terms, results);
      scores.reduce_rows(results);
      if (cuts_.has_product()) scores.multiply(values_, results);
    }
  }

  worker& self_;
  const geometry& cuts_;
  char* shared_;
  int64_t part_;
  int64_t batch_;
  interval panels_;
  key_tile keys_[max_scores], values_;
};

[[gnu::noinline]] inline scratch_need scratch_for(const recipe& made, const call& context, int workers) {
  const geometry cuts(made, context, workers);
  return {cuts.scratch_bytes(), cuts.workers, 0};
}

// `scratch` has the bytes that scratch_for gave for this call and these workers; or is null, if they fit the
// stack.
[[gnu::noinline]] inline void run(const recipe& made, const call& context, launcher threads,
                                  std::byte* scratch) {
  if (context.script != nullptr) context.script->abandon();
  const geometry cuts(made, context, threads.workers);
  if (scratch == nullptr) scratch = LAMINA_ON_STACK(std::byte, cuts.scratch_bytes());
  threads.workers = cuts.workers;
  for (const bool merges : {false, true}) {
    if (merges && cuts.part_count == 1) return;
    threads.share(cuts.tasks() / (merges ? cuts.part_count : 1), [&](task_queue::reader& tasks, int number) {
      std::byte* const stacked = LAMINA_ON_STACK(std::byte, cuts.is_stacked ? cuts.worker_bytes : 0);
      worker self(cuts, context,
                  cuts.is_stacked ? stacked : scratch + cuts.shared_bytes + number * cuts.worker_bytes);
      for (int64_t next = 0; tasks.next(next);) {
        task block(self, merges ? next * cuts.part_count : next, reinterpret_cast<char*>(scratch));
        merges ? block.merge_parts() : block.run();
      }
    });
  }
}

[[gnu::cold]] inline std::string method_of(const recipe& made, const call& context) {
  const geometry cuts(made, context, 1);
  return "tiles of " + std::to_string(cuts.panel_rows) + " rows by " + std::to_string(cuts.tile_keys) +
         " keys" + (cuts.part_count > 1 ? ", in " + std::to_string(cuts.part_count) + " parts" : "");
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::chains
