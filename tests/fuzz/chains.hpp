#pragma once

#include "fuzz/expressions.hpp"

namespace lamina::fuzz {

struct chain_results {
  int per_row;  // a term over `lines`
  index_set lines;
  int per_feature;  // over `features` too; or none
  index_set features;
};

// Adds scores, perhaps masked, and reductions along their keys, in one of many spellings.
// `element` is that of its tensors; with type::none it picks one.
chain_results add_chain(expression_maker& make, dice& roll, type element);

}  // namespace lamina::fuzz
