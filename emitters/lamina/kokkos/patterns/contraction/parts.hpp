// A long sum with a small output is cut into parts. Tasks leave the sums of each in memory that they share,
// and further tasks then add those up in order.
#pragma once

#include <lamina/kokkos/patterns/contraction/task.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// Calls `visit(own, shared, bytes)` for each row of a strip, with whole vectors of its sums and of a slice's.
template <class Visit>
void for_each_partial_row(const task& block, interval strip, int64_t slice, const Visit& visit) {
  const int64_t size = block.order.form.kernels(0).step_bytes, pitch = block.order.scratch.partial_row_bytes;
  const int64_t bytes = rounded_up(block.columns.count * size, simd::register_bytes);
  const sum_block sums = block.sums_of(0, strip);
  char* const shared = block.shared_room() + (slice * block.order.form.row_count() + strip.begin) * pitch +
                       block.columns.begin * size;
  for (int64_t row = 0; row < strip.count; ++row)
    visit(sums.base + row * sums.row_bytes, shared + row * pitch, bytes);
}

inline void save_part(const task& block, interval strip) {
  for_each_partial_row(block, strip, block.slice, [](const char* own, char* shared, int64_t bytes) {
    __builtin_memcpy(shared, own, bytes);
  });
}

// Leaves the whole sums where a single part's would be. Precondition: the task is one of the first part.
inline void add_up_parts(const task& block, interval strip) {
  for_each_partial_row(block, strip, block.slice, [](char* own, const char* shared, int64_t bytes) {
    __builtin_memcpy(own, shared, bytes);
  });
  for (int64_t part = 1; part < block.order.form.parts; ++part)
    for_each_partial_row(block, strip, part * block.whole.batch_size + block.slice,
                         block.order.form.kernels(0).add);
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
