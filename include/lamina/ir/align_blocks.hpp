// Makes a row of each block of a split index. In
//
//   y(f) = x(f) / maximum(k, x(f / 32 * 32 + k)),  top(g) = maximum(k, x(g * 32 + k))
//
// k runs over the positions within a block, and g over the blocks, so both can be halves of f.
#pragma once

#include <lamina/ir/rename.hpp>

namespace lamina::detail {

class block_alignment {
 public:
  // The index after `block` is the position within one.
  constexpr block_alignment(program& code, int block) : code_(code), build_(code), block_(block) {}

  // The indices that some reduction runs over for each block, and that are as long as one.
  static constexpr index_set positions_of(const program& code, int block) {
    const index_set halves = only(block) | only(block + 1);
    const node& size = code.nodes[code.indices[block + 1].extent];
    index_set found = 0;
    for (const store& each : code.stores) {
      if (!includes(code.accesses[each.target].indices, halves)) continue;
      for (const int id : scope_of(code, just(each.value))) {
        const node& reduction = code.nodes[id];
        for (const int index : members{(reduction.indices & halves) == only(block) ? reduction.bound : 0}) {
          const int given = code.indices[index].extent;
          if (given != none && is_same_number(code.nodes[given], size)) found |= only(index);
        }
      }
    }
    return found;
  }

  // Gives every sum of a block's start and a position one spelling. False if the tables filled up.
  constexpr bool spell_alike() {
    int respelt[max_nodes] = {};
    for (int id = 0, count = code_.nodes.size(); id < count && !build_.failed(); ++id)
      respelt[id] = rebuild(id, respelt);
    for (store& each : code_.stores) each.value = respelt[each.value];
    return !build_.failed();
  }

  // Has the outputs over `index` run over the blocks instead, and requires as many of those. False, which
  // leaves the program unusable, unless they then share a reduction with the others.
  constexpr bool count_blocks_by(int index) {
    int moved[max_nodes] = {};
    for (int id = 0, count = code_.nodes.size(); id < count && !build_.failed(); ++id) {
      const node each = build_[id];
      if (has(each.indices, index) && has(each.bound, block_)) return false;
      moved[id] = !has(each.indices, index) ? id
                  : each.code == op::index  ? build_.leaf(op::index, type::i32, block_)
                                            : rebuild(id, moved);
    }
    node_set own{}, others{};
    for (store& each : code_.stores) {
      access target = code_.accesses[each.target];
      const bool moves = has(target.indices, index);
      if (build_.failed() || (moves && has(target.indices, block_))) return false;
      if (moves) {
        for_each_part(target, [&](int& input) { input = moved[input]; });
        each = {build_.add_access(target), moved[each.value], each.mode};
        code_.tensors[target.tensor].indices ^= only(index) | only(block_);
      }
      (moves ? own : others).insert(scope_of(code_, just(each.value)));
    }
    bool shares = false;
    for (const int id : own)
      shares = shares || (others.contains(id) && build_[id].bound != 0 && has(build_[id].indices, block_));
    if (!shares || code_.requirements.full()) return false;
    const int as_many = build_.operation(op::equal, type::boolean, long_extent(build_, code_, index),
                                         long_extent(build_, code_, block_));
    code_.requirements.push_back({as_many, "an output has other than one element for each block"});
    return !build_.failed();
  }

 private:
  static constexpr bool is_same_number(const node& a, const node& b) {
    return &a == &b ||
           (a.code == op::constant && b.code == op::constant && a.constant.integer == b.constant.integer);
  }

  constexpr int rebuild(int id, const int* replaced) {
    node copy = build_[id];
    if (copy.result == type::i32 && (copy.code == op::add || copy.code == op::multiply)) {
      const int left = copy.operands[0], right = copy.operands[1];
      const bool swaps = copy.code == op::add
                             ? build_[left].code == op::index && build_[right].code == op::multiply
                             : build_[left].uniform && build_[right].code == op::index;
      if (swaps) copy.operands[0] = right, copy.operands[1] = left;
    }
    return add_with_inputs(build_, code_, copy, [&](int input) { return replaced[input]; });
  }

  program& code_;
  program_builder build_;
  int block_;
};

// Leaves the program as it is where there is nothing to gain.
constexpr void align_blocks(program& code, int block) {
  const index_set positions = block_alignment::positions_of(code, block);
  if (positions == 0) return;
  program aligned = code;
  if (!block_alignment(aligned, block).spell_alike()) return;

  index_set output_indices = 0;
  for (const store& each : code.stores) {
    if (!has(code.accesses[each.target].indices, block)) output_indices |= code.accesses[each.target].indices;
  }
  for (const int index : members{output_indices}) {
    program trial = aligned;
    if (block_alignment(trial, block).count_blocks_by(index)) aligned = trial;
  }

  fixed_vector<index_set, max_indices> twins{{}, max_indices};
  for (const int index : members{positions}) twins[index] = only(block + 1);
  if (index_renaming(aligned).run(twins)) code = aligned;
}

}  // namespace lamina::detail
