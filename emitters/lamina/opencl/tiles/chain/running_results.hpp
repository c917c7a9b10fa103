#pragma once

// What rows have gathered along the keys so far: a peak, the states of the reductions, and the weighted sums.

#include <cstddef>
#include <string>
#include <vector>

#include <lamina/opencl/target/constants.hpp>
#include <lamina/opencl/target/registers.hpp>
#include <lamina/opencl/tiles/chain/run_stores.hpp>
#include <lamina/opencl/tiles/sweep/team.hpp>

namespace lamina::opencl::detail {

// One reduction's state at each of a work-item's rows, and perhaps each of its features.
struct running_state {
  chain_reduction reduction;
  reducer_state state;
  array_variable values;
  array_variable positions;  // of an argmax
  array_variable totals;     // of a long sum, from which `values` has started again

  // `cell` is the subscripts, as in "[row]".
  LAMINA_COLD void take_in(kernel_printer& out, const std::string& cell, const term& next,
                           const piece& position = "") const {
    if (positions.exists())
      return keep_best(out, values.held.element, values.text + cell, positions.text + cell, next, position);
    out.assign(values.text + cell,
               merged(out.file(), state.rule, values.held.element, {values.text + cell}, next));
  }

  // The same, for a position after all that it has taken in. So a tie changes nothing.
  LAMINA_COLD void take_in_next(kernel_printer& out, const std::string& cell, const term& next,
                                const piece& position) const {
    if (!positions.exists()) return take_in(out, cell, next);
    out.line("{0}(&{1}{3}, &{2}{3}, {4}, {5});",
             typed_helper(out.file(), "keep_better", values.held.element, R"(
// NaN beats every number.
static void {0}({1}* best, int* best_position, {1} value, int position) {
  const bool is_better = !(value <= *best) & (*best == *best);
  *best = is_better ? value : *best;
  *best_position = is_better ? position : *best_position;
})"),
             values, positions, cell, next, position);
  }

  LAMINA_COLD void clear(kernel_printer& out, const std::string& cell) const {
    out.assign(values.text + cell, empty_literal(state, 0));
    if (positions.exists()) out.assign(positions.text + cell, empty_literal(state, 1));
  }

  [[nodiscard]] LAMINA_COLD std::string result(const std::string& cell) const {
    return positions.exists() ? format("({0}{1} == INT_MAX ? 0 : {0}{1})", positions, cell)
                              : values.text + cell;
  }
};

// `extents` are those of its arrays.
LAMINA_COLD inline running_state declare_state(kernel_printer& out, const chain_reduction& reduction,
                                               const char* name, std::initializer_list<int> extents,
                                               bool is_long) {
  running_state made{reduction, reducer_of(out.code(), reduction.id), {}, {}, {}};
  const type held = made.state.values[0];
  made.values = out.declare(
      {held, out.names().fresh(name != nullptr ? name : value_of_state(made.state.rule, 0).name), extents});
  if (made.state.values.size() > 1)
    made.positions = out.declare({type::i32, out.names().fresh("best_position"), extents});
  if (is_long && made.state.rule == merge_rule::add)
    made.totals = out.declare_zeros({held, out.names().fresh("total"), extents});
  return made;
}

// What the online weights of earlier keys are multiplied by when the peak moves from `before` to what `shift`
// stands for.
LAMINA_COLD inline variable decay_from(const chain_kernel& kernel, const piece& before, const piece& shift) {
  kernel_printer& out = kernel.out;
  out.set_value(kernel.chain.online.score,
                out.constant(kernel.held, "start", "{0} == -INFINITY ? {1} : {0}", before, shift));
  out.set_value(kernel.chain.online.shift, shift);
  return {out.value(kernel.chain.online.weight), kernel.held};
}

// Where a part's results for one row are in scratch memory: the peak, then the reductions, then the features.
class partial_results {
 public:
  static constexpr int values_workspace = 0, positions_workspace = 1;

  static constexpr int row_states(const chain_pattern& chain) {
    return (chain.online.found() ? 1 : 0) + chain.reductions.size();
  }

  // `line` counts through the rows of all batches.
  LAMINA_COLD partial_results(const chain_kernel& kernel, const piece& line, const piece& part)
      : out_(kernel.out), held_(kernel.held), states_(row_states(kernel.chain)) {
    record_ = out_.define("record", "({}) * {} + {}", line, kernel.parts, part);
    first_ = out_.define("first", kernel.features.exists() ? "{} * ({} + {})" : "{} * {}", record_, states_,
                         kernel.features);
  }

