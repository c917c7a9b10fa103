#pragma once

// From a call to a plan, and a variant of each stage. Nothing here needs a device or OpenCL's headers.

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include <lamina/call/bind.hpp>
#include <lamina/opencl/patterns/blocks/blocks.hpp>
#include <lamina/opencl/patterns/chain/chain.hpp>
#include <lamina/opencl/patterns/contraction/contraction.hpp>
#include <lamina/opencl/patterns/map.hpp>
#include <lamina/opencl/patterns/ordered/ordered.hpp>
#include <lamina/opencl/patterns/patch/patch.hpp>
#include <lamina/opencl/patterns/row/row.hpp>
#include <lamina/opencl/target/constants.hpp>
#include <lamina/opencl/target/loop_limit.hpp>

namespace lamina::opencl::detail {

// The patterns that few layers have. Each is null if no call of a layer can run in that way, and its file
// then need not compile it.
struct rare_patterns {
  const patch_pattern* patches = &patch_halves;
  const chain_halves* chains = &chain_kernels;
  const ordered_halves* ordered = &ordered_kernels;
  const block_halves* blocks = &block_kernels;
};

struct scheduled_stage {
  // The pattern whose kernels run it, which is a map wherever no other has a kernel for the call.
  pattern kind = pattern::map;
  // Null unless it runs in patches, as a map may and a window always does.
  const patch_pattern* patches = nullptr;
  const chain_halves* chains = nullptr;     // null unless it is a chain
  const ordered_halves* ordered = nullptr;  // null unless it is a scan, a top or a scatter
  // Null unless it decodes its weights in registers.
  const block_halves* blocks = nullptr;
  const block_product* decoded = nullptr;
  stage_launch launch;
};

using schedule = std::vector<scheduled_stage>;

// The rules that choose variants divide by these two.
LAMINA_COLD inline status check_description(const program& code, const device& target) {
  if (target.max_group_size >= 1 && target.compute_units >= 1) return {};
  return failure(
      format("{}: the device \"{}\" has max_group_size {} and compute_units {}; both must be at least 1",
             code.name, target.name, target.max_group_size, target.compute_units));
}

inline pattern form_by_rules(const stage_call& call) {
  const stage& step = call.step;
  if (step.contraction.is_pairwise()) return suits_pair_tiles(call) ? pattern::contraction : step.kind;
  if (step.kind == pattern::contraction && suits_batched_form(call)) return pattern::contraction;
  return form_for(step, call.bound, constants::small_products);
}

// A stored winner keeps a stage a contraction, whatever its size.
inline pattern form_of(const stage_call& call) {
  const pattern by_size = form_by_rules(call);
  if (by_size == call.step.kind) return by_size;
  const contraction_pattern& product = call.step.contraction;
  const bool may_overrun = caps_loops(call.target) && call.bound.points(product.depth | product.folded) >
                                                          constants::longest_capped_small_sum;
  return may_overrun || has_winner(call) ? pattern::contraction : by_size;
}

// Empty rows are a map where they can be. Intel's CPU runtime loads a row's first elements before it tests
// the length, and an empty tensor has no buffer.
inline bool rows_are_points(const stage_call& call) {
  const row_pattern& row = call.step.row;
  const auto is_of_a_row = [&](const store& each) { return is_per_row(call.layer_plan.code, row, each); };
  return row.indices == 0 || (call.bound.points(row.indices) == 0 && row.columns.empty() &&
                              std::ranges::all_of(call.step.stores, is_of_a_row));
}

inline void choose_variant(const stage_call& call, const patch_pattern* patches, scheduled_stage& chosen,
                           binding& sizes) {
  const bool is_tuned = call.step.kind == pattern::contraction && has_winner(call);
  if (patches != nullptr && !is_tuned && patches->choose(call, chosen.launch, chosen.kind)) {
    chosen.patches = patches;
    return;
  }
  const pattern form = form_of(call);
  if (form == pattern::contraction) choose_contraction(call, chosen.launch);
  if (form == pattern::row && !rows_are_points(call)) choose_row(call, chosen.launch, sizes);
  if (chosen.launch.variant.empty()) {
    choose_map(call, chosen.launch);
  } else {
    chosen.kind = form;
  }
}

// Which of a layer's other plans a call may take.
struct allowed_plans {
  bool canonical = true;
  bool chained = true;
};

// What one call of a layer runs: which of its plans, at which sizes, and in which variants. It has room
// for any call, so choosing again allocates nothing.
class scheduled_call {
 public:
  LAMINA_COLD explicit scheduled_call(const plan& written, const rare_patterns& rare = {},
                                      allowed_plans allowed = {})
      : rare_(rare),
        written_(&written),
        canonical_(allowed.canonical ? written.canonical : nullptr),
        chained_(allowed.chained ? written.chained : nullptr) {
    int most_stages = 0;
    for (bound_plan* each : {&written_, &canonical_, &chained_}) {
      if (each->steps == nullptr) continue;
      most_stages = std::max(most_stages, each->steps->stages.size());
      for (const stage& step : each->steps->stages)
        each->blocks.push_back(rare.blocks != nullptr ? rare.blocks->find(each->steps->code, step) : nullptr);
    }
    stages_.reserve(static_cast<std::size_t>(most_stages));
  }

