#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <lamina/opencl/patterns/row/variant.hpp>
#include <lamina/opencl/target/loop_limit.hpp>
#include <lamina/opencl/tiles/sweep/row_tile.hpp>

namespace lamina::opencl::detail {

// The workspace in which the groups that share a split row leave their reducers' states for later kernels.
class partial_states {
 public:
  partial_states(kernel_printer& out, const stage& step, const row_place& place)
      : out_(out), step_(step), place_(place) {}

  LAMINA_COLD void store(const pass_state& state, const row_tile& row) const {
    const scope leader = out_.when(place_.leads_row());
    for (const accumulator& each : state.gathered) {
      for (int value = 0; value < each.size(); ++value)
        out_.assign(element(each, value, dialect::group_down), each[value]);
    }
    if (!state.about_mean) return;
    const accumulator& squares = state.about_mean->squares();
    out_.assign(element(squares, 0, dialect::group_down), squares[0]);
    out_.assign(count_beside(squares, dialect::group_down), row.elements());
  }

  // In place of `row.reduce_rows(pass)`, for a pass that an earlier kernel ran.
  LAMINA_COLD void reduce_rows(row_tile& row, const row_pass& pass) const {
    out_.blank();
    const pass_state state = row.declare_state(pass, false);
    if (caps_loops(out_.file().target())) {
      load_several_parts(state.gathered);
    } else {
      load_one_part(state);
    }
    row.merge_members(state, false);
  }

 private:
  LAMINA_COLD void load_one_part(const pass_state& state) const {
    const scope has_part = out_.when("{} < {}", place_.team.member, part_count());
    const variable& part = place_.team.member;
    for (const accumulator& each : state.gathered) {
      for (int value = 0; value < each.size(); ++value) out_.assign(each[value], element(each, value, part));
    }
    for (const accumulator& each : state.gathered) {
      if (!state.about_mean || each.reduction(0) != state.about_mean->nodes().sum) continue;
      const accumulator& squares = state.about_mean->squares();
      state.about_mean->restore(element(squares, 0, part), count_beside(squares, part), each[0]);
    }
  }

  // Each state is taken in as a term, so no pass may be online.
  LAMINA_COLD void load_several_parts(const std::vector<accumulator>& gathered) const {
    const counter part = out_.count(type::i32, "part", place_.team.member, part_count(), place_.team.size);
    for (const accumulator& each : gathered)
      each.add(0, {element(each, 0, part), tightness::unary}, element(each, each.size() - 1, part));
  }

  [[nodiscard]] std::string part_count() const { return out_.number(part_count_number, "part_count"); }

  // A part has `partial_bytes` for each of the row's reductions, and a state lies in those of its first.
  [[nodiscard]] LAMINA_COLD std::string element(const accumulator& gathered, int value,
                                                const piece& part) const {
    return slot_as(gathered.type_of(value), gathered, value, part);
  }

  [[nodiscard]] LAMINA_COLD std::string count_beside(const accumulator& squares, const piece& part) const {
    return slot_as(out_.position_type(), squares, 1, part);
  }

  [[nodiscard]] LAMINA_COLD std::string slot_as(type held, const accumulator& gathered, int value,
                                                const piece& part) const {
    constexpr int slots = partial_bytes / size_of(type::i64);
    const auto& reductions = step_.row.reductions;
    const auto first =
        std::ranges::find(reductions, gathered.reduction(0), &pass_node::id) - reductions.begin();
    const array_variable partials = out_.workspace(0, "partials", type::i64);
    const std::string slot = format("({} * {} + {}) * {} + {}", place_.row, part_count(), part,
                                    slots * reductions.size(), slots * first + value);
    return dialect::reinterpret(dialect::global, held, partials.at(slot));
  }

  kernel_printer& out_;
  const stage& step_;
  const row_place& place_;
};

}  // namespace lamina::opencl::detail
