#pragma once

// Which of a work-item's points count. Bounds skip the tiles that are empty, and spare the full ones the
// test.

#include <string>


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

  // It keeps a tile for which `is_needed` holds.
  LAMINA_COLD void skip_if_empty(const counter& first_key, const piece& is_needed = "") {
    if (!chain_.has_mask()) return;
    const auto skip_unless = [&](const char* name) {
      out_.line(is_needed.str().empty() ? "if (!{}) continue;" : "if (!{} && !({})) continue;",
                out_.constant(type::boolean, name, out_.expression(chain_.bounds.may_hold)), is_needed);
    };
    // What the keys' positions alone rule out needs no load.
    bool has_positions = false, has_others = false;
    for (const bounded_value& each : chain_.bounds.values) {
      if (!each.is_along_keys) continue;
      (is_position(each) ? has_positions : has_others) = true;
      if (is_position(each)) {
        out_.set_value(each.low, out_.constant(type::i32, "least_key", first_key));
        out_.set_value(each.high, out_.constant(type::i32, "last_key", "min({} + {}, {}) - 1", first_key, group_.variant.tile_keys(), group_.end_key));
      } else {
        out_.set_value(each.low, "INT_MIN");
        out_.set_value(each.high, "INT_MAX");
      }
    }
    if (has_positions && has_others) skip_unless("may_have_keys");
    for (const bounded_value& each : chain_.bounds.values) {
      if (each.is_along_keys && !is_position(each)) find_bounds(each, first_key.text);
    }
    skip_unless("has_keys");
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
  [[nodiscard]] bool is_position(const bounded_value& each) const { return out_.code().nodes[each.value].code == op::index; }

  // Every work-item finds the same.
  LAMINA_COLD void find_bounds(const bounded_value& wanted, const std::string& first_key) {
    const chain_variant& variant = group_.variant;
    const variable low = out_.declare(type::i32, out_.names().fresh("low"), "INT_MAX");
    const variable high = out_.declare(type::i32, out_.names().fresh("high"), "INT_MIN");
    {
      const int lines = wanted.is_along_keys ? variant.tile_keys() : variant.tile_rows();
      const counter turn = variant.in_warps() ? out_.repeat("line", static_cast<int>(divide_up(lines, warp_size))) : out_.count(type::i32, "line", lines);
      const std::string line = variant.in_warps() ? format("({} * {} + (int){}) % {}", turn, warp_size, group_.lane, lines) : turn.text;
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
