#include "fuzz/error_bounds.hpp"

#include <algorithm>
#include <cmath>

#include <lamina/ir/hoist.hpp>
#include <lamina/ir/scores.hpp>
#include <lamina/reference/compare.hpp>

namespace lamina::fuzz {
namespace {

using detail::node;
using detail::number;
using detail::op;
using detail::type;

constexpr double unknown = HUGE_VAL;

double unit_in_last_place(type result) { return result == type::f32 ? 0x1p-23 : 0x1p-52; }
double smallest_normal(type result) { return result == type::f32 ? 0x1p-126 : 0x1p-1022; }

// The widest that the OpenCL specification or the CPU contract allows.
double ulps_allowed(op code) {
  if (code == op::erf || code == op::erfc || code == op::pow) return 16;
  if (detail::is_transcendental(code) || code == op::rsqrt) return 5;
  if (code == op::divide || code == op::sqrt) return 3;
  return code == op::add || code == op::subtract || code == op::multiply || code == op::fma ? 1 : 0;
}

// A chain's second product may round its weights to the 16 bits of its output.
double rounding_of_weights(const detail::program& code, int sum) {
  for (const detail::store& each : code.stores) {
    const type stored = detail::element_of(code, each.target);
    if ((stored == type::f16 || stored == type::bf16) &&
        code.accesses[each.target].indices == code.nodes[sum].indices && detail::follows_scores(code, sum))
      return stored == type::f16 ? 0x1p-11 : 0x1p-8;
  }
  return 0;
}

bool is_singular(op code, const number* operands, const double* errors) {
  if (code == op::equal || code == op::not_equal) {
    return errors[0] + errors[1] > 0 &&
           std::fabs(operands[0].real - operands[1].real) <= errors[0] + errors[1];
  }
  // The sign of a zero from min or max is not promised, and division would show it.
  if (code == op::divide) return std::fabs(operands[1].real) <= errors[1];
  if (code == op::pow || code == op::rsqrt) return std::fabs(operands[0].real) <= errors[0];
  return code == op::tan && errors[0] > 0.1;
}

}  // namespace

double error_bounds::of(int id) {
  const node& each = code_.nodes[id];
  memo& known = memos_[id];
  const std::uint64_t stamp = values_.stamp_of(each.indices);
  if (known.stamp == stamp) return known.bound;
  double bound = 0;
  if (detail::is_ordered(each.code)) {
    if (!known.by_point.contains(values_.point_of(each.indices))) bound_line(each, known);
    bound = known.by_point.at(values_.point_of(each.indices));
  } else if (detail::is_reduction(each.code)) {
    const auto [entry, fresh] = known.by_point.try_emplace(values_.point_of(each.indices));
    if (fresh) entry->second = each.code == op::argmax ? of_argmax(each) : of_reduction(id);
    bound = entry->second;
  } else if (!detail::is_leaf(each.code)) {
    bound = each.code == op::load ? of_load(code_.accesses[each.symbol]) : of_operation(id);
  }
  known.stamp = stamp;
  return known.bound = bound;
}

void error_bounds::sum_error::add(double term, double error) {
  inherited += error;
  magnitude += std::fabs(term);
  ++count;
}

double error_bounds::sum_error::bound(type result) const {
  if (!detail::is_float(result) || inherited == unknown) return inherited;
  if (!std::isfinite(magnitude)) return 0;
  return magnitude > 1e37 ? unknown
                          : inherited + std::min(count, 64.0) * unit_in_last_place(result) * magnitude;
}

double error_bounds::of_result(const detail::store& output) {
  if (output.mode != detail::store_mode::scatter_add) return of(output.value);
  const detail::access& target = code_.accesses[output.target];
  const auto here = [&] { return std::pair(output.target, values_.position_of(target)); };
  if (!scattered_.contains(here())) {
    values_.for_each_point(target.indices, [&] {
      if (values_.landing_of(target).is_inside)
        scattered_[here()].add(values_.value(output.value).real, of(output.value));
    });
  }
  sum_error all = scattered_.at(here());
  all.add(values_.result_of(output).real, 0);
  return all.bound(code_.nodes[output.value].result);
}

void error_bounds::bound_line(const node& each, memo& known) {
  const auto keep = [&](double bound) { known.by_point[values_.point_of(each.indices)] = bound; };
  sum_error so_far;
  values_.for_each_point(each.bound, [&] {
    so_far.add(values_.value(each.operands[0]).real, of(each.operands[0]));
    if (each.code == op::cumsum) keep(so_far.bound(each.result));
  });
  if (each.code == op::argtop)
    values_.for_each_point(code_.nodes[each.operands[1]].indices,
                           [&] { keep(so_far.inherited == 0 ? 0 : unknown); });
}

double error_bounds::of_load(const detail::access& place) {
  double bound = place.padded() ? of(place.fill) : 0;
  for (int axis = 0; axis < place.rank; ++axis) bound += of(place.axes[axis].value);
  return bound;
}

double error_bounds::of_operation(int id) {
  const node& each = code_.nodes[id];
  if (each.code == op::select)
    return of(each.operands[0]) + of(each.operands[values_.value(each.operands[0]).integer != 0 ? 1 : 2]);
  const int count = detail::arity(each.code);
  number operands[3] = {};
  double errors[3] = {};
  for (int k = 0; k < count; ++k) {
    operands[k] = values_.value(each.operands[k]);
    errors[k] = of(each.operands[k]);
  }
  const double inherited = errors[0] + errors[1] + errors[2];
  if (inherited == unknown) return unknown;
  if (!detail::is_float(code_.nodes[each.operands[0]].result)) return 0;
  if (is_singular(each.code, operands, errors)) return unknown;
  // Neither the bits of a NaN nor the sign of a zero are promised.
  if (each.code == op::bit_cast && !(std::fabs(operands[0].real) > 0)) return unknown;

  const number value = values_.value(id);
  double spread = each.code == op::sin || each.code == op::cos ? inherited : 0;
  for (int corner = 0; inherited > 0 && corner < 1 << count; ++corner) {
    const auto moved = [&](int k) {
      return number{0, operands[k].real + (((corner >> k) & 1) != 0 ? errors[k] : -errors[k])};
    };
    spread = std::max(spread, reference::detail::distance(
                                  value, detail::evaluate(code_, each, moved(0), moved(1), moved(2))));
  }
  if (!detail::is_float(each.result)) return spread > 0 ? unknown : 0;
  const bool as_written =
      each.strict && inherited == 0 && !detail::is_transcendental(each.code) && each.code != op::rsqrt;
  if (as_written || ulps_allowed(each.code) == 0 || !std::isfinite(value.real)) return spread;
  return spread +
         ulps_allowed(each.code) * unit_in_last_place(each.result) * (std::fabs(value.real) + spread) +
         smallest_normal(each.result);
}

double error_bounds::of_reduction(int id) {
  const node& each = code_.nodes[id];
  double total = 0;
  double worst = 0;
  double relative = 0;
  double magnitude = 0;
  double count = 0;
  values_.for_each_point(each.bound, [&] {
    const double error = of(each.operands[0]);
    const double size = std::fabs(values_.value(each.operands[0]).real);
    total += error;
    worst = std::max(worst, error);
    relative += error / size;
    magnitude += size;
    ++count;
  });
  // What a chain masks may be NaN, and is not read. What it takes out of a sum may be infinite.
  if (!std::isfinite(magnitude) && detail::follows_scores(code_, id) &&
      (has_mask_ ? std::isnan(magnitude) : !detail::late_nodes(code_, id).empty()))
    return unknown;
  if (!detail::is_float(each.result) || each.code == op::maximum || each.code == op::minimum ||
      worst == unknown)
    return worst;
  const double ulp = unit_in_last_place(each.result);
  const double size = std::fabs(values_.value(id).real);
  if (each.code == op::prod)
    return size > 1e-20 && size < 1e20 && relative < 0.1 ? 2 * size * (relative + count * ulp) : unknown;
  // An infinite factor makes NaN inside a sum of terms of both signs, and an infinity outside it.
  if (!std::isfinite(magnitude)) return detail::sums_worth_hoisting(code_).contains(id) ? unknown : 0;
  // A blocked sum's error stops growing with its length.
  return magnitude > 1e37
             ? unknown
             : total + (std::min(count, 64.0) * ulp + rounding_of_weights(code_, id)) * magnitude;
}

double error_bounds::of_argmax(const node& each) {
  double worst = 0;
  double best = -HUGE_VAL;
  double second = -HUGE_VAL;
  values_.for_each_point(each.bound, [&] {
    const double value = values_.value(each.operands[0]).real;
    worst = std::max(worst, of(each.operands[0]));
    second = std::max(second, std::min(best, value));
    best = std::max(best, value);
  });
  return worst == 0 || best - second > 2 * worst ? 0 : unknown;
}

}  // namespace lamina::fuzz
