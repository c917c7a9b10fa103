// Splits a row stage into phases, at compile time.
//
// Phases alternate. An even one works out, once a row and with rows in the lanes, what the next needs to
// know about each row. An odd one is a pass along the rows. The last two also make the stores.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <lamina/kokkos/evaluator/routine.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

enum class slot_kind : std::uint8_t {
  row_value,  // one value for each row
  kept,       // one for each element
  state,      // of a reduction; the slot after it holds the result
  column,     // the partial results of a reduction across the rows, which lie in scratch memory
};

// A buffer through which phases hand values on.
struct row_slot {
  slot_kind kind;
  std::int16_t node;
  std::int16_t pass;  // that fills a slot other than a row value
  std::int16_t size;  // of a value
};

// One pass that gives a number for each row is how blocks are quantised and planes are pooled.
constexpr bool is_often_short(const program& code, const stage& step) {
  bool has_number = false;
  for (const detail::store& output : step.stores)
    has_number = has_number || is_per_row(code, step.row, output);
  return has_number && step.row.passes == 1;
}

// Two phases, and the slots of these and of all before them.
struct row_pass {
  fixed_vector<row_slot, max_operands> slots{};
  node_set held{};  // the nodes whose values are in slots
  phase per_row{};
  phase per_element{};
  int longest = none;  // the costliest pass so far, other than the first
  int longest_cost = 0;

  constexpr row_pass() = default;

  constexpr row_pass(const program& code, const stage& step, bool unpadded, int pass, const row_pass& before)
      : slots(before.slots),
        held(before.held),
        per_row{.indices = step.outer, .unpadded = unpadded},
        per_element{.indices = step.outer | step.row.indices, .unpadded = unpadded},
        longest(before.longest),
        longest_cost(before.longest_cost) {
    add_results(code, step, pass);
    for (const detail::store& output : step.stores) {
      const bool is_once = is_per_row(code, step.row, output);
      if (pass == (is_once ? step.row.passes : step.row.store_pass))
        (is_once ? per_row : per_element).write(code, output);
    }
    if (pass == step.row.store_pass) add_columns(code, step.row, pass);
    connect(code, step, before);
    per_element.finish(code);
    per_row.finish(code);
    per_element.unrolls_short_lines =
        is_often_short(code, step) && per_element.cost <= tuning::costliest_unrolled_pass;
    if (pass > 0 && per_element.cost > longest_cost) {
      longest = pass;
      longest_cost = per_element.cost;
    }
  }

 private:
  constexpr int add_slot(const program& code, slot_kind kind, int id, int pass) {
    held.insert(id);
    return slots.push_back({kind, static_cast<std::int16_t>(id), static_cast<std::int16_t>(pass),
                            static_cast<std::int16_t>(size_of(buffer_type(code.nodes[id])))});
  }

  constexpr int slot_holding(int id) const {
    int slot = 0;
    while (slots.items[slot].node != id || slots.items[slot].kind == slot_kind::state) ++slot;
    return slot;
  }

  constexpr void add_results(const program& code, const stage& step, int pass) {
    for (const pass_node& reduction : step.row.reductions) {
      if (reduction.pass != pass) continue;
      per_element.accumulate(code, reduction.id, add_slot(code, slot_kind::state, reduction.id, pass));
      add_slot(code, slot_kind::row_value, reduction.id, pass);
    }
    for (const pass_node& value : step.row.kept) {
      if (value.pass != pass) continue;
      per_element.want(value.id, buffer_type(code.nodes[value.id]),
                       add_slot(code, slot_kind::kept, value.id, pass));
    }
  }

  constexpr void add_columns(const program& code, const row_pattern& row, int pass) {
    for (const column& each : row.columns) {
      const int slot = add_slot(code, slot_kind::column, each.reduction, pass);
      per_element.give(each.so_far, code.nodes[each.so_far].result, slot);
      per_element.want(each.updated, code.nodes[each.so_far].result, slot);
    }
  }

