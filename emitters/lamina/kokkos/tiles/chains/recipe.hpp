// What is known of a chain stage at compile time: its kernels, its routines, and the buffers that they use.
#pragma once

#include <utility>

#include <lamina/kokkos/microkernels/few_rows.hpp>
#include <lamina/kokkos/microkernels/pair_kernel.hpp>
#include <lamina/kokkos/tiles/products/evaluation.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::chains {

using namespace contraction;

// Which of a tile's buffers holds each value. The scores come first. A later value takes the place of one
// that nothing needs any more, so that the tile stays in the first cache.
class slot_table {
 public:
  int count = 0;
  int online_score = none;
  int terms[max_chain_reductions + 1] = {};  // the second product's last

  constexpr slot_table(const program& code, const chain_pattern& chain) {
    for (const product& pair : chain.scores) held_[count++] = pair.sum;
    const node_set all_terms = terms_of(chain);
    if (chain.online.found()) {
      const auto is_given = [&](int id) {
        return id == chain.online.score || is_reduction(code.nodes[id].code);
      };
      online_score = place(chain.online.score, reachable(code, all_terms, is_given));
    }
    for (int slot = 0; slot < count; ++slot) given_.push_back(held_[slot]);
    for (int each = 0; each < chain.reductions.size(); ++each)
      terms[each] = place(chain.reductions[each].term, all_terms);
    if (chain.has_product()) terms[max_chain_reductions] = place(chain.weighted_sum.term, all_terms);
  }

  // Makes a phase turn the buffers that there are once the peak is known into the terms.
  constexpr void ask_for_terms(phase& made, type held) const {
    for (int slot = 0; slot < count; ++slot) {
      if (slot < given_.size()) made.give(given_[slot], held, slot);
      if (slot >= given_.size() || given_[slot] != held_[slot]) made.want(held_[slot], held, slot);
    }
  }

 private:
  static constexpr node_set terms_of(const chain_pattern& chain) {
    node_set found = chain.has_product() ? just(chain.weighted_sum.term) : node_set{};
    for (const chain_reduction& each : chain.reductions) found.insert(each.term);
    return found;
  }

  constexpr int place(int id, const node_set& needed) {
    for (int slot = 0; slot < count; ++slot) {
      if (held_[slot] == id) return slot;
    }
    int slot = 0;
    while (slot < count && needed.contains(held_[slot])) ++slot;
    held_[slot] = id;
    if (slot == count) ++count;
    return slot;
  }

  static constexpr int most_slots = max_scores + 1 + max_chain_reductions + 1;
  static_assert(most_slots < most_block_buffers, "the shifts follow the slots");

  int held_[most_slots] = {};
  fixed_vector<int, most_slots> given_{};
};

constexpr type held_type(const program& code, const chain_pattern& chain) {
  return code.nodes[chain.scores[0].sum].result;
}

enum class chain_phase : std::uint8_t {
  mask,
  bounds,
  online_score,
  decay,
  terms,
  row_stores,
  feature_stores
};

constexpr void give_results(phase& made, const program& code, const chain_pattern& chain) {
  int buffer = 0;
  for (const chain_reduction& each : chain.reductions)
    made.give(each.id, code.nodes[each.id].result, buffer++);
  if (chain.online.found()) made.give(chain.online.peak, held_type(code, chain), buffer++);
  if (chain.has_product() && includes(made.indices, chain.features))
    made.give(chain.weighted_sum.id, held_type(code, chain), buffer);
}

