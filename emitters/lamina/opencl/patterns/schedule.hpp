#pragma once

// From a call to a plan, and a variant of each stage. Nothing here needs a device or OpenCL's headers.

#include <algorithm>
#include <cstddef>
#include <vector>

#include <lamina/call/bind.hpp>
#include <lamina/opencl/patterns/contraction/contraction.hpp>
#include <lamina/opencl/patterns/map.hpp>
#include <lamina/opencl/patterns/patch/patch.hpp>
#include <lamina/opencl/patterns/row/row.hpp>
#include <lamina/opencl/target/constants.hpp>

namespace lamina::opencl::detail {

struct scheduled_stage {
  // The pattern whose kernels run it, which is a map wherever no other has a kernel for the call.
  pattern kind = pattern::map;
  // Null unless it runs in patches, as a map may and a window always does.
  const patch_pattern* patches = nullptr;
  stage_launch launch;
};

using schedule = std::vector<scheduled_stage>;

// The rules that choose variants divide by these two.
LAMINA_COLD inline void check_description(const program& code, const device& target) {
  if (target.max_group_size >= 1 && target.compute_units >= 1) return;
  throw error(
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

inline void choose_variant(const stage_call& call, const patch_pattern* patches, scheduled_stage& chosen,
                           binding& sizes) {
  if (call.bound.points(call.step.outer) == 0) return;
  const bool is_tuned = call.step.kind == pattern::contraction && has_winner(call);
  if (patches != nullptr && !is_tuned && patches->choose(call, chosen.launch, chosen.kind)) {
    chosen.patches = patches;
    return;
  }
  const pattern form = form_of(call);
  if (form == pattern::contraction) choose_contraction(call, chosen.launch);
  if (form == pattern::row && call.step.row.indices != 0) choose_row(call, chosen.launch, sizes);
  if (chosen.launch.variant.empty()) {
    choose_map(call, chosen.launch);
  } else {
    chosen.kind = form;
  }
}

// What one call of a layer runs: which of its two plans, at which sizes, and in which variants. It has room
// for any call, so choosing again allocates nothing.
class scheduled_call {
 public:
  // Without `may_rewrite`, every call runs as the layer was written. `patches` may be null.
  LAMINA_COLD explicit scheduled_call(const plan& written, const patch_pattern* patches = &patch_halves,
                                      bool may_rewrite = true)
      : written_(written),
        patches_(patches),
        canonical_(may_rewrite && written.has_canonical ? written.canonical : nullptr),
        written_sizes_(binding_for(written.code)),
        canonical_sizes_(canonical_ != nullptr ? binding_for(canonical_->code) : binding{}) {
    stages_.reserve(static_cast<std::size_t>(
        std::max(written.stages.size(), canonical_ != nullptr ? canonical_->stages.size() : 0)));
  }

  // Throws lamina::error, in the terms of the layer as it was written, if the call is wrong.
  void choose(const arguments& given, const device& target, const tuning& tuned) {
    bind_into(written_.code, given, written_sizes_);
    is_canonical_ = false;
    if (canonical_ != nullptr) choose_plan(given, target, tuned);
    stages_.clear();
    for (const stage& step : planned().stages)
      choose_variant(call_of(step, given, target, tuned), patches_, stages_.emplace_back(),
                     is_canonical_ ? canonical_sizes_ : written_sizes_);
  }

  [[nodiscard]] const plan& planned() const { return is_canonical_ ? *canonical_ : written_; }
  [[nodiscard]] const program& code() const { return planned().code; }
  [[nodiscard]] const binding& bound() const { return is_canonical_ ? canonical_sizes_ : written_sizes_; }
  [[nodiscard]] const schedule& stages() const { return stages_; }
  // Null unless the layer has a canonical form that the call cannot take.
  [[nodiscard]] const char* why_as_written() const { return why_as_written_; }

  // `step` is a stage of `planned()`.
  [[nodiscard]] stage_call call_of(const stage& step, const arguments& given, const device& target,
                                   const tuning& tuned) const {
    return {planned(), step, bound(), target, tuned, given, is_canonical_};
  }

 private:
  void choose_plan(const arguments& given, const device& target, const tuning& tuned) {
    why_as_written_ = bind_canonical_into(canonical_->code, given, canonical_sizes_);
    const auto is_tuned = [&](const stage& step) { return has_winner(call_of(step, given, target, tuned)); };
    if (why_as_written_ == nullptr && !tuned.empty() && std::ranges::any_of(written_.stages, is_tuned))
      why_as_written_ = "its tuning has a winner for that form";
    is_canonical_ = why_as_written_ == nullptr;
  }

  const plan& written_;
  const patch_pattern* patches_;
  const plan* canonical_;
  binding written_sizes_;
  binding canonical_sizes_;
  bool is_canonical_ = false;
  const char* why_as_written_ = nullptr;
  schedule stages_;
};

}  // namespace lamina::opencl::detail
