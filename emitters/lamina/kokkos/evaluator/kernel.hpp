// Turns a phase into its loop body: straight-line vector code inside two plain loops.
// This is the only code that is compiled anew for each layer.
#pragma once

#include <cstdint>
#include <utility>

#include <lamina/kokkos/evaluator/call.hpp>
#include <lamina/kokkos/evaluator/indirect.hpp>
#include <lamina/kokkos/evaluator/long_integers.hpp>
#include <lamina/kokkos/evaluator/operations.hpp>
#include <lamina/kokkos/evaluator/reducer.hpp>
#include <lamina/kokkos/evaluator/scopes.hpp>
#include <lamina/plan/plan.hpp>
#include <lamina/support/stack.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

template <const plan& Plan, int Id>
using reducer_for = reducer<reducer_of(Plan.code, Id).rule, reducer_of(Plan.code, Id).values[0]>;

// The vectors that a phase's nodes below `limit` take. A 64-bit value takes two.
constexpr int registers_before(const program& code, const phase& work, int limit) {
  int count = 0;
  for (const int id : work.used) {
    if (id >= limit) break;
    count += size_of(code.nodes[id].result) == 8 ? 2 : 1;
  }
  return count;
}

constexpr bool moves_in_line(const operand& each) {
  return each.kind != operand_kind::partial && !each.per_line;
}

// Fixed-point arithmetic ends in a cast, whose high bits a store drops by itself.
constexpr int node_to_store(const program& code, const phase& work, const operand& target) {
  const node& value = code.nodes[target.node];
  const bool is_spared = work.has_long_product && value.code == op::narrow &&
                         value.storage == target.storage && is_integer(value.storage) &&
                         !work.leaves.contains(target.node);
  return is_spared ? value.operands[0] : target.node;
}

template <const plan& Plan, const phase& Phase>
class kernel {
 public:
  static void run(const frame& loops) {
    if constexpr (most_frame_bytes > stack_probe_step) {
      touch_stack(most_frame_bytes);
      run_in_own_frame(loops);
    } else {
      kernel(loops).loop(std::make_integer_sequence<int, operand_count>{});
    }
  }

 protected:
  friend long_integers<Plan, kernel>;

  static constexpr const auto& code = Plan.code;
  static constexpr int operand_count = Phase.operands.size();
  static constexpr int register_count = registers_before(Plan.code, Phase, max_nodes);
  // Were every value spilled. Without optimisation each is, and has temporaries too.
  static constexpr int most_frame_bytes =
      (is_optimised ? 1 : 3) * register_count * simd::register_bytes + 64 * operand_count + 512;

  [[gnu::noinline]] static void run_in_own_frame(const frame& loops) {
    kernel(loops).loop(std::make_integer_sequence<int, operand_count>{});
  }

  template <int Id>
  using value_of = vector_of<code.nodes[Id].result>;
  template <int Id>
  using state_of = reducer_for<Plan, Id>;

  // Two states take turns, so that a step need not wait for the one before it.
  template <int Operand, bool = Phase.operands[Operand].kind == operand_kind::partial>
  struct turns {};
  template <int Operand>
  struct turns<Operand, true> {
    state_of<Phase.operands[Operand].node> next = decltype(next)::empty();
    decltype(next) later = next;
  };

  LAMINA_INLINE explicit kernel(const frame& loops)
      : frame_(loops),
        context_(*loops.context),
        cursors_(loops.cursors),
        valid_lanes_(loops.valid_lanes),
        counted_lanes_((simd::lane_numbers < valid_lanes_) &
                       (simd::lane_numbers >= (Phase.takes_tail() ? 0 : loops.repeated_lanes))) {}

  template <int... Operand>
  LAMINA_INLINE void loop(std::integer_sequence<int, Operand...>) {
    if constexpr (is_optimised && Phase.unrolls_short_lines) {
      if (frame_.inner == 2) return run_lines<Operand...>(2);
      if (frame_.inner == 3) return run_lines<Operand...>(3);
      if (frame_.inner == 4) return run_lines<Operand...>(4);
    }
    run_lines<Operand...>(frame_.inner);
  }

