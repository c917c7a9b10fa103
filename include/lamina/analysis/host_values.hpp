#pragma once

#include <cstdint>

#include <lamina/analysis/binding.hpp>
#include <lamina/ir/arguments.hpp>
#include <lamina/ir/arithmetic.hpp>

namespace lamina::detail {
inline namespace LAMINA_ISA {

// The value of a node that is no index, load or reduction. `operand(id)` gives those of its operands.
template <class Operand>
number host_value(const program& code, const node& each, const arguments& call, const std::int64_t* extents,
                  const Operand& operand) {
  if (each.code == op::constant) return each.constant;
  if (each.code == op::scalar) return call.scalars[each.symbol];
  if (each.code == op::extent) return {extents[each.symbol], 0};
  if (each.code == op::axis_extent) return {call.tensors[each.symbol].extents[each.constant.integer], 0};
  number operands[3] = {};
  for (int position = 0; position < arity(each.code); ++position)
    operands[position] = operand(each.operands[position]);
  return evaluate(code, each, operands[0], operands[1], operands[2]);
}

// constant + the sum of position[index] * coefficients[index].
struct affine_form {
  std::int64_t constant;
  std::int64_t coefficients[max_indices];
};

// What the host knows of program::host_nodes in one call: the values of the uniform ones, and bounds on the
// rest.
class host_values {
 public:
  // How much is known of a subscript beyond its bounds.
  enum class certainty : std::uint8_t { bounded, reaches_bounds, takes_every_value };

  struct entry {
    union {
      number value;             // of a uniform node
      std::int64_t multiplier;  // of any other, within the affine form that is being found
    };
    range bounds;
    certainty known;
  };

  // `table` has an entry for each node. It may be uninitialised.
  host_values(const program& code, const arguments& call, const binding& sizes, entry* table)
      : code_(code), call_(call), sizes_(sizes), table_(table) {}

  // Precondition: the extents that are not given are known.
  void evaluate_uniform_nodes() {
    for (const int id : code_.host_nodes) {
      if (code_.nodes[id].uniform)
        table_[id].value = host_value(code_, code_.nodes[id], call_, sizes_.extents,
                                      [&](int input) { return value(input); });
    }
  }

  // Precondition: all extents are known.
  void bound_nodes() {
    for (const int id : code_.host_nodes) bound_node(id);
  }

  number value(int id) const { return table_[id].value; }
  std::int64_t integer(int id) const { return table_[id].value.integer; }
  range bounds(int id) const { return table_[id].bounds; }
  bool reaches_bounds(int id) const { return table_[id].known != certainty::bounded; }

  // For an affine node; false on overflow. Each node hands its multiplier down to its operands once all its
  // users have handed theirs to it, so a node that is used twice costs no more than another.
  bool find_affine_form(int root, affine_form& form) {
    form = {};
    node_set pending{};
    bool fine = true;
    const auto add = [&](int id, std::int64_t multiplier) {
      const node& term = code_.nodes[id];
      if (term.uniform) fine = fine && multiply_within_limit(multiplier, integer(id));
      const bool is_leaf = term.uniform || term.code == op::index;
      if (!is_leaf && !pending.contains(id)) table_[id].multiplier = 0;
      if (!is_leaf) pending.insert(id);
      std::int64_t& total =
          term.uniform ? form.constant : (is_leaf ? form.coefficients[term.symbol] : table_[id].multiplier);
      fine = fine && multiply_within_limit(total += multiplier, 1);
    };
    add(root, 1);
    for (int id = root; id >= 0 && fine; id = pending.last_before(id)) {
      if (!pending.contains(id)) continue;
      const node& each = code_.nodes[id];
      const int a = each.operands[0];
      const int b = each.operands[1];
      std::int64_t multiplier = table_[id].multiplier;
      if (each.code == op::multiply) {
        fine = multiply_within_limit(multiplier, integer(code_.nodes[a].uniform ? a : b));
        add(code_.nodes[a].uniform ? b : a, multiplier);
      } else {
        add(a, each.code == op::negate ? -multiplier : multiplier);
        if (b != none) add(b, each.code == op::subtract ? -multiplier : multiplier);
      }
    }
    return fine;
  }

 private:
  void bound_node(int id) {
    const node& each = code_.nodes[id];
    table_[id].known = certainty::takes_every_value;
    if (each.uniform && !is_float(each.result)) {
      table_[id].bounds = {table_[id].value.integer, table_[id].value.integer};
    } else if (each.code == op::index) {
      table_[id].bounds = {0, greatest(sizes_.extents[each.symbol] - 1, 0)};
    } else if (each.code == op::load || is_reduction(each.code) || !is_integer(each.result)) {
      table_[id].bounds = each.values;
      table_[id].known = certainty::bounded;
    } else {
      table_[id].bounds =
          range_after(each, [&](int position) { return table_[each.operands[position]].bounds; });
      table_[id].known =
          includes(table_[id].bounds, range_of(each.result)) ? certainty::bounded : certainty_of(each);
    }
  }

  certainty certainty_of(const node& each) const {
    const certainty left = table_[each.operands[0]].known;
    if (each.code == op::negate) return left;
    const bool divides = each.code == op::divide || each.code == op::remainder;
    if (!divides && !is_ring_operation(each.code)) return certainty::bounded;
    const node& a = code_.nodes[each.operands[0]];
    const node& b = code_.nodes[each.operands[1]];
    const certainty right = table_[each.operands[1]].known;
    const certainty weaker = left < right ? left : right;
    const certainty extremes = weaker == certainty::bounded ? weaker : certainty::reaches_bounds;
    if (divides) {
      if (!b.uniform || table_[each.operands[1]].bounds.low <= 0) return certainty::bounded;
      if (each.code == op::divide) return left;
      return left == certainty::takes_every_value ? extremes : certainty::bounded;
    }
    if ((a.indices & b.indices) != 0) return certainty::bounded;
    return each.code != op::multiply && (a.uniform || b.uniform) ? weaker : extremes;
  }

  const program& code_;
  const arguments& call_;
  const binding& sizes_;
  entry* table_;
};

}  // namespace LAMINA_ISA
}  // namespace lamina::detail
