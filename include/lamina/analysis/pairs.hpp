// Reductions over pairs that are no sums of products, such as distances and max-plus products.
#pragma once

#include <initializer_list>

#include <lamina/analysis/products.hpp>

namespace lamina::detail {

// A tile repeats the operations of a term for each of its outputs.
inline constexpr int max_pair_operations = 32;

// A reduction's term as a function of two values and of uniform nodes. Each lacks a free index of the other.
struct pair_split {
  int left = none;
  int right = none;

  constexpr bool found() const { return left != none && right != none; }
};

// The last node through which all of `values` depend on what is not uniform; or none.
constexpr int common_source(const program& code, const node_set& values) {
  int pending = values.size();
  node_set seen = values;
  for (int id = code.nodes.size() - 1; pending > 0; --id) {
    if (!seen.contains(id)) continue;
    if (--pending == 0) return id;
    if (is_leaf(code.nodes[id].code) || code.nodes[id].code == op::load) return none;
    for_each_input(code, id, [&](int input) {
      if (!code.nodes[input].uniform && !seen.contains(input)) ++pending, seen.insert(input);
    });
  }
  return none;
}

// The operations that make a term from its two values.
constexpr node_set operations_between(const program& code, int reduction, int left, int right) {
  const auto is_given = [&](int id) { return id == left || id == right || code.nodes[id].uniform; };
  node_set found{};
  for (const int id : reachable(code, body_of(code, reduction), is_given)) {
    if (!is_given(id)) found.insert(id);
  }
  return found;
}

// Both values have the type of the reduction. Precondition: its body holds no other reduction.
constexpr pair_split split_pair(const program& code, int id) {
  const node& whole = code.nodes[id];
  if (whole.code != op::sum && whole.code != op::maximum && whole.code != op::minimum) return {};
  const auto free_in = [&](int each) { return code.nodes[each].indices & whole.indices; };
  const auto lacks_an_index = [&](int each) { return free_in(each) != whole.indices; };
  node_set sides[2] = {};
  index_set indices[2] = {};
  for (const int each : reachable(code, body_of(code, id), lacks_an_index)) {
    const node& value = code.nodes[each];
    if (value.uniform) continue;
    if (!lacks_an_index(each)) {
      if (value.code == op::load) return {};
      continue;
    }
    const int side = (indices[0] | free_in(each)) == whole.indices ? 1 : 0;
    sides[side].insert(each);
    indices[side] |= free_in(each);
  }
  const pair_split split{common_source(code, sides[0]), common_source(code, sides[1])};
  if (!split.found()) return {};
  for (const int each : {split.left, split.right}) {
    const node& value = code.nodes[each];
    if (!lacks_an_index(each) || (value.indices & whole.bound) == 0 || value.result != whole.result)
      return {};
  }
  return operations_between(code, id, split.left, split.right).size() <= max_pair_operations ? split
                                                                                             : pair_split{};
}

constexpr product make_pair_product(const program& code, int reduction, const pair_split& split) {
  const auto whole = [&](int id) { return factor{id, id, none, narrowest_type(code.nodes[id])}; };
  return {reduction, whole(split.left), whole(split.right), true};
}

// Whether a term takes so long that a large tile would only make the code long.
constexpr bool has_costly_term(const program& code, const product& pair) {
  constexpr int few_operations = 6;
  const node_set steps = operations_between(code, pair.sum, pair.left.value, pair.right.value);
  for (const int id : steps) {
    const op what = code.nodes[id].code;
    if (is_transcendental(what) || what == op::divide || what == op::remainder || what == op::sqrt ||
        what == op::rsqrt)
      return true;
  }
  return steps.size() > few_operations;
}

}  // namespace lamina::detail