  // If the call is wrong, it fails in the terms of the layer as it was written.
  status choose(const arguments& given, const device& target, const tuning& tuned) {
    LAMINA_TRY(bind_into(written_.steps->code, given, written_.sizes));
    taken_ = &scheduled_call::written_;
    if (canonical_.steps != nullptr) choose_staged_plan(given, target, tuned);
    if (chained_.steps == nullptr || !takes_chains(given, target, tuned))
      choose_variants(given, target, tuned);
    for (const scheduled_stage& each : stages_) {
      if (each.launch.exceeds_loop_limit) return refuse_long_loops(code(), target);
    }
    return {};
  }

  [[nodiscard]] const plan& planned() const { return *(this->*taken_).steps; }
  [[nodiscard]] const program& code() const { return planned().code; }
  [[nodiscard]] const binding& bound() const { return (this->*taken_).sizes; }
  [[nodiscard]] const schedule& stages() const { return stages_; }
  // Null unless the layer has a canonical form that the call cannot take.
  [[nodiscard]] const char* why_as_written() const { return is_as_written() ? why_as_written_ : nullptr; }

  // `step` is a stage of `planned()`.
  [[nodiscard]] stage_call call_of(const stage& step, const arguments& given, const device& target,
                                   const tuning& tuned) const {
    return {planned(), step, bound(), target, tuned, given, !is_as_written()};
  }

 private:
  struct bound_plan {
    const plan* steps;  // or null
    binding sizes;
    std::vector<std::unique_ptr<const block_product>> blocks;  // for each stage; or null

    explicit bound_plan(const plan* whole)
        : steps(whole), sizes(whole != nullptr ? binding_for(whole->code) : binding{}) {}
  };

  [[nodiscard]] bool is_as_written() const { return taken_ == &scheduled_call::written_; }

  [[nodiscard]] std::ptrdiff_t count_winners(const arguments& given, const device& target,
                                             const tuning& tuned) const {
    const auto is_tuned = [&](const stage& step) { return has_winner(call_of(step, given, target, tuned)); };
    return tuned.empty() ? 0 : std::ranges::count_if(planned().stages, is_tuned);
  }

  void choose_staged_plan(const arguments& given, const device& target, const tuning& tuned) {
    why_as_written_ = bind_canonical_into(canonical_.steps->code, given, canonical_.sizes);
    if (why_as_written_ == nullptr && count_winners(given, target, tuned) > 0)
      why_as_written_ = "its tuning has a winner for that form";
    if (why_as_written_ == nullptr) taken_ = &scheduled_call::canonical_;
  }

  // A stored winner keeps its product a stage. No bound is known on the turns of a chain's loops.
  bool takes_chains(const arguments& given, const device& target, const tuning& tuned) {
    const bool has_room =
        bound().scratch_bytes <= std::min(constants::most_bytes_in_place_of_a_chain, target.max_buffer_bytes);
    if (caps_loops(target)) return false;
    const std::ptrdiff_t winners = count_winners(given, target, tuned);
    const auto staged = std::exchange(taken_, &scheduled_call::chained_);
    if (bind_canonical_into(code(), given, chained_.sizes) == nullptr &&
        suits_chains(planned(), bound(), constants::chains) &&
        count_winners(given, target, tuned) >= winners && choose_variants(given, target, tuned, has_room))
      return true;
    taken_ = staged;
    return false;
  }

  // False if a chain has no variant for the device, or leaves the call to stages that fit its memory.
  bool choose_variants(const arguments& given, const device& target, const tuning& tuned,
                       bool stages_fit = false) {
    stages_.clear();
    for (const stage& step : planned().stages) {
      const stage_call call = call_of(step, given, target, tuned);
      scheduled_stage& chosen = stages_.emplace_back();
      if (bound().points(step.outer) == 0) continue;
      if (is_ordered(step.kind)) {
        chosen.kind = step.kind;
        chosen.ordered = rare_.ordered;
        rare_.ordered->choose(call, chosen.launch);
        continue;
      }
      const block_product* const decoded = (this->*taken_).blocks[stages_.size() - 1].get();
      if (decoded != nullptr && !has_winner(call) && rare_.blocks->choose(call, *decoded, chosen.launch)) {
        chosen.kind = pattern::contraction;
        chosen.blocks = rare_.blocks;
        chosen.decoded = decoded;
        continue;
      }
      if (step.kind != pattern::chain) {
        choose_variant(call, rare_.patches, chosen, (this->*taken_).sizes);
        continue;
      }
      chosen.kind = pattern::chain;
      chosen.chains = rare_.chains;
      if (!rare_.chains->choose(call, chosen.launch, stages_fit)) return false;
    }
    return true;
  }

  rare_patterns rare_;
  bound_plan written_, canonical_, chained_;
  bound_plan scheduled_call::* taken_ = &scheduled_call::written_;
  const char* why_as_written_ = nullptr;
  schedule stages_;
};

}  // namespace lamina::opencl::detail
