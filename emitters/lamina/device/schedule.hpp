// A schedule is a layer as the statements of one work-item: scalar steps within nested scopes.
#pragma once

#include <cstdint>

#include <lamina/ir/program.hpp>

namespace lamina::detail::item {

inline constexpr int max_steps = 4096;
inline constexpr int max_scopes = 512;
inline constexpr int max_tables = 48;

// A step that gives a value is known by its position, as a node is. Operands are such steps.
enum class step_kind : std::uint8_t {
  constant,
  scalar,        // program::scalars[symbol]; `constant` is its default
  axis_extent,   // of program::tensors[symbol] along axis constant.integer
  operation,     // the element-wise `code`; a product is never fused with an addition
  multiply_add,  // of floats, fused where the processor can
  load,          // tensor `symbol` at `subscripts`; with operands, only if [0] holds, and otherwise [1]
  store,         // operands[0] to the same
  variable,      // starts as a copy of operands[0]
  assign,        // operands[1] to the variable operands[0]
  table_read,    // tables[symbol] at operands[0]
  table_write,   // operands[1] to the same
  position,      // set by its loop
  loop,          // runs scopes[symbol] with the position operands[0] from operands[1] up to operands[2]
  branch,        // runs scopes[symbol] if operands[0] holds
};

struct step {
  step_kind kind;
  type result = type::none;
  int symbol = none;
  int operands[3] = {none, none, none};
  op code = op::count;
  type storage = type::none;  // as a node's
  int rank = 0;
  int subscripts[max_rank] = {};
  number constant{};
  int scope = 0;
  int slot = 0;  // its place among the values of its type
};

// The root, which is scope 0, or the body of a loop or a branch.
struct scope {
  int parent;
  int depth;
  int index;      // that it runs along, or none
  int position;   // the step, or none unless it is a loop
  int unrolling;  // how many turns a GPU takes at once, or 0 for its compiler to decide
  int first;      // its steps are schedule::order[first] and the `count` - 1 after that
  int count;
};

// A local array.
struct table {
  type element;
  int size;
};

struct schedule {
  fixed_vector<step, max_steps> steps;
  fixed_vector<scope, max_scopes> scopes;
  fixed_vector<table, max_tables> tables;
  int order[max_steps];
  int slot_counts[static_cast<int>(type::count)];
  // For each output, the inputs that are still read once it is written, and so cannot share its memory.
  std::uint32_t needs_intact[max_arguments];
  index_set repeated;  // costly values along these are computed several times, for want of a table
  bool is_too_large;   // nothing else may then be trusted
};

constexpr bool encloses(const schedule& made, int outer, int inner) {
  while (made.scopes[inner].depth > made.scopes[outer].depth) inner = made.scopes[inner].parent;
  return inner == outer;
}

}  // namespace lamina::detail::item
