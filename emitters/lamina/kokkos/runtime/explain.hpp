// Says how a call would run, and what in it is slow. It asks the code that makes those choices for a run.
#pragma once

#include <new>
#include <string>

#include <lamina/call/explain_call.hpp>
#include <lamina/kokkos/runtime/demands.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

class stage_explainer {
 public:
  stage_explainer(call_explainer& account, const call_choices& chosen, int position, const launcher& threads)
      : account_(account),
        layer_(chosen.layer()),
        step_(layer_.steps.stages[position]),
        forms_(layer_.stages[position]),
        context_(chosen.context_of(position, nullptr)),
        threads_(threads) {}

  // Gives the advice, and returns a few words on the method. Precondition: the stage has points.
  [[gnu::cold]] std::string explain(pattern form) {
    if (form == pattern::map) return explain_map();
    if (form == pattern::chain) return forms_.chain.method(*forms_.chain.recipe, context_);
    return form == pattern::row ? explain_row() : explain_contraction();
  }

 private:
  // Strides matter along `nearest`, and computed subscripts along `lanes`: short lines that are contiguous
  // are transposed into the lanes at little cost. What a phase derives is evaluated too seldom to matter.
  [[gnu::cold]] void advise_on(const routine& task, int nearest, int lanes) {
    for (const operand& each : task.work->operands) {
      if (!each.is_access() || each.kind == operand_kind::prefetch) continue;
      account_.advise_on_access(each.symbol, each.kind == operand_kind::indirect ? lanes : nearest);
      account_.advise_on_padding(each.symbol);
    }
  }

  [[gnu::cold]] std::string explain_map() {
    const routine& task = forms_.map.bodies.choose(context_);
    if (forms_.map.has_table && is_worth_a_table(task, step_, context_)) return "a table of 256 entries";
    const map_geometry cuts(task, step_, context_, team_for_map(task, step_, context_, threads_).workers);
    std::int64_t origin[max_indices]{};
    if (cuts.fetches_tiles) return "tiles that are fetched whole, and transposed in registers";
    if (cuts.turned != none) return "tiles that are transposed in registers";
    const bool turns = cuts.use == lane_use::across_lines;
    advise_on(task, cuts.inner.index, turns ? cuts.tiles.locate(0, origin).next.index : cuts.inner.index);
    switch (cuts.use) {
      case lane_use::along_lines: return "lanes along lines";
      case lane_use::packed_lines: return "short lines packed into the lanes";
      case lane_use::across_lines: return "lanes across short lines";
      case lane_use::across_reductions: break;
    }
    return "lanes across small reductions";
  }

  [[gnu::cold]] std::string explain_row() {
    const row_routines& parts = forms_.row.bodies.choose(context_);
    const row_loops loops(step_, context_);
    const bool along = loops.lanes_follow_row();
    const int lanes = (along ? loops.inner : loops.across).index;
    for (int pass = 0; pass <= parts.passes; ++pass) {
      if (const routine* const task = parts.phases[2 * pass + 1])
        advise_on(*task, loops.row_is_nearer ? loops.inner.index : lanes, lanes);
    }
    if (along) return "lanes along rows";
    return loops.row_is_nearer ? "lanes across rows, which are transposed" : "lanes across rows";
  }

