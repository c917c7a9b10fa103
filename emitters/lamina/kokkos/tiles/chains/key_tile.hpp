// A tile of keys or of values, and its products with panels.
#pragma once

#include <type_traits>

#include <lamina/kokkos/tiles/chains/worker.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::chains {

// The left operand of a product. Steps are in bytes.
struct matrix {
  const char* data;
  int64_t lines, line_step;
  int64_t depth, depth_step;
  const few_rows_kernels* few_rows = nullptr;  // for keys or values that take the lanes

  matrix turned() const { return {data, depth, depth_step, lines, line_step}; }
};

// It fills whole groups of eight, which compilers turn into vectors.
template <class T>
LAMINA_INLINE void list_multiples(T* list, int64_t count, std::type_identity_t<T> start, T step) {
  constexpr int group = 8;
  using word = std::make_unsigned_t<T>;
  word next[group];
  for (int each = 0; each < group; ++each)
    next[each] = static_cast<word>(start) + each * static_cast<word>(step);
  for (int64_t first = 0; first < count; first += group) {
    __builtin_memcpy(list + first, next, sizeof next);
    for (word& each : next) each += group * static_cast<word>(step);
  }
}

// Writes a panel with a line for each of the matrix's. `right` has one for each step of the depth.
[[gnu::noinline]] inline void multiply(const worker& self, const matrix& left, const char* right,
                                       int64_t width, char* sums, lookahead& ahead,
                                       void (*pairs)(const pair_job&) = nullptr) {
  constexpr int64_t most_lines = 144;
  const kernel_set& kernels = *self.made.products;
  const int64_t line_bytes = width * kernels.step_bytes, vectors = width / kernels.lanes;
  const bool is_whole = vectors == kernels.tile_vectors,
             is_contiguous = is_whole && left.depth_step == kernels.step_bytes;
  int64_t offsets[most_lines + most_tile_rows];
  std::int32_t step_offsets[tuning::chain_pass_depth];
  if (!is_contiguous)
    list_multiples(step_offsets, least(left.depth, tuning::chain_pass_depth), 0,
                   static_cast<std::int32_t>(left.depth_step));
  for (int64_t first = 0; first < left.lines; first += most_lines) {
    const int64_t lines = least(most_lines, left.lines - first);
    list_multiples(offsets, lines, first * left.line_step, left.line_step);
    for (int64_t line = lines; line < lines + most_tile_rows; ++line) offsets[line] = offsets[lines - 1];
    // Two or four lines over are taken by shorter tiles, the two together with a whole tile's.
    const int64_t over = is_whole && pairs == nullptr ? lines % kernels.tile_rows : 0,
                  shorter = kernels.tile_rows - 2;
    const int64_t in_short =
        over == 0 || over > shorter ? 0 : least(over > 2 ? over : over + kernels.tile_rows, lines);
    for (int64_t done = 0; done < left.depth; done += tuning::chain_pass_depth) {
      const int64_t steps = least(tuning::chain_pass_depth, left.depth - done);
      tile_job job{{left.data + done * left.depth_step, offsets, lines - in_short, 0},
                   step_offsets,
                   steps,
                   right + done * line_bytes,
                   1,
                   0,
                   {sums + first * line_bytes, line_bytes, done != 0},
                   &ahead,
                   nullptr,
                   0,
                   0};
      for (int64_t column = 0; pairs != nullptr && column < line_bytes; column += pair_tile_bytes)
        pairs({&self.context,
               job.left,
               left.depth_step,
               steps,
               job.panels + column,
               line_bytes,
               {job.sums.base + column, line_bytes, done != 0}});
      if (pairs != nullptr) continue;
      (is_contiguous ? kernels.contiguous_tiles : kernels.tiles[vectors - 1])(job);
      job.left = {job.left.base, offsets + job.left.count, in_short, 0};
      job.sums.base += (lines - in_short) * line_bytes;
      if (in_short != 0) (is_contiguous ? kernels.short_tiles : self.made.short_tiles)(job);
    }
  }
}

// As `multiply`, by the kernel for scores or for sums.
inline void multiply_few_rows(const worker& self, const matrix& keys, bool gives_scores, const char* given,
                              const panel& rows, char* results) {
  __builtin_memset(results, 0,
                   (gives_scores ? keys.lines : keys.depth) * rows.width * self.cuts.element_bytes);
  (gives_scores ? keys.few_rows->scores : keys.few_rows->sums)(
      {address_of(keys.data), keys.line_step, keys.lines, keys.depth, self.cuts.tile_keys * keys.line_step,
       rows.rows.count, rows.width, given, results});
}

// It is read where it lies, or else evaluated when it is first used.
class key_tile {
 public:
  key_tile() = default;
  key_tile(worker& self, const operand_recipe& read, const keyed_operand& place)
      : self_(&self), read_(&read), place_(&place) {}

  void move_to(interval keys) {
    keys_ = keys;
    is_copied_ = false;
  }

  // Some of the tile's keys, a line each.
  matrix load(interval keys) {
    if (!place_->is_in_place) return copy(keys);
    const int64_t bytes = read_->stored_bytes;
    return {pointer_to(start_of(self_->origin, keys.begin)),
            keys.count,
            place_->key_step * bytes,
            place_->inner_count,
            place_->inner_step * bytes,
            place_->is_in_lanes ? read_->stored_kernels : nullptr};
  }

  // Where a key's line is a short run of its own, as when heads lie side by side, the hardware cannot find
  // the next.
  void aim(prefetcher& ahead, const point& origin, interval keys, int64_t turns) const {
    if (!place_->is_in_place || place_->inner_step != 1 || place_->key_step <= place_->inner_count) return;
    const int64_t bytes = read_->stored_bytes;
    ahead.aim(start_of(origin, keys.begin), place_->inner_count * bytes, place_->key_step * bytes, keys.count,
              turns);
  }

  // The same in memory that the caller may change.
  matrix lend(interval keys) {
    const matrix copied = copy(keys);
    is_copied_ = false;
    return copied;
  }

 private:
  address start_of(const point& origin, int64_t key) const {
    const int64_t first =
        self_->context.elements_to(read_->access, self_->made.step->chain.batch, origin.at) +
        key * place_->key_step;
    return self_->context.origin_of(read_->access, read_->stored_bytes) + first * read_->stored_bytes;
  }

  matrix copy(interval keys) {
    const geometry& cuts = self_->cuts;
    const int64_t key_step = place_->copy_key_step(), inner_step = place_->copy_inner_step(cuts.tile_keys);
    char* const data = self_->memory + place_->copy;
    if (!is_copied_) {
      const stretch along{cuts.keys, keys_}, across{place_->inner, {0, place_->inner_count}};
      const bool turns = place_->copies_along_keys;
      const buffer target{data, 1, turns ? inner_step : key_step, true};
      evaluate_block(self_->evaluator, *read_->values, self_->origin, turns ? along : across,
                     turns ? across : along, &target, &cuts.element_bytes, 1);
    }
    is_copied_ = true;
    const int64_t bytes = cuts.element_bytes;
    return {data + (keys.begin - keys_.begin) * key_step * bytes,
            keys.count,
            key_step * bytes,
            place_->inner_count,
            inner_step * bytes,
            place_->is_in_lanes ? self_->made.few_rows : nullptr};
  }

  worker* self_ = nullptr;
  const operand_recipe* read_ = nullptr;
  const keyed_operand* place_ = nullptr;
  interval keys_{};
  bool is_copied_ = false;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::chains
