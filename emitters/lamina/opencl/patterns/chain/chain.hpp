#pragma once

// The chain pattern: scores, reductions along the keys and a second product in one kernel. These are its
// portable forms.

#include <cstddef>
#include <string>
#include <vector>

#include <lamina/opencl/patterns/chain/choose.hpp>
#include <lamina/opencl/patterns/chain/matrix_units.hpp>
#include <lamina/opencl/patterns/chain/pipelined.hpp>

namespace lamina::opencl::detail {

LAMINA_COLD inline void print_tiled_chain(kernel_printer& out, const stage& step,
                                          const chain_variant& variant) {
  out.describe(format("Each group takes {} rows through {}, {} at a time.", variant.tile_rows(),
                      variant.split ? "a part of the keys" : "the keys", variant.tile_keys()));
  const chain_group group(out, step, variant);
  const chain_memory memory(group);
  hold_queries(group, memory);
  out.blank();
  const running_results results(group, memory.weights);
  tile_mask mask(group);
  out.blank();
  {
    const counter first_key = mask.each_tile();
    mask.skip_if_empty(first_key);
    mask.find_kept(first_key);
    out.blank();
    score_tile scores(group, mask, first_key);
    const local_factors factors(group, memory, first_key);
    factors.multiply(scores);
    out.blank();
    if (step.chain.online.found()) results.raise_peaks(scores.map());
    out.blank();
    scores.reduce_rows(results,
                       [&](const counter& row, const counter& key) { return factors.weight_at(row, key); });
    out.blank();
    if (step.chain.has_product()) factors.multiply(results.sums, mask.is_full);
    results.carry();
    // PoCL 3.1 has all work-items follow the first, where a loop with a skipped barrier ends in a branch.
    if (step.chain.has_mask() && !step.chain.has_product()) group.barrier();
  }
  out.blank();
  results.finish();
  variant.split ? results.save_part() : results.store();
  out.finish();
}

// Precondition: there is no mask.
LAMINA_COLD inline void print_chain_of_held_rows(kernel_printer& out, const stage& step,
                                                 const chain_variant& variant) {
  out.describe(format("Each work-item holds {} of the rows, and takes them through {}, {} at a time.",
                      variant.rows_each, variant.split ? "a part of the keys" : "the keys",
                      variant.tile_keys()));
  const chain_group group(out, step, variant);
  const held_rows factors(group);
  out.blank();
  const running_results results(group, {});
  tile_mask mask(group);
  out.blank();
  {
    const counter first_loaded =
        out.count(out.position_type(), "first_loaded", group.begin_key, group.end_key, variant.value_step);
    factors.load(first_loaded);
    {
      out.unroll_on_gpu(1);
      const counter first_key = out.count(
          out.position_type(), "first_key", first_loaded,
          format("min({} + {}, {})", first_loaded, variant.value_step, group.end_key), variant.tile_keys());
      const variable first_line = out.constant(type::i32, "first_line", "{} - {}", first_key, first_loaded);
      mask.find_kept(first_key);
      score_tile scores(group, mask, first_key);
      factors.multiply(scores, first_line);
      out.blank();
      if (step.chain.online.found()) results.raise_peaks(scores.map());
      out.blank();
      const array_variable weights(group.held, "weight", {variant.rows_each, variant.keys_each});
      if (step.chain.has_product()) out.declare(weights);
      scores.reduce_rows(results,
                         [&](const counter& row, const counter& key) { return weights.at(row, key); });
      if (step.chain.has_product()) factors.multiply(results.sums, weights, first_line);
    }
    results.carry();
  }
  out.blank();
  results.finish();
  variant.split ? results.save_part() : results.store();
  out.finish();
}

LAMINA_COLD inline void print_merge_of_parts(kernel_printer& out, const stage& step,
                                             const chain_variant& variant) {
  out.describe("Merges the parts of the keys, always in the same order, and stores the outputs.");
  const chain_kernel kernel(out, step, variant);
  const chain_pattern& chain = step.chain;
  const variable line =
      out.define("line", chain.has_product() ? "{} / {}" : "{}", dialect::item_in_grid, kernel.features);
  out.line("if ({} >= {} * {}) return;", line, nest_chunks(out, variant.batch, 1), kernel.rows);
  locate(out, variant.batch, chain.batch, format("{} / {}", line, kernel.rows), 1);
  locate(out, variant.rows, chain.rows, format("{} % {}", line, kernel.rows), 1);
  const variable feature = chain.has_product()
                               ? out.define("feature", "{} % {}", dialect::item_in_grid, kernel.features)
                               : variable{};

  std::vector<running_state> states;
  const auto add_state = [&](const chain_reduction& reduction, const char* name) {
    states.emplace_back(declare_state(out, reduction, name, {}, false)).clear(out, "");
  };
  variable shift;
  if (chain.online.found()) {
    add_state({chain.online.peak, none, false}, "peak");
    {
      const counter part = out.count(out.position_type(), "part", kernel.parts);
      states[0].take_in(out, "", {partial_results(kernel, line, part).value(0)});
    }
    shift = out.constant(kernel.held, "shift", "{0} == -INFINITY ? 0 : {0}", states[0].values);
  }
  for (const chain_reduction& each : chain.reductions) add_state(each, nullptr);
  if (chain.has_product()) add_state(chain.weighted_sum, "weighted");
  {
    const counter part = out.count(out.position_type(), "part", kernel.parts);
    const partial_results saved(kernel, line, part);
    const variable decay = shift.exists() ? decay_from(kernel, saved.value(0), shift) : variable{};
    for (std::size_t place = shift.exists() ? 1 : 0; place < states.size(); ++place) {
      const running_state& each = states[place];
      const std::string value =
          each.reduction.id == chain.weighted_sum.id ? saved.sum(feature) : saved.value(place);
      const term next = each.reduction.is_weighted
                            ? term{format("{} * {}", value, decay), tightness::multiplicative}
                            : term{value};
      each.take_in(out, "", next, each.positions.exists() ? saved.position(place) : "");
    }
  }
  for (const running_state& each : states) out.set_value(each.reduction.id, each.result(""));
  if (chain.has_product()) {
    locate(out, variant.values.inner, chain.features, feature, 1);
    out.store_all(kernel.stores(false));
  }
  if (const store_list by_row = kernel.stores(true); !by_row.empty()) {
    const scope once = out.when(feature.exists() ? "{} == 0" : "", feature);
    out.store_all(by_row);
  }
  out.finish();
}

LAMINA_COLD inline void print_chain(program_printer& file, const stage& step, const variant_key& key) {
  const auto variant = key.load<chain_variant>();
  kernel_printer main(file, "", variant.group_size(), variant.wide);
  switch (variant.form) {
    case chain_form::tiled: print_tiled_chain(main, step, variant); break;
    case chain_form::held_rows: print_chain_of_held_rows(main, step, variant); break;
    case chain_form::warps: print_chain_in_warps(main, step, variant); break;
    case chain_form::pipelined: print_pipelined_chain(main, step, variant); break;
  }
  if (!variant.split) return;
  kernel_printer merge(file, "merge", variant.merging_items(), variant.wide);
  print_merge_of_parts(merge, step, variant);
}

// The two halves are reached through this, so that a file compiles them only for a layer that has a chain.
struct chain_halves {
  bool (*choose)(const stage_call&, stage_launch&, bool stages_fit);
  void (*print)(program_printer&, const stage&, const variant_key&);
};

inline constexpr chain_halves chain_kernels{choose_chain, print_chain};

}  // namespace lamina::opencl::detail
