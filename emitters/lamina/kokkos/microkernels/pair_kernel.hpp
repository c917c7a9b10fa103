// The inner loop of a reduction over pairs. It evaluates the layer's own term, so each layer has its own.
#pragma once

#include <cstdint>

#include <lamina/kokkos/evaluator/kernel.hpp>
#include <lamina/kokkos/microkernels/kernel_set.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

template <const plan& Plan, int Stage, int Product>
inline constexpr phase pair_phase = [] {
  const product& pair = Plan.stages[Stage].product_at(Product);
  phase made{.indices = Plan.code.nodes[pair.sum].indices | Plan.code.nodes[pair.sum].bound};
  for (int side = 0; side < 2; ++side)
    made.give(pair.side(side).value, Plan.code.nodes[pair.sum].result, side);
  made.accumulate(Plan.code, pair.sum, 2);
  made.finish(Plan.code, false);
  return made;
}();

template <const plan& Plan, int Stage, int Product>
inline constexpr auto pair_operations = [] {
  const product& pair = Plan.stages[Stage].product_at(Product);
  node_list found{};
  for (const int id : operations_between(Plan.code, pair.sum, pair.left.value, pair.right.value))
    found.push_back(id);
  return found;
}();

// A register tile is two registers wide, which for 64-bit values is one vector.
template <const plan& Plan, int Stage, int Product>
class pair_kernel : kernel<Plan, pair_phase<Plan, Stage, Product>> {
  static constexpr const auto& work = pair_phase<Plan, Stage, Product>;
  static constexpr product pair = Plan.stages[Stage].product_at(Product);
  using base = kernel<Plan, pair_phase<Plan, Stage, Product>>;
  using state = reducer_for<Plan, pair.sum>;
  using vector = typename state::vector;
  using lane = simd::element<vector>;
  static constexpr int64_t width = sizeof(vector);
  static constexpr int vectors = pair_tile_bytes / width;

 public:
  static constexpr int rows = has_costly_term(Plan.code, pair) ? 1 : pair_tile_rows;

  static void run(const pair_job& job) {
    const frame loops{job.context, 1, 1, simd::lanes, 0, nullptr};
    pair_kernel self(loops);
    self.template evaluate_all<nodes_at<Plan, pair_phase<Plan, Stage, Product>, level::entry>,
                               work.indices>();
    for (int64_t first = 0; first < job.left.count; first += rows) self.tile(job, first);
  }

 private:
  LAMINA_INLINE explicit pair_kernel(const frame& loops) : base(loops) {}

  LAMINA_INLINE state with_term(const state& held, vector left, vector right) {
    this->template set<pair.left.value>(left);
    this->template set<pair.right.value>(right);
    this->template evaluate_all<pair_operations<Plan, Stage, Product>, work.indices>();
    return this->template accumulate<pair.sum>(held);
  }

  LAMINA_INLINE void tile(const pair_job& job, int64_t first) {
    const char* lines[rows];
    state held[rows][vectors];
#pragma GCC unroll 8
    for (int row = 0; row < rows; ++row) {
      lines[row] = job.left.base + job.left.offsets[first + row];
#pragma GCC unroll 2
      for (int v = 0; v < vectors; ++v) held[row][v] = state::empty();
    }
    const int64_t left_step = job.left_step, right_step = job.panel_row_bytes;
    const char* right = job.panel;
    for (int64_t offset = 0, steps = job.steps; steps > 0;
         --steps, offset += left_step, right += right_step) {
      vector columns[vectors];
#pragma GCC unroll 2
      for (int v = 0; v < vectors; ++v)
        columns[v] = simd::load(reinterpret_cast<const lane*>(right + v * width));
#pragma GCC unroll 8
      for (int row = 0; row < rows; ++row) {
        const vector left = simd::splat(simd::read<lane>(lines[row] + offset));
#pragma GCC unroll 2
        for (int v = 0; v < vectors; ++v) held[row][v] = with_term(held[row][v], left, columns[v]);
      }
    }
    const sum_block sums = job.sums;
#pragma GCC unroll 8
    for (int row = 0; row < rows; ++row) {
#pragma GCC unroll 2
      for (int v = 0; v < vectors; ++v) {
        auto* const target = reinterpret_cast<lane*>(sums.base + (first + row) * sums.row_bytes + v * width);
        simd::store(target, sums.accumulate ? state{simd::load(target)}.with(held[row][v]).value
                                            : held[row][v].value);
      }
    }
  }
};

// It has the layout of the panels, and no kernel of a product.
template <const plan& Plan, int Stage, int Product>
inline constexpr kernel_set kernels_for_pairs = [] {
  kernel_set set{};
  set.factor_bytes = set.step_bytes = set.panel_step_bytes =
      size_of(Plan.code.nodes[Plan.stages[Stage].product_at(Product).sum].result);
  set.lanes = simd::register_bytes / set.step_bytes;
  set.planes = 1;
  set.tile_rows = pair_kernel<Plan, Stage, Product>::rows;
  set.tile_vectors = pair_tile_bytes / simd::register_bytes;
  set.adjacent_to_panels =
      &adjacent_lines<size_of(Plan.code.nodes[Plan.stages[Stage].product_at(Product).sum].result)>::to_panels;
  set.pairs = &pair_kernel<Plan, Stage, Product>::run;
  return set;
}();

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
