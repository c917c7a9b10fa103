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
LAMINA_COLD inline std::vector<owned_buffer> divert_outputs(const launcher& layer, arguments& given) {
  std::vector<owned_buffer> buffers;
  for (int position = 0; position < layer.code().tensors.size(); ++position) {
    const tensor_symbol& tensor = layer.code().tensors[position];
    if (tensor.use != role::output || is_empty(given.tensors[position], tensor.rank)) continue;
    tensor_argument& view = given.tensors[position];
    const range reach = span_of(view, tensor.rank);
    view.offset = (view.offset + reach.low) % chunk_bytes - reach.low;
    view.data = buffers
                    .emplace_back(layer.allocate((view.offset + reach.high + 1) * size_of(tensor.element),
                                                 "trial outputs"))
                    .get();
  }
  return buffers;
}

// The least of a few measurements, in seconds per call.
LAMINA_COLD inline double time_trial(launcher& layer, arguments& given, const tuning& trial) {
  const auto measure = [&](int calls) {
    const auto start = std::chrono::steady_clock::now();
    owned_event last;
    for (int call = 0; call < calls; ++call) {
      cl_event before = last.get();
      last = layer.run(given, {nullptr, std::span<const cl_event>(&before, call > 0 ? 1 : 0)}, &trial);
    }
    cl_event done = last.get();
    check_status(layer.code().name, "clWaitForEvents", clWaitForEvents(1, &done));
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
  };
  measure(1);
  double least = measure(1);
  const auto calls =
      static_cast<int>(std::min(constants::round_seconds / least, constants::most_calls_in_a_round));
  for (int round = 0; round < constants::timed_rounds && calls > 0; ++round)
    least = std::min(least, measure(calls));
  return least;
}

// Adds the stage's winner, if it has one, to `winners`, which is the tuning of `call`. A stage that the rules
// run in another form has one only if tiles beat that form.
LAMINA_COLD inline void tune_stage(launcher& layer, arguments& given, const stage_call& call,
                                   bool decodes_blocks, tuning& winners) {
  const contraction_problem problem(call);
  if (!suits_contraction(problem)) return;
  bool has_tiles = form_of(call) == pattern::contraction && !suits_batched_form(call) && !decodes_blocks;
  double best_time = has_tiles ? std::numeric_limits<double>::infinity() : time_trial(layer, given, winners);
  for (const contraction_choice& choice : shortlist_for(call, problem)) {
    tuning trial = winners;
    tuning_access::keep(trial, tuned_choice::of(tuning_key(call, problem), choice));
    if (const double time = time_trial(layer, given, trial); time < constants::winning_ratio * best_time) {
      best_time = time;
      winners = std::move(trial);
      has_tiles = true;
    }
    // The likeliest tile comes first. If that loses, the others are not worth building.
    if (!has_tiles) return;
  }
}

// It leaves the outputs in `given` pointing at buffers that are gone.
LAMINA_COLD inline tuning tune_layer(launcher& layer, const layer_programs& programs, arguments& given) {
  const float_mode_scope mode;
  const device target = layer.target();
  tuning winners;
  layer.locate_buffers(given);
  scheduled_call call(programs.planned, programs.rare);
  call.choose(given, target, winners);
  const std::vector<owned_buffer> outputs = divert_outputs(layer, given);
  for (auto chosen = call.stages().begin(); const stage& step : call.planned().stages) {
    const bool decodes = (chosen++)->blocks != nullptr;
    if (step.kind == pattern::contraction)
      tune_stage(layer, given, call.call_of(step, given, target, winners), decodes, winners);
  }
  return winners;
}

}  // namespace lamina::opencl::detail
