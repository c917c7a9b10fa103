#pragma once

// Rows that pick their weights by a loaded subscript are sorted into *slots*, so that each tile of slots has
// one matrix. A slot holds its row's number, or -1.

#include <cstdint>
#include <string>

#include <lamina/opencl/print/kernel_printer.hpp>
#include <lamina/opencl/target/constants.hpp>
#include <lamina/opencl/tiles/variant.hpp>

namespace lamina::opencl::detail {

// The stage's workspace, and its numbers. Such a sum is never split, so they are free.
inline constexpr int slots_workspace = 0, slots_number = 0, choices_number = 1;

// Each choice may leave a tile nearly empty.
constexpr std::int64_t slots_for(std::int64_t rows, std::int64_t choices, int tile_rows) {
  return (rows + choices * (tile_rows - 1)) / tile_rows * tile_rows;
}

inline std::string slot_count(kernel_writer& out) { return out.number(slots_number, "slots"); }

LAMINA_COLD inline std::string row_in_slot(kernel_writer& out, const piece& slot) {
  return out.workspace(slots_workspace, "sorted_rows", type::i32).at(slot);
}

// Sets indices from a position that counts through them.
LAMINA_COLD inline void place_by_division(kernel_printer& out, const index_order& order, std::string rest) {
  for (int level = order.size() - 1; level >= 0; --level) {
    const std::string extent = out.extent(order[level]);
    out.set_index(order[level],
                  out.define(out.index_name(order[level]), level > 0 ? "{} % {}" : "{}", rest, extent));
    rest += format(" / {}", extent);
  }
}

// Sets the indices to a tile's first row, which picks as all its others do. Returns the condition that it has
// one. A group whose tile is empty skips its sums, but does not return: PoCL gets later barriers wrong if it
// may.
LAMINA_COLD inline std::string place_leading_row(kernel_printer& out, const index_order& rows,
                                                 const piece& first_slot) {
  const variable leader = out.define("leading_row", row_in_slot(out, first_slot));
  place_by_division(out, rows, out.define("some_row", "max({}, 0)", leader).text);
  return format("{} >= 0", leader);
}

// The order within a choice varies from run to run, but a row's sums do not depend on its slot.
LAMINA_COLD inline void print_row_sorter(program_printer& file, const index_order& rows, int selector,
                                         int tile_rows, bool is_wide) {
  constexpr int size = constants::sorting_group;
  kernel_printer out(file, "sort", size, is_wide);
  out.describe(
      format("One work-group sorts the rows by the weights that they pick, into tiles of {}.", tile_rows));
  const array_variable counts = out.declare_local({type::i32, "counts", {constants::most_sorted_choices}});
  const array_variable next = out.declare_local({type::i32, "next_slots", {constants::most_sorted_choices}});
  const variable item = out.constant(type::i32, "item", dialect::item_in_group);
  const std::string choices = out.number(choices_number, "choices");
  std::string count;
  for (const int index : rows) append_item(count, " * ", out.extent(index));
  const auto each_row = [&](const array_variable& counters, const char* statement) {
    const counter row = out.count(out.position_type(), "row", item, count, size);
    place_by_division(out, rows, row.text);
    const std::string place =
        format("{} + clamp({}, 0, (int){} - 1)", counters, out.value(selector), choices);
    out.line(statement, format("atomic_inc({})", place),
             out.workspace(slots_workspace, "sorted_rows", type::i32), row);
  };
  out.line("for (int choice = {0}; choice < {1}; choice += {2}) {3} = 0;", item, choices, size,
           counts.at("choice"));
  out.line("for (int slot = {0}; slot < {1}; slot += {2}) {3} = -1;", item, slot_count(out), size,
           row_in_slot(out, "slot"));
  out.barrier(fence::both);
  each_row(counts, "{0};");
  out.barrier();
  {
    const counter choice = out.count(type::i32, "choice", item, choices, size);
    const variable tiles = out.declare(type::i32, "tiles_before", 0);
    out.line("for (int other = 0; other < {}; ++other) {} += ({} + {}) / {};", choice, tiles,
             counts.at("other"), tile_rows - 1, tile_rows);
    out.line("{} = {} * {};", next.at(choice), tiles, tile_rows);
  }
  out.barrier();
  each_row(next, "{1}[{0}] = (int){2};");
  out.finish();
}

}  // namespace lamina::opencl::detail