// It has no roots if the stage has no use for it.
constexpr phase make_phase(const program& code, const stage& step, chain_phase which) {
  const chain_pattern& chain = step.chain;
  const type held = held_type(code, chain);
  const slot_table slots(code, chain);
  phase made{.indices = chain.batch | chain.rows | only(chain.key)};
  if (which == chain_phase::mask && chain.has_mask()) made.want(chain.mask, type::i32, 0);
  if (which == chain_phase::bounds && chain.has_mask()) {
    made.indices = chain.batch;
    made.want(chain.bounds.may_hold, type::i32, 0);
    made.want(chain.bounds.must_hold, type::i32, 1);
    for (int each = 0; each < chain.bounds.values.size(); ++each) {
      made.give(chain.bounds.values[each].low, type::i32, 2 + 2 * each);
      made.give(chain.bounds.values[each].high, type::i32, 3 + 2 * each);
    }
  }
  if (which == chain_phase::online_score && chain.online.found()) {
    for (int each = 0; each < chain.scores.size(); ++each) made.give(chain.scores[each].sum, held, each);
    if (!made.leaves.contains(chain.online.score)) made.want(chain.online.score, held, slots.online_score);
  }
  if (which == chain_phase::decay && chain.online.found()) {
    made.give(chain.online.score, held, 0);
    made.give(chain.online.shift, held, 1);
    made.want(chain.online.weight, held, 0);
  }
  if (which == chain_phase::terms) {
    slots.ask_for_terms(made, held);
    if (chain.online.found()) made.give(chain.online.shift, held, slots.count, true);
  }
  if (which == chain_phase::row_stores || which == chain_phase::feature_stores) {
    const bool per_row = which == chain_phase::row_stores;
    made.indices = per_row ? chain.batch | chain.rows : step.outer;
    give_results(made, code, chain);
    for (const detail::store& output : step.stores) {
      if (((code.accesses[output.target].indices & chain.features) == 0) == per_row) made.write(code, output);
    }
  }
  made.finish(code, which != chain_phase::bounds);
  return made;
}

template <const plan& Plan, int Stage, chain_phase Which>
inline constexpr phase phase_of = make_phase(Plan.code, Plan.stages[Stage], Which);

// Adds to `needs`.
template <const plan& Plan, int Stage, chain_phase Which>
constexpr const routine* routine_or_null([[maybe_unused]] room_needs& needs) {
  if constexpr (phase_of<Plan, Stage, Which>.roots.empty()) {
    return nullptr;
  } else {
    needs = needs.with(routine_of<Plan, phase_of<Plan, Stage, Which>>.needs);
    return &routine_of<Plan, phase_of<Plan, Stage, Which>>;
  }
}

// Queries, keys or values.
struct operand_recipe {
  index_order inner;  // the depth, or the features
  footprint reads;
  int access;        // its main one, or none
  int stored_bytes;  // of its elements, if it is only a load of that; otherwise 0
  const routine* values;
  const few_rows_kernels* stored_kernels;  // for those elements
};

struct score_recipe {
  operand_recipe keys;
  operand_recipe queries;
  void (*pairs)(const pair_job&);  // null for a sum of products
};

struct reduction_recipe {
  const reducer_kernels* kernels;
  int slot;
  bool is_weighted;
};

struct recipe {
  const stage* step;
  index_order batch, rows;
  const kernel_set* products;
  kernel_set::tile_kernel short_tiles;  // on whole panels, for lines whose steps are apart
  const panel_kernels* panels;
  const few_rows_kernels* few_rows;  // null unless the chain is attention
  fixed_vector<score_recipe, max_scores> scores;
  int slot_count;
  fixed_vector<reduction_recipe, max_chain_reductions> reductions;
  reduction_recipe peak, weighted_sum;  // Their kernels are null where the chain has none.
  operand_recipe values;
  fixed_vector<const routine*, max_bounded_values> bounded_values;
  // Each is null where it would do nothing.
  const routine *mask, *bounds, *online_score, *decay, *terms, *row_stores, *feature_stores;
  room_needs needs;
};

constexpr footprint reads_of(const program& code, int id) {
  return detail::footprint_of(code, just(id), [](int) { return false; });
}

template <const plan& Plan, int Id, bool MayHaveFewRows = false>
constexpr operand_recipe operand_recipe_of(const index_order& inner) {
  constexpr const node& value = Plan.code.nodes[Id];
  const footprint reads = reads_of(Plan.code, Id);
  operand_recipe made{inner,
                      reads,
                      leading_access(Plan.code, reads.accesses),
                      0,
                      &routine_of<Plan, value_phase<Plan, Id, value.result>>,
                      nullptr};
  if constexpr (value.code == op::load && is_plain(Plan.code.accesses[value.symbol])) {
    constexpr type stored = element_of(Plan.code, value.symbol);
    made.stored_bytes = size_of(stored);
    if constexpr (MayHaveFewRows) made.stored_kernels = &few_rows_loops<cpp_type<stored>>::kernels;
  }
  return made;
}

constexpr index_order order_within(const program& code, int id, index_set indices) {
  return order_by_axes(code, indices, leading_access(code, reads_of(code, id).accesses));
}

