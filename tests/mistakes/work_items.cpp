// Mistakes in calls of lm::device. g++ leaves one of them out after the errors of mistakes.cpp.

#include <vector>

#include <lamina/device.hpp>

#include "either.hpp"

namespace lm = lamina;
using namespace lamina::literals;

namespace {

constexpr lm::index<"i"> i;
constexpr lm::tensor<"x", float, 1> x;
constexpr lm::tensor<"y", float, 1> y;
constexpr auto scaled = lm::layer("scaled", y(i) = x(i) * lm::scalar<"step", float>{});

[[maybe_unused]] void work_items([[maybe_unused]] const std::vector<float>& container) {
  const float given[3] = {};
  float found[EITHER(3, 4)];
  // expect: fixed_extents_differ_along
  lm::device::evaluate<scaled>("x"_a = given, "y"_a = found, "step"_a = 1);
  // expect: argument_is_not_a_view_for_this_emitter
  lm::device::evaluate<scaled>("x"_a = EITHER(given, container), "y"_a = found, "step"_a = 1);
}

}  // namespace
