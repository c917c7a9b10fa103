#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <lamina/check.hpp>
#include <lamina/kokkos.hpp>
#include <lamina/layers.hpp>
#include <lamina/opencl.hpp>

namespace lm = lamina;
using namespace lamina::literals;

// An output, with what it should hold.
struct answer {
  std::vector<float>& found;
  std::vector<float> expected;
  std::vector<float> before = std::vector<float>(found.size(), NAN);
};

// Runs a lesson's layer on every emitter, and throws if anything is amiss.
class lesson {
 public:
  explicit lesson(std::optional<cl::CommandQueue> queue) : queue_(std::move(queue)) {}

  template <const auto& Layer, int Kernels = 1, class... Named>
  void run(const std::vector<answer>& answers, const Named&... named) const {
    const lm::explanation plan = lm::explain<Layer>();
    std::cout << plan;
    require(plan.kernels == Kernels && plan.temporaries == Kernels - 1, "it is not fused as it should be");

    verify("reference", answers, [&] { return lm::reference::run<Layer>(named...), lm::check_report{}; });
    verify("kokkos serial", answers,
           [&] { return lm::check<Layer>(lm::kokkos::runner(Kokkos::Serial{}), named...); });
    verify("kokkos", answers, [&] {
      return lm::check<Layer>(lm::kokkos::runner(Kokkos::DefaultHostExecutionSpace{}), named...);
    });
    verify("evaluate", answers, [&] { return lm::kokkos::evaluate<Layer>(named...), lm::check_report{}; });
    if (!queue_) return;
    lm::opencl::runner device(*queue_);
    verify("opencl", answers, [&] { return lm::check<Layer>(device, named...); });
    // Some devices run a small chain in stages.
    require(device.counts().launches == Kernels || plan.pattern == lm::pattern::chain,
            "it takes too many OpenCL launches");
  }

 private:
  static void require(bool holds, const std::string& otherwise) {
    if (!holds) throw std::runtime_error(otherwise);
  }

  template <class Run>
  static void verify(const std::string& emitter, const std::vector<answer>& answers, Run&& run_layer) {
    for (const answer& each : answers) std::ranges::copy(each.before, each.found.begin());
    std::cout << "  " << emitter << ": " << run_layer() << '\n';
    for (const answer& each : answers) {
      require(each.found.size() == each.expected.size(), "an answer has the wrong size");
      for (std::size_t k = 0; k < each.found.size(); ++k) {
        require(std::fabs(each.found[k] - each.expected[k]) <= 3e-6F,
                emitter + " gives " + std::to_string(each.found[k]) + ", not " +
                    std::to_string(each.expected[k]));
      }
    }
  }

  std::optional<cl::CommandQueue> queue_;
};

void two_outputs(const lesson& each_emitter);
void reductions_that_feed_reductions(const lesson& each_emitter);
void epilogues(const lesson& each_emitter);
void index_arithmetic(const lesson& each_emitter);
void indices_as_values(const lesson& each_emitter);
void loaded_subscripts(const lesson& each_emitter);
void own_packing(const lesson& each_emitter);
void own_activation(const lesson& each_emitter);
void attention_variant(const lesson& each_emitter);
void own_format(const lesson& each_emitter);
void paged_cache(const lesson& each_emitter);
void gradients(const lesson& each_emitter);
