#pragma once

#include <lamina/ir/rename.hpp>
#include <lamina/plan/canonical.hpp>
#include <lamina/plan/matching.hpp>
#include <lamina/plan/plan.hpp>

namespace lamina::detail {

// Divides a program into stages: one for each staged reduction, then one for each shape of output.
class planner {
 public:
  constexpr explicit planner(plan& result) : plan_(result), code_(result.code), matcher_(result.code) {}

  constexpr void run() {
    // Setting a reduction aside can change the fit of a stage that was matched before, so repeat until none
    // is.
    node_set before{};
    do {
      before = matcher_.staged();
      match_outputs();
      match_staged();
    } while (before != matcher_.staged());

    for (const int id : matcher_.staged()) add_temporary(id);
    for (const stage& step : outputs_) plan_.stages.push_back(step);
    for (stage& step : plan_.stages) complete(step);
    const bool single =
        plan_.stages.size() == 1 && !(plan_.stages[0].kind == pattern::row && plan_.stages[0].row.nested);
    plan_.kind = single ? plan_.stages[0].kind : pattern::general;
  }

 private:
  constexpr index_set indices_of(const store& each) const { return code_.accesses[each.target].indices; }

  static constexpr stage stage_for(const match& found, const fixed_vector<store, max_outputs>& stores) {
    stage step{};
    step.kind = found.kind;
    step.add_form(found.kind);
    step.stores = stores;
    step.outer = found.outer;
    step.map.table_input = none;
    step.row.indices = found.row;
    step.contraction.fold = found.fold;
    return step;
  }

  // Works out the details of a stage whose pattern is decided. The program has its temporaries by then.
  constexpr void complete(stage& step) {
    list_accesses(code_, step);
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
    if (step.kind == pattern::row) {
      step.contraction = plan_pairs(code_, step);
      if (step.contraction.is_pairwise()) step.add_form(pattern::contraction);
    }
    if (step.can_run_as(pattern::row)) step.row = plan_row(code_, step, step.row.indices);
    if (step.kind != pattern::contraction || may_reuse_little(step.contraction))
      step.window = plan_window(code_, step);
    if (step.window.found()) step.add_form(pattern::window);
  }

  // The distinct index sets of the outputs, larger first. An output that reuses an input's memory is then
  // written after every stage that reads that input.
  constexpr fixed_vector<index_set, max_outputs> output_shapes() const {
    fixed_vector<index_set, max_outputs> shapes{};
    for (int rank = max_indices; rank >= 0; --rank) {
      for (const store& each : code_.stores) {
        bool skip = count_of(indices_of(each)) != rank;
        for (const index_set known : shapes) skip = skip || known == indices_of(each);
        if (!skip) shapes.push_back(indices_of(each));
      }
    }
    return shapes;
  }

  constexpr void match_outputs() {
    outputs_.count = 0;
    const auto shapes = output_shapes();
    const node_set tops = matcher_.reductions_under(values_of(code_.stores));
    if (shapes.size() == 1) {
      outputs_.push_back(stage_for(matcher_.fit(tops, shapes[0]), code_.stores));
      return;
    }
    for (const int id : tops) {
      const node& top = code_.nodes[id];
      if (shapes.size() == 2 && top.indices == shapes[1] && (top.indices | top.bound) == shapes[0] &&
          matcher_.can_lead_row(id)) {
        outputs_.push_back(stage_for(matcher_.fit_row(tops, id), code_.stores));
        return;
      }
    }
    matcher_.set_aside(tops, staging_cause::several_shapes);
    for (const index_set shape : shapes) {
      fixed_vector<store, max_outputs> stores{};
      for (const store& each : code_.stores) {
        if (indices_of(each) == shape) stores.push_back(each);
      }
      outputs_.push_back(stage_for({pattern::map, shape, 0, none}, stores));
    }
  }

  // Users first, as they decide what else is staged.
  constexpr void match_staged() {
    if (matcher_.staged().empty()) return;
    for (int id = code_.nodes.size() - 1; id >= 0; --id) {
      if (matcher_.staged().contains(id)) matches_[id] = matcher_.fit(just(id), code_.nodes[id].indices);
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

    node& load = code_.nodes[id];
    load = program_builder::blank(op::load, reduction.result);
    load.symbol = place;
    load.indices = reduction.indices;
    load.values = reduction.values;

    match found = matches_[id];
    if (found.fold != none) found.fold = moved;
    plan_.stages.push_back(stage_for(found, {{{place, moved, store_mode::write}}, 1}));
    plan_.staged.push_back({reduction.code, reduction.written_as.of(reduction.bound), matcher_.cause(id)});
  }

  plan& plan_;
  program& code_;
  pattern_matcher matcher_;
  fixed_vector<stage, max_outputs> outputs_{};
  match matches_[max_nodes] = {};
};

// The plan of a program with a mistake has no stages.
constexpr plan make_plan(const program& code) {
  if (code.first_mistake.kind != mistake_kind::no_mistake) return {code, pattern::map, {}, {}};
  plan result{with_unified_indices(code), pattern::map, {}, {}};
  planner(result).run();
  return result;
}

// It has no stages if the program is canonical already. Precondition: it has no mistake.
constexpr plan make_canonical_plan(const program& code) {
  plan result{with_unified_indices(code), pattern::map, {}, {}};
  if (make_canonical(result.code)) planner(result).run();
  return result;
}

}  // namespace lamina::detail
