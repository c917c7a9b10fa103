// Outputs whose subscripts are not just distinct indices.
//
// Where each point has an element of its own, as in y(start + t), every pattern stores there directly. Any
// other store is a *scatter*. Its *cell* is the number, row-major over the addressed axes, of the slice of
// the output that a point goes to, or -1 if that lies outside.
#pragma once

#include <cstdint>

#include <lamina/ir/rewrite.hpp>

namespace lamina::detail {

// Whether an affine node is certain to move with its one index.
constexpr bool moves_steadily(const program& code, int id) {
  const node& each = code.nodes[id];
  if (each.code == op::index) return true;
  if (arity(each.code) == 1) return moves_steadily(code, each.operands[0]);
  const int fixed = code.nodes[each.operands[0]].uniform ? 0 : 1;
  const node& other = code.nodes[each.operands[fixed]];
  const bool may_be_zero = other.values.low <= 0 && other.values.high >= 0;
  return other.uniform && !(each.code == op::multiply && may_be_zero) &&
         moves_steadily(code, each.operands[1 - fixed]);
}

constexpr bool has_an_element_for_each_point(const program& code, const access& target) {
  index_set told_apart = 0;
  for (int axis = 0; axis < target.rank; ++axis) {
    const auto [kind, value] = target.axes[axis];
    if (kind == subscript_kind::computed) return false;
    if (count_of(code.nodes[value].indices) == 1 && moves_steadily(code, value))
      told_apart |= code.nodes[value].indices;
  }
  return told_apart == target.indices;
}

class scatter_shape {
 public:
  std::uint32_t addressed_axes = 0;
  index_set along = 0;   // the indices that decide the cell
  index_set within = 0;  // the others, each of which has an axis to itself
  // Those of `along`, as the subscripts first name them. Points count row-major in this order.
  fixed_vector<std::int8_t, max_indices> order{};

  constexpr scatter_shape() = default;
  constexpr scatter_shape(const program& code, const access& target) {
    index_set seen = 0;
    for (int axis = 0; axis < target.rank; ++axis) {
      const index_set own = code.nodes[target.axes[axis].value].indices;
      along |= target.axes[axis].kind == subscript_kind::bare ? own & seen : own;
      seen |= own;
    }
    within = target.indices & ~along;
    node_set visited{};
    index_set listed = 0;
    for (int axis = 0; axis < target.rank; ++axis) {
      if ((code.nodes[target.axes[axis].value].indices & within) != 0) continue;
      addressed_axes |= only(axis);
      list_indices(code, target.axes[axis].value, visited, listed);
    }
  }

 private:
  constexpr void list_indices(const program& code, int id, node_set& visited, index_set& listed) {
    const node& each = code.nodes[id];
    if (visited.contains(id) || includes(listed, each.indices)) return;
    visited.insert(id);
    if (each.code == op::load) {
      for_each_part(code.accesses[each.symbol], [&](int part) { list_indices(code, part, visited, listed); });
    } else if (is_elementwise(each.code)) {
      for_each_input(code, id, [&](int input) { list_indices(code, input, visited, listed); });
    }
    for (const int index : members{each.indices & ~listed}) order.push_back(static_cast<std::int8_t>(index));
    listed |= each.indices;
  }
};

// It is right only if the cells can be counted in an int32. An affine subscript is checked by binding.
constexpr int add_cell(program_builder& build, const access& target, std::uint32_t addressed_axes) {
  const int zero = build.constant(type::i32, {});
  int cell = none, is_inside = none;
  const auto require = [&](int condition) {
    is_inside =
        is_inside == none ? condition : build.operation(op::bit_and, type::boolean, is_inside, condition);
  };
  for (const int axis : members{addressed_axes}) {
    const int place = build.convert(target.axes[axis].value, type::i32);
    const int extent = build.leaf(op::axis_extent, type::i32, target.tensor, axis);
    cell = cell == none ? place
                        : build.operation(op::add, type::i32,
                                          build.operation(op::multiply, type::i32, cell, extent), place);
    if (target.axes[axis].kind != subscript_kind::computed) continue;
    require(build.operation(op::less_equal, type::boolean, zero, place));
    require(build.operation(op::less, type::boolean, place, extent));
  }
  return is_inside == none
             ? cell
             : build.operation(op::select, type::i32, is_inside, cell, build.constant(type::i32, {-1, 0}));
}

constexpr void add_scatter(program& code, program_builder& build, int place, int value, store_mode mode) {
  const access target = code.accesses[place];
  const scatter_shape shape(code, target);
  if (shape.along != 0)
    build.require_countable(shape.along, "a write has more computed places than an int32 can count");
  int cells = none;
  for (const int axis : members{shape.addressed_axes}) {
    const int extent = build.leaf(op::axis_extent, type::i64, target.tensor, axis);
    cells = cells == none ? extent : build.operation(op::multiply, type::i64, cells, extent);
  }
  build.require_at_most(
      cells, build.constant(type::i64, {INT32_MAX, 0}),
      "the axes that are written at computed subscripts have more places than an int32 can count");
  code.stores.push_back({place, value, adds(mode) ? store_mode::scatter_add : store_mode::scatter,
                         add_cell(build, target, shape.addressed_axes)});
}

}  // namespace lamina::detail
