#pragma once

// What a call would run. Nothing here needs a device.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include <lamina/opencl/patterns/advice.hpp>
#include <lamina/opencl/patterns/parameters.hpp>
#include <lamina/opencl/patterns/print_program.hpp>
#include <lamina/support/float_mode.hpp>

namespace lamina::opencl::detail {

LAMINA_COLD inline std::string split_in_words(bool split, std::int64_t parts) {
  return split ? format(", split into {} parts", parts) : "";
}

LAMINA_COLD inline std::string method_of(const map_variant& variant) {
  const std::string share =
      variant.share.lanes > 1 ? format("vectors of {}", variant.share.lanes) : "point by point";
  return variant.table ? share + ", through a table of 256 results" : share;
}

LAMINA_COLD inline std::string method_of(const row_variant& variant, const stage_launch& launch) {
  return format("{}{}{}{}{}",
                variant.team_size > 1 ? format("teams of {}", variant.team_size) : "a work-item for each row",
                variant.across ? ", across neighbouring rows" : "",
                variant.held ? ", held in registers" : ", read in each pass",
                variant.tiled.empty() ? "" : ", through local memory",
                split_in_words(variant.split, launch.numbers[part_count_number]));
}

constexpr const char* in_words(contraction_form form) {
  switch (form) {
    case contraction_form::direct: return "direct";
    case contraction_form::tiled: return "tiled";
    case contraction_form::warp_matrix: return "mma.sync";
    case contraction_form::group_matrix: return "wgmma";
    case contraction_form::batched: return "batched";
    case contraction_form::pipelined: return "pipelined wgmma";
  }
  __builtin_unreachable();
}

constexpr const char* in_words(chain_form form) {
  switch (form) {
    case chain_form::tiled: return "";
    case chain_form::held_rows: return ", with the queries in registers";
    case chain_form::warps: return ", on mma.sync";
    case chain_form::pipelined: return ", on pipelined wgmma";
  }
  __builtin_unreachable();
}

LAMINA_COLD inline std::string method_of(const contraction_variant& variant, const stage_launch& launch,
                                         const stage_call& call) {
  const tile_shape& shape = variant.shape;
  const std::int64_t depth = variant.is_pipelined()
                                 ? steps_along(call.bound, variant.depth, variant.step_values())
                                 : call.bound.points(call.step.contraction.depth);
  const int prepared = variant.pipeline.prepared_operands();
  const std::int64_t parts = variant.split ? divide_up(depth, launch.numbers[part_depth_slot]) : 1;
  return format("{}{}, {} x {} {}outputs at a time{}{}{}{}", in_words(shape.form),
                variant.pipeline.decoded_side() != none ? " on blocks decoded in registers" : "", shape.rows,
                shape.columns, variant.runs_across ? "neighbouring " : "",
                shape.lanes > 1 ? format(", teams of {}", shape.lanes) : "",
                split_in_words(variant.split, parts), variant.sorted_side != none ? on_sorted_rows : "",
                prepared == 0 ? ""
                              : format(", with {} prepared in scratch memory",
                                       prepared == 1 ? "a factor" : format("{} factors", prepared)));
}

LAMINA_COLD inline void explain_stage(const stage_call& call, const scheduled_stage& chosen, int kernels,
                                      call_explainer& out) {
  const stage_launch& launch = chosen.launch;
  stage_adviser adviser(call, out);
  if (launch.variant.empty()) {
    out.add_stage(call.step.kind, kernels, "nothing to compute");
  } else if (chosen.patches != nullptr) {
    const auto variant = launch.variant.load<patch_variant>();
    out.add_stage(chosen.kind, kernels,
                  format("patches of {} in {}", patch_in_words(variant),
                         variant.turned.empty() ? "registers" : "local memory"));
    adviser.on_patches(variant);
  } else if (is_ordered(chosen.kind)) {
    out.add_stage(chosen.kind, kernels, method_of_ordered(chosen.kind, launch));
  } else if (chosen.kind == pattern::chain) {
    const auto variant = launch.variant.load<chain_variant>();
    const std::int64_t parts =
        variant.split ? divide_up(call.bound.extents[call.step.chain.key], launch.numbers[part_keys_number])
                      : 1;
    out.add_stage(chosen.kind, kernels,
                  format("tiles of {} rows by {} keys{}{}", variant.tile_rows(), variant.tile_keys(),
                         in_words(variant.form), split_in_words(variant.split, parts)));
  } else if (chosen.blocks != nullptr && launch.variant.holds<block_variant>()) {
    out.add_stage(chosen.kind, kernels, method_of(launch.variant.load<block_variant>(), *chosen.decoded));
  } else if (chosen.kind == pattern::contraction) {
    const auto variant = launch.variant.load<contraction_variant>();
    out.add_stage(chosen.kind, kernels, method_of(variant, launch, call));
    if (chosen.blocks == nullptr) adviser.on_contraction(variant);
  } else if (chosen.kind == pattern::row) {
    const auto variant = launch.variant.load<row_variant>();
    out.add_stage(chosen.kind, kernels, method_of(variant, launch));
    adviser.on_row(variant);
  } else {
    const auto variant = launch.variant.load<map_variant>();
    out.add_stage(chosen.kind, kernels, method_of(variant));
    adviser.on_map(variant);
  }
}

// Of all its scratch buffers, each as large as its most demanding kernel needs.
LAMINA_COLD inline std::int64_t scratch_bytes_of(const scheduled_call& call, const program_source& printed) {
  std::vector<std::int64_t> slots(scratch_slots);
  for (const kernel_signature& kernel : printed.kernels) {
    for (const parameter& each : kernel.parameters) {
      if (!is_scratch(each, call.code())) continue;
      std::int64_t& bytes = slots[static_cast<std::size_t>(scratch_slot(each))];
      bytes =
          std::max(bytes, scratch_size(each, call.code(), call.bound(), launch_of(call.stages(), kernel)));
    }
  }
  return std::accumulate(slots.begin(), slots.end(), std::int64_t{0});
}

// It reads the views' sizes and addresses, never their memory. It fails if the call is wrong.
LAMINA_COLD inline status_or<call_explanation> explain_call(layer_programs layer, const device& target,
                                                            const arguments& given, const tuning& tuned) {
  const float_mode_scope mode;
  LAMINA_TRY(check_description(layer.written, target));
  scheduled_call call(layer.planned, layer.rare);
  LAMINA_TRY(call.choose(given, target, tuned));
  // Only the source tells whether sizes overflow a kernel's arguments, which takes further kernels.
  const status_or<program_source> printed = print_program(layer.written, call, target);
  LAMINA_TRY(printed);
  call_explainer out(layer.written, call.planned(), given, call.bound(), call.why_as_written());
  for (int position = 0; position < call.planned().stages.size(); ++position) {
    const auto kernels = std::ranges::count_if(printed->kernels, [&](const kernel_signature& each) {
      return each.stage == position && global_size(call.stages(), each)[0] != 0;
    });
    explain_stage(call.call_of(call.planned().stages[position], given, target, tuned),
                  call.stages()[static_cast<std::size_t>(position)], static_cast<int>(kernels), out);
  }
  return out.finish(scratch_bytes_of(call, *printed));
}

}  // namespace lamina::opencl::detail