  template <int... Operand>
  LAMINA_INLINE void run_lines(std::int64_t inner) {
    // Copies, since as far as the compiler knows any store may change the frame.
    constexpr bool prefetches = ((Phase.operands[Operand].kind == operand_kind::prefetch) || ...);
    const std::int64_t steps[] = {Phase.operands[Operand].kind == operand_kind::table
                                      ? std::int64_t{sizeof(lane_shuffle)}
                                      : cursors_[Operand].inner_step...};
    // From the end of one line to the start of the next.
    const std::int64_t gaps[] = {cursors_[Operand].line_step -
                                 (moves_in_line(Phase.operands[Operand]) ? inner * steps[Operand] : 0)...};
    const int repeated = Phase.takes_tail() ? frame_.repeated_lanes : 0;
    [[maybe_unused]] const std::int64_t overlaps[] = {
        (moves_in_line(Phase.operands[Operand]) ? repeated * cursors_[Operand].lane_step : 0)...};
    ((places_[Operand] = cursors_[Operand].start), ...);
    evaluate_all<nodes_at<Plan, Phase, level::entry>, Phase.indices>();
    for (std::int64_t lines = frame_.lines; lines != 0; --lines) {
      evaluate_all<nodes_at<Plan, Phase, level::line>, Phase.indices>();
      struct : turns<Operand>... {
      } states;
      std::int64_t remaining = inner;
      // A second copy halves the loop's own instructions, and the prefetches of a cache line that holds both.
      if constexpr (Phase.cost <= (prefetches ? 24 : 8)) {
        if ((remaining & 1) != 0) step<true, Operand...>(states, steps);
        for (; remaining > 1; remaining -= 2) {
          step<true, Operand...>(states, steps);
          step<false, Operand...>(states, steps);
        }
      } else {
        do {
          step<true, Operand...>(states, steps);
        } while (--remaining != 0);
      }
      if constexpr (Phase.takes_tail()) {
        if (repeated != 0) {
          decltype(states) tail;
          ((places_[Operand] -= overlaps[Operand]), ...);
          step<true, Operand...>(tail, overlaps);
          (add_tail<Operand>(states, tail, simd::lane_numbers >= repeated), ...);
        }
      }
      (end_line<Operand>(states), ...);
      ((places_[Operand] += gaps[Operand]), ...);
    }
  }

  template <bool StartsPair, int... Operand, class States>
  LAMINA_INLINE void step(States& states, const std::int64_t* steps) {
    evaluate_all<nodes_at<Plan, Phase, level::point>, Phase.indices>();
    (deliver<Operand, StartsPair>(states, steps[Operand]), ...);
  }

  template <int Operand, bool StartsPair>
  LAMINA_INLINE void deliver(turns<Operand>& state, std::int64_t bytes) {
    constexpr operand target = Phase.operands[Operand];
    if constexpr (target.kind == operand_kind::partial) {
      const auto advanced = accumulate<target.node>(state.next);
      state.next = state.later;
      state.later = advanced;
    } else if constexpr (target.kind == operand_kind::prefetch) {
      if constexpr (StartsPair || 2 * simd::lanes * target.size > cache_line_bytes) {
        __builtin_prefetch(pointer_to(places_[Operand]), 0, 2);
      }
    } else if constexpr (target.is_output()) {
      const auto value = simd::convert<lane_type<target.storage>>(get<node_to_store(code, Phase, target)>());
      simd::store(pointer_to<cpp_type<target.storage>>(places_[Operand]), value);
    }
    if constexpr (moves_in_line(target)) places_[Operand] += bytes;
  }

  template <int Operand>
  LAMINA_INLINE static void add_tail(turns<Operand>& state, const turns<Operand>& tail, simd::mask is_new) {
    if constexpr (Phase.operands[Operand].kind == operand_kind::partial)
      state.next = state.next.with(tail.later).or_else(is_new, state.next);
  }

  template <int Operand>
  LAMINA_INLINE void end_line(const turns<Operand>& state) {
    if constexpr (Phase.operands[Operand].kind == operand_kind::partial) {
      auto& total = *pointer_to<decltype(state.next)>(places_[Operand]);
      total = total.with(state.next.with(state.later)).or_else(counted_lanes_, total);
    }
  }

  template <int Id, class State>
  LAMINA_INLINE State accumulate(const State& state) const {
    constexpr const node& self = code.nodes[Id];
    constexpr const node& term = code.nodes[self.operands[0]];
    if constexpr (self.code == op::argmax) {
      return state.with({get<self.operands[0]>(), get<self.operands[1]>()});
    } else if constexpr (self.code == op::sum && is_float(self.result) && term.code == op::multiply &&
                         !Phase.leaves.contains(self.operands[0])) {
      return {simd::multiply_add(get<term.operands[0]>(), get<term.operands[1]>(), state.value)};
    } else {
      return state.with({get<self.operands[0]>()});
    }
  }

  template <int Id>
  static constexpr int register_of = registers_before(Plan.code, Phase, Id);

