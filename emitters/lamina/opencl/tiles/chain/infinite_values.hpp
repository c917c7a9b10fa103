#pragma once

// The matrix units would carry a value that is not finite to the rows that are masked from it, through their
// weights of 0. So a tile that is not full is searched for such values. Beside online weights, which are
// positive, they are cleared and added to the other rows apart. Any other chain, whose values may be its keys
// too, leaves the tile as it is and multiplies it without the matrix units.

#include <string>

#include <lamina/opencl/tiles/chain/running_results.hpp>
#include <lamina/opencl/tiles/chain/shared_tile.hpp>

namespace lamina::opencl::detail {

// A condition on this work-item's share of the tile.
LAMINA_COLD inline std::string has_infinite_values(const chain_group& group, const shared_tile& tile) {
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
  return format("any({} != 0)", totals);
}

// Where there are any, it first sets `found_at`, in local memory, to the tile's own number. So another team,
// which goes through the same tile, finds either the value or the number.
LAMINA_COLD inline void clear_infinite_values(const chain_group& group, const shared_tile& tile,
                                              const piece& found_at, const piece& number) {
  kernel_printer& out = group.out;
  const type storage = group.variant.storage;
  const scope found = out.when(has_infinite_values(group, tile));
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

// Reads one key's values again, where a row sees it. `visit(own, value)` gets each of the lane's own.
template <class Visit>
void each_value_seen(const chain_group& group, const counter& row, const Visit& visit) {
  kernel_printer& out = group.out;
  if (group.needs_rows(just(group.chain.mask))) group.place_row(group.row_of(row));
  const scope seen = out.when("{}", out.expression(group.chain.mask));
  // Otherwise the compiler would keep every feature's address in a register from one tile to the next.
  const variable opaque = out.declare(type::i32, "opaque_zero", 0);
  pin(out, type::i32, opaque);
  const counter own = group.each_feature();
  locate(out, group.variant.values.inner, group.chain.features,
         format("min(({})({} + {}), {} - 1)", c_type(out.position_type()), group.turn_of(own), opaque,
                group.features),
         1);
  visit(own, out.value(group.chain.values));
}

LAMINA_COLD inline counter each_key_in_turn(const chain_group& group, const piece& first_key) {
  kernel_printer& out = group.out;
  out.line("// A masked row must not meet these through its weight of 0.");
  out.unroll_on_gpu(1);
  counter line = out.count(type::i32, "line",
                           format("min({} - {}, {}{})", group.end_key, first_key, group.variant.tile_keys(),
                                  out.wide() ? "L" : ""));
  group.place_key(first_key, line);
  return line;
}

LAMINA_COLD inline void add_infinite_values(const chain_group& group, const piece& first_key,
                                            const running_state& sums) {
  const counter line = each_key_in_turn(group, first_key);
  const counter row = group.each_row();
  each_value_seen(group, row, [&](const counter& own, const std::string& value) {
    group.out.line("if (!isfinite({1})) {0} += {1};", sums.values.at(row, own), value);
  });
}

// The whole second product of a tile. All the warp's lanes have to get here.
LAMINA_COLD inline void multiply_key_by_key(const chain_group& group, const piece& first_key,
                                            const array_variable& weights, const running_state& sums) {
  kernel_printer& out = group.out;
  const counter line = each_key_in_turn(group, first_key);
  const counter row = group.each_row();
  const variable weight = out.declare(group.held, "weight", 0);
  {
    const counter key = group.each_key();
    out.line("{0} = {1} == {2} ? {3} : {0};", weight, group.turn_of(key), line, weights.at(row, key));
  }
  const std::string shuffled =
      format("{}({}, {} ^ {} % 8 / 2)", shuffle_function(out.file(), group.held), weight, group.across, line);
  out.assign(weight,
             out.from_storage(group.variant.storage, out.to_storage(group.variant.storage, shuffled)));
  each_value_seen(group, row, [&](const counter& own, const std::string& value) {
    out.add_product(sums.values.at(row, own), weight, value);
  });
}

}  // namespace lamina::opencl::detail
