// Forms that suit only some of a stage's calls.
// They are asked first, in turn. The stage's other forms take the calls that all decline.
#pragma once

#include <lamina/kokkos/patterns/blocks.hpp>
#include <lamina/kokkos/patterns/gather.hpp>
#include <lamina/kokkos/patterns/pairs.hpp>
#include <lamina/kokkos/patterns/scan.hpp>
#include <lamina/kokkos/patterns/scatter.hpp>
#include <lamina/kokkos/patterns/shuffle.hpp>
#include <lamina/kokkos/patterns/small_products.hpp>
#include <lamina/kokkos/patterns/streamed_product.hpp>
#include <lamina/kokkos/patterns/top.hpp>
#include <lamina/kokkos/patterns/window.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// Its functions need a stage that has points.
struct shortcut {
  pattern form;
  const char* method;  // for explain
  bool (*is_chosen)(const stage&, const call&);
  launcher (*team)(const stage&, const call&, const launcher&);
  void (*run)(const stage&, const call&, const launcher&);
  scratch_need (*scratch)(const call&, int workers) = nullptr;  // null if it takes none
  bool reads_packed = false;               // and so is asked even where a factor is packed
  status (*check)(const call&) = nullptr;  // null if it can run every call that it is chosen for
};

// The three functions are those of the recipe's own namespace.
template <const auto& Recipe>
constexpr shortcut shortcut_for(pattern form, const char* method) {
  return {form, method,
          [](const stage& step, const call& context) { return is_chosen(Recipe, step, context); },
          [](const stage& step, const call& context, const launcher& threads) {
            return team_for(Recipe, step, context, threads);
          },
          [](const stage& step, const call& context, const launcher& threads) {
            run(Recipe, step, context, threads);
          }};
}

// A contraction's recipe serves several, so each names its functions.
template <const contraction::recipe& Recipe, auto IsChosen, auto Team, auto Run>
constexpr shortcut contraction_shortcut(const char* method) {
  return {pattern::contraction, method,
          [](const stage& step, const call& context) { return IsChosen(Recipe, step, context); },
          [](const stage& step, const call& context, const launcher& threads) {
            return Team(Recipe, step, context, threads);
          },
          [](const stage& step, const call& context, const launcher& threads) {
            Run(Recipe, step, context, threads);
          }};
}

// The one way in which a scan, a top or a scatter runs.
template <const plan& Plan, int Stage>
constexpr shortcut ordered_shortcut() {
  constexpr const stage& step = Plan.stages[Stage];
  constexpr auto output = step.stores[0];
  using value = cpp_type<Plan.code.nodes[output.value].result>;
  constexpr auto always = [](const stage&, const call&) { return true; };
  if constexpr (step.kind == pattern::scan) {
    return {step.kind, "in blocks", always, ordered::scan<value>::team, ordered::scan<value>::run};
  } else if constexpr (step.kind == pattern::top) {
    return {step.kind, "a heap of the best so far", always, ordered::top<value>::team,
            ordered::top<value>::run};
  } else {
    using method = ordered::scatter<element_of(Plan.code, Plan.code.nodes[output.value].symbol),
                                    element_of(Plan.code, output.target), adds(output.mode)>;
    return {step.kind, "sorted by place", always, method::team, method::run};
  }
}

template <const plan& Plan, int Stage>
constexpr shortcut block_shortcut() {
  constexpr const stage& step = Plan.stages[Stage];
  constexpr const block_product& product = blocks::blocks_of<Plan, Stage>;
  constexpr const blocks::recipe& made =
      blocks::recipe_of<Plan, Stage, routine_of<Plan, contraction::epilogue_phase<Plan, Stage>>,
                        contraction::multiplies_bfloat16(Plan.code, step.contraction.products[0])>;
  shortcut found = shortcut_for<made>(pattern::contraction, blocks::method_of(product));
  found.scratch = &blocks::scratch_for<made>;
  found.reads_packed = true;
  found.check = [](const call& context) { return blocks::check_packed_lines(made, context); };
  return found;
}

using shortcut_list = fixed_vector<shortcut, 4>;

template <const plan& Plan, int Stage>
constexpr void add_contraction_shortcuts(shortcut_list& found) {
  using namespace contraction;
  constexpr const stage& step = Plan.stages[Stage];
  [[maybe_unused]] constexpr factor_width width = width_for_shortcuts(Plan.code, step);
  if constexpr (step.contraction.is_pairwise()) {
    found.push_back(contraction_shortcut<contraction::recipe_of<Plan, Stage, width>, suits_pair_tiles,
                                         team_for_pairs, run_pairs>("tiles of pairs"));
  }
  if constexpr (may_be_small_products(Plan.code, step)) {
    found.push_back(contraction_shortcut<contraction::recipe_of<Plan, Stage, width>, suits_small_products,
                                         team_for_small_products, run_small_products>(
        "small products, a block of them at a time"));
  }
  if constexpr (may_be_streamed(Plan.code, step)) {
    found.push_back(
        contraction_shortcut<contraction::recipe_of<Plan, Stage, width>, suits_streaming, team_for_streaming,
                             run_streamed>("a few rows, with the matrix read in its own order"));
  }
}

template <const plan& Plan, int Stage>
constexpr shortcut_list compile_shortcuts() {
  shortcut_list found{};
  if constexpr (blocks::has_blocks<Plan, Stage>()) found.push_back(block_shortcut<Plan, Stage>());
  if constexpr (!Plan.stages[Stage].row.columns.empty()) {
    return found;
  } else if constexpr (Plan.stages[Stage].window.found()) {
    found.push_back(shortcut_for<windows::compiled_window<Plan, Stage>::value>(
        pattern::window, "patches, with their borders filled in"));
  } else if constexpr (gathers::shape_of(Plan.code, Plan.stages[Stage]).along != none) {
    found.push_back(shortcut_for<gathers::recipe_of<Plan, Stage>>(pattern::map, "whole rows, fetched ahead"));
  } else if constexpr (!shuffles::shuffled_loads(Plan.code, Plan.stages[Stage]).empty()) {
    found.push_back(shortcut_for<shuffles::recipe_of<Plan, Stage, map_phase<Plan, Stage>>>(
        pattern::map, "lanes along lines, shuffled where they read near each other"));
  }
  add_contraction_shortcuts<Plan, Stage>(found);
  return found;
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
