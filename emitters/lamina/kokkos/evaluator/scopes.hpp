// Which loop of a phase evaluates each node: the outermost in which all its indices have positions.
#pragma once

#include <cstdint>

#include <lamina/kokkos/evaluator/phase.hpp>
#include <lamina/plan/plan.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// Templates take these by reference. g++ 12 takes some unequal node_set values for the same argument.
// They are declared `auto`, or nvcc would work them out only after those templates.
using node_list = fixed_vector<int, max_nodes>;

enum class level : std::uint8_t { entry, line, point };

// The nodes at one level of the phase's own loops.
template <const plan& Plan, const phase& Phase, level Depth>
inline constexpr auto nodes_at = [] {
  node_list found{};
  for (const int id : Phase.used) {
    const node& value = Plan.code.nodes[id];
    level depth = value.uniform ? level::entry : level::point;
    if (Phase.steady.contains(id)) depth = level::line;
    if (Phase.leaves.contains(id))
      depth = Phase.operands[Phase.source_of(id)].per_line ? level::line : level::point;
    if (depth == Depth && (Phase.leaves.contains(id) || includes(Phase.indices, value.indices)))
      found.push_back(id);
  }
  return found;
}();

// What is left to evaluate at a point, for a loop body that sets the leaves itself.
template <const plan& Plan, const phase& Phase>
inline constexpr auto nodes_after_leaves = [] {
  node_list found{};
  for (const int id : Phase.used) {
    if (!Phase.leaves.contains(id) && !Plan.code.nodes[id].uniform) found.push_back(id);
  }
  return found;
}();

// The nodes in the innermost loop of a nested reduction that stands inside loops over `Enclosing`.
template <const plan& Plan, const phase& Phase, int Reduction, index_set Enclosing>
inline constexpr auto nodes_within = [] {
  const program& code = Plan.code;
  const auto is_outside = [](int id) {
    return Phase.leaves.contains(id) || includes(Enclosing, Plan.code.nodes[id].indices);
  };
  node_list found{};
  for (const int id : reachable(code, body_of(code, Reduction), is_outside)) {
    if (!is_outside(id) && includes(Enclosing | code.nodes[Reduction].bound, code.nodes[id].indices))
      found.push_back(id);
  }
  return found;
}();

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
