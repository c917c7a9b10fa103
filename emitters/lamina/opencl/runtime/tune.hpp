#pragma once

// Times the likeliest kernels for each contraction of a call.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include <lamina/opencl/patterns/contraction/choose.hpp>
#include <lamina/opencl/runtime/launcher.hpp>

namespace lamina::opencl::detail {

// Points the outputs at buffers of their own, laid out alike. A layer that runs in place, or adds to its
// outputs, could not be repeated.
LAMINA_COLD inline status_or<std::vector<owned_buffer>> divert_outputs(const launcher& layer,
                                                                       arguments& given) {
  std::vector<owned_buffer> buffers;
  for (int position = 0; position < layer.code().tensors.size(); ++position) {
    const tensor_symbol& tensor = layer.code().tensors[position];
    if (tensor.use != role::output || is_empty(given.tensors[position], tensor.rank)) continue;
    tensor_argument& view = given.tensors[position];
    const range reach = span_of(view, tensor.rank);
    view.offset = (view.offset + reach.low) % chunk_bytes - reach.low;
    status_or<owned_buffer> buffer =
        layer.allocate((view.offset + reach.high + 1) * size_of(tensor.element), "trial outputs");
    LAMINA_TRY(buffer);
    view.data = buffers.emplace_back(*std::move(buffer)).get();
  }
  return buffers;
}

LAMINA_COLD inline status_or<double> seconds_per_call(launcher& layer, arguments& given, const tuning& trial,
                                                      int calls) {
  const auto start = std::chrono::steady_clock::now();
  owned_event last;
  for (int call = 0; call < calls; ++call) {
    cl_event before = last.get();
    status_or<owned_event> queued =
        layer.run(given, {nullptr, std::span<const cl_event>(&before, call > 0 ? 1 : 0)}, &trial);
    LAMINA_TRY(queued);
    last = *std::move(queued);
  }
  cl_event done = last.get();
  LAMINA_TRY(check_status(layer.code().name, "clWaitForEvents", clWaitForEvents(1, &done)));
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
}

// The least of a few measurements, in seconds per call.
LAMINA_COLD inline status_or<double> time_trial(launcher& layer, arguments& given, const tuning& trial) {
  LAMINA_TRY(seconds_per_call(layer, given, trial, 1));
  status_or<double> least = seconds_per_call(layer, given, trial, 1);
  LAMINA_TRY(least);
  const auto calls =
      static_cast<int>(std::min(constants::round_seconds / *least, constants::most_calls_in_a_round));
  for (int round = 0; round < constants::timed_rounds && calls > 0; ++round) {
    const status_or<double> next = seconds_per_call(layer, given, trial, calls);
    LAMINA_TRY(next);
    *least = std::min(*least, *next);
  }
  return least;
}

// Adds the stage's winner, if it has one, to `winners`, which is the tuning of `call`. A stage that the rules
// run in another form has one only if tiles beat that form.
LAMINA_COLD inline status tune_stage(launcher& layer, arguments& given, const stage_call& call,
                                     bool decodes_blocks, tuning& winners) {
  const contraction_problem problem(call);
  if (!suits_contraction(problem)) return {};
  bool has_tiles = form_of(call) == pattern::contraction && !suits_batched_form(call) && !decodes_blocks;
  status_or<double> best_time = has_tiles ? status_or<double>(std::numeric_limits<double>::infinity())
                                          : time_trial(layer, given, winners);
  LAMINA_TRY(best_time);
  for (const contraction_choice& choice : shortlist_for(call, problem)) {
    tuning trial = winners;
    tuning_access::keep(trial, tuned_choice::of(tuning_key(call, problem), choice));
    const status_or<double> time = time_trial(layer, given, trial);
    LAMINA_TRY(time);
    if (*time < constants::winning_ratio * *best_time) {
      *best_time = *time;
      winners = std::move(trial);
      has_tiles = true;
    }
    // The likeliest tile comes first. If that loses, the others are not worth building.
    if (!has_tiles) break;
  }
  return {};
}

// It leaves the outputs in `given` pointing at buffers that are gone.
LAMINA_COLD inline status_or<tuning> tune_layer(launcher& layer, const layer_programs& programs,
                                                arguments& given) {
  const float_mode_scope mode;
  const device target = layer.target();
  tuning winners;
  LAMINA_TRY(layer.locate_buffers(given));
  scheduled_call call(programs.planned, programs.rare);
  LAMINA_TRY(call.choose(given, target, winners));
  const status_or<std::vector<owned_buffer>> outputs = divert_outputs(layer, given);
  LAMINA_TRY(outputs);
  for (auto chosen = call.stages().begin(); const stage& step : call.planned().stages) {
    const bool decodes = (chosen++)->blocks != nullptr;
    if (step.kind == pattern::contraction)
      LAMINA_TRY(tune_stage(layer, given, call.call_of(step, given, target, winners), decodes, winners));
  }
  return winners;
}

}  // namespace lamina::opencl::detail
