#pragma once

#include <cstdint>

#include <lamina/ir/op.hpp>
#include <lamina/ir/type.hpp>
#include <lamina/support/containers.hpp>

namespace lamina::detail {

// What a layer may have as written. docs/limits.md repeats these.
inline constexpr int max_rank = 6;
inline constexpr int max_written_nodes = 384;
inline constexpr int max_indices = 16;
inline constexpr int max_arguments = 24;  // tensors
inline constexpr int max_scalars = 24;
inline constexpr int max_outputs = 8;
inline constexpr int max_reductions = 32;
inline constexpr int max_requirements = 16;
inline constexpr int max_written_accesses = 96;

// What the tables hold once conversions are explicit and reductions are staged.
inline constexpr int max_typed_nodes = 640;
inline constexpr int max_nodes = max_typed_nodes + 4 * max_reductions;
inline constexpr int max_tensors = max_arguments + max_reductions;
inline constexpr int max_stores = 3 * max_outputs;  // a gradient also keeps values, and adds to its outputs
inline constexpr int max_accesses = max_written_accesses + 2 * max_reductions;

// In place of the position of a node, an access or a symbol.
inline constexpr int none = -1;

using node_set = bit_set<max_nodes>;
using access_set = bit_set<max_accesses>;

// For each index, the one that the user wrote in its place: by default, itself.
struct index_aliases {
  std::uint64_t differences;  // four bits for each

  constexpr int operator[](int index) const {
    return index ^ static_cast<int>((differences >> (4 * index)) & 15);
  }
  constexpr void set(int index, int written) {
    differences ^= static_cast<std::uint64_t>((*this)[index] ^ written) << (4 * index);
  }
  constexpr index_set of(index_set indices) const {
    index_set written = 0;
    for (const int index : members{indices}) written |= only((*this)[index]);
    return written;
  }
};
static_assert(max_indices <= 16);

struct node {
  op code;
  type result;   // a compute type
  type storage;  // the target of narrow and saturate; for a float, the narrowest type that holds it exactly
  bool uniform;  // made of constants, scalars and extents alone, so the host can evaluate it
  bool strict;   // a float on its way to an integer: evaluate as written, with no fused multiply-add
  int operands[3];  // earlier nodes
  int symbol;
  index_set indices;  // those that the value depends on
  index_set bound;    // those that a reduction runs over
  number constant;
  range values;              // for integers and booleans, whatever the arguments
  index_aliases written_as;  // for a reduction whose indices the planner has renamed
};

// A gradient *keeps* values that it needs again. Such a tensor has one store, at bare subscripts, and is read
// as an input is, but lies in scratch memory. A temporary is the planner's, and has no subscripts.
enum class role : std::uint8_t { input, output, kept, temporary };

struct tensor_symbol {
  const char* name;
  type element;
  role use;
  int rank;                        // 0 for a temporary, which is dense over `indices`, the last one innermost
  index_set indices;               // of any but an input
  std::uint32_t may_reuse;         // an output may be the very same view as the input at each of these bits
  std::uint32_t needs_intact = 0;  // those of them that the plan still reads once it has written the output

  [[gnu::always_inline]] constexpr bool is_argument() const {
    return use == role::input || use == role::output;
  }
};

struct scalar_symbol {
  const char* name;
  type declared;  // the value is held in its compute type
  bool has_default;
  number default_value;
};

struct index_symbol {
  const char* name;
  int extent;                  // the uniform node that gives it, or none
  bool is_split = false;       // a half of the user's index, which no axis need be as long as
  bool counts_blocks = false;  // rather than positions within one
  bool counts_parts = false;   // into which an emitter deals a stage's rows, and so has its extent from that
  bool is_derived = false;     // added by a gradient, with an extent that follows from the layer's own
};

enum class subscript_kind : std::uint8_t {
  bare,      // one index alone
  affine,    // indices with uniform coefficients
  computed,  // anything else: quotient, remainder, loaded
};

struct subscript {
  subscript_kind kind;
  int value;  // a node; i32 wherever an emitter has to evaluate it
};

// A place where a tensor is read or written. Bare and affine subscripts are folded into the binding's offset
// and strides. An emitter adds each computed one itself, clamped to its axis, times the axis's stride. In a
// padded access it instead tests every subscript, and yields `fill` without a read if any is outside.
struct access {
  int tensor;
  int rank;
  int fill;  // a node of the load's type, or none
  index_set indices;
  subscript axes[max_rank];