template <const plan& Plan, int Stage, int Score>
constexpr score_recipe score_recipe_of() {
  constexpr product pair = Plan.stages[Stage].chain.scores[Score];
  const index_order depth = order_within(Plan.code, pair.left.value, Plan.code.nodes[pair.sum].bound);
  score_recipe made{operand_recipe_of<Plan, pair.left.value, Plan.stages[Stage].chain.is_attention()>(depth),
                    operand_recipe_of<Plan, pair.right.value>(depth), nullptr};
  if constexpr (pair.is_pairwise) made.pairs = &pair_kernel<Plan, Stage, Score>::run;
  return made;
}

template <const plan& Plan, int Id>
inline constexpr const reducer_kernels* kernels_of_reduction =
    &reducer_loops<reducer_of(Plan.code, Id).rule, reducer_of(Plan.code, Id).values[0]>::kernels;

template <const plan& Plan, int Stage>
constexpr recipe make_recipe() {
  constexpr const stage& step = Plan.stages[Stage];
  constexpr const chain_pattern& chain = step.chain;
  using held = cpp_type<held_type(Plan.code, chain)>;
  using descriptor = lane_descriptor<held>;
  const slot_table slots(Plan.code, chain);
  recipe made{};
  made.step = &step;
  made.batch = order_by_axes(Plan.code, chain.batch, step.stores[0].target);
  made.rows = order_by_axes(Plan.code, chain.rows, step.stores[0].target);
  made.products = &kernels_for<descriptor>;
  made.short_tiles =
      &kernels_of<descriptor>::template tiles<descriptor::tile_rows - 2, descriptor::tile_vectors>;
  made.panels = &panel_loops<held>::kernels;
  if constexpr (chain.is_attention()) made.few_rows = &few_rows_loops<held>::kernels;
  made.slot_count = slots.count;
  [&]<int... Each>(std::integer_sequence<int, Each...>) {
    (made.scores.push_back(score_recipe_of<Plan, Stage, Each>()), ...);
  }(std::make_integer_sequence<int, chain.scores.size()>{});
  [&]<int... Each>(std::integer_sequence<int, Each...>) {
    (made.reductions.push_back({kernels_of_reduction<Plan, Plan.stages[Stage].chain.reductions[Each].id>,
                                slots.terms[Each], Plan.stages[Stage].chain.reductions[Each].is_weighted}),
     ...);
  }(std::make_integer_sequence<int, chain.reductions.size()>{});
  [&]<int... Each>(std::integer_sequence<int, Each...>) {
    (made.bounded_values.push_back(
         &routine_of<Plan, value_phase<Plan, Plan.stages[Stage].chain.bounds.values[Each].value, type::i32>>),
     ...);
  }(std::make_integer_sequence<int, chain.bounds.values.size()>{});
  if constexpr (chain.online.found())
    made.peak = {kernels_of_reduction<Plan, chain.online.peak>, slots.online_score, false};
  if constexpr (chain.has_product()) {
    made.weighted_sum = {kernels_of_reduction<Plan, chain.weighted_sum.id>, slots.terms[max_chain_reductions],
                         chain.weighted_sum.is_weighted};
    made.values = operand_recipe_of<Plan, chain.values, chain.is_attention()>(
        order_within(Plan.code, chain.values, chain.features));
  }
  made.mask = routine_or_null<Plan, Stage, chain_phase::mask>(made.needs);
  made.bounds = routine_or_null<Plan, Stage, chain_phase::bounds>(made.needs);
  made.online_score = routine_or_null<Plan, Stage, chain_phase::online_score>(made.needs);
  made.decay = routine_or_null<Plan, Stage, chain_phase::decay>(made.needs);
  made.terms = routine_or_null<Plan, Stage, chain_phase::terms>(made.needs);
  made.row_stores = routine_or_null<Plan, Stage, chain_phase::row_stores>(made.needs);
  made.feature_stores = routine_or_null<Plan, Stage, chain_phase::feature_stores>(made.needs);
  for (const score_recipe& each : made.scores)
    made.needs = made.needs.with(each.keys.values->needs).with(each.queries.values->needs);
  for (const routine* each : made.bounded_values) made.needs = made.needs.with(each->needs);
  if (chain.has_product()) made.needs = made.needs.with(made.values.values->needs);
  return made;
}

template <const plan& Plan, int Stage>
inline constexpr recipe recipe_of = make_recipe<Plan, Stage>();

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::chains
