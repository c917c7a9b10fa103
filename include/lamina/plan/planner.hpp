#pragma once

#include <lamina/ir/rename.hpp>
#include <lamina/ir/separate.hpp>
#include <lamina/plan/canonical.hpp>
#include <lamina/plan/columns.hpp>
#include <lamina/plan/kept.hpp>
#include <lamina/plan/ordered_stages.hpp>
#include <lamina/plan/plan.hpp>

namespace lamina::detail {

// Divides a program into stages: one for each staged reduction, then one for each group of outputs.
class planner {
 public:
  // A canonical plan need not serve every call. It may need scratch memory for the partial results of
  // columns, and may not work in place.
  constexpr explicit planner(plan& result, bool is_canonical = false, bool takes_chains = false)
      : plan_(result),
        code_(result.code),
        matcher_(result.code, takes_chains),
        ordered_(result, matcher_),
        is_canonical_(is_canonical) {}

  constexpr void run() {
    ordered_.set_aside();
    // Setting a reduction aside can change the fit of a stage that was matched before, so repeat until none
    // is.
    node_set before{};
    do {
      before = matcher_.staged();
      match_outputs();
      if (keeps_values(code_)) kept_ = group_kept_values(code_, matcher_);
      ordered_.match_scatters();
      match_staged();
    } while (before != matcher_.staged());

    for (int place = 0; is_canonical_ && place + 1 < outputs_.size(); ++place) note_intact_inputs(place);
    for (const int id : matcher_.staged())
      is_ordered(code_.nodes[id].code) ? ordered_.add_line(id, matches_[id]) : add_temporary(id);
    for (const kept_group& group : kept_) plan_.stages.push_back(stage_for(group.found, group.stores));
    ordered_.add_scatters(false);
    for (const output_group& group : outputs_) add_outputs(group);
    ordered_.add_scatters(true);
    ordered_.put_back();
    for (stage& step : plan_.stages) complete(step);
    if (!kept_.empty()) put_writers_before_readers(plan_);
    const bool single =
        plan_.stages.size() == 1 && !(plan_.stages[0].kind == pattern::row && plan_.stages[0].row.nested);
    plan_.kind = single ? plan_.stages[0].kind : pattern::general;
  }

 private:
  // Works out the details of a stage whose pattern is decided. The program has its temporaries by then.
  constexpr void complete(stage& step) {
    list_accesses(code_, step, column_terms(step.row));
    if (is_ordered(step.kind)) return;
    if (step.kind == pattern::chain) {
      step.chain = chain_planner(code_, step).run();
      return;
    }
    if (step.kind == pattern::map) step.map = plan_map(code_, step);
    if (step.kind == pattern::contraction) {
      const contraction_pattern& product = step.contraction =
          plan_contraction(code_, step, step.contraction.fold);
      if (reads_no_padding(code_, step)) step.add_form(pattern::map);
      if (may_be_many_products(code_, product)) {
        step.add_form(pattern::row);
        step.row.indices = product.fold == none ? product.depth : product.folded;
      }
    }
    if (step.can_run_as(pattern::row)) step.row = plan_row(code_, step, step.row);
    if (!step.row.columns.empty()) return;
    if (step.kind == pattern::row) {
      step.contraction = plan_pairs(code_, step);
      if (step.contraction.is_pairwise()) step.add_form(pattern::contraction);
    }
    if (step.kind != pattern::contraction || may_reuse_little(step.contraction))
      step.window = plan_window(code_, step);
    if (step.window.found() && !step.window.computes_border) step.add_form(pattern::window);
  }

  constexpr void match_outputs() {
    output_grouper grouper(code_, matcher_, is_canonical_);
    outputs_ = grouper.group();
    if (grouper.sort_for_working_in_place(outputs_) || is_canonical_) return;
    // Every reduction then runs before any output is written, and what is left of the outputs has an order.
    matcher_.set_aside(matcher_.reductions_under(values_of(outputs_of(code_))),
                       staging_cause::several_shapes);
  }

  constexpr void note_intact_inputs(int place) {
    const std::uint32_t read_later =
        output_grouper(code_, matcher_).read_by_others(outputs_, place + 1, none);
    for (const store_list* stores : {&outputs_[place].stores, &outputs_[place].column_stores}) {
      for (const store& each : *stores) {
        tensor_symbol& output = code_.tensors[code_.accesses[each.target].tensor];
        output.needs_intact = output.may_reuse & read_later;
      }
    }
  }

  constexpr void add_outputs(const output_group& group) {
    if (group.stores.empty()) return;
    row_pattern& row = plan_.stages[plan_.stages.push_back(stage_for(group.found, group.stores))].row;
    if (group.columns.empty()) return;
    const store_list merged = column_cutter(code_, group, row).merging_stores();
    plan_.stages.push_back(stage_for({pattern::row, row.batch | row.indices, only(row.part), none}, merged));
  }

