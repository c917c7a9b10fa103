// What rewrites of a program have in common.
#pragma once

#include <lamina/ir/builder.hpp>

namespace lamina::detail {

// Calls `visit` with a reference to each node that an access is made of, bare subscripts included.
template <class Access, class Visit>
constexpr void for_each_part(Access& place, Visit&& visit) {
  for (int axis = 0; axis < place.rank; ++axis) visit(place.axes[axis].value);
  if (place.padded()) visit(place.fill);
}

// Adds `copy`, a node of `from`, with `replace(input)` in place of each input.
template <class Replace>
constexpr int add_with_inputs(program_builder& build, const program& from, node copy, Replace&& replace) {
  if (copy.code == op::load) {
    access place = from.accesses[copy.symbol];
    for_each_part(place, [&](int& input) { input = replace(input); });
    return build.load(place);
  }
  for (int position = 0; position < arity(copy.code); ++position)
    copy.operands[position] = replace(copy.operands[position]);
  return build.add(copy);
}

// The rewrites take an index to be free or bound, and an output to have an element for each point.
constexpr bool has_ordered_steps(const program& code) {
  for (const store& each : code.stores) {
    if (is_scatter(each.mode)) return true;
  }
  for (int id = 0; id < code.nodes.size(); ++id) {
    if (is_ordered(code.nodes.items[id].code)) return true;
  }
  return false;
}

// The extent of an index, as a uniform int64.
constexpr int long_extent(program_builder& build, const program& code, int index) {
  const int given = code.indices[index].extent;
  return given == none ? build.leaf(op::extent, type::i64, index) : build.convert(given, type::i64);
}

}  // namespace lamina::detail