  [[gnu::always_inline]] constexpr bool padded() const { return fill != none; }
  [[gnu::always_inline]] constexpr bool evaluates(int axis) const {
    return padded() || axes[axis].kind == subscript_kind::computed;
  }
};

// Whether an axis stays inside its tensor by its index's extent alone.
[[gnu::always_inline]] constexpr bool is_plain_axis(const access& place, int axis) {
  return place.axes[axis].kind == subscript_kind::bare && !place.padded();
}

// Whether two accesses name the same element wherever their tensors are the same view.
constexpr bool same_subscripts(const access& a, const access& b) {
  bool same = a.rank == b.rank;
  for (int axis = 0; same && axis < a.rank; ++axis) same = a.axes[axis].value == b.axes[axis].value;
  return same;
}

enum class store_mode : std::uint8_t {
  write,
  add,  // `value` is the load of `target` plus the user's term, so a point must not be evaluated twice
  // The same where points may miss the tensor, or meet at one element. `value` is the user's term alone.
  scatter,
  scatter_add,
};

constexpr bool is_scatter(store_mode mode) {
  return mode == store_mode::scatter || mode == store_mode::scatter_add;
}
constexpr bool adds(store_mode mode) { return mode == store_mode::add || mode == store_mode::scatter_add; }

// `value` has the tensor's compute type. An integer fits the element; a float may still need rounding.
struct store {
  int target;  // an access
  int value;
  store_mode mode;
  int cell = none;  // of a scatter: an i32 node, as ir/scatter.hpp describes it
};

using store_list = fixed_vector<store, max_stores>;

struct requirement {
  int condition;  // a uniform boolean node
  const char* message;
};

enum class mistake_kind : std::uint8_t {
  no_mistake,
  too_large,
  name_declared_twice,
  no_output,
  left_side_is_not_a_tensor,
  output_assigned_twice,
  output_is_read,
  narrowing_store,
  free_index,
  index_without_extent,
  index_extent_not_uniform,
  reduction_needs_indices,
  subscript_not_integer,
  float_padding,
  needs_integers,
  no_such_axis,
  rank_in_its_values,
  requirement_not_uniform,
  gradient_by_unknown,
  gradient_by_integer,
  gradient_of_nothing,
  gradient_without_rule,
};

struct mistake {
  mistake_kind kind;
  const char* culprit;
};

// A layer as a table in which every node follows its inputs. Some nodes may be unused.
struct program {
  const char* name;
  mistake first_mistake;  // nothing else may be trusted unless this is no_mistake
  fixed_vector<node, max_nodes> nodes;
  fixed_vector<tensor_symbol, max_tensors> tensors;  // the arguments, those that are kept, the temporaries
  fixed_vector<scalar_symbol, max_scalars> scalars;
  fixed_vector<index_symbol, max_indices> indices;
  fixed_vector<access, max_accesses> accesses;
  // A kept tensor's comes before those that read it. Scatters may add to an output that an earlier one
  // writes.
  store_list stores;
  // An argmax, an argtop and a scatter add some of their own.
  fixed_vector<requirement, max_requirements + max_reductions> requirements;
  node_set host_nodes;      // those that binding evaluates, or bounds if they are not uniform
  node_set extent_values;   // the i32 extents in use, which have to fit that type
  index_set value_indices;  // the indices used as values, whose extents have to fit as well
};

[[gnu::always_inline]] constexpr int count_arguments(const program& code) {
  int count = 0;
  while (count < code.tensors.size() && code.tensors[count].is_argument()) ++count;
  return count;
}

constexpr bool keeps_values(const program& code) {
  const int next = count_arguments(code);
  return next < code.tensors.size() && code.tensors[next].use == role::kept;
}

[[gnu::always_inline]] constexpr bool is_kept(const program& code, int access_id) {
  return code.tensors[code.accesses[access_id].tensor].use == role::kept;
}

// Precondition: the tensor is not an input.
constexpr const store& first_store_to(const program& code, int tensor) {
  const store* found = code.stores.begin();
  while (code.accesses[found->target].tensor != tensor) ++found;
  return *found;
}

// Whether it is a scatter that adds to what another store of the program has written.
constexpr bool follows_a_write(const program& code, const store& each) {
  return first_store_to(code, code.accesses[each.target].tensor).mode != each.mode;
}

// Calls `visit` with each node that an emitter needs in order to evaluate node `id`.
template <class Visit>
constexpr void for_each_input(const program& code, int id, Visit&& visit) {
  const node& user = code.nodes.items[id];
  if (user.code != op::load) {
    const int count = arity(user.code);
    for (int position = 0; position < count; ++position) visit(user.operands[position]);
    return;
  }
  const access& read = code.accesses.items[user.symbol];
  for (int axis = 0; axis < read.rank; ++axis) {
    if (read.fill != none || read.axes[axis].kind == subscript_kind::computed) visit(read.axes[axis].value);
  }
  if (read.fill != none) visit(read.fill);
}

// The roots and all they need. A node for which `is_leaf(id)` holds is included, but not looked into.
template <class IsLeaf>
constexpr node_set reachable(const program& code, const node_set& roots, IsLeaf&& is_leaf) {
  node_set found = roots;
  fixed_vector<int, max_nodes> pending{};
  for (const int root : roots) pending.push_back(root);
  while (!pending.empty()) {
    const int id = pending.pop_back();
    if (is_leaf(id)) continue;
    for_each_input(code, id, [&](int input) {
      if (found.contains(input)) return;
      found.insert(input);
      pending.push_back(input);
    });
  }
  return found;
}

constexpr node_set reachable(const program& code, const node_set& roots) {
  return reachable(code, roots, [](int) { return false; });
}

// What one loop body evaluates, in ascending order, to get the roots: reductions are included, their bodies
// not. Planning spends most of its time here, and clang limits the statements that a constant may take.
constexpr node_set scope_of(const program& code, const node_set& roots) {
  node_set found = roots;
  int pending[max_nodes];
  int count = 0;
  for (int word = 0; word * 64 < code.nodes.count; ++word) {
    for (std::uint64_t rest = roots.words[word]; rest != 0; rest &= rest - 1)
      pending[count++] = word * 64 + __builtin_ctzll(rest);
  }
  const auto reach = [&](int id) {
    if (((found.words[id / 64] >> (id % 64)) & 1U) == 0)
      found.words[(pending[count++] = id) / 64] |= std::uint64_t{1} << (id % 64);
  };
  while (count > 0) {
    const int id = pending[--count];
    const node& each = code.nodes.items[id];
    if (each.code == op::load) for_each_input(code, id, reach);
    for (int position = 0; each.bound == 0 && position < operations.rows[static_cast<int>(each.code)].arity;
         ++position)
      reach(each.operands[position]);
  }
  return found;
}

constexpr node_set reductions_in_scope(const program& code, const node_set& roots) {
  node_set found{};
  const node_set scope = scope_of(code, roots);
  for (int word = 0; word * 64 < code.nodes.count; ++word) {
    for (std::uint64_t rest = scope.words[word]; rest != 0; rest &= rest - 1)
      found.words[word] |= code.nodes.items[word * 64 + __builtin_ctzll(rest)].bound != 0 ? rest & -rest : 0;
  }
  return found;
}

constexpr node_set just(int id) {
  node_set set{};
  set.insert(id);
  return set;
}

// The roots of a reduction's body.
constexpr node_set body_of(const program& code, int reduction) {
  node_set roots{};
  for_each_input(code, reduction, [&](int input) { roots.insert(input); });
  return roots;
}

template <class Stores>
constexpr node_set values_of(const Stores& stores) {
  node_set roots{};
  for (const store& each : stores) {
    roots.insert(each.value);
    if (each.cell != none) roots.insert(each.cell);
  }
  return roots;
}

// The smallest storage type that holds every value of the node.
constexpr type narrowest_type(const node& value) {
  if (is_float(value.result)) return value.storage;
  constexpr type candidates[] = {type::i8, type::u8, type::i16, type::u16};
  for (const type candidate : candidates) {
    if (value.result == type::i32 && includes(range_of(candidate), value.values)) return candidate;
  }
  return value.result;
}

constexpr bool same_name(const char* left, const char* right) {
  while (*left != '\0' && *left == *right) ++left, ++right;
  return *left == *right;
}

template <class Symbols>
constexpr int find_symbol(const Symbols& symbols, const char* name) {
  for (int position = 0; position < symbols.size(); ++position) {
    if (same_name(symbols[position].name, name)) return position;
  }
  return none;
}

}  // namespace lamina::detail