  template <int Id>
  LAMINA_INLINE value_of<Id> get() const {
    const simd::i32* const held = registers_ + register_of<Id>;
    if constexpr (simd::is_wide<value_of<Id>>) {
      using part = decltype(value_of<Id>::low);
      return {simd::reinterpret<part>(held[0]), simd::reinterpret<part>(held[1])};
    } else {
      return simd::reinterpret<value_of<Id>>(held[0]);
    }
  }

  template <int Id>
  LAMINA_INLINE void set(value_of<Id> value) {
    if constexpr (simd::is_wide<value_of<Id>>) {
      registers_[register_of<Id>] = simd::reinterpret<simd::i32>(value.low);
      registers_[register_of<Id> + 1] = simd::reinterpret<simd::i32>(value.high);
    } else {
      registers_[register_of<Id>] = simd::reinterpret<simd::i32>(value);
    }
  }

  template <int Id, index_set Enclosing>
  LAMINA_INLINE bool update() {
    set<Id>(evaluate<Id, Enclosing>());
    return true;
  }

  template <const node_list& Ids, index_set Enclosing>
  LAMINA_INLINE void evaluate_all() {
    evaluate_listed<Ids, Enclosing>(std::make_integer_sequence<int, Ids.size()>{});
  }

  template <const node_list& Ids, index_set Enclosing, int... Position>
  LAMINA_INLINE void evaluate_listed(std::integer_sequence<int, Position...>) {
    // Not a fold expression, which clang limits to 256 terms.
    [[maybe_unused]] const bool in_order[] = {true, update<Ids.items[Position], Enclosing>()...};
  }

  template <int Id, index_set Enclosing>
  LAMINA_INLINE value_of<Id> evaluate() {
    constexpr const node& self = code.nodes[Id];
    constexpr int first = self.operands[0];
    using lane = simd::element<value_of<Id>>;
    if constexpr (Phase.leaves.contains(Id)) {
      constexpr int source = Phase.source_of(Id);
      if constexpr (Phase.operands[source].kind == operand_kind::table) {
        return pointer_to<lane_shuffle>(places_[source])
            ->template load<cpp_type<element_of(code, self.symbol)>>(
                pointer_to<address>(places_[source + 1]));
      } else {
        return simd::convert<lane>(
            simd::load(pointer_to<cpp_type<Phase.operands[source].storage>>(places_[source])));
      }
    } else if constexpr (self.code == op::constant) {
      constexpr number value = self.constant;
      return splat_number<self.result>(value);
    } else if constexpr (self.code == op::scalar) {
      return splat_number<self.result>(context_.values.scalars[self.symbol]);
    } else if constexpr (self.code == op::index) {
      return simd::splat(static_cast<lane>(positions_[self.symbol]));
    } else if constexpr (self.code == op::extent) {
      return simd::splat(static_cast<lane>(context_.sizes.extents[self.symbol]));
    } else if constexpr (self.code == op::axis_extent) {
      return simd::splat(
          static_cast<lane>(context_.values.tensors[self.symbol].extents[self.constant.integer]));
    } else if constexpr (self.code == op::load) {
      return load_indirect<Id>(std::make_integer_sequence<int, max_indices>{},
                               std::make_integer_sequence<int, code.accesses[self.symbol].rank>{});
    } else if constexpr (is_reduction(self.code)) {
      nested_state<Id> state;
      run_nested<Id, Enclosing, self.bound>(state);
      return state.total.with(state.block).result();
    } else if constexpr (narrows_widened_words(code, Phase, Id)) {
      return long_integers<Plan, kernel>{*this}.template narrowed<Id>();
    } else if constexpr (arity(self.code) == 1) {
      return apply_unary<Plan, Id>(get<first>());
    } else if constexpr (arity(self.code) == 3) {
      return apply_ternary<self.code>(get<first>(), get<self.operands[1]>(), get<self.operands[2]>());
    } else if constexpr (Phase.fused.contains(first) || Phase.fused.contains(self.operands[1])) {
      return fused_sum<self.code, first, self.operands[1]>();
    } else {
      return apply_binary<Plan, Id>(get<first>(), get<self.operands[1]>());
    }
  }

  template <op Code, int Left, int Right>
  LAMINA_INLINE value_of<Left> fused_sum() const {
    constexpr const node& left = code.nodes[Left];
    constexpr const node& right = code.nodes[Right];
    if constexpr (Phase.fused.contains(Left)) {
      const auto term = get<Right>();
      return simd::multiply_add(get<left.operands[0]>(), get<left.operands[1]>(),
                                Code == op::add ? term : -term);
    } else {
      const auto factor = get<right.operands[0]>();
      return simd::multiply_add(Code == op::add ? factor : -factor, get<right.operands[1]>(), get<Left>());
    }
  }

