#pragma once

#include <cstdint>

#include <lamina/program/arguments.hpp>
#include <lamina/program/arithmetic.hpp>
#include <lamina/program/binding.hpp>
#include <lamina/program/check_views.hpp>

namespace lamina::detail {
inline namespace LAMINA_ISA {

// What the host knows of program::host_nodes in one call: the values of the uniform ones, and bounds on the
// rest. The tables are left uninitialised, since a call touches only a few entries.
class host_values {
 public:
  host_values(const program& code, const arguments& call, const binding& sizes)
      : code_(code), call_(call), sizes_(sizes) {}

  // Precondition: the extents that are not given are known.
  void evaluate_uniform_nodes() {
    for (const int id : code_.host_nodes) {
      if (code_.nodes[id].uniform) values_[id] = value_of(code_.nodes[id]);
    }
  }

  // Precondition: all extents are known.
  void bound_nodes() {
    for (const int id : code_.host_nodes) bound_node(id);
  }

  std::int64_t integer(int id) const { return values_[id].integer; }
  range bounds(int id) const { return ranges_[id]; }
  bool reaches_bounds(int id) const { return certainties_[id] != certainty::bounded; }

  // Adds `multiplier` times an affine node to the form; false on overflow.
  bool add_affine(int id, std::int64_t multiplier, bound_access& form) const {
    const node& each = code_.nodes[id];
    const int a = each.operands[0];
    const int b = each.operands[1];
    if (each.uniform || each.code == op::index) {
      std::int64_t& total = each.uniform ? form.offset : form.strides[each.symbol];
      return (!each.uniform || multiply_within_limit(multiplier, values_[id].integer)) &&
             multiply_within_limit(total += multiplier, 1);
    }
    switch (each.code) {
      case op::add: return add_affine(a, multiplier, form) && add_affine(b, multiplier, form);
      case op::subtract: return add_affine(a, multiplier, form) && add_affine(b, -multiplier, form);
      case op::multiply:
        return multiply_within_limit(multiplier, values_[code_.nodes[a].uniform ? a : b].integer) &&
               add_affine(code_.nodes[a].uniform ? b : a, multiplier, form);
      default: return add_affine(a, each.code == op::negate ? -multiplier : multiplier, form);
    }
  }

 private:
  // How much is known of a subscript beyond its bounds.
  enum class certainty : std::uint8_t { bounded, reaches_bounds, takes_every_value };

  number value_of(const node& each) const {
    switch (each.code) {
      case op::constant: return each.constant;
      case op::scalar: return call_.scalars[each.symbol];
      case op::extent: return {sizes_.extents[each.symbol], 0};
      case op::axis_extent: return {call_.tensors[each.symbol].extents[each.constant.integer], 0};
      default: break;
    }
    const auto operand = [&](int position) {
      return position < arity(each.code) ? values_[each.operands[position]] : number{};
    };
    return evaluate(code_, each, operand(0), operand(1), operand(2));
  }

  void bound_node(int id) {
    const node& each = code_.nodes[id];
    certainties_[id] = certainty::takes_every_value;
    if (each.uniform && !is_float(each.result)) {
      ranges_[id] = {values_[id].integer, values_[id].integer};
    } else if (each.code == op::index) {
      ranges_[id] = {0, greatest(sizes_.extents[each.symbol] - 1, 0)};
    } else if (each.code == op::load || is_reduction(each.code) || !is_integer(each.result)) {
      ranges_[id] = each.values;
      certainties_[id] = certainty::bounded;
    } else {
      ranges_[id] = range_after(each, [&](int position) { return ranges_[each.operands[position]]; });
      certainties_[id] =
          includes(ranges_[id], range_of(each.result)) ? certainty::bounded : certainty_of(each);
    }
  }

  certainty certainty_of(const node& each) const {
    const certainty left = certainties_[each.operands[0]];
    if (each.code == op::negate) return left;
    if (each.code < op::divide || each.code > op::multiply) return certainty::bounded;
    const node& a = code_.nodes[each.operands[0]];
    const node& b = code_.nodes[each.operands[1]];
    const certainty right = certainties_[each.operands[1]];
    const certainty weaker = left < right ? left : right;
    const certainty extremes = weaker == certainty::bounded ? weaker : certainty::reaches_bounds;
    if (each.code == op::divide || each.code == op::remainder) {
      if (!b.uniform || ranges_[each.operands[1]].low <= 0) return certainty::bounded;
      if (each.code == op::divide) return left;
      return left == certainty::takes_every_value ? extremes : certainty::bounded;
    }
    if ((a.indices & b.indices) != 0) return certainty::bounded;
    return each.code != op::multiply && (a.uniform || b.uniform) ? weaker : extremes;
  }

  const program& code_;
  const arguments& call_;
  const binding& sizes_;
  number values_[max_typed_nodes];
  range ranges_[max_typed_nodes];
  certainty certainties_[max_typed_nodes];
};

}  // namespace LAMINA_ISA
}  // namespace lamina::detail
