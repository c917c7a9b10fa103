// A phase is the part of a layer that one loop body evaluates: where its values come from and go to.
#pragma once

#include <cstdint>
#include <initializer_list>

#include <lamina/analysis/access_map.hpp>
#include <lamina/ir/ranges.hpp>
#include <lamina/kokkos/evaluator/tuning.hpp>
#include <lamina/kokkos/simd/vector.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

inline constexpr int max_operands = 192;
inline constexpr int max_derived = 4;

enum class operand_kind : std::uint8_t {
  load,      // a load whose address is linear in the phase's indices
  position,  // an index as a value
  given,     // a node that the caller supplies in a buffer
  derived,   // a costly node that lacks some of the phase's indices, and so is evaluated over fewer points
  store,
  wanted,    // a node that the caller gets in a buffer
  indirect,  // a load that the loop body addresses itself: padded, computed, or in a nested reduction
  partial,   // the running state of a reduction, one for each line, in a buffer
  prefetch,  // an access that is only brought into the cache; an input's is box::ahead further on
  table,     // in a buffer whose strides are in bytes: a load's shuffles, or else the places of its lines
};

struct operand {
  operand_kind kind;
  type storage;
  std::uint8_t size;  // of `storage`
  bool per_line;      // the same all along the inner loop
  std::int16_t node;
  std::int16_t symbol;  // the access, the index, the caller's buffer, or the ordinal among derived nodes

  [[gnu::always_inline]] constexpr bool is_input() const {
    return kind == operand_kind::load || kind == operand_kind::position || kind == operand_kind::given ||
           kind == operand_kind::derived;
  }
  [[gnu::always_inline]] constexpr bool is_output() const {
    return kind == operand_kind::store || kind == operand_kind::wanted;
  }
  // Whether `symbol` is an access.
  [[gnu::always_inline]] constexpr bool is_access() const {
    return kind == operand_kind::load || kind == operand_kind::store || kind == operand_kind::indirect ||
           kind == operand_kind::prefetch;
  }
};

// The type in which a buffer holds a node without loss. Booleans are held as masks.
constexpr type buffer_type(const node& value) {
  return value.result == type::boolean ? type::i32 : value.result;
}

// Whether the binding alone can tell that a padded access never yields its fill.
constexpr bool is_padded_affine(const access& read) { return read.padded() && is_affine(read); }

// Every other transcendental function calls the C library for each lane.
constexpr bool has_vector_polynomial(op code, type result) {
  for (const op each : {op::exp, op::expm1, op::log, op::log1p, op::log2, op::tanh, op::erf, op::erfc}) {
    if (each == code) return true;
  }
  return result == type::f32 && (code == op::pow || code == op::sin || code == op::cos);
}

// Roughly the cycles that a vector of the node takes.
constexpr int cost_of(const program& code, const node& value) {
  if (value.uniform) return 0;
  if (is_transcendental(value.code)) {
    if (!has_vector_polynomial(value.code, value.result)) return 30 * simd::lanes;
    return value.result == type::f32 ? 10 : 30;
  }
  if (value.code == op::divide || value.code == op::remainder) {
    if (is_float(value.result)) return 4;
    return code.nodes[value.operands[1]].code == op::constant ? 2 : 20;
  }
  if (value.code == op::sqrt || value.code == op::rsqrt) return 8;
  if (value.code != op::load) return 1;
  const access& read = code.accesses[value.symbol];
  for (int axis = 0; axis < read.rank; ++axis) {
    if (read.evaluates(axis)) return 16;
  }
  return 2;
}

// To make one: `phase made{.indices = ...}`, then give, want, accumulate and write in any order, then finish.
struct phase {
  index_set indices;  // those that the caller loops over
  bool unpadded{};    // for calls in which every access that is_padded_affine stays inside its tensor
  bool may_turn{};    // whether to compile the copies that change a tensor's layout quickly
  fixed_vector<operand, max_operands> operands{};
  node_set leaves{};  // the nodes that arrive through an input operand
  node_set roots{};
  node_set used{};     // the roots and all they need, down to the leaves
  node_set fused{};    // the products that a fused multiply-add takes in
  index_set nested{};  // the indices of nested reductions
  int cost{};          // roughly the cycles for a vector of points
  int point_bytes{};   // of all operands that may have to be staged
  int derived_count{};
  bool accumulates{};
  bool derives_cheap_runs{};   // of operations that are costly only together
  bool unrolls_short_lines{};  // It costs three more copies of the loops, each for one length of line.
  bool has_long_product{};     // one that multiplies_words
  node_set steady{};           // the operations that are evaluated once for each line

