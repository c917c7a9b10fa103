#pragma once

// The opening of a row kernel, in which each work-item finds its team and its row.

#include <string>

#include <lamina/opencl/patterns/row/variant.hpp>
#include <lamina/opencl/tiles/sweep/row_tile.hpp>
#include <lamina/opencl/tiles/sweep/whole_groups.hpp>

namespace lamina::opencl::detail {

LAMINA_COLD inline std::string describe_rows(const row_variant& variant) {
  const std::string team =
      variant.team_size == 1 ? "A work-item takes" : format("{} work-items take", variant.team_size);
  if (variant.rows_per_team() > 1)
    return format("{} {} neighbouring rows, whose values stay in registers.", team, variant.rows_per_team());
  return format("{} {}, {}.", team, variant.split ? "a part of a row" : "a row",
                variant.held ? "and its values stay in registers" : "reading it once in each pass");
}

// Also sets the stage's outer indices.
LAMINA_COLD inline row_place place_row(kernel_printer& out, const stage& step, const row_variant& variant) {
  const int teams = variant.teams_per_group();
  out.describe(describe_rows(variant));
  row_place place{};
  place.team = {variant.team_size, variant.group_size, variant.across, variant.rows_per_team(), {}};
  place.works_alone = variant.team_size == 1 && variant.tiled.empty();
  place.item = out.constant(type::i32, "item", dialect::item_in_group);

  std::string team = place.item.text;
  if (variant.team_size > 1) {
    const char* member = teams == 1 ? "{0}" : (variant.across ? "{0} / {1}" : "{0} % {2}");
    place.team.member = out.constant(type::i32, "member", member, place.item, teams, variant.team_size);
    team = format(variant.across ? "{0} % {1}" : "{0} / {2}", place.item, teams, variant.team_size);
  }
  const bool may_overrun = teams > 1 && !variant.whole_groups;
  if (may_overrun || !variant.tiled.empty())
    place.row_count = out.define("row_count", nest_chunks(out, variant.outer, variant.rows_per_team()));
  const std::string wanted =
      variant.is_rest ? item_of_rest(out)
                      : format(teams == 1 ? "{}" : "{} * {} + {}", dialect::group_across, teams, team);

  std::string end = nest_chunks(out, variant.row, variant.lanes_along_row());
  if (variant.split) {
    const std::string part_length = out.number(part_length_number, "part_length");
    place.begin = out.define("begin", "{} * {}", dialect::group_down, part_length);
    end = format("min({} + {}, ({})({}))", place.begin, part_length, c_type(out.position_type()), end);
  }

  if (place.works_alone || teams == 1) {
    place.row = out.define("row", wanted);
    if (may_overrun) out.line("if ({} >= {}) return;", place.row, place.row_count);
  } else {
    out.line(
        "// Work-items past the last row repeat it without writing, because all must reach each barrier.");
    place.active = out.constant(type::boolean, "active", "{} < {}", wanted, place.row_count);
    place.row = out.define("row", "{} ? {} : {} - 1", place.active, wanted, place.row_count);
  }
  place.end = out.define("end", end);
  locate(out, variant.outer, step.outer, place.row, variant.rows_per_team());
  return place;
}

}  // namespace lamina::opencl::detail
