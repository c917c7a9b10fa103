#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <lamina/opencl/tiles/sweep/spread.hpp>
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
  // If found, the next pass's squares, which this one gathers too. The row must be streamed.
  deviations about_mean;
};

// What a member has gathered in one pass.
struct pass_state {
  std::vector<accumulator> gathered;
  std::optional<spread> about_mean;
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
        lanes_(share.lanes),
        held_(held),
        points_(out, step, step.row.indices, nest, share, {first_chunk(), place.team.size, place.end}) {}

  point_tile& points() { return points_; }

  [[nodiscard]] bool is_held() const { return held_; }

  // Every member ends with the results, and from here on they are the values of the pass's reductions.
  // A streamed row can make `stores` on the way.
  LAMINA_COLD pass_state reduce_rows(const row_pass& pass, const store_list& stores = {}) {
    node_set roots = values_of(stores);
    for (const reducer& each : pass.reducers) roots.insert(body_of(out_.code(), each.reductions[0]));
    begin_paragraph(roots);
    pass_state state = declare_state(pass, !held_);
    {
      const scope active = out_.when(stores.empty() ? "" : place_.active.text);
      const counter steps = each_step(std::ranges::any_of(state.gathered, &accumulator::sums_in_blocks));
      if (held_) roots.insert(streamed_later(pass));
      points_.load(roots);
      for (const pass_node& each : step_.row.kept) {
        if (held_ && each.pass == pass.number) points_.map(each.id);
      }
      for (const auto& each : stores) points_.map(each.value);
      if (state.about_mean) points_.map(pass.about_mean.term);
      points_.reduce_rows(state.gathered);
      if (state.about_mean) state.about_mean->reduce_rows(points_);
      if (!stores.empty()) points_.store(stores);
      for (const accumulator& each : state.gathered) each.carry(steps);
      if (state.about_mean) state.about_mean->squares().carry(steps);
    }
    for (const accumulator& each : state.gathered) each.finish();
    if (state.about_mean) state.about_mean->squares().finish();
    merge_members(state, place_.begin.exists());
    return state;
  }

  LAMINA_COLD pass_state declare_state(const row_pass& pass, bool may_be_long) {
    pass_state state;
    for (const reducer& each : pass.reducers)
      state.gathered.emplace_back(out_, each, may_be_long, place_.team.rows);
    if (pass.about_mean.found()) state.about_mean.emplace(out_, pass.about_mean, may_be_long);
    return state;
  }

  // The end of `reduce_rows`, for a state that the members have filled in any way.
  LAMINA_COLD void merge_members(const pass_state& state, bool is_part) {
    for (const accumulator& each : state.gathered) merge_members(each, is_part);
    if (!state.about_mean) return;
    const spread& squares = *state.about_mean;
    squares.move_centre_to(is_part ? squares.mean_of(out_.value(squares.nodes().sum), elements())
                                   : out_.value(squares.nodes().mean));
    merge_members(squares.squares(), is_part);
  }

  // How many a part of a row has.
  [[nodiscard]] LAMINA_COLD std::string elements() const {
    return format("({} - {}) * {}", place_.end, place_.begin, lanes_);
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

  // For stores that depend on no outer index, outside the team's loop over its rows.
  LAMINA_COLD void store_in_any_row(const store_list& stores) {
    out_.blank();
    const counter steps = each_step(false);
    points_.store(stores);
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
  LAMINA_COLD void merge_members(const accumulator& gathered, bool is_part) {
    merge_across_team(out_, place_.team, gathered, is_part);
    if (place_.team.rows > 1) return points_.give_lanes(gathered.reduction(0), gathered[0]);
    out_.set_value(gathered.reduction(0), gathered.result(0));
    if (gathered.takes_terms_twice()) out_.set_value(gathered.reduction(1), gathered.result(1));
  }

  // The loads of later passes, which a held row starts at once, so as to wait for memory only once.
  [[nodiscard]] LAMINA_COLD node_set streamed_later(const row_pass& pass) const {
    const program& code = out_.code();
    node_set loads{};
    for (const pass_node& each : step_.row.reductions) {
      if (each.pass <= pass.number) continue;
      for (const int id : scope_of(code, body_of(code, each.id))) {
        const node& read = code.nodes[id];
        if (read.code == op::load && is_plain(code.accesses[read.symbol]) &&
            read.indices == (step_.outer | step_.row.indices))
          loads.insert(id);
      }
    }
    return loads;
  }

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
  int lanes_;
  bool held_;
  point_tile points_;
};

}  // namespace lamina::opencl::detail