  // Whether its loop body takes each line's overlapping last vector too. For so cheap a reduction, a second
  // walk over short lines would cost nearly as much as the first.
  constexpr bool takes_tail() const { return accumulates && cost <= 8; }

  constexpr void give(int id, type storage, int buffer, bool per_line = false) {
    add(operand_kind::given, storage, id, buffer, per_line);
  }

  // A load that is read by the lane_shuffles in one buffer, from the places in the next.
  constexpr void shuffle(int id, int buffer) {
    add(operand_kind::table, type::u8, id, buffer);
    add(operand_kind::table, type::u8, none, buffer + 1, true);
    leaves.insert(id);
    derives_cheap_runs = true;
  }

  // An integer has to fit `storage`; a float is rounded to it.
  constexpr void want(int id, type storage, int buffer) {
    add(operand_kind::wanted, storage, id, buffer);
    roots.insert(id);
  }

  // Folds the inner loop's values into the reduction's states, whose buffer has strides in bytes.
  constexpr void accumulate(const program& code, int reduction, int buffer) {
    add(operand_kind::partial, type::u8, reduction, buffer);
    roots.insert(body_of(code, reduction));
    accumulates = true;
  }

  constexpr void write(const program& code, const detail::store& output) {
    add(operand_kind::store, code.tensors[code.accesses[output.target].tensor].element, output.value,
        output.target);
    roots.insert(output.value);
  }

  // May also follow finish.
  constexpr void prefetch(const program& code, int access_id) {
    add(operand_kind::prefetch, code.tensors[code.accesses[access_id].tensor].element, none, access_id);
  }

  constexpr void finish(const program& code, bool may_derive = true) {
    const node_set worth_deriving = may_derive ? derivable(code) : node_set{};
    used = reachable(code, roots, [&](int id) {
      if (!leaves.contains(id) && ignores_padding_of(code, id)) {
        const int access_id = code.nodes[id].symbol;
        add(operand_kind::load, code.tensors[code.accesses[access_id].tensor].element, id, access_id);
      }
      if (!leaves.contains(id) && worth_deriving.contains(id) && derived_count < max_derived) {
        add(operand_kind::derived, buffer_type(code.nodes[id]), id, derived_count++);
      }
      return leaves.contains(id);
    });
    for (const int id : used) {
      if (!leaves.contains(id)) take_in(code, id);
    }
    fuse_products(code);
    for (const operand& each : operands) {
      if (each.is_input() || each.is_output()) point_bytes += each.size;
      ++cost;
    }
  }

  // May follow finish, in a phase whose points can be taken in any order. Fixed-point arithmetic works out
  // much from a multiplier and a shift for each channel, so its inner loop is one along which they stay the
  // same.
  constexpr void hold_loads_steady(const program& code) {
    if (!has_long_product || nested != 0) return;
    for (const operand& each : operands) {
      if (each.kind != operand_kind::load || code.nodes[each.node].indices == indices) continue;
      const node_set found = made_of_loads_within(code, code.nodes[each.node].indices);
      node_set computed{};
      for (const int id : found) {
        if (code.nodes[id].code != op::load) computed.insert(id);
      }
      if (computed.size() < tuning::least_steady_operations) continue;
      for (operand& other : operands)
        other.per_line = other.kind == operand_kind::load && found.contains(other.node);
      steady = computed;
      return;
    }
  }

  // Such a load needs none of its subscripts as values.
  constexpr bool ignores_padding_of(const program& code, int id) const {
    const node& value = code.nodes[id];
    return unpadded && value.code == op::load && includes(indices, value.indices) &&
           is_padded_affine(code.accesses[value.symbol]);
  }

  // The position of the operand through which a leaf or an indirect load is read.
  constexpr int source_of(int id) const {
    for (int position = 0; position < operands.size(); ++position) {
      const operand& each = operands[position];
      const bool is_read =
          each.is_input() || each.kind == operand_kind::indirect || each.kind == operand_kind::table;
      if (each.node == id && is_read) return position;
    }
    return none;
  }

