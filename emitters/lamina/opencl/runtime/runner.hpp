#pragma once

#include <memory>
#include <utility>
#include <vector>

#include <lamina/opencl/runtime/host_mirror.hpp>
#include <lamina/opencl/source.hpp>

namespace lamina::opencl {

// Runs any layer on host memory, for `lamina::check`: it uploads, launches, waits and downloads.
// The bytes between an output's rows make the trip too, so nothing else may write them meanwhile.
class runner {
 public:
  static status_or<runner> try_make(detail::queue_handle queue, options chosen = {}) {
    status_or<detail::owned_queue> held = detail::retained("runner", queue.get());
    LAMINA_TRY(held);
    runner made;
    made.queue_ = *std::move(held);
    made.options_ = std::move(chosen);
    return made;
  }

  LAMINA_RAISES explicit runner(detail::queue_handle queue, options chosen = {})
      : runner(try_make(queue, std::move(chosen)).value()) {}

  template <const auto& Layer>
  status try_run(const lamina::detail::arguments& on_host) {
    return launch(detail::programs_of<Layer>(), on_host);
  }

  template <const auto& Layer>
  LAMINA_RAISES void run(const lamina::detail::arguments& on_host) {
    try_run<Layer>(on_host).raise_if_failed();
  }

  // The totals over all layers.
  [[nodiscard]] statistics counts() const {
    statistics total;
    for (const auto& each : launchers_) {
      const statistics part = each->counts();
      total = {total.builds + part.builds, total.cache_hits + part.cache_hits, total.launches + part.launches,
               total.allocations + part.allocations};
    }
    return total;
  }

 private:
  friend status_or<runner>;

  runner() = default;

  LAMINA_COLD status launch(detail::layer_programs layer, const lamina::detail::arguments& on_host) {
    for (const auto& each : launchers_) {
      if (&each->code() == &layer.planned.code) return detail::run_on_host_memory(*each, on_host);
    }
    status_or<std::unique_ptr<detail::launcher>> made = detail::make_launcher(layer, queue_.get(), options_);
    LAMINA_TRY(made);
    return detail::run_on_host_memory(*launchers_.emplace_back(*std::move(made)), on_host);
  }

  detail::owned_queue queue_;
  options options_;
  std::vector<std::unique_ptr<detail::launcher>> launchers_;
};

}  // namespace lamina::opencl