  [[gnu::cold, gnu::noinline]] std::string explain_contraction() {
    const contraction::recipe& made = *forms_.product.recipe;
    std::byte* const room = LAMINA_ON_STACK(std::byte, forms_.product.schedule_bytes);
    const auto& order = *new (room) contraction::schedule(made, context_, threads_.workers);
    const contraction::problem& whole = order.whole;
    const contraction::product_form& form = order.form;
    if (form_for(step_, context_.sizes, tuning::small_products) != pattern::contraction ||
        (made.products[0].small != nullptr && contraction::suits_small_products(made, step_, context_))) {
      account_.advise(
          "A packed factor makes this stage run as a contraction, though its products are so small that "
          "another form is faster. It would take that form with the tensor's own view.");
    }
    for (int product = 0; product < whole.product_count && whole.depth_size != 0; ++product) {
      for (int side = 0; side < 2; ++side) {
        advise_on_factor(product, side, whole.products[product].sides[side],
                         side == form.right_side && !form.uses_dots);
      }
    }
    account_.advise_on_access(made.output, contraction::innermost(whole.lines[whole.output_side]).index);
    if (form.uses_dots) return "dots";
    const bool is_packed = form.right(0).packed != nullptr;
    const std::string vectors = form.row_count() == 1 ? "one row" : "tiles";
    return (form.units[0] != nullptr ? std::string(form.units[0]->name) + " tiles" : vectors) +
           (is_packed ? ", on packed panels" : ", on panels made for the call") +
           (form.interleaved_per_row != 0 ? ", with interleaved patches" : "") +
           (form.parts > 1 ? ", in " + std::to_string(form.parts) + " parts" : "");
  }

  [[gnu::cold]] void advise_on_factor(int product, int side, const contraction::factor_access& bound,
                                      bool is_in_panels) {
    const program& code = context_.code;
    const int access_id = forms_.product.recipe->products[product].sides[side].access;
    if (bound.packed != nullptr || access_id == none) return;
    const node& core =
        code.nodes[contraction::kernel_factor(code, step_.contraction.products[product], side).core];
    const node& value = core.code == op::convert ? code.nodes[core.operands[0]] : core;
    const bool is_only_widened = value.code == op::load && is_plain(code.accesses[access_id]);
    const std::string text = account_.access_text(access_id);
    if (bound.data == nullptr && bound.padded == nullptr && !is_only_widened) {
      account_.advise(
          "The factor that reads " + text +
          " is evaluated a block at a time, on every call. If it is constant, it would be fast as "
          "a tensor that holds its values, packed.");
    } else if (is_in_panels) {
      account_.advise(text + " is rearranged into panels on every call. " +
                      (has_panels_to_pack() ? "If a factor is constant, lm::kokkos::pack can lay it out once."
                                            : "lm::kokkos::pack could lay out a constant factor once, if the "
                                              "layer read it in one place and with bare subscripts."));
    }
  }

  bool has_panels_to_pack() const {
    for (const int each : step_.accesses) {
      const int tensor = context_.code.accesses[each].tensor;
      if (context_.code.tensors[tensor].use == role::input && layer_.sites[tensor].format != 0) return true;
    }
    return false;
  }

  call_explainer& account_;
  const compiled_plan& layer_;
  const stage& step_;
  const compiled_stage& forms_;
  call context_;
  const launcher& threads_;
};

// `written` is the layer's own program. It makes the checks of a run, and runs nothing.
[[gnu::cold, gnu::noinline]] inline status_or<call_explanation> explain(const program& written,
                                                                        const compiled_plan& layer,
                                                                        const arguments& values,
                                                                        const launcher& threads) {
  const float_mode_scope mode;
  call_choices chosen(layer, values, threads.workers, LAMINA_ON_STACK(std::byte, layer.choices_bytes));
  LAMINA_TRY(chosen.choose());
  call_explainer account(written, chosen.layer().steps, values, chosen.sizes(), chosen.why_as_written());
  for (int position = 0; position < chosen.stage_count(); ++position) {
    const pattern form = chosen.form(position);
    if (!chosen.has_points(position)) {
      account.add_stage(form, 0, "nothing to do");
      continue;
    }
    const int workers = demands_of(chosen, position, threads).workers;
    const shortcut* const taken = chosen.shortcut_of(position);
    const std::string method =
        taken != nullptr ? taken->method : stage_explainer(account, chosen, position, threads).explain(form);
    account.add_stage(form, 1,
                      method + (workers == 1 ? "; on the calling thread"
                                             : "; on up to " + std::to_string(workers) + " threads"));
  }
  return account.finish(chosen.scratch_bytes());
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