 private:
  constexpr void add(operand_kind kind, type storage, int id, int symbol, bool per_line = false) {
    const operand added{kind,
                        storage,
                        static_cast<std::uint8_t>(size_of(storage)),
                        per_line,
                        static_cast<std::int16_t>(id),
                        static_cast<std::int16_t>(symbol)};
    operands.push_back(added);
    if (added.is_input()) leaves.insert(id);
  }

  constexpr node_set derivable(const program& code) const {
    node_set tied = leaves;  // needs a given node or a reduction
    node_set costly{};
    node_set found{};
    int run_costs[max_nodes]{};
    for (const int id : reachable(code, roots, [&](int other) { return leaves.contains(other); })) {
      const node& value = code.nodes[id];
      if (value.uniform) continue;
      if (is_reduction(value.code)) tied.insert(id);
      // Rows of a table are read as whole vectors, which a buffer would only copy.
      const bool reads_rows = value.code == op::load && selects_rows(code, code.accesses[value.symbol]);
      run_costs[id] = reads_rows ? 0 : cost_of(code, value);
      for_each_input(code, id, [&](int input) {
        if (tied.contains(input)) tied.insert(id);
        if (costly.contains(input))
          costly.insert(id);
        else if (derives_cheap_runs)
          run_costs[id] += run_costs[input];
      });
      if (run_costs[id] >= 4) costly.insert(id);
      const bool lacks_an_index = value.indices != indices && includes(indices, value.indices);
      if (lacks_an_index && costly.contains(id) && !tied.contains(id)) found.insert(id);
    }
    return found;
  }

  // The linear loads that have no other indices, and what follows from them and uniform values alone.
  constexpr node_set made_of_loads_within(const program& code, index_set allowed) const {
    node_set found{};
    for (const int id : used) {
      const node& value = code.nodes[id];
      if (value.uniform || !includes(allowed, value.indices)) continue;
      bool follows = is_elementwise(value.code);
      if (leaves.contains(id)) {
        follows = operands[source_of(id)].kind == operand_kind::load;
      } else {
        for_each_input(code, id, [&](int input) {
          follows = follows && (code.nodes[input].uniform || found.contains(input));
        });
      }
      if (follows) found.insert(id);
    }
    return found;
  }

  constexpr void take_in(const program& code, int id) {
    const node& value = code.nodes[id];
    cost += cost_of(code, value);
    if (is_reduction(value.code)) nested |= value.bound;
    if (multiplies_words(code, value)) has_long_product = true;
    if (value.code == op::index && has(indices, value.symbol)) {
      add(operand_kind::position, type::i32, id, value.symbol);
    } else if (value.code == op::load) {
      const access& read = code.accesses[value.symbol];
      bool is_linear = includes(indices, read.indices);
      for (int axis = 0; axis < read.rank; ++axis) is_linear = is_linear && !read.evaluates(axis);
      add(is_linear ? operand_kind::load : operand_kind::indirect, code.tensors[read.tensor].element, id,
          value.symbol);
    }
  }

  // Only a product with no other use is fused. Otherwise x * s - maximum(x * s) could come out above 0.
  constexpr void fuse_products(const program& code) {
    node_set shared{};
    bool knows_shared = false;
    for (const int id : used) {
      const node& user = code.nodes[id];
      if (user.code != op::add && user.code != op::subtract) continue;
      if (!is_float(user.result) || user.strict || leaves.contains(id)) continue;
      for (const int term : {user.operands[0], user.operands[1]}) {
        const node& product = code.nodes[term];
        if (product.code != op::multiply || product.strict || product.uniform) continue;
        if (!knows_shared) shared = used_repeatedly(code);
        knows_shared = true;
        if (leaves.contains(term) || roots.contains(term) || shared.contains(term)) continue;
        fused.insert(term);
        break;
      }
    }
  }

  static constexpr node_set used_repeatedly(const program& code) {
    node_set once = values_of(code.stores);
    node_set again{};
    for (int user = 0; user < code.nodes.size(); ++user) {
      for_each_input(code, user, [&](int input) { (once.contains(input) ? again : once).insert(input); });
    }
    return again;
  }
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
