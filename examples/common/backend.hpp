#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace examples {

// An emitter with the device that it runs on. The networks take one of those in backends.hpp.
class backend {
 public:
  backend(const backend&) = delete;
  backend& operator=(const backend&) = delete;
  virtual ~backend() = default;

  // "kokkos" or "opencl".
  const std::string& emitter() const { return emitter_; }
  virtual std::string device() const = 0;
  // Returns when all that was launched has finished.
  virtual void wait() = 0;

  // The source of each program generated so far, by a file name for it.
  virtual std::map<std::string, std::string> sources() const { return {}; }
  // How many of them were compiled, and not loaded from the cache.
  virtual std::int64_t programs_compiled() const { return 0; }

  // From now on each launch is waited for, and timed.
  void start_profile() { profiling_ = true; }
  const std::map<std::string, double>& seconds_by_step() const { return seconds_by_step_; }

 protected:
  explicit backend(std::string emitter) : emitter_(std::move(emitter)) {}

  template <class Launch>
  void record(const char* step, const Launch& launch) {
    const auto start = std::chrono::steady_clock::now();
    launch();
    if (!profiling_) return;
    wait();
    seconds_by_step_[step] += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

 private:
  std::string emitter_;
  bool profiling_ = false;
  std::map<std::string, double> seconds_by_step_;
};

struct backend_options {
  std::string emitter = "all";  // or "kokkos", or "opencl"
  std::string device;           // "gpu", "cpu" or a position in opencl_devices(); if empty, a GPU comes first
  std::filesystem::path cache;  // for compiled OpenCL programs; none if empty
};

std::vector<std::string> opencl_devices();

// Call it once. Where "all" finds no OpenCL device, it says so and gives the rest.
std::vector<std::unique_ptr<backend>> open_backends(const backend_options& options);

}  // namespace examples
