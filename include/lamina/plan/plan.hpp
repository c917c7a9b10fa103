#pragma once

#include <cstdint>

#include <lamina/ir/program.hpp>

namespace lamina::detail {

inline constexpr int max_products = 3;
inline constexpr int max_kept = 4;
inline constexpr int max_stages = max_reductions + max_outputs;

// A stage is never `general`; a plan is, when it has several stages or a nested reduction.
enum class pattern : std::uint8_t { map, row, contraction, general };

struct pass_node {
  int id;
  int pass;  // the one that computes it, from 0
};

// One side of a product: value = core - offset.
struct factor {
  int value;
  int core;
  int offset;    // an integer node that depends on no depth index, or none
  type storage;  // the narrowest type that holds `core` exactly
};

// Node `sum` equals the sum over the depth indices of left.value * right.value, all three of one type.
struct product {
  int sum;
  factor left;   // depends on batch, rows, depth and fold indices only
  factor right;  // depends on batch, columns, depth and fold indices only
};

// One kernel. An output may be the same memory as an input, so an emitter finishes every load at a point
// before any store to that point; in a row, a per-row store waits for all of that row's loads.
struct stage {
  pattern kind;
  fixed_vector<store, max_outputs> stores;
  access_set accesses;      // all that it reads or writes
  index_set value_indices;  // used as values, or in computed or padded subscripts: their loops cannot merge
  index_set outer;          // the parallel indices; in a contraction, batch | rows | columns

  // map: has no reductions. If its one store is a function of one unpadded 8-bit load and of uniform
  // nodes, table_input is that load; otherwise none.
  int table_input;

  // row: each pass runs over `row` and yields its reductions, which depend on exactly `outer` and on earlier
  // passes. Then come the stores: to outer | row in one more pass, and to `outer` once a row.
  index_set row;
  int passes;
  fixed_vector<pass_node, max_reductions> reductions;  // in ascending order of id
  fixed_vector<pass_node, max_kept> kept;  // costly values along the row that a later pass needs again
  // Whether any other reduction occurs. Such a one depends on every enclosing loop and binds none of their
  // indices: it is a serial loop at each point.
  bool nested;

  // contraction: `columns` and `depth` are never empty. The stores' values are the epilogue, in which the
  // only reductions are the products' sums, or else `fold` alone. That is a sum, maximum or minimum over
  // further indices, in whose body the only reductions are the products' sums. Factors hold no reduction.
  index_set batch;
  index_set rows;
  index_set columns;
  index_set depth;
  fixed_vector<product, max_products> products;
  int fold;  // or none
};

enum class staging_cause : std::uint8_t {
  feeds_contraction,   // it stands in or beside a contraction of another shape
  nested_contraction,  // it is a contraction inside another pattern
  other_indices,       // its indices are not those of the loops around it
  several_shapes,      // the layer's outputs have different indices
};

// What lamina::explain says of a reduction that has a stage of its own.
struct staged_reduction {
  op code;
  index_set bound;  // as the user wrote them
  staging_cause cause;
};

// Emitters read `code`, never the layer's own program: it has the temporaries and their accesses.
struct plan {
  program code;
  pattern kind;
  fixed_vector<stage, max_stages> stages;  // in the order in which they run
  fixed_vector<staged_reduction, max_reductions> staged;
};

}  // namespace lamina::detail
