#pragma once

// The matrix units would carry a value that is not finite to the rows that are masked from it, through their
// weights of 0. So in a tile that is not full, such a value is added to the other rows and then cleared.

#include <string>

#include <lamina/opencl/tiles/chain/running_results.hpp>
#include <lamina/opencl/tiles/chain/shared_tile.hpp>

namespace lamina::opencl::detail {

class infinite_values {
 public:
  // Before the loop over the tiles.
  LAMINA_COLD infinite_values(const chain_group& group, const shared_tile& tile)
      : group_(group), out_(group.out), tile_(tile) {
    if (!group.chain.has_mask()) return;
    found_at_ = out_.declare_local({out_.position_type(), "tile_with_infinities", {}});
    out_.line("if ({} == 0) {} = -1;", group.item, found_at_);
  }

  LAMINA_COLD void take_out(const variable& is_full, const counter& first_key,
                            const running_state& sums) const {
    if (!found_at_.exists()) return;
    const scope partial = out_.when("!{}", is_full);
    const std::string finite_part = finite_part_function();
    tile_.each_run([&](const variable& line, const variable& run) {
      out_.line("if (any({0}({1}) != {1})) {2} = {3};", finite_part, tile_.run_at(line, run), found_at_,
                first_key);
    });
    out_.barrier();
    const scope found = out_.when("{} == {}", found_at_, first_key);
    out_.line("// A masked row must not meet these through its weight of 0.");
    add_to_rows(first_key, sums);
    out_.barrier();
    tile_.each_run([&](const variable& line, const variable& run) {
      out_.line("{1} = {0}({1});", finite_part, tile_.run_at(line, run));
    });
    out_.barrier();
  }

 private:
  [[nodiscard]] LAMINA_COLD std::string finite_part_function() const {
    const type storage = group_.variant.storage;
    return out_.file().helper(format("finite_part_{}", ptx_type(storage)),
                              format(R"(
// Clears those of eight values whose exponent is all ones.
static uint4 finite_part_{0}(uint4 run) {
  const uint4 carries = ((run & 0x{1}{1}u) + 0x{2}{2}u) >> 15 & 0x00010001u;
  return run & ~(carries * 0xFFFFu);
})",
                                     ptx_type(storage), storage == type::f16 ? "7C00" : "7F80",
                                     storage == type::f16 ? "0400" : "0080"));
  }

  LAMINA_COLD void add_to_rows(const counter& first_key, const running_state& sums) const {
    const counter line = out_.count(type::i32, "line", group_.variant.tile_keys());
    group_.place_key(first_key, line);
    const counter row = group_.each_row();
    if (group_.needs_rows(just(group_.chain.mask))) group_.place_row(group_.row_of(row));
    const scope seen = out_.when("{}", out_.expression(group_.chain.mask));
    const counter own = group_.each_feature();
    const variable value =
        out_.constant(group_.held, "value",
                      out_.from_storage(group_.variant.storage, tile_.element(line, group_.turn_of(own))));
    out_.line("if (!isfinite({1})) {0} += {1};", sums.values.at(row, own), value);
  }

  const chain_group& group_;
  kernel_printer& out_;
  const shared_tile& tile_;
  array_variable found_at_;  // the first key of the last tile that had any
};

}  // namespace lamina::opencl::detail
