// Cuts a reduction across a stage's rows in two: the rows of each part merge their terms into partial
// results, and a later stage reduces those over the parts.
#pragma once

#include <lamina/ir/builder.hpp>
#include <lamina/plan/outputs.hpp>

namespace lamina::detail {

class column_cutter {
 public:
  // Precondition: the program has the room that output_grouper asks for.
  constexpr column_cutter(program& code, const output_group& group, row_pattern& row)
      : code_(code), group_(group) {
    row.part = code.indices.push_back({.name = "part", .extent = none, .counts_parts = true});
    for (const int id : group.columns) {
      row.batch = code.nodes[id].indices & ~row.indices;  // the same for all
      row.columns.push_back(cut(id, row.part));
    }
  }

  // The outputs across the rows, from the partial results.
  constexpr store_list merging_stores() { return after_moving(code_, group_.column_stores, moved_); }

 private:
  constexpr int add(node fresh, index_set indices) {
    fresh.indices = indices;
    fresh.values = range_of(is_float(fresh.result) ? type::i64 : fresh.result);
    return code_.nodes.push_back(fresh);
  }

  constexpr column cut(int id, int part) {
    node whole = code_.nodes[id];
    const reducer_state state = reducer_of(code_, id);
    const index_set indices = whole.indices | only(part);
    const int tensor =
        code_.tensors.push_back({name_of(whole.code), whole.result, role::temporary, 0, indices, 0});
    column made{id, whole.operands[0], code_.accesses.push_back({tensor, 0, none, indices, {}}), 0, 0, 0};

    node empty = program_builder::blank(op::constant, whole.result);
    empty.uniform = true;
    empty.constant = empty_value(state, 0);
    made.empty = add(empty, 0);
    node load = program_builder::blank(op::load, whole.result);
    load.symbol = made.partial;
    made.so_far = add(load, indices);
    // The part follows from the row.
    made.updated =
        add(program_builder::blank(merging_operation(state.rule), whole.result, made.so_far, made.term),
            whole.indices | whole.bound);

    whole.operands[0] = made.so_far;
    whole.bound = only(part);
    whole.written_as = {};
    moved_[id] = code_.nodes.push_back(whole);
    return made;
  }

  program& code_;
  const output_group& group_;
  int moved_[max_nodes] = {};  // 0 for a node that stays
};

}  // namespace lamina::detail
