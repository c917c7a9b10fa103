// Multiplies a left tile by a right one, with whichever kernels fit their shapes.
#pragma once

#include <lamina/kokkos/tiles/products/left_tile.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// Whether `load` and `multiply` do nothing for this product that a script cannot hold.
inline bool can_be_recorded(const factors& of) {
  const bool reads_right_in_place =
      of.uses_dots ? of.right.factor.data != nullptr : of.right.factor.packed != nullptr && !of.widens_panels;
  return !of.kernels.has_groups() && reads_right_in_place && of.left.factor.data != nullptr &&
         of.left.has_contiguous_depth();
}

template <class Job>
struct kernel_call {
  void (*kernel)(const Job&);
  Job job;

  void operator()(int64_t /*distance*/) const { kernel(job); }
};

[[gnu::cold, gnu::noinline]] inline void record_kernel(const factors& of, const kernel_call<tile_job>& made) {
  recorder& script = of.self.evaluator.calls();
  auto* const held = script.record(made);
  if (held == nullptr) return;
  const lookahead nothing;
  held->job.ahead = script.hold(&nothing);
  keep_in_script(script, held->job.left, of.left.factor.tensor);
  script.follow(static_cast<void*>(&held->job.panels), of.right.factor.tensor);
  script.follow(static_cast<void*>(&held->job.narrow_panel), of.right.factor.tensor);
}

[[gnu::cold, gnu::noinline]] inline void record_kernel(const factors& of, const kernel_call<dot_job>& made) {
  recorder& script = of.self.evaluator.calls();
  auto* const held = script.record(made);
  if (held == nullptr) return;
  keep_in_script(script, held->job.left, none);
  held->job.column_offsets = script.hold(made.job.column_offsets, made.job.columns + most_dot_columns);
  script.follow(static_cast<void*>(&held->job.right), of.right.factor.tensor);
}

template <class Job>
LAMINA_INLINE void run_kernel(const factors& of, void (*kernel)(const Job&), const Job& job) {
  kernel(job);
  if (of.self.evaluator.calls().is_on()) record_kernel(of, kernel_call<Job>{kernel, job});
}

// How many of the last rows waste less in short tiles: 8 rows are 4 + 4 rather than 6 + 6.
inline int64_t rows_for_short_tiles(const kernel_set& kernels, int64_t rows) {
  const int64_t full = kernels.tile_rows, rest = rows % full;
  if (rest == 0 || rest == full - 1) return 0;
  return rest + full <= 2 * (full - 2) && rows > full ? rest + full : rest;
}

inline void multiply_whole_panels(const left_reader& reader, tile_job job) {
  const kernel_set& kernels = reader.kernels;
  if (!reader.has_contiguous_steps)
    return run_kernel(reader.of, kernels.tiles[kernels.tile_vectors - 1], job);
  const int64_t short_rows = rows_for_short_tiles(kernels, job.left.count);
  job.left.count -= short_rows;
  run_kernel(reader.of, kernels.contiguous_tiles, job);
  if (short_rows == 0) return;
  job.left.offsets += job.left.count;
  job.sums.base += job.left.count * job.sums.row_bytes;
  job.left.count = short_rows;
  run_kernel(reader.of, kernels.short_tiles, job);
}

inline void multiply_steps(const left_tile& left, const right_tile& right, interval steps,
                           const sum_block& sums, lookahead& ahead) {
  const left_reader& reader = left.reader;
  const kernel_set& kernels = *right.kernels;
  const int64_t width = kernels.panel_columns(), filled = vector_columns(kernels, right.columns.count);
  const int64_t rest = filled & (width - 1), whole_columns = filled - rest;
  const int64_t column_bytes = panel_column_bytes(kernels, right.depth.count);
  const int64_t skipped_bytes = steps.begin * kernels.step_bytes;
  const int64_t skipped_of_column = steps.begin * kernels.panel_step_bytes;
  tile_job job{.left = left.rows,
               .step_offsets = reader.step_offsets + (reader.has_contiguous_steps ? 0 : steps.begin),
               .steps = steps.count,
               .panels = right.data + skipped_of_column * width,
               .panel_count = whole_columns >> __builtin_ctzll(width),
               .panel_bytes = width * column_bytes,
               .sums = sums,
               .ahead = &ahead,
               .narrow_panel = right.data + whole_columns * column_bytes + skipped_of_column * rest,
               .narrow_vectors = rest >> __builtin_ctz(kernels.lanes),
               .depth_bytes = right.depth.count * kernels.factor_bytes - skipped_bytes};
  if (reader.has_contiguous_steps) job.left.base += skipped_bytes;
  if (const matrix_unit* const unit = right.of.unit)
    return (right.of.left.factor.is_signed ? unit->tiles_of_signed_bytes : unit->tiles)(job);
  if (right.of.row_count == 1) return run_kernel(right.of, kernels.single_row, job);
  if (job.panel_count > 0) multiply_whole_panels(reader, job);
  if (rest == 0) return;
  job.panels = job.narrow_panel;
  job.panel_count = 1;
  job.sums.base += whole_columns * kernels.step_bytes;
  run_kernel(right.of, kernels.tiles[job.narrow_vectors - 1], job);
}

inline void multiply_panels(const left_tile& left, const right_tile& right, sum_block sums,
                            lookahead& ahead) {
  // Rows that were copied are cut as scattered ones are, since the order of the sum must not depend on that.
  const int64_t steps = steps_of(*right.kernels, right.depth.count);
  const bool is_scattered = !right.kernels->has_groups() && right.of.left.factor.depth.size() > 1;
  const int64_t most_steps = is_scattered ? pass_depth(steps, tuning::most_scattered_steps) : steps;
  for (int64_t first = 0; first < steps; first += most_steps, sums.accumulate = true)
    multiply_steps(left, right, {first, least(most_steps, steps - first)}, sums, ahead);
}

inline void multiply_dots(const left_tile& left, const right_tile& right, const sum_block& sums) {
  const kernel_set& kernels = *right.kernels;
  const dot_job job{.left = left.rows,
                    .right = right.data,
                    .column_offsets = right.column_offsets(),
                    .columns = right.columns.count,
                    .depth_bytes = right.depth.count * kernels.factor_bytes,
                    .flip = right.of.right_conversion().flip,
                    .sums = sums};
  const bool is_single = right.of.row_count == 1;
  if (const factor_access& factor = right.of.right.factor; factor.has_narrow_lines)
    return (is_single ? factor.widening->single_row_dots : factor.widening->dots)(job);
  run_kernel(right.of, is_single ? kernels.single_row_dots : kernels.dots, job);
}

// Writes the product to `sums`, or adds it, and meanwhile fetches what `ahead` is aimed at.
[[gnu::noinline]] inline void multiply(const left_tile& left, const right_tile& right, const sum_block& sums,
                                       lookahead& ahead) {
  if (right.of.uses_dots) {
    multiply_dots(left, right, sums);
  } else {
    multiply_panels(left, right, sums, ahead);
  }
  if (right.of.bytes != nullptr) right.of.bytes->take_off_zero_points(left, right, sums);
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
