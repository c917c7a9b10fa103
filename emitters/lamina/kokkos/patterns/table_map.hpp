// A map from one byte to another, as a lookup in a table of 256 entries.
#pragma once

#include <cstdint>

#include <lamina/kokkos/patterns/map.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// Such a phase has the store as its first operand, and the load as its second.
constexpr bool maps_bytes(const stage& step, const phase& work) {
  return step.map.table_input != none && work.operands.size() == 2 &&
         work.operands[1].kind == operand_kind::load && size_of(work.operands[0].storage) == 1;
}

inline void look_up_bytes(const simd::byte_table& table, const char* source, char* target,
                          std::int64_t count) {
  std::int64_t done = 0;
  for (; done + simd::register_bytes <= count; done += simd::register_bytes) {
    simd::write(target + done, table(simd::read<simd::bytes>(source + done)));
  }
  const auto rest = static_cast<int>(count - done);
  if (rest != 0)
    simd::store_first_bytes(target + done, table(simd::load_first_bytes(source + done, rest)), rest);
}

// The map's own loop body fills the table, so both ways give the same bytes.
inline simd::byte_table tabulate(const routine& task, const call& context) {
  std::uint8_t entries[256];
  for (int code = 0; code < 256; ++code) entries[code] = static_cast<std::uint8_t>(code);
  const cursor in_place{address_of(entries), simd::lanes, 0, 1, 0};
  cursor cursors[] = {in_place, in_place};
  task.body({&context, 1, 256 / simd::lanes, simd::lanes, 0, cursors});
  return simd::byte_table(entries);
}

// For a phase that maps_bytes(). Small or strided calls are computed directly.
inline bool is_worth_a_table(const routine& task, const stage& step, const call& context) {
  if (context.sizes.points(step.outer) < tuning::least_table_points) return false;
  const loop inner = from_inside(loops_of_map(step, context), 0);
  for (const operand& each : task.work->operands) {
    if (context.sizes.accesses[each.symbol].strides[inner.index] != 1) return false;
  }
  return inner.extent >= tuning::shortest_table_line;
}

inline launcher team_for_table(const stage& step, const call& context, const launcher& threads) {
  return threads.for_cycles(static_cast<double>(context.sizes.points(step.outer)) / 4);
}

inline void run_table_map(const routine& task, const stage& step, const call& context,
                          const launcher& threads) {
  if (!is_worth_a_table(task, step, context)) return run_map(task, step, context, threads);
  if (context.script != nullptr) context.script->abandon();
  const int output = task.work->operands[0].symbol;
  const int input = task.work->operands[1].symbol;
  const std::int64_t* const output_strides = context.sizes.accesses[output].strides;
  const std::int64_t* const input_strides = context.sizes.accesses[input].strides;
  const loop_nest nest = loops_of_map(step, context);
  const simd::byte_table table = tabulate(task, context);
  const std::int64_t length = even_part(from_inside(nest, 0).extent, tuning::map_tile_points, 64);
  const tiling tiles(nest, length, tuning::map_tile_points / length);
  team_for_table(step, context, threads).run(tiles.count(), [&](std::int64_t number, int) {
    std::int64_t origin[max_indices]{};
    const tile part = tiles.locate(number, origin);
    address source = context.origin_of(input) + context.elements_to(input, step.outer, origin);
    address target = context.origin_of(output) + context.elements_to(output, step.outer, origin);
    for (std::int64_t line = 0; line < part.next.extent; ++line) {
      if (line != 0) {
        source += input_strides[part.next.index];
        target += output_strides[part.next.index];
      }
      look_up_bytes(table, pointer_to(source), pointer_to(target), part.inner.extent);
    }
  });
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
