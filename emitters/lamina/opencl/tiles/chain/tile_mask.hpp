#pragma once

// Which of a work-item's points count. Bounds skip the tiles that are empty, and spare the full ones the
// test.

#include <string>
#include <utility>

#include <lamina/opencl/tiles/chain/group.hpp>

namespace lamina::opencl::detail {

class tile_mask {
 public:
  variable is_full;  // It exists only under a mask.
  array_variable kept;

  // Before the loop over the tiles.
  LAMINA_COLD explicit tile_mask(const chain_group& group)
      : group_(group), out_(group.out), chain_(group.chain) {
    for (const bounded_value& each : chain_.bounds.values) {
      if (!each.is_along_keys) find_bounds(each, "");
    }
  }

  // A loop over the first keys of the tiles. Where it `looks_ahead`, each lane of a warp tries another tile,
  // and the loop leaves out those that the keys' positions alone rule out. It always has the last one.
  [[nodiscard]] LAMINA_COLD counter each_tile(bool looks_ahead = false) const {
    const int keys = group_.variant.tile_keys();
    if (!looks_ahead || !chain_.has_mask())
      return out_.count(out_.position_type(), "first_key", group_.begin_key, group_.end_key, keys);
    counter tiles =
        out_.count(out_.position_type(), "first_tried", group_.begin_key, group_.end_key, warp_size * keys);
    const variable tried = out_.define("tried", "{} + (int){} * {}", tiles, group_.lane, keys);
    bound_positions(tried, "tried_");
    const term may_hold = out_.expression(chain_.bounds.may_hold);
    const std::string ballot = out_.file().helper("lanes_where", R"(
static uint lanes_where(bool holds) {
  uint lanes;
  __asm__ volatile("{ .reg .pred p; setp.ne.s32 p, %1, 0; vote.sync.ballot.b32 %0, p, 0xffffffff; }"
                   : "=r"(lanes) : "r"((int)holds));
  return lanes;
})");
    const variable found =
        out_.constant(type::u32, "found", "{0}({1} < {2} && ({3} || {1} + {4} >= {2}))", ballot, tried,
                      group_.end_key, may_hold.within(tightness::primary), keys);
    counter left = out_.loop_over("left", "uint {0} = {1}; {0} != 0; {0} &= {0} - 1", found);
    tiles.text = out_.define("first_key", "{0} + (31 - (int)clz({1} & -{1})) * {2}", tiles, left, keys).text;
    tiles.nest(std::move(left));
    return tiles;
  }

  // It keeps a tile for which `is_needed` holds.
  LAMINA_COLD void skip_if_empty(const counter& first_key, const piece& is_needed = "") {
    if (!chain_.has_mask()) return;
    bound_positions(first_key, "");
    for (const bounded_value& each : chain_.bounds.values) {
      if (each.is_along_keys && !is_position(each)) find_bounds(each, first_key.text);
    }
    out_.line(is_needed.str().empty() ? "if (!{}) continue;" : "if (!{} && !({})) continue;",
              out_.constant(type::boolean, "has_keys", out_.expression(chain_.bounds.may_hold)), is_needed);
    is_full = out_.constant(type::boolean, "is_full", out_.expression(chain_.bounds.must_hold));
  }

  LAMINA_COLD void find_kept(const counter& first_key) {
    kept = out_.declare({type::boolean, "kept", {group_.variant.rows_each, group_.variant.keys_each}});
    {
      const counter row = group_.each_row();
      const counter key = group_.each_key();
      out_.line("{} = {} + {} < {};", kept.at(row, key), first_key, group_.turn_of(key), group_.end_key);
    }
    if (!chain_.has_mask()) return;
    const scope partial = out_.when("!{}", is_full);
    const counter row = group_.each_row();
    if (group_.needs_rows(just(chain_.mask))) group_.place_row(group_.row_of(row));
    const counter key = group_.each_key();
    group_.place_key(first_key, group_.turn_of(key));
    const term holds = out_.expression(chain_.mask);
    out_.line("{0} = {0} && {1};", kept.at(row, key), holds.within(tightness::primary));
  }

 private:
  [[nodiscard]] bool is_position(const bounded_value& each) const {
    return out_.code().nodes[each.value].code == op::index;
  }

  // What else follows the keys may be anything in its range, until `find_bounds`. That of a condition is 0
  // and 1.
  LAMINA_COLD void bound_positions(const piece& first_key, const char* prefix) const {
    for (const bounded_value& each : chain_.bounds.values) {
      if (!each.is_along_keys) continue;
      if (!is_position(each)) {
        const range possible = out_.code().nodes[each.value].values;
        out_.set_value(each.low, literal(type::i32, {possible.low, 0}));
        out_.set_value(each.high, literal(type::i32, {possible.high, 0}));
        continue;
      }
      out_.set_value(each.low, out_.constant(type::i32, format("{}least_key", prefix), first_key));
      out_.set_value(each.high, out_.constant(type::i32, format("{}last_key", prefix), "min({} + {}, {}) - 1",
                                              first_key, group_.variant.tile_keys(), group_.end_key));
    }
  }

  // Every work-item finds the same.
  LAMINA_COLD void find_bounds(const bounded_value& wanted, const std::string& first_key) {
    const chain_variant& variant = group_.variant;
    const variable low = out_.declare(type::i32, out_.names().fresh("low"), "INT_MAX");
    const variable high = out_.declare(type::i32, out_.names().fresh("high"), "INT_MIN");
    {
      const int lines = wanted.is_along_keys ? variant.tile_keys() : variant.tile_rows();
      // With AVX-512, Intel's CPU runtime crashes or loses the kernel's stores if it unrolls this whole loop.
      if (!variant.in_warps() && lines < 32) out_.line("{} 1", dialect::unroll);
      const counter turn = variant.in_warps()
                               ? out_.repeat("line", static_cast<int>(divide_up(lines, warp_size)))
                               : out_.count(type::i32, "line", lines);
      const std::string line = variant.in_warps()
                                   ? format("({} * {} + (int){}) % {}", turn, warp_size, group_.lane, lines)
                                   : turn.text;
      wanted.is_along_keys ? group_.place_key(first_key, line) : group_.place_row(line);
      const std::string value = out_.value(wanted.value);
      out_.line("{0} = min({0}, {2});\n{1} = max({1}, {2});", low, high, value);
    }
    if (variant.in_warps()) {
      out_.line("{0} = {1}({0});", low, extremum_in_warp_function(out_.file(), "min"));
      out_.line("{0} = {1}({0});", high, extremum_in_warp_function(out_.file(), "max"));
    }
    out_.set_value(wanted.low, low);
    out_.set_value(wanted.high, high);
  }

  const chain_group& group_;
  kernel_printer& out_;
  const chain_pattern& chain_;
};

}  // namespace lamina::opencl::detail