  [[nodiscard]] std::string value(const piece& place) const {
    return out_.workspace(values_workspace, "partials", held_).at(format("{} + {}", first_, place));
  }
  [[nodiscard]] std::string sum(const piece& feature) const {
    return value(format("{} + {}", states_, feature));
  }
  [[nodiscard]] std::string position(std::size_t place) const {
    return out_.workspace(positions_workspace, "partial_positions", type::i32)
        .at(format("{} * {} + {}", record_, states_, place));
  }

 private:
  kernel_printer& out_;
  type held_;
  int states_;
  variable record_, first_;
};

class running_results {
 public:
  std::vector<running_state> per_row;  // the peak first, if there is one
  running_state sums;                  // for each row and feature, if there is a second product
  array_variable shifts;

  // `exchange` has a line for each work-item across, and a column for each row. Warps need none.
  LAMINA_COLD running_results(const chain_group& group, const array_variable& exchange)
      : group_(group), out_(group.out), chain_(group.chain), variant_(group.variant), exchange_(exchange) {
    if (chain_.online.found()) {
      per_row.push_back(
          declare_state(out_, {chain_.online.peak, none, false}, "peak", {variant_.rows_each}, false));
      shifts = out_.declare({group.held, "shift", {variant_.rows_each}});
    }
    for (const chain_reduction& each : chain_.reductions)
      per_row.push_back(declare_state(out_, each, nullptr, {variant_.rows_each}, variant_.is_long));
    if (chain_.has_product())
      sums = declare_state(out_, chain_.weighted_sum, "weighted",
                           {variant_.rows_each, variant_.features_each}, variant_.is_long);
    for (const running_state& each : per_row) {
      if (each.positions.exists() && variant_.items_across > 1 && !exchanged_positions_.exists())
        exchanged_positions_ =
            out_.declare_local({type::i32, "positions", {variant_.items_across, variant_.tile_rows()}});
    }
    if (variant_.is_long) tiles_taken_ = out_.declare(type::u32, "tiles_taken", 0);
    const counter row = group.each_row();
    each_state(row, [&](const running_state& each, const std::string& cell) { each.clear(out_, cell); });
  }

  // The work-items of a row agree on its peak, and rescale what they have.
  LAMINA_COLD void raise_peaks(const array_variable& scores) const {
    const running_state& peak = per_row.front();
    const array_variable before = out_.declare({group_.held, "peak_before", {variant_.rows_each}});
    {
      const counter row = group_.each_row();
      out_.assign(before.at(row), peak.values.at(row));
      const counter key = group_.each_key();
      peak.take_in(out_, cell_of(row), {scores.at(row, key)});
    }
    merge_across(peak);
    const counter row = group_.each_row();
    if (group_.needs_rows(just(chain_.online.weight), just(chain_.online.score)))
      group_.place_row(group_.row_of(row));
    out_.line("{0} = {1} == -INFINITY ? 0 : {1};", shifts.at(row), peak.values.at(row));
    const variable decay = decay_from(group_, before.at(row), shifts.at(row));
    each_state(row, [&](const running_state& each, const std::string& cell) {
      if (!each.reduction.is_weighted) return;
      out_.line("{}{} *= {};", each.values, cell, decay);
      if (each.totals.exists()) out_.line("{}{} *= {};", each.totals, cell, decay);
    });
  }

  // At the end of each tile that was taken.
  LAMINA_COLD void carry() const {
    constexpr int tiles_in_a_block = 32;
    if (!variant_.is_long) return;
    const scope now = out_.when("++{} % {} == 0", tiles_taken_, tiles_in_a_block);
    move_sums("{1}{2} += {0}{2};\n{0}{2} = 0;");
  }

  // After the last tile. Each work-item then has the whole results of its rows.
  LAMINA_COLD void finish() const {
    if (variant_.is_long) move_sums("{0}{2} += {1}{2};");
    group_.barrier(fence::both);
    for (const running_state& each : per_row) {
      if (each.reduction.id != chain_.online.peak) merge_across(each);
    }
  }

