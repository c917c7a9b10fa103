#pragma once

// Times the likeliest kernels for each contraction of a call.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <lamina/opencl/patterns/contraction/choose.hpp>
#include <lamina/opencl/runtime/launcher.hpp>

namespace lamina::opencl::detail {

// Points the outputs at buffers of their own, laid out alike. A layer that runs in place could not be
// repeated.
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
  constexpr double round_seconds = 0.01;
  double least = measure(1);
  const auto calls = static_cast<int>(std::min(round_seconds / least, 50.0));
  for (int round = 0; round < 3 && calls > 0; ++round) least = std::min(least, measure(calls));
  return least;
}

LAMINA_COLD inline tuning tune_layer(launcher& layer, const plan& planned, arguments given) {
  // A difference within the noise is no reason to leave the rules.
  constexpr double margin = 0.98;
  const binding bound = layer.bind_buffers(given);
  const std::vector<owned_buffer> outputs = divert_outputs(layer, given);
  const device target = layer.target();
  tuning winners;
  for (const stage& step : planned.stages) {
    if (step.kind != pattern::contraction) continue;
    const contraction_problem problem(stage_call{planned, step, bound, target, winners, given});
    if (!suits_contraction(problem)) continue;
    double best_time = 0;
    for (const contraction_choice& choice : shape_rules(problem, target).shortlist()) {
      tuning trial = winners;
      tuning_access::keep(trial, tuned_choice::of(tuning_key(planned.code, problem), choice));
      const double time = time_trial(layer, given, trial);
      if (best_time > 0 && time >= margin * best_time) continue;
      best_time = time;
      winners = std::move(trial);
    }
  }
  return winners;
}

}  // namespace lamina::opencl::detail
