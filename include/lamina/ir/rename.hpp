#pragma once

#include <initializer_list>

#include <lamina/ir/annotate.hpp>
#include <lamina/ir/rewrite.hpp>

namespace lamina::detail {

// Rewrites `x(b, f) / sum(k, x(b, k))` to reduce over f, so that which names a user picks does not decide
// whether a layer is a row. The old nodes and accesses stay, and give binding errors the user's names.
class index_renaming {
 public:
  constexpr explicit index_renaming(program& code) : code_(code), build_(code) {}

  // For each index, the earlier ones that subscript some axis alone that it does too, and so have its extent.
  static constexpr fixed_vector<index_set, max_indices> earlier_twins(const program& code) {
    index_set on_axis[max_arguments][max_rank] = {};
    fixed_vector<index_set, max_indices> twins{{}, max_indices};
    for (const bool collect : {true, false}) {
      for (const access& place : code.accesses) {
        for (int axis = 0; axis < place.rank && !place.padded(); ++axis) {
          if (place.axes[axis].kind != subscript_kind::bare) continue;
          const int index = code.nodes[place.axes[axis].value].symbol;
          if (collect) on_axis[place.tensor][axis] |= only(index);
          twins[index] |= on_axis[place.tensor][axis] & (only(index) - 1);
        }
      }
    }
    return twins;
  }

  // Node `id` with each input replaced, as index `from` becomes `to`.
  // Defined before its users, which clang needs of a constexpr template.
  template <class Replace>
  constexpr int rebuild(int id, Replace&& replace, int from = 0, int to = 0) {
    node copy = build_[id];
    copy.written_as.set(to, copy.written_as[from]);
    return add_with_inputs(build_, code_, copy, replace);
  }

  // False if the tables filled up, which leaves the program unusable.
  constexpr bool run(const fixed_vector<index_set, max_indices>& twins) {
    int renamed[max_nodes] = {};
    const int count = code_.nodes.size();
    for (int id = 0; id < count && !build_.failed(); ++id) {
      renamed[id] = rebuild(id, [&](int input) { return renamed[input]; });
      for (const int index : members{build_[id].bound})
        renamed[id] = rename(renamed[id], index, twins[index]);
    }
    if (build_.failed()) return false;
    for (store& each : code_.stores) each.value = renamed[each.value];
    annotate(code_);
    return true;
  }

 private:
  constexpr int rename(int reduction, int from, index_set candidates) {
    if (candidates == 0 || build_.failed()) return reduction;
    node_set users = body_of(code_, reduction);
    index_set taken = build_[reduction].bound | build_[reduction].indices;
    for (int id = reduction - 1; id >= 0; --id) {
      if (!users.contains(id) || !has(build_[id].indices, from)) continue;
      taken |= build_[id].bound;
      rebuild(id, [&](int input) { return users.insert(input), input; });
    }
    if ((candidates & ~taken) == 0) return reduction;
    const int to = *members{candidates & ~taken};

    int replaced[max_nodes] = {};
    const auto replace = [&](int input) {
      return has(build_[input].indices, from) ? replaced[input] : input;
    };
    for (const int id : users) {
      if (!has(build_[id].indices, from)) continue;
      replaced[id] = build_[id].code == op::index ? build_.leaf(op::index, type::i32, to)
                                                  : rebuild(id, replace, from, to);
    }
    node copy = build_[reduction];
    for (int position = 0; position < arity(copy.code); ++position)
      copy.operands[position] = replace(copy.operands[position]);
    copy.written_as.set(to, copy.written_as[from]);
    copy.bound = (copy.bound & ~only(from)) | only(to);
    return build_.add(copy);
  }

  program& code_;
  program_builder build_;
};

constexpr program with_unified_indices(const program& original) {
  const auto twins = index_renaming::earlier_twins(original);
  index_set any_twin = 0;
  for (const index_set each : twins) any_twin |= each;
  if (any_twin == 0) return original;
  program code = original;
  return index_renaming(code).run(twins) ? code : original;
}

}  // namespace lamina::detail
