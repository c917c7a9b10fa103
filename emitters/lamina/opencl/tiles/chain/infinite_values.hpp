#pragma once

// The matrix units would carry a value that is not finite to the rows that are masked from it, through their
// weights of 0. So in a tile that is not full, such a value is cleared, and added to the other rows apart.

#include <string>

#include <lamina/opencl/tiles/chain/running_results.hpp>
#include <lamina/opencl/tiles/chain/shared_tile.hpp>

namespace lamina::opencl::detail {

// Where there are any, it first sets `found_at`, in local memory, to the tile's own number. So another team,
// which goes through the same tile, finds either the value or the number.
LAMINA_COLD inline void clear_infinite_values(const chain_group& group, const shared_tile& tile,
                                              const piece& found_at, const piece& number) {
  kernel_printer& out = group.out;
  const type storage = group.variant.storage;
  const std::string add_zeros =
      out.file().helper(format("add_zeros_{}", ptx_type(storage)), format(R"(
// Adds 0 times each of two values. So the total stays 0 for as long as they are finite.
static uint add_zeros_{0}(uint total, uint two) {
  __asm__("fma.rn.{0}x2 %0, %1, %2, %0;" : "+r"(total) : "r"(two), "r"(0));
  return total;
})",
                                                                          ptx_type(storage)));
  const variable totals = out.declare({type::u32, 4}, "zeros", 0);
  tile.each_in_memory([&](const std::string& element) {
    const variable run = out.constant({type::u32, 4}, "eight", element);
    for (int word = 0; word < 4; ++word)
      out.line("{0} = {1}({0}, {2});", format(dialect::component, totals, word), add_zeros,
               format(dialect::component, run, word));
  });
  const scope found = out.when("any({} != 0)", totals);
  out.assign(found_at, number);
  out.line("mem_fence(CLK_LOCAL_MEM_FENCE);");
  const std::string finite_part =
      out.file().helper(format("finite_part_{}", ptx_type(storage)),
                        format(R"(
// Clears those of eight values whose exponent is all ones.
static uint4 finite_part_{0}(uint4 run) {
  const uint4 carries = ((run & 0x{1}{1}u) + 0x{2}{2}u) >> 15 & 0x00010001u;
  return run & ~(carries * 0xFFFFu);
})",
                               ptx_type(storage), storage == type::f16 ? "7C00" : "7F80",
                               storage == type::f16 ? "0400" : "0080"));
  tile.each_in_memory([&](const std::string& element) { out.line("{1} = {0}({1});", finite_part, element); });
}

// Reads the tile's values again.
LAMINA_COLD inline void add_infinite_values(const chain_group& group, const piece& first_key,
                                            const running_state& sums) {
  kernel_printer& out = group.out;

  out.line("// A masked row must not meet these through its weight of 0.");
  out.unroll_on_gpu(1);
  const counter line = out.count(type::i32, "line", group.variant.tile_keys());
  group.place_key(first_key, line);
  const counter row = group.each_row();
  if (group.needs_rows(just(group.chain.mask))) group.place_row(group.row_of(row));
  const scope seen = out.when("{}", out.expression(group.chain.mask));
  const counter own = group.each_feature();
  locate(out, group.variant.values.inner, group.chain.features,
         format("min(({})({}), {} - 1)", c_type(out.position_type()), group.turn_of(own), group.features), 1);
  const std::string value = out.value(group.chain.values);
  out.line("if (!isfinite({1})) {0} += {1};", sums.values.at(row, own), value);
}

}  // namespace lamina::opencl::detail
