#pragma once

// The opening of a row kernel, in which each work-item finds its team and its row.

#include <cstddef>
#include <deque>
#include <string>
#include <vector>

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

// Returns the team's position in its group.
LAMINA_COLD inline std::string place_team(kernel_printer& out, const row_variant& variant, row_place& place) {
  const int teams = variant.teams_per_group();
  out.describe(describe_rows(variant));
  place.team = {variant.team_size, variant.group_size, variant.across, variant.rows_per_team(), {}};
  place.works_alone = variant.team_size == 1 && variant.tiled.empty();
  place.item = out.constant(type::i32, "item", dialect::item_in_group);
  if (variant.team_size == 1) return place.item.text;
  const char* member = teams == 1 ? "{0}" : (variant.across ? "{0} / {1}" : "{0} % {2}");
  place.team.member = out.constant(type::i32, "member", member, place.item, teams, variant.team_size);
  return format(variant.across ? "{0} % {1}" : "{0} / {2}", place.item, teams, variant.team_size);
}

// Among the teams of the groups that `group` counts.
LAMINA_COLD inline std::string team_number(const row_variant& variant, const std::string& team,
                                           const piece& group = dialect::group_across) {
  const int teams = variant.teams_per_group();
  return format(teams == 1 ? "{}" : "{} * {} + {}", group, teams, team);
}

// Returns the end of the team's chunks.
LAMINA_COLD inline std::string place_begin(kernel_printer& out, const row_variant& variant,
                                           row_place& place) {
  std::string end = nest_chunks(out, variant.row, variant.lanes_along_row());
  if (!variant.split) return end;
  const std::string part_length = out.number(part_length_number, "part_length");
  place.begin = out.define("begin", "{} * {}", dialect::group_down, part_length);
  return format("min({} + {}, ({})({}))", place.begin, part_length, c_type(out.position_type()), end);
}

// Also sets the stage's outer indices.
LAMINA_COLD inline row_place place_row(kernel_printer& out, const stage& step, const row_variant& variant) {
  const int teams = variant.teams_per_group();
  row_place place{};
  const std::string team = place_team(out, variant, place);
  const bool may_overrun = teams > 1 && !variant.whole_groups;
  if (may_overrun || !variant.tiled.empty())
    place.row_count = out.define("row_count", nest_chunks(out, variant.outer, variant.rows_per_team()));
  const std::string wanted = variant.is_rest ? item_of_rest(out) : team_number(variant, team);
  const std::string end = place_begin(out, variant, place);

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

// The opening of a kernel with columns, in which each team is a part and takes one row after another.
// A batch has no more teams than rows.
class row_series {
 public:
  // Sets the index of the parts.
  LAMINA_COLD row_series(kernel_printer& out, const stage& step, const row_variant& variant)
      : out_(out), step_(step), variant_(variant), team_(place_team(out, variant, place_)) {
    out.describe("They take several rows in turn, and leave partial results of the reductions across them.");
    if (step.row.batch == 0) {
      place_.row_count = out.define("row_count", nest_chunks(out, variant.outer, 1));
    } else {
      place_batch();
    }
    part_ = out.define(out.index_name(step.row.part), team_number(variant, team_, group_));
    out.set_index(step.row.part, part_);
    place_.end = out.define("end", place_begin(out, variant, place_));
  }
  row_series(const row_series&) = delete;
  row_series& operator=(const row_series&) = delete;
  ~row_series() = default;

  [[nodiscard]] const row_place& place() const { return place_; }

  // Sets the stage's outer indices. `passes` are those whose results the team merges for each row.
  LAMINA_COLD counter each_row(const std::vector<row_pass>& passes) {
    out_.blank();
    declare_exchanges(passes);
    const std::string parts = out_.extent(step_.row.part);
    const bool moves_together = variant_.teams_per_group() > 1 && !place_.works_alone;
    const std::string first =
        start_ + (moves_together ? format("{} * {}", group_, variant_.teams_per_group()) : part_.text);
    counter turn = out_.count(out_.position_type(), moves_together ? "first_row" : "row", first,
                              place_.row_count, parts);
    place_.row = {turn.text, out_.position_type()};
    if (moves_together) {
      out_.line("// A team past the last row repeats its own without writing, to reach each barrier.");
      place_.active = out_.constant(type::boolean, "active", "{} + {} < {}", turn, team_, place_.row_count);
      place_.row = out_.define("row", "{} + {} - ({} ? 0 : {})", turn, team_, place_.active, parts);
    }
    locate(out_, variant_.outer, step_.outer, place_.row, 1);
    return turn;
  }

  // An exchange's array is free again after the barrier of another, and a team that repeats a row may read
  // what its leader has stored.
  LAMINA_COLD void end_row(bool has_stored_once) {
    if (has_stored_once && place_.active.exists()) {
      out_.barrier(fence::both);
    } else if (exchanges_ == 1) {
      out_.barrier();
    }
  }

 private:
  // Also sets the indices of the batch, where the partial results need them outside the loop over rows.
  LAMINA_COLD void place_batch() {
    const std::string rows = out_.number(batch_rows_number, "batch_rows");
    const variable groups =
        out_.define("batch_groups", "{} / {}", out_.extent(step_.row.part), variant_.teams_per_group());
    const variable start = out_.define("batch_start", "{} / {} * {}", dialect::group_across, groups, rows);
    place_.row_count = out_.define("batch_end", "{} + {}", start, rows);
    group_ = out_.define("group", "{} % {}", dialect::group_across, groups).text;
    start_ = format("{} + ", start);
    locate(out_, variant_.outer, step_.outer, start, 1);
  }

  LAMINA_COLD void declare_exchanges(const std::vector<row_pass>& passes) {
    if (place_.team.exchange_length(out_.file().target()) == 0) return;
    for (const row_pass& pass : passes) {
      for (const reducer& each : pass.reducers) {
        for (const type held : each.state.values)
          arrays_.push_back(declare_exchange(out_, place_.team, held));
      }
      if (pass.about_mean.found())
        arrays_.push_back(declare_exchange(out_, place_.team, out_.code().nodes[pass.about_mean.sum].result));
    }
    exchanges_ = arrays_.size();
    place_.team.arrays = &arrays_;
  }

  kernel_printer& out_;
  const stage& step_;
  const row_variant& variant_;
  row_place place_{};
  std::string team_;
  std::string group_ = dialect::group_across;  // within its batch
  std::string start_;                          // of its batch, as the beginning of a sum
  variable part_;
  std::deque<array_variable> arrays_;
  std::size_t exchanges_ = 0;
};

}  // namespace lamina::opencl::detail