  // An output for each row may replace an input that the others read, so it comes last.
  LAMINA_COLD void store() const {
    const store_list by_feature = group_.stores(false), by_row = group_.stores(true);
    for (const store_list* stores : {&by_feature, &by_row}) {
      if (stores->empty()) continue;
      if (stores == &by_row && !by_feature.empty()) group_.barrier(fence::global);
      const counter row = group_.each_row();
      const bool in_runs = variant_.stores_runs && stores == &by_feature;
      const scope exists = in_runs ? scope() : when_row_exists(row, stores == &by_row);
      group_.place_row(group_.row_of(row));
      for (const running_state& each : per_row) out_.set_value(each.reduction.id, each.result(cell_of(row)));
      if (stores == &by_row) return out_.store_all(by_row);
      compute_for_the_row(by_feature);
      if (in_runs) {
        store_in_runs(group_, row, by_feature[0], sums.reduction.id, sums.values);
        continue;
      }

      const counter own = group_.each_feature();
      const scope inside = out_.when("{} < {}", group_.turn_of(own), group_.features);
      locate(out_, variant_.values.inner, chain_.features, group_.turn_of(own), 1);
      out_.set_value(sums.reduction.id, sums.values.at(row, own));
      out_.store_all(by_feature);
    }
  }

  LAMINA_COLD void save_part() const {
    const counter row = group_.each_row();
    const scope exists = when_row_exists(row, false);
    const partial_results saved(
        group_, format("{} * {} + {} + {}", group_.batch, group_.rows, group_.first_row, group_.row_of(row)),
        group_.part);
    for (std::size_t place = 0; place < per_row.size(); ++place) {
      const scope once = out_.when("{} == 0", group_.across);
      out_.assign(saved.value(place), per_row[place].values.at(row));
      if (per_row[place].positions.exists())
        out_.assign(saved.position(place), per_row[place].positions.at(row));
    }
    if (!chain_.has_product()) return;
    const counter own = group_.each_feature();
    const scope inside = out_.when("{} < {}", group_.turn_of(own), group_.features);
    out_.assign(saved.sum(group_.turn_of(own)), sums.values.at(row, own));
  }

  static std::string cell_of(const counter& row) { return format("[{}]", row); }

 private:
  template <class Visit>
  void each_state(const counter& row, const Visit& visit) const {
    for (const running_state& each : per_row) visit(each, cell_of(row));
    if (!chain_.has_product()) return;
    const counter feature = group_.each_feature();
    visit(sums, format("[{}][{}]", row, feature));
  }

  // What the features of one row have in common.
  LAMINA_COLD void compute_for_the_row(const store_list& stores) const {
    const auto is_per_row = [&](int id) { return (out_.code().nodes[id].indices & chain_.features) == 0; };
    for (const int id : reachable(out_.code(), values_of(stores),
                                  [&](int each) { return is_per_row(each) || each == sums.reduction.id; })) {
      if (is_per_row(id)) out_.value(id);
    }
  }

  // In `pattern`, {0} is a sum, {1} its total and {2} their subscripts.
  LAMINA_COLD void move_sums(std::string_view pattern) const {
    const counter row = group_.each_row();
    each_state(row, [&](const running_state& each, const std::string& cell) {
      if (each.totals.exists()) out_.line(pattern, each.values, each.totals, cell);
    });
  }

  [[nodiscard]] scope when_row_exists(const counter& row, bool once) const {
    return out_.when(once ? "{} + {} < {} && {} == 0" : "{} + {} < {}", group_.first_row, group_.row_of(row),
                     group_.rows, group_.across);
  }

  LAMINA_COLD void merge_across(const running_state& each) const {
    if (variant_.items_across == 1) return;
    if (variant_.in_warps()) {
      const counter row = group_.each_row();
      const std::string shuffle = shuffle_function(out_.file(), group_.held);
      for (int apart = 1; apart < variant_.items_across; apart *= 2)
        each.take_in(out_, cell_of(row), {format("{}({}, {})", shuffle, each.values.at(row), apart)});
      return;
    }
    {
      const counter row = group_.each_row();
      out_.assign(exchange_.at(group_.across, group_.row_of(row)), each.values.at(row));
      if (each.positions.exists())
        out_.assign(exchanged_positions_.at(group_.across, group_.row_of(row)), each.positions.at(row));
      each.clear(out_, cell_of(row));
    }
    group_.barrier();
    {
      // A compiler would unroll all of it, and hold every value at once.
      if (limits_registers(out_.file().target())) out_.unroll_on_gpu(constants::exchanges_in_flight);
      const counter other = out_.count(type::i32, "other", variant_.items_across);
      const counter row = group_.each_row();
      each.take_in(out_, cell_of(row), {exchange_.at(other, group_.row_of(row))},
                   exchanged_positions_.at(other, group_.row_of(row)));
    }
    group_.barrier();
  }

  const chain_group& group_;
  kernel_printer& out_;
  const chain_pattern& chain_;
  const chain_variant& variant_;
  array_variable exchange_, exchanged_positions_;
  variable tiles_taken_;
};

}  // namespace lamina::opencl::detail