  // Gives the pass what earlier phases left, and has `per_row` work out whatever else is constant in a row.
  constexpr void connect(const program& code, const stage& step, const row_pass& before) {
    const auto is_earlier = [&](int id) { return before.held.contains(id); };
    const auto is_row_value = [&](int id) {
      return !code.nodes[id].uniform && includes(step.outer, code.nodes[id].indices);
    };
    const auto is_given = [&](int id) { return is_row_value(id) || is_earlier(id); };
    const auto is_leaf = [&](int id) { return is_given(id) || per_element.ignores_padding_of(code, id); };
    for (const int id : reachable(code, per_element.roots, is_leaf)) {
      if (!is_given(id)) continue;
      const type storage = buffer_type(code.nodes[id]);
      const int slot = is_earlier(id) ? slot_holding(id) : add_slot(code, slot_kind::row_value, id, 0);
      if (!is_earlier(id)) per_row.want(id, storage, slot);
      per_element.give(id, storage, slot, is_row_value(id));
    }
    for (const int id : reachable(code, per_row.roots, is_earlier)) {
      if (is_earlier(id)) per_row.give(id, buffer_type(code.nodes[id]), slot_holding(id));
    }
  }
};

// A constant for each pass, since compilers limit the steps in the evaluation of one.
template <const plan& Plan, int Stage, bool Unpadded, int Pass = Plan.stages[Stage].row.passes>
inline constexpr row_pass pass_of(Plan.code, Plan.stages[Stage], Unpadded, Pass,
                                  pass_of<Plan, Stage, Unpadded, Pass - 1>);

template <const plan& Plan, int Stage, bool Unpadded>
inline constexpr row_pass pass_of<Plan, Stage, Unpadded, -1>{};

// Left alone, memory would idle while the longest pass computes. So that pass fetches the next tile's
// inputs, and the lines that the last pass will write. With columns, the last pass is slow enough to fetch
// its own.
constexpr void add_prefetches(const program& code, const stage& step, const phase& last, bool is_last,
                              phase& longest) {
  for (const int each : step.accesses) {
    const access& read = code.accesses[each];
    const bool is_linear = is_plain(read) || (last.unpadded && is_padded_affine(read));
    if (code.tensors[read.tensor].use != role::output && is_linear && read.indices == last.indices)
      longest.prefetch(code, each);
  }
  for (const operand& each : last.operands) {
    if (each.kind == operand_kind::store && (!is_last || !step.row.columns.empty()))
      longest.prefetch(code, each.symbol);
  }
}

template <const plan& Plan, int Stage, bool Unpadded, int Position>
inline constexpr phase row_phase = [] {
  const row_pass& own = pass_of<Plan, Stage, Unpadded, Position / 2>;
  const row_pass& last = pass_of<Plan, Stage, Unpadded>;
  phase made = Position % 2 == 0 ? own.per_row : own.per_element;
  if (Position == 2 * last.longest + 1) {
    constexpr int store_pass = Plan.stages[Stage].row.store_pass;
    add_prefetches(Plan.code, Plan.stages[Stage], pass_of<Plan, Stage, Unpadded, store_pass>.per_element,
                   last.longest == store_pass, made);
  }
  return made;
}();

// Arrays of a reduction's states. Along rows there is one for each row, across them one for each vector.
struct state_arrays {
  int state_bytes;
  void (*clear)(void* states, std::int64_t count);
  void (*merge)(void* states, const void* later, std::int64_t count);
  void (*finish)(void* states, std::int64_t count, bool along, void* results);  // spoils the states
};

template <class Reducer>
inline constexpr state_arrays state_arrays_of{
    sizeof(Reducer),
    [](void* states, std::int64_t count) {
      for (std::int64_t i = 0; i < count; ++i) static_cast<Reducer*>(states)[i] = Reducer::empty();
    },
    [](void* states, const void* later, std::int64_t count) {
      auto* const totals = static_cast<Reducer*>(states);
      for (std::int64_t i = 0; i < count; ++i)
        totals[i] = totals[i].with(static_cast<const Reducer*>(later)[i]);
    },
    [](void* states, std::int64_t count, bool along, void* results) {
      auto* const each = static_cast<Reducer*>(states);
      auto* const values = static_cast<simd::element<decltype(Reducer::empty().result())>*>(results);
      std::int64_t i = 0;
      for (; !along && i < count; ++i) simd::store(values + i * simd::lanes, each[i].result());
      for (; i + simd::lanes <= count; i += simd::lanes)
        simd::store(values + i, across_lanes_of_each(each + i).result());
      if (i < count) simd::store(values + i, Reducer::empty().result());
      for (; i < count; ++i) values[i] = simd::lane(across_lanes(each[i]).result(), 0);
    }};