  template <int Id>
  struct nested_state {
    state_of<Id> total = state_of<Id>::empty();
    state_of<Id> block = total;
    std::uint32_t steps = 0;
  };

  template <int Id, index_set Enclosing, index_set Remaining>
  LAMINA_INLINE void run_nested(nested_state<Id>& state) {
    constexpr const node& self = code.nodes[Id];
    if constexpr (Remaining != 0) {
      constexpr int index = __builtin_ctz(Remaining);
      const std::int64_t extent = context_.sizes.extents[index];
      for (std::int64_t position = 0; position < extent; ++position) {
        positions_[index] = position;
        run_nested<Id, Enclosing, Remaining & ~only(index)>(state);
      }
    } else {
      evaluate_all<nodes_within<Plan, Phase, Id, Enclosing>, Enclosing | self.bound>();
      state.block = accumulate<Id>(state.block);
      if constexpr (self.code == op::sum && is_float(self.result)) {
        if (++state.steps % tuning::terms_in_a_block == 0) state.block.carry_to(state.total);
      }
    }
  }

  template <int Id, int... Index, int... Axis>
  LAMINA_INLINE value_of<Id> load_indirect(std::integer_sequence<int, Index...>,
                                           std::integer_sequence<int, Axis...>) const {
    constexpr int access_id = code.nodes[Id].symbol;
    constexpr const access& read = code.accesses[access_id];
    constexpr int source = Phase.source_of(Id);
    using storage = cpp_type<Phase.operands[source].storage>;
    const std::int64_t offset = (nested_offset<access_id, Index>() + ...);
    const address first = places_[source] + offset * size_of(Phase.operands[source].storage);
    const std::int64_t lane_step = cursors_[source].lane_step;
    if constexpr (!(read.evaluates(Axis) || ...)) {
      return load_lanes<storage>(first, lane_step, valid_lanes_);
    } else {
      lane_subscripts computed[max_rank];
      subscript_summary summary{first, simd::lane_numbers < valid_lanes_};
      (add_subscript<access_id, Axis>(computed, summary), ...);
      const simd::mask wanted = summary.wanted;
      if constexpr (repeats_along_last_axis(code, read)) {
        simd::computed<storage> near;
        if (lane_step == 0 && load_near<storage>(summary.first, wanted, computed[0], near)) return near;
      }
      const auto found = simd::any(~wanted | summary.varying)
                             ? gather_lanes<storage>(summary.first, lane_step, wanted,
                                                     summary.count == 0 ? nullptr : computed, summary.count)
                             : load_lanes<storage>(summary.first, lane_step, simd::lanes);
      if constexpr (read.padded()) {
        return simd::select(wanted, found, get<read.fill>());
      } else {
        return found;
      }
    }
  }

  template <int Access, int Index>
  LAMINA_INLINE std::int64_t nested_offset() const {
    if constexpr (has(code.accesses[Access].indices & ~Phase.indices, Index)) {
      return positions_[Index] * context_.sizes.accesses[Access].strides[Index];
    } else {
      return 0;
    }
  }

  template <int Access, int Axis>
  LAMINA_INLINE void add_subscript(lane_subscripts* computed, subscript_summary& summary) const {
    constexpr const access& read = code.accesses[Access];
    if constexpr (read.evaluates(Axis)) {
      const tensor_argument& tensor = context_.values.tensors[read.tensor];
      const simd::i32 positions = get<read.axes[Axis].value>();
      const std::int64_t extent = tensor.extents[Axis];
      if constexpr (read.padded()) summary.wanted &= on_axis(positions, extent);
      if constexpr (read.axes[Axis].kind == subscript_kind::computed) {
        const simd::i32 clamped = clamp_to_axis(positions, extent);
        // The stride of an axis of one element may be anything.
        const std::int64_t step =
            (extent > 1 ? tensor.strides[Axis] : 0) * size_of(code.tensors[read.tensor].element);
        computed[summary.count++] = {clamped, extent, step};
        summary.first += clamped[0] * step;
        summary.varying |= clamped != clamped[0];
      }
    }
  }

 private:
  const frame& frame_;
  const call& context_;
  const cursor* cursors_;
  int valid_lanes_;
  simd::mask counted_lanes_;
  // Only constants subscript these, so an optimising compiler keeps their elements in registers.
  simd::i32 registers_[register_count + 1];
  address places_[operand_count];
  std::int64_t positions_[max_indices];  // of nested loops
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