  // Users first, as they decide what else is staged.
  constexpr void match_staged() {
    if (matcher_.staged().empty()) return;
    for (int id = code_.nodes.size() - 1; id >= 0; --id) {
      if (!matcher_.staged().contains(id)) continue;
      const node& each = code_.nodes[id];
      matches_[id] =
          is_ordered(each.code) ? ordered_.fit(each.operands[0]) : matcher_.fit(just(id), each.indices);
    }
  }

  // Moves the reduction to the end of the table, as the value of a stage of its own, and leaves a load
  // behind.
  constexpr void add_temporary(int id) {
    const node reduction = code_.nodes[id];
    const int moved = code_.nodes.push_back(reduction);
    const int tensor = code_.tensors.push_back(
        {name_of(reduction.code), reduction.result, role::temporary, 0, reduction.indices, 0});
    const int place = code_.accesses.push_back({tensor, 0, none, reduction.indices, {}});

    code_.nodes[id] = load_of(place, reduction);

    match found = matches_[id];
    if (found.fold != none) found.fold = moved;
    stage& step =
        plan_.stages[plan_.stages.push_back(stage_for(found, list_of({place, moved, store_mode::write})))];
    if (outputs_.size() > 1 && kept_.empty()) take_over_outputs(step, id, moved);
    plan_.staged.push_back({reduction.code, reduction.written_as.of(reduction.bound), matcher_.cause(id)});
  }

  // Outputs that are made of a staged reduction alone are written along with its temporary.
  constexpr void take_over_outputs(stage& step, int id, int moved) {
    const int place = output_grouper(code_, matcher_).finisher_of(outputs_, id);
    if (place == none || !can_follow_moves(code_, outputs_[place].stores, column_nodes())) return;
    int moves[max_nodes] = {};
    moves[id] = moved;
    for (const store& each : after_moving(code_, outputs_[place].stores, moves)) step.stores.push_back(each);
    outputs_[place].stores.count = 0;
  }

  // The most that cutting the columns will add.
  constexpr int column_nodes() const {
    int count = 0;
    for (const output_group& group : outputs_)
      count += scope_of(code_, values_of(group.column_stores)).size() + 3 * group.columns.size();
    return count;
  }

  plan& plan_;
  program& code_;
  pattern_matcher matcher_;
  ordered_stages ordered_;
  bool is_canonical_;
  output_groups outputs_{};
  kept_groups kept_{};
  match matches_[max_nodes] = {};
};

// The plan of a program with a mistake has no stages.
constexpr plan make_plan(const program& code) {
  if (code.first_mistake.kind != mistake_kind::no_mistake) return {code, pattern::map, {}, {}};
  plan result{has_ordered_steps(code) ? code : with_unified_indices(code), pattern::map, {}, {}};
  planner(result).run();
  return result;
}

// Whether the outputs take more passes only because a call might work in place, or have no scratch memory.
constexpr bool groups_outputs_warily(const program& code) {
  if (code.first_mistake.kind != mistake_kind::no_mistake || !has_several_shapes(code) ||
      has_ordered_steps(code))
    return false;
  const plan whole = make_plan(code);
  for (const staged_reduction& each : whole.staged) {
    if (each.cause == staging_cause::several_shapes) return true;
  }
  const program unified = with_unified_indices(code);
  pattern_matcher matcher(unified);
  return !output_grouper(unified, matcher, true).group()[0].columns.empty();
}

// It has no stages if the program's own plan is as good. Precondition: it has no mistake.
constexpr plan make_canonical_plan(const program& code) {
  if (has_ordered_steps(code)) return {code, pattern::map, {}, {}};
  plan result{with_unified_indices(code), pattern::map, {}, {}};
  if (make_canonical(result.code) || groups_outputs_warily(code)) planner(result, true).run();
  return result;
}

// A quick test, which spares most layers a third plan.
constexpr bool may_have_chains(const program& written) {
  if (written.first_mistake.kind != mistake_kind::no_mistake || has_ordered_steps(written)) return false;
  int reductions = 0;
  for (int id = 0; id < written.nodes.size(); ++id) {
    if (is_reduction(written.nodes.items[id].code) && reductions++ > 0 && follows_scores(written, id))
      return true;
  }
  return false;
}

// It has no stages unless one of them would be a chain.
constexpr plan make_chained_plan(const program& code) {
  plan result{code, pattern::map, {}, {}};
  if (!may_have_chains(code)) return result;
  result.code = with_unified_indices(code);
  make_canonical(result.code);
  if (!separate_sums(result.code)) return result;
  planner(result, true, true).run();
  bool has_chain = false;
  for (const stage& step : result.stages) has_chain = has_chain || step.kind == pattern::chain;
  if (!has_chain || result.code.first_mistake.kind != mistake_kind::no_mistake) result.stages.count = 0;
  return result;
}

}  // namespace lamina::detail
