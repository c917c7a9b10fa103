#include "fuzz/differences.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "fuzz/error_bounds.hpp"

namespace lamina::fuzz {

using testing::argument;
using testing::array;

finite_differences::finite_differences(const testing::erased_layer& layer, std::vector<argument> forward,
                                       const std::vector<argument>& backward)
    : layer_(layer), call_(std::move(forward)) {
  for (const detail::tensor_symbol& tensor : layer.code->tensors) {
    if (tensor.use != detail::role::output || !detail::is_float(tensor.element)) continue;
    outputs_.push_back(testing::tensor_in(call_, tensor.name));
    for (const double weight : testing::tensor_in(backward, tensor.name + std::string(".grad")).values())
      weights_.push_back(weight);
  }
  centre_ = outputs_of(call_);
}

std::vector<double> finite_differences::outputs_of(const std::vector<argument>& call) const {
  for (const array& output : outputs_) output.filled_with(0);
  testing::run_on(testing::emitter::reference, layer_, call);
  std::vector<double> all;
  for (const array& output : outputs_) {
    for (const double value : output.values()) all.push_back(value);
  }
  return all;
}

std::vector<double> finite_differences::outputs_after(const std::string& input, const array& direction,
                                                      double step) const {
  std::vector<argument> call = call_;
  argument& moved = *std::ranges::find(call, input, &argument::name);
  if (const std::optional<array> before = moved.tensor) {
    moved.tensor = array(before->element(), before->extents()).filled([&](const testing::point& at) {
      return (*before)[at] + step * direction[at];
    });
  } else {
    moved.scalar += step * direction();
  }
  return outputs_of(call);
}

measured_slope finite_differences::along(const std::string& input, const array& direction) const {
  constexpr double step = 1e-6, shorter = 0.37 * step;
  const auto at = [&](double distance) { return outputs_after(input, direction, distance); };
  const std::vector ahead = at(step), behind = at(-step), near_ahead = at(shorter),
                    near_behind = at(-shorter);
  measured_slope slope{};
  for (std::size_t k = 0; k < centre_.size(); ++k) {
    const double central = (ahead[k] - behind[k]) / (2 * step);
    const double between_steps = std::fabs(central - (near_ahead[k] - near_behind[k]) / (2 * shorter));
    const double between_sides = std::fabs((ahead[k] - centre_[k]) - (centre_[k] - behind[k])) / step;
    const double rounding = 0x1p-52 * std::fabs(centre_[k]) / step;
    slope.value += weights_[k] * central;
    slope.doubt += std::fabs(weights_[k]) * (2 * between_steps + between_sides + rounding);
    slope.size += std::fabs(weights_[k] * central);
  }
  if (!std::isfinite(slope.size)) slope.doubt = NAN;
  return slope;
}

bool is_well_conditioned(const detail::program& code, const std::vector<argument>& call) {
  const detail::arguments gathered = testing::arguments_for(code, call);
  reference::detail::interpreter points(code, gathered);
  error_bounds bounds(code, points, false);
  bool is_well = true;
  points.for_each_output([&](const detail::store& each) {
    if (!detail::is_float(detail::element_of(code, each.target))) return;
    const double size = std::fabs(points.result_of(each).real);
    is_well = is_well && size < 1e9 && bounds.of_result(each) <= 1e-9 * (1 + size);
  });
  return is_well;
}

bool has_non_finite_factor(const detail::program& code, const std::vector<argument>& call) {
  const detail::arguments gathered = testing::arguments_for(code, call);
  const detail::binding sizes = detail::bind(code, gathered).value();
  reference::detail::interpreter points(code, gathered);
  bool found = false;
  for (const int id : detail::reachable(code, detail::values_of(code.stores))) {
    const detail::node& each = code.nodes[id];
    const bool is_product =
        each.code == detail::op::multiply || each.code == detail::op::divide || each.code == detail::op::fma;
    if (!is_product && !(detail::is_reduction(each.code) && sizes.points(each.bound) == 0)) continue;
    points.for_each_point(each.indices, [&] { found = found || !std::isfinite(points.value(id).real); });
  }
  return found;
}

}  // namespace lamina::fuzz
