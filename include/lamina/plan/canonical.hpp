// The canonical form: the one program that spellings of a computation come to.
//
// It equals the layer only where its requirements hold, such as an extent being a whole number of blocks, so
// it stands beside the layer as it was written and each call picks one of the two.
#pragma once

#include <lamina/analysis/products.hpp>
#include <lamina/ir/align_blocks.hpp>
#include <lamina/ir/hoist.hpp>
#include <lamina/ir/split.hpp>
#include <lamina/plan/ordered.hpp>

namespace lamina::detail {

// As in padded(x, 0)(i / 2 + k), by which the gradient of a strided window reads.
constexpr bool is_window_over_blocks(const program& code, const access& place, int block) {
  for (int axis = 0; axis < place.rank && place.padded() && !has(place.indices, block + 1); ++axis) {
    const index_set indices = code.nodes[place.axes[axis].value].indices;
    if (place.axes[axis].kind == subscript_kind::affine && has(indices, block) && indices != only(block))
      return true;
  }
  return false;
}

// Whether some reduction, window, or side of a product depends on only one half of a split index. It is then
// computed or loaded once for a whole block. A split that shows no such reuse would only add a loop, and the
// emitters read a blocked layout as it is.
constexpr bool reuses_a_half(const program& code, int block) {
  const auto has_one = [&](index_set indices) { return has(indices, block) != has(indices, block + 1); };
  for (const int id : reachable(code, values_of(code.stores))) {
    if (code.nodes[id].code == op::load &&
        is_window_over_blocks(code, code.accesses[code.nodes[id].symbol], block))
      return true;
    if (!is_reduction(code.nodes[id].code)) continue;
    const product_split sides = split_product(code, id);
    if (has_one(code.nodes[id].indices) || (sides.found() && (has_one(sides.left) || has_one(sides.right))))
      return true;
  }
  return false;
}

// The ways in which the program divides indices that some reduction leaves free.
constexpr fixed_vector<index_division, 8> divisions_to_try(const program& code) {
  index_set free = 0;
  for (const node& each : code.nodes) free |= is_reduction(each.code) ? each.indices : 0;
  fixed_vector<index_division, 8> found{};
  for (int id = 0; id < code.nodes.size() && free != 0 && !found.full(); ++id) {
    const index_division blocks = division_of(code, id);
    bool is_new = blocks.found() && has(free, blocks.index) && blocks.size != 1;
    for (const index_division& known : found) is_new = is_new && !known.has_blocks_of(blocks);
    if (is_new) found.push_back(blocks);
  }
  return found;
}

constexpr bool split_one_index(program& code) {
  for (const index_division& blocks : divisions_to_try(code)) {
    program split{};
    if (!index_splitting(code, blocks, split).run() || !reuses_a_half(split, blocks.index)) continue;
    code = split;
    align_blocks(code, blocks.index);
    return true;
  }
  return false;
}

// A quick test, which spares most layers the rewrites.
constexpr bool may_have_canonical_form(const program& written) {
  return written.first_mistake.kind == mistake_kind::no_mistake && !has_ordered_steps(written) &&
         (!sums_worth_hoisting(written).empty() || !divisions_to_try(written).empty());
}

// Rewrites a program whose indices are unified. Returns whether it changed.
constexpr bool make_canonical(program& code) {
  constexpr int most_splits = 3;
  code.requirements.count = 0;  // The layer's own are checked first, on the program as it was written.
  bool changed = false;
  if (const node_set sums = sums_worth_hoisting(code); !sums.empty()) {
    program hoisted = code;
    changed = hoisting(code, hoisted).run(sums);
    if (changed) code = hoisted;
  }
  for (int splits = 0; splits < most_splits && split_one_index(code); ++splits) changed = true;
  return changed;
}

}  // namespace lamina::detail
