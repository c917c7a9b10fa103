#pragma once

// The matrix units would carry a value that is not finite to the rows that are masked from it, through their
// weights of 0. So in a tile that is not full, such a value is cleared, and added to the other rows apart.

#include <string>

#include <lamina/opencl/tiles/chain/running_results.hpp>
#include <lamina/opencl/tiles/chain/shared_tile.hpp>

namespace lamina::opencl::detail {

// Where there are any, it first sets `found_at`, in local memory, to the tile's own number. So another team,
// which goes through the same tile, finds either the value or the number.
LAMINA_COLD inline void clear_infinite_values(const chain_group& group, const shared_tile& tile, const piece& found_at, const piece& number) {
  kernel_printer& out = group.out;
  const type storage = group.variant.storage;
  const std::string exponents = storage == type::f16 ? "(run & 0x7C007C00u) + 0x04000400u" : "(run & 0x7F807F80u) + 0x00800080u";
  const std::string marks = format("infinite_marks_{}", ptx_type(storage));
  out.file().helper(marks, format(R"(
// Sets the top bit of each of eight values if its exponent is all ones.
static uint4 {}(uint4 run) { return {}; })", marks, exponents));
  const variable seen = out.declare({type::u32, 4}, "marks", 0);
  tile.each_run([&](const variable& line, const variable& run) {
    out.line("{} |= {}({});", seen, marks, tile.run_at(line, run));
  });
  const scope found = out.when("any(({} & 0x80008000u) != 0)", seen);
  out.assign(found_at, number);
  out.line("mem_fence(CLK_LOCAL_MEM_FENCE);");
  tile.each_run([&](const variable& line, const variable& run) {
    out.line("{1} &= ~(({0}({1}) >> 15 & 0x00010001u) * 0xFFFFu);", marks, tile.run_at(line, run));
  });
}

// Reads the tile's values again.
LAMINA_COLD inline void add_infinite_values(const chain_group& group,  const piece& first_key, const running_state& sums) {
  kernel_printer& out = group.out;
  
  out.line("// A masked row must not meet these through its weight of 0.");
  out.unroll_on_gpu(1);
  const counter line = out.count(type::i32, "line", group.variant.tile_keys());
  group.place_key(first_key, line);
  const counter row = group.each_row();
  if (group.needs_rows(just(group.chain.mask))) group.place_row(group.row_of(row));
  const scope seen = out.when("{}", out.expression(group.chain.mask));
  const counter own = group.each_feature();
  locate(out, group.variant.values.inner, group.chain.features, format("min(({})({}), {} - 1)", c_type(out.position_type()), group.turn_of(own), group.features), 1);
  const std::string value = out.value(group.chain.values);
  out.line("if (!isfinite({1})) {0} += {1};", sums.values.at(row, own), value);
}

}  // namespace lamina::opencl::detail