// The bytes that a stage's slots take.
struct slot_sizes {
  std::int64_t kept = 0;    // for each element
  std::int64_t values = 0;  // for each row
  std::int64_t states = 0;  // for each vector
};

// A row stage's compiled parts.
struct row_routines {
  int passes;
  int store_pass;
  int slot_count;
  const row_slot* slots;
  const int* slot_counts;             // by pass: how many of the first it and those before it use
  const state_arrays* const* states;  // by slot; null but for states and columns
  const routine* const* phases;       // null where there is nothing to do
  room_needs needs;                   // of all phases
  slot_sizes sizes;
};

template <const plan& Plan, int Stage, bool Unpadded, int Slot>
constexpr const state_arrays* states_in_slot() {
  constexpr row_slot slot = pass_of<Plan, Stage, Unpadded>.slots[Slot];
  if constexpr (slot.kind == slot_kind::state || slot.kind == slot_kind::column) {
    return &state_arrays_of<reducer_for<Plan, slot.node>>;
  } else {
    return nullptr;
  }
}

template <const plan& Plan, int Stage, bool Unpadded, int Position>
constexpr const routine* routine_at() {
  if constexpr (row_phase<Plan, Stage, Unpadded, Position>.operands.empty()) {
    return nullptr;
  } else {
    return &routine_of<Plan, row_phase<Plan, Stage, Unpadded, Position>>;
  }
}

template <const plan& Plan, int Stage, bool Unpadded, int Position>
constexpr room_needs needs_at() {
  if constexpr (row_phase<Plan, Stage, Unpadded, Position>.operands.empty()) {
    return {};
  } else {
    return routine_at<Plan, Stage, Unpadded, Position>()->needs;
  }
}

template <const plan& Plan, int Stage, bool Unpadded,
          class = std::make_integer_sequence<int, pass_of<Plan, Stage, Unpadded>.slots.size()>,
          class = std::make_integer_sequence<int, 2 * Plan.stages[Stage].row.passes + 2>>
struct compiled_row;

template <const plan& Plan, int Stage, bool Unpadded, int... Slot, int... Position>
struct compiled_row<Plan, Stage, Unpadded, std::integer_sequence<int, Slot...>,
                    std::integer_sequence<int, Position...>> {
  static constexpr row_slot slots[] = {pass_of<Plan, Stage, Unpadded>.slots[Slot]..., {}};
  static constexpr const state_arrays* states[] = {states_in_slot<Plan, Stage, Unpadded, Slot>()..., nullptr};
  static constexpr auto slot_counts = [] {
    fixed_vector<int, sizeof...(Position) / 2> counts{};
    ((counts[Position / 2] = pass_of<Plan, Stage, Unpadded, Position / 2>.slots.size()), ...);
    return counts;
  }();
  static constexpr const routine* phases[] = {routine_at<Plan, Stage, Unpadded, Position>()...};
  static constexpr room_needs needs = [] {
    room_needs all;
    ((all = all.with(needs_at<Plan, Stage, Unpadded, Position>())), ...);
    return all;
  }();
  static constexpr slot_sizes sizes = [] {
    slot_sizes all;
    for (std::size_t slot = 0; slot != sizeof...(Slot); ++slot) {
      if (slots[slot].kind == slot_kind::kept) all.kept += slots[slot].size;
      if (slots[slot].kind == slot_kind::row_value) all.values += slots[slot].size;
      if (slots[slot].kind == slot_kind::state) all.states += states[slot]->state_bytes;
    }
    return all;
  }();
  static constexpr row_routines value{Plan.stages[Stage].row.passes,
                                      Plan.stages[Stage].row.store_pass,
                                      sizeof...(Slot),
                                      slots,
                                      slot_counts.items,
                                      states,
                                      phases,
                                      needs,
                                      sizes};
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
