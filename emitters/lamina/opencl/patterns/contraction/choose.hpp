#pragma once

// From a call to a variant and its grids. This runs on every launch.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <lamina/opencl/patterns/contraction/batched.hpp>
#include <lamina/opencl/patterns/contraction/pipeline_rules.hpp>
#include <lamina/opencl/patterns/contraction/shapes.hpp>
#include <lamina/opencl/patterns/contraction/tuning.hpp>
#include <lamina/opencl/target/loop_limit.hpp>

namespace lamina::opencl::detail {

// Whether some kernel of this pattern can keep the numeric contract.
inline bool suits_contraction(const contraction_problem& problem) {
  const bool too_long = problem.folded && std::max(problem.depth, problem.folds) > longest_float_sum;
  return problem.outputs() > 0 && problem.sum_type != type::none && !too_long;
}

// The tuning's winner for the stage, if it has one that the device can run.
inline std::optional<contraction_choice> winner_for(const stage_call& call,
                                                    const contraction_problem& problem,
                                                    const shape_rules& rules) {
  if (call.tuned.empty()) return {};
  const tuned_choice* winner = tuning_access::find(call.tuned, tuning_key(call, problem));
  if (winner == nullptr) return {};
  for (const contraction_choice& each : pipeline_rules(call, problem).candidates()) {
    if (tuned_choice::of(winner->problem, {each.shape, winner->parts}) == *winner)
      return contraction_choice{each.shape, winner->parts};
  }
  for (const contraction_choice& each : rules.candidates()) {
    // Stored winners for a CPU may have whole groups, and run as they were timed.
    for (const tile_shape& shape : {each.shape, rules.without_idle_lanes(each.shape)}) {
      if (tuned_choice::of(winner->problem, {shape, winner->parts}) == *winner)
        return contraction_choice{shape, rules.allowed_parts(shape, winner->parts)};
    }
  }
  return {};
}

inline bool has_winner(const stage_call& call) {
  if (call.tuned.empty() || call.step.kind != pattern::contraction) return false;
  const contraction_problem problem(call);
  return suits_contraction(problem) && winner_for(call, problem, shape_rules(problem, call.target));
}

// Precondition: the stage is a row over pairs.
inline bool suits_pair_tiles(const stage_call& call) {
  const contraction_problem problem(call);
  return !caps_loops(call.target) && suits_contraction(problem) && problem.depth > 0 &&
         shape_rules(problem, call.target).suits_pairs();
}

// Finds the loads that can bring a run at once, and what has to be done at the ends of a line.
inline void classify_loads(const stage_call& call, contraction_variant& variant) {
  const program& code = call.layer_plan.code;
  const int inner = variant.run_index();
  const bool whole = call.bound.extents[inner] % variant.run == 0;
  const bool one_index = variant.depth.size() == 1;
  variant.edges = variant.run == 1 ? run_edges::none : run_edges::masked;
  if (variant.run == 1 || (!whole && !one_index)) return;

  bool shifts = false;
  for (const int access_id : call.step.accesses) {
    const access& place = code.accesses[access_id];
    const run_motion motion = motion_along(code, place, inner, variant.run);
    if (motion.divisor == 0 || motion.elements(variant.run) == 1) continue;
    const bound_access& steps = call.bound.accesses[access_id];
    const bool contiguous = motion.axis == none ? steps.strides[inner] == 1
                                                : call.argument_of(access_id)->strides[motion.axis] == 1 &&
                                                      has(steps.inside, motion.axis);
    if (!contiguous) continue;
    const int element_bytes = size_of(element_of(code, access_id));
    const int bytes = motion.elements(variant.run) * element_bytes;
    const int needed = motion.in_words ? 4 : std::min(bytes, chunk_bytes);
    const bool aligned = call.alignment(access_id, only(inner), motion.axis) >= needed;
    if (motion.in_words && !aligned) continue;
    (aligned ? variant.aligned : variant.unaligned).insert(access_id);
    variant.edges = whole ? run_edges::none : run_edges::ragged;
    shifts = shifts || (!aligned && one_index && element_bytes < 4 && bytes >= 8);
  }
  if (shifts) variant.edges = run_edges::shifted;
}

inline void classify_loads_across(const stage_call& call, contraction_variant& variant) {
  const index_order& columns = variant.lines_of(1);
  for (const int access_id : call.step.accesses) {
    if ((call.layer_plan.code.accesses[access_id].indices & call.step.contraction.depth) != 0 &&
        loads_across(call, access_id, columns[columns.size() - 1], variant.shape.columns))
      variant.aligned.insert(access_id);
  }
  variant.runs_across = !variant.aligned.empty();
}

// Whether every factor of a side is memory that follows the lines, in which the matrix units can take it.
inline bool can_turn(const stage_call& call, const contraction_variant& variant, int side) {
  if (variant.packing != word_packing::halves || variant.shape.lines(side) < turned_block_lines ||
      variant.lines_of(side).empty())
    return false;
  const program& code = call.layer_plan.code;
  return std::ranges::all_of(call.step.contraction.products, [&](const product& term) {
    const factor& own = factor_of(term, side, variant.swapped);
    const node& value = code.nodes[own.core];
    return value.code == op::load && element_of(code, value.symbol) == own.storage &&
           loads_across(call, value.symbol, variant.innermost_line(side), variant.run);
  });
}

inline int run_length(const stage_call& call, const contraction_problem& problem,
                      const contraction_variant& variant) {
  if (variant.shape.on_matrix_units() && variant.packing == word_packing::single)
    return chunk_bytes / size_of(problem.sum_type);
  if (variant.shape.form != contraction_form::direct) return 4 * static_cast<int>(variant.packing);
  const problem_side& many = problem.side(1, variant.swapped);
  if (!many.has_runs) return 1;
  const program& code = call.layer_plan.code;
  const std::int64_t divisor =
      motion_along(code, code.accesses[many.leader], variant.run_index(), chunk_bytes).divisor;
  if (variant.packing == word_packing::bytes || divisor > 1) return chunk_bytes;
  return divisor == 0 ? 1 : chunk_bytes / size_of(element_of(code, many.leader));
}

inline contraction_variant describe_variant(const stage_call& call, const contraction_problem& problem,
                                            const tile_shape& shape, word_packing packing) {
  const stage& step = call.step;
  contraction_variant variant{};
  variant.shape = shape;
  variant.packing = packing;
  variant.corrects = problem.has_offsets && packing == word_packing::bytes;
  variant.swapped = problem.swaps(shape.form);
  variant.depth = problem.depth_order;
  // Orders that do not depend on which extents are 1 keep the variants few.
  variant.batch = order_by(call, none, step.contraction.batch);
  variant.fold = order_by(call, none, step.contraction.folded);
  for (const int position : {0, 1}) {
    const problem_side& side = problem.side(position, variant.swapped);
    variant.lines[static_cast<std::size_t>(position)] = order_by(call, step.stores[0].target, side.indices);
    variant.along_depth[static_cast<std::size_t>(position)] = side.along_depth;
  }
  variant.run = static_cast<std::int16_t>(run_length(call, problem, variant));
  classify_loads(call, variant);
  variant.turned = {can_turn(call, variant, 0), can_turn(call, variant, 1)};
  if (shape.form == contraction_form::direct && problem.lines_across != 0)
    classify_loads_across(call, variant);
  for (const int access_id : step.accesses) {
    const access& place = call.layer_plan.code.accesses[access_id];
    if (place.padded() && stays_inside(call.layer_plan.code, call.bound, access_id))
      variant.inside.insert(access_id);
  }
  return variant;
}

// The parts that keep both kernels within a cap on their loops, or 0 if no number does.
LAMINA_COLD inline std::int64_t parts_within_loop_limit(const stage_call& call,
                                                        const contraction_problem& problem,
                                                        const contraction_choice& choice, std::int64_t step) {
  const tile_shape& shape = choice.shape;
  // For each value of the depth: the products, and the reading of each line.
  const double per_value = 2.0 * problem.products * (shape.item_rows + 1) * (shape.item_columns + 1) +
                           4.0 * call.step.accesses.size() * (shape.item_rows + shape.item_columns);
  // Clearing, exchanging and storing the sums take less than this many values do.
  constexpr std::int64_t margin = 16;
  const auto values = static_cast<std::int64_t>(allowed_turns(call.target) / per_value) - margin;
  if (problem.folded)
    return divide_up(problem.folds, shape.lanes) <= values / (problem.depth + step + margin) ? 1 : 0;
  if (values < step) return 0;
  const std::int64_t parts =
      std::max(choice.parts, divide_up(problem.depth, values / step * step * shape.lanes));
  return parts < call.target.max_loop_turns / problem.products ? parts : 0;
}

// The pipelined form, if it is likely to beat the choice of the other rules.
inline contraction_choice choose_by_rules(const stage_call& call, const contraction_problem& problem,
                                          const shape_rules& rules) {
  const contraction_choice usual = rules.choose();
  const auto has_terms = [&](std::int64_t for_each_unit) {
    return problem.outputs() >= call.target.compute_units * for_each_unit / problem.depth;
  };
  if (!usual.shape.on_matrix_units() || !has_terms(constants::fewest_pipelined_terms)) return usual;
  const contraction_variant variant =
      describe_variant(call, problem, usual.shape, rules.packing(usual.shape));
  const auto is_copied = [&](int position) {
    const problem_side& side = problem.side(position, variant.swapped);
    return variant.is_turned(position) ||
           (!side.computed && side.leader != none && variant.aligned.contains(side.leader));
  };
  const bool only_copies = is_copied(0) && is_copied(1);
  const bool is_thin =
      std::min(problem.sides[0].lines, problem.sides[1].lines) < constants::fewest_lines_to_beat_copies;
  if (only_copies && (is_thin || !has_terms(constants::fewest_terms_to_beat_copies))) return usual;
  const pipeline_rules pipeline(call, problem);
  const auto others = pipeline.candidates();
  const double usual_time = rules.staged_estimate() * (only_copies ? 1 : constants::evaluated_ring_slowdown);
  return !others.empty() && pipeline.estimate(others[0]) < usual_time ? others[0] : usual;
}

// What the rules choose, then the few others that may well beat it.
LAMINA_COLD inline std::vector<contraction_choice> shortlist_for(const stage_call& call,
                                                                 const contraction_problem& problem) {
  const shape_rules rules(problem, call.target);
  std::vector<contraction_choice> list = rules.shortlist();
  const bool pipelined_first = choose_by_rules(call, problem, rules) != list[0];
  const auto others = pipeline_rules(call, problem).candidates();
  list.insert(pipelined_first ? list.begin() : list.end(), others.begin(),
              others.begin() + std::min(others.size(), constants::pipelined_shapes_to_time));
  return list;
}

// Leaves the variant empty if the stage is better run as a map with nested reductions.
inline void choose_contraction(const stage_call& call, stage_launch& launch) {
  const contraction_problem problem(call);
  if (!suits_contraction(problem)) return;
  const shape_rules rules(problem, call.target);
  const std::optional<contraction_choice> winner = winner_for(call, problem, rules);
  if (!winner && !problem.pairwise && suits_batched_form(call)) return choose_batched(call, problem, launch);
  const contraction_choice choice = winner ? *winner : choose_by_rules(call, problem, rules);
  const tile_shape& shape = choice.shape;
  if (shape.form == contraction_form::pipelined) return pipeline_rules(call, problem).fill(choice, launch);
  const std::int64_t step = rules.step(shape);
  const std::int64_t wanted_parts =
      caps_loops(call.target) ? parts_within_loop_limit(call, problem, choice, step) : choice.parts;
  if (wanted_parts == 0) return;
  const std::int64_t part_depth = divide_up(problem.depth, wanted_parts * step) * step;
  const std::int64_t parts = wanted_parts == 1 ? 1 : divide_up(problem.depth, part_depth);
  if (parts > 1 && problem.outputs() > call.target.max_buffer_bytes / size_of(problem.sum_type) / parts)
    return;

  contraction_variant variant = describe_variant(call, problem, shape, rules.packing(shape));
  variant.split = parts > 1;
  variant.many_parts = parts > longest_float_sum && is_float(problem.sum_type);
  variant.wide =
      call.needs_wide_addresses() || std::max(problem.outputs() * parts, problem.depth) > INT32_MAX / 2;
  launch.variant.store(variant);

  const int tiles_per_group = shape.form == contraction_form::direct ? shape.group_size / shape.lanes : 1;
  launch.groups[0] = {divide_up(rules.tiles(shape) * parts, tiles_per_group), 1, 1};
  if (!variant.split) return;
  launch.groups[1] = {divide_up(problem.outputs(), shape.group_size), 1, 1};
  launch.numbers[part_depth_slot] = part_depth;
  std::fill_n(launch.workspace_bytes.begin(), problem.products,
              parts * problem.outputs() * size_of(problem.sum_type));
}

}  // namespace lamina::opencl::detail
