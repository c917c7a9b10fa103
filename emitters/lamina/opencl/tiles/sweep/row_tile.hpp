#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <lamina/opencl/tiles/sweep/point_tile.hpp>
#include <lamina/opencl/tiles/sweep/team.hpp>

namespace lamina::opencl::detail {

// Where a work-item stands among a stage's rows.
struct row_place {
  row_team team;
  // Its position in the group.
  variable item;
  variable row;
  variable row_count;
  // The chunks of the row that its team takes. There is no `begin` unless that is only a part of the row.
  variable begin;
  variable end;
  // Whether it has a row of its own. This exists where those past the last row must stay, for the barriers.
  variable active;
  // Whether the kernel has no barrier.
  bool works_alone = false;

  // The condition that singles out one work-item for each row; empty if that is any.
  [[nodiscard]] LAMINA_COLD std::string leads_row() const {
    std::string condition = team.size > 1 ? format("{} == 0", team.member) : "";
    if (active.exists()) append_item(condition, " && ", active.text);
    return condition;
  }
};

// The reducers that share one reading of the row. Only the last may take its terms twice.
struct row_pass {
  // As the plan counts passes.
  int number;
  std::vector<reducer> reducers;
};

// A team's row, or its part of one. If one point_tile of each member covers it, it is *held*, and values stay
// in registers from one operation to the next. Otherwise each operation streams it, a step at a time.
class row_tile {
 public:
  LAMINA_COLD row_tile(kernel_printer& out, const stage& step, const row_place& place, const nest_shape& nest,
                       const item_share& share, bool held)
      : out_(out),
        step_(step),
        place_(place),
        step_length_(place.team.size * share.chunks),
        held_(held),
        points_(out, step, step.row.indices, nest, share, {first_chunk(), place.team.size, place.end}) {}

  point_tile& points() { return points_; }

  // Every member ends with the results, and from here on they are the values of the pass's reductions.
  LAMINA_COLD std::vector<accumulator> reduce_rows(const row_pass& pass) {
    node_set roots{};
    for (const reducer& each : pass.reducers) roots.insert(body_of(out_.code(), each.reductions[0]));
    begin_paragraph(roots);
    std::vector<accumulator> gathered = declare_accumulators(pass, !held_);
    {
      const counter steps = each_step(std::ranges::any_of(gathered, &accumulator::sums_in_blocks));
      points_.load(roots);
      for (const pass_node& each : step_.row.kept) {
        if (held_ && each.pass == pass.number) points_.map(each.id);
      }
      points_.reduce_rows(gathered);
      for (const accumulator& each : gathered) each.carry(steps);
    }
    for (const accumulator& each : gathered) each.finish();
    merge_members(gathered, place_.begin.exists());
    return gathered;
  }

  LAMINA_COLD std::vector<accumulator> declare_accumulators(const row_pass& pass, bool may_be_long) {
    std::vector<accumulator> gathered;
    for (const reducer& each : pass.reducers)
      gathered.emplace_back(out_, each, may_be_long, place_.team.rows);
    return gathered;
  }

  // The end of `reduce_rows`, for accumulators that the members have filled in any way.
  LAMINA_COLD void merge_members(const std::vector<accumulator>& gathered, bool is_part) {
    for (const accumulator& each : gathered) {
      merge_across_team(out_, place_.team, each, is_part);
      if (place_.team.rows > 1) {
        points_.give_lanes(each.reduction(0), each[0]);
      } else {
        out_.set_value(each.reduction(0), each.result(0));
        if (each.takes_terms_twice()) out_.set_value(each.reduction(1), each.result(1));
      }
    }
  }

  // Computes the values of stores that a row has one of. They may read what its elements' stores overwrite.
  LAMINA_COLD void map(const store_list& per_row) {
    for (const auto& each : per_row) out_.value(each.value);
    if (step_.row.nested && !per_row.empty() && place_.team.size > 1) out_.barrier(fence::global);
  }

  LAMINA_COLD void store(const store_list& per_element, bool backwards) {
    if (per_element.empty()) return;
    const node_set roots = values_of(per_element);
    begin_paragraph(roots);
    const scope active = out_.when(place_.active.text);
    const counter steps = backwards && !held_ ? each_step_backwards() : each_step(false);
    points_.load(roots);
    points_.store(per_element);
  }

  // The output may be the memory of an input that the other members, or idle work-items, still have to read.
  LAMINA_COLD void store_once(const store_list& per_row) {
    if (per_row.empty()) return;
    out_.blank();
    const program& code = out_.code();
    bool in_place = false;
    for (const auto& each : per_row) {
      in_place = in_place || each.mode == store_mode::add ||
                 code.tensors[code.accesses[each.target].tensor].may_reuse != 0;
    }
    if (in_place && !place_.works_alone) out_.barrier(fence::global);
    const scope leader = out_.when(place_.leads_row());
    out_.store_all(per_row);
  }

 private:
  [[nodiscard]] LAMINA_COLD std::string first_chunk() const {
    std::string first = place_.begin.text;
    if (place_.team.size > 1) append_item(first, " + ", place_.team.member.text);
    return first.empty() ? "0" : first;
  }

  LAMINA_COLD void begin_paragraph(const node_set& roots) {
    out_.blank();
    // Lanes that are rows have no value in common; the compiler shares each one's among the chunks.
    if (place_.team.rows > 1) return;
    for (const int root : roots) out_.hoist(root);
  }

  // Moves the points along the row. If `counted`, the result prints as the number of the step, from 1.
  LAMINA_COLD counter each_step(bool counted) {
    if (held_) return {};
    constexpr const char* steps = "steps";
    counter start =
        out_.loop_over("start",
                       counted ? "{1} {0} = {2}, {5} = 1; {0} < {3}; {0} += {4}, ++{5}"
                               : "{1} {0} = {2}; {0} < {3}; {0} += {4}",
                       c_type(out_.position_type()), first_chunk(), place_.end, step_length_, steps);
    points_.move_to(start);
    return {std::move(start), steps};
  }

  LAMINA_COLD counter each_step_backwards() {
    out_.line("// Backwards, because the end of the row is the most likely to be in the cache still.");
    counter start =
        out_.loop_over("start", "{1} {0} = {2} + ({4} - {3} - 1) / {5} * {5}; {0} >= {3}; {0} -= {5}",
                       c_type(out_.position_type()), first_chunk(),
                       place_.begin.exists() ? place_.begin.text : "0", place_.end, step_length_);
    points_.move_to(start);
    return start;
  }

  kernel_printer& out_;
  const stage& step_;
  const row_place& place_;
  // The chunks that the team covers in one step.
  int step_length_;
  bool held_;
  point_tile points_;
};

}  // namespace lamina::opencl::detail
