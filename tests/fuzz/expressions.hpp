#pragma once

#include "fuzz/dice.hpp"
#include "fuzz/recipe.hpp"

namespace lamina::fuzz {

// Adds random terms to a recipe, and returns their positions. No statement draws twice from the dice
// outside braces, as compilers differ in the order in which they evaluate arguments.
class expression_maker {
 public:
  expression_maker(recipe& layer, dice& roll) : layer_(layer), roll_(roll) {}

  index_set new_indices(int count, int given_extent = -1);
  int index(int symbol);
  int literal(double value, bool is_float);
  int scalar(type declared, double low, double high);
  int operation(op code, const std::vector<int>& operands, type element = type::none);
  int reduction(op code, index_set bound, int body);
  int mean(index_set bound, int body);
  int running_sum(int along, int body);
  int ranking(int rank, int along, int body);
  // The same bits, or some of them, as another type.
  int reinterpreted(int id);
  // An integer times a fixed-point scale, of which there is one, or one for each point of some of the
  // indices.
  int requantized(int id, index_set indices);

  // Loads from new tensors. The first subscripts every index alone, which gives them their extents.
  int plain_load(type element, index_set indices, index_set last = 0);  // in any order, but for `last`
  int load(type element, index_set indices);
  // Elements of a new output: one for each point, shifted, strided or reversed; and any at all.
  int spread_place(type element, index_set indices);
  int computed_place(type element, index_set indices);
  // Small integers.
  int ids(index_set indices);
  // Reads at stride * out + tap, as a convolution does.
  int window_load(type element, index_set plain, int out, index_set taps);
  // The same along each of `outs`, with a tap of its own, a dilation, and perhaps a flip or a reflected
  // border.
  int sliding_load(type element, index_set plain, index_set outs, index_set taps);
  // The tensor of a plain load, a few steps away and padded.
  int neighbour_of(int load);
  // A row of a table for each of `rows`. Its last subscript is `along`.
  int gathered_load(type element, index_set rows, int along);
  // One of its subscripts is the block of index `grouped`, or the position within that.
  int grouped_load(type element, index_set plain, int grouped);

  // The last subscript is `place`, and the first picks among a few matrices if there is an `expert`.
  int load_along(type element, index_set plain, int place, axis_rule rule, int expert = detail::none);

  type storage(bool is_float);

  // An element-wise expression over some of the indices, which may use earlier terms again.
  int value(bool is_float, index_set indices, int depth);
  // One that certainly uses `core`.
  int around(int core, bool is_float, index_set indices, int depth);
  int converted(int id, bool to_float);
  int stored_as(type element, int id);

  const term& operator[](int id) const { return layer_.terms[id]; }

 private:
  void add_bare_axes(index_set indices, std::vector<int>& subscripts, std::vector<axis_rule>& axes);
  int add(term fresh);
  std::vector<int> shuffled(index_set indices);
  int finish_load(type element, std::vector<int> subscripts, std::vector<axis_rule> axes, bool is_padded);
  int subscript(int symbol, axis_rule& rule, bool is_padded);
  int irregular_load(type element, index_set indices, bool is_padded);
  int reversed(int position);
  int leaf(bool is_float, index_set indices);
  int float_step(int core, index_set indices, int depth);
  int integer_step(int core, index_set indices, int depth);
  int choice(int core, index_set indices, int depth);

  recipe& layer_;
  dice& roll_;
  std::vector<int> reusable_;
};

}  // namespace lamina::fuzz
