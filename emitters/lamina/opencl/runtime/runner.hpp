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
  explicit runner(detail::queue_handle queue, options chosen = {})
      : queue_(detail::retained("runner", queue.get())), options_(std::move(chosen)) {}

  template <const auto& Layer>
  void run(const lamina::detail::arguments& on_host) {
    detail::run_on_host_memory(launcher_of(detail::programs_of<Layer>()), on_host);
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
  LAMINA_COLD detail::launcher& launcher_of(detail::layer_programs layer) {
    for (const auto& each : launchers_) {
      if (&each->code() == &layer.planned.code) return *each;
    }
    return *launchers_.emplace_back(std::make_unique<detail::launcher>(layer, queue_.get(), options_));
  }

  detail::owned_queue queue_;
  options options_;
  std::vector<std::unique_ptr<detail::launcher>> launchers_;
};

}  // namespace lamina::opencl
