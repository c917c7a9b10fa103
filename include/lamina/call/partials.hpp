// Where the partial results of a row stage's columns lie.
#pragma once

#include <cstdint>

#include <lamina/call/loops.hpp>

namespace lamina::detail {
inline namespace LAMINA_ISA {

// The loops over a row stage's outer indices. Those of its columns' batch go outermost, so that the rows of a
// batch are consecutive.
inline loop_nest order_rows(const stage& step, const binding& sizes, int leader) {
  loop_nest nest = order_loops(step, sizes, step.outer & ~step.row.batch, leader);
  if (step.row.batch == 0) return nest;
  loop_nest batches = order_loops(step, sizes, step.row.batch, leader);
  for (const loop& each : nest) batches.push_back(each);
  return batches;
}

// Gives each column `parts` partial rows for each batch, in scratch memory. They run in the order of the
// loops that follow the access `leader`, whose innermost has `line` steps and is padded to a multiple of
// `unit`. Until this is called, a binding has no parts.
inline void lay_out_partials(const program& code, const row_pattern& row, std::int64_t parts, int leader,
                             std::int64_t line, std::int64_t unit, binding& sizes) {
  const loop_nest unmerged = order_loops({{}, row.indices}, sizes, row.indices, leader);
  const loop_nest batches = order_loops({{}, row.batch}, sizes, row.batch, leader);
  sizes.extents[row.part] = parts;
  for (const column& each : row.columns) {
    bound_access& place = sizes.accesses[each.partial];
    std::int64_t count = 1;
    for (int level = unmerged.size() - 1; level >= 0; --level) {
      place.strides[unmerged[level].index] = count;
      count *= unmerged[level].extent;
      if (count == line) count = rounded_up(count, unit);
    }
    place.strides[row.part] = rounded_up(count, unit);
    count = parts * place.strides[row.part];
    for (int level = batches.size() - 1; level >= 0; --level) {
      place.strides[batches[level].index] = count;
      count *= batches[level].extent;
    }
    place.scratch_offset = sizes.scratch_bytes;
    sizes.scratch_bytes += rounded_up(count * size_of(element_of(code, each.partial)), scratch_alignment);
  }
}

}  // namespace LAMINA_ISA
}  // namespace lamina::detail
