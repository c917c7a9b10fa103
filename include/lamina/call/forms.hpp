// The choice among a stage's forms, by the sizes of a call.
#pragma once

#include <cstdint>
#include <initializer_list>

#include <lamina/analysis/binding.hpp>
#include <lamina/plan/plan.hpp>
#include <lamina/support/integers.hpp>

namespace lamina::detail {

// Up to which sizes a product is faster without an emitter's tiles. Each emitter has its own.
struct small_product_limits {
  std::int64_t row_lines;     // of a matrix that multiplies one vector, in a batch of such products
  std::int64_t map_terms;     // multiplications in each product of a batch
  std::int64_t narrow_terms;  // elements of a small matrix by which many short vectors are multiplied
};

// Up to which sizes an emitter runs a stage as a window.
struct window_limits {
  std::int64_t taps;
  std::int64_t lines;  // of a product's shorter side: the outputs that share one window
};

// Up to which sizes an emitter's chains hold a row's factors and sums.
struct chain_limits {
  std::int64_t depth;
  std::int64_t features;
  std::int64_t plain_width;  // of either product, where the chain is two plain ones
  std::int64_t fewest_rows;  // of any chain that is not attention
};

inline namespace LAMINA_ISA {

inline bool suits_a_chain(const program& code, const chain_pattern& chain, const binding& sizes,
                          const chain_limits& limits) {
  constexpr std::int64_t few_keys = 32, small_batch = 16;
  const std::int64_t keys = sizes.extents[chain.key], features = sizes.points(chain.features);
  const bool is_plain = chain.has_product() && !chain.is_attention();
  if (keys == 0 || features == 0 || features > (is_plain ? limits.plain_width : limits.features))
    return false;
  for (const product& pair : chain.scores) {
    const std::int64_t depth = sizes.points(code.nodes[pair.sum].bound);
    if (depth == 0 || depth > (is_plain ? limits.plain_width : limits.depth)) return false;
  }
  if (chain.is_attention()) return true;
  // Few keys in a large batch are better taken as columns of one product, together with that batch.
  return sizes.points(chain.rows) >= limits.fewest_rows &&
         (keys >= few_keys || sizes.points(chain.batch) <= small_batch);
}

// Whether a call should take a layer's chained plan.
inline bool suits_chains(const plan& chained, const binding& sizes, const chain_limits& limits) {
  for (const stage& step : chained.stages) {
    if (step.kind == pattern::chain && !suits_a_chain(chained.code, step.chain, sizes, limits)) return false;
  }
  return true;
}

// Asked before form_for. Precondition: the stage can run as a window.
inline bool suits_a_window(const program& code, const stage& step, const binding& sizes,
                           const window_limits& limits) {
  constexpr std::int64_t long_row = 16;
  bool leaves_tensor = false;
  for (const int each : step.window.slides) leaves_tensor = leaves_tensor || !stays_inside(code, sizes, each);
  const std::int64_t taps = sizes.points(step.window.taps);
  if (step.window.taps == 0) return leaves_tensor;
  if (taps == 0 || taps > limits.taps) return false;
  if (step.kind == pattern::contraction)
    return least(sizes.points(step.contraction.rows), sizes.points(step.contraction.columns)) <= limits.lines;
  bool has_long_rows = false;
  for (const int tap : members{step.window.taps})
    has_long_rows = has_long_rows || sizes.extents[tap] >= long_row;
  return leaves_tensor || !has_long_rows;
}

// Whether a contraction is many small products with the batch innermost, which a map reads as they lie.
inline bool interleaves_small_products(const stage& step, const binding& sizes) {
  constexpr std::int64_t most_lines = 32, fewest_products = 32;
  const contraction_pattern& product = step.contraction;
  if (!step.can_run_as(pattern::map) || product.fold != none || sizes.points(product.batch) < fewest_products)
    return false;
  for (const index_set indices : {product.rows, product.columns, product.depth}) {
    if (sizes.points(indices) > most_lines) return false;
  }
  const auto nearest = [&](int access_id, index_set indices) {
    std::int64_t found = INT64_MAX;
    for (const int index : members{indices}) {
      if (sizes.extents[index] > 1) found = least(found, strided_distance(sizes, access_id, index));
    }
    return found;
  };
  for (const int each : step.accesses) {
    const std::int64_t between = nearest(each, product.batch);
    if (between != INT64_MAX && between > nearest(each, product.rows | product.columns | product.depth))
      return false;
  }
  return true;
}

// Indices of extent 1 do not count, so a unit axis or a split index changes nothing.
inline pattern form_for(const stage& step, const binding& sizes, const small_product_limits& limits) {
  constexpr std::int64_t short_depth = 8, longest_serial_depth = 16, many_vectors = 256;
  if (step.kind != pattern::contraction) return step.kind;
  const contraction_pattern& product = step.contraction;
  const std::int64_t rows = sizes.points(product.rows), columns = sizes.points(product.columns);
  const std::int64_t fewer = least(rows, columns), more = greatest(rows, columns);
  const bool has_row = step.can_run_as(pattern::row), has_map = step.can_run_as(pattern::map);
  if (has_row && more > 1 && interleaves_small_products(step, sizes)) return pattern::map;
  if (!has_row && (!has_map || more < many_vectors)) return pattern::contraction;
  const std::int64_t depth = sizes.points(product.depth), folds = sizes.points(product.folded);
  const bool is_batch = has_row && sizes.points(product.batch) * folds > 1;
  const bool is_small =
      is_batch && depth * folds <= longest_serial_depth && rows * columns * depth <= limits.map_terms;
  const bool is_narrow = more >= many_vectors && depth <= short_depth && fewer * depth <= limits.narrow_terms;

  if (is_batch && fewer == 1 && more <= limits.row_lines && (more == 1 || depth * folds >= short_depth))
    return pattern::row;
  return has_map && (is_small || is_narrow) ? pattern::map : pattern::contraction;
}

}  // namespace LAMINA_ISA
}  // namespace lamina::detail
