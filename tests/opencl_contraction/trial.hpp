#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <utility>

#include <lamina/opencl.hpp>
#include <lamina/reference.hpp>

#include "cases.hpp"
#include "support/explain_example.hpp"
#include "support/opencl_device.hpp"

namespace lamina::testing {

using namespace opencl::detail;

inline bool on_gpu() { return environment("LAMINA_TEST_DEVICE") == "gpu"; }

// A case with its expected memory.
class trial {
 public:
  explicit trial(contraction_case given) : case_(std::move(given)), expected_(*case_.written, case_.shapes) {
    reference::detail::interpret(*case_.written, expected_.arguments()).raise_if_failed();
  }

  [[nodiscard]] contraction_problem problem() const { return keyed_problem().first; }

  // Returns the source that ran.
  std::string check(const opencl::device& target, const contraction_choice* forced = nullptr) const {
    opencl::options options{.target = target};
    if (forced != nullptr)
      tuning_access::keep(options.tuned, tuned_choice::of(keyed_problem().second, *forced));
    const host_call call(*case_.written, case_.shapes);
    const auto layer = make_launcher({*case_.written, *case_.planned}, opencl_queue(), options).value();
    run_on_host_memory(*layer, call.arguments()).raise_if_failed();
    EXPECT_EQ(layer->target().ptx_retargeting, target.ptx_retargeting)
        << "the driver refused the retargeted PTX";
    std::string source = layer->sources().at(0);
    EXPECT_TRUE(call.memory() == expected_.memory()) << case_.name << " is wrong with\n"
                                                     << source.substr(source.find("// Each"), 200);
    return source;
  }

 private:
  // Of the plan that the call runs.
  [[nodiscard]] std::pair<contraction_problem, std::int64_t> keyed_problem() const {
    const opencl::device target;
    const opencl::tuning untuned;
    scheduled_call chosen(*case_.planned);
    chosen.choose(expected_.arguments(), target, untuned).raise_if_failed();
    EXPECT_EQ(chosen.planned().kind, pattern::contraction);
    const stage_call call =
        chosen.call_of(chosen.planned().stages[0], expected_.arguments(), target, untuned);
    const contraction_problem found(call);
    return {found, tuning_key(call, found)};
  }

  contraction_case case_;
  host_call expected_;
};

}  // namespace lamina::testing
