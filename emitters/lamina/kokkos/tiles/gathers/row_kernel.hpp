// The loop body of a gather. It finds each row once, reads it in whole vectors, and meanwhile fetches a later
// one, whose place the hardware cannot guess.
#pragma once

#include <cstdint>
#include <utility>

#include <lamina/kokkos/evaluator/kernel.hpp>
#include <lamina/kokkos/tiles/gathers/phases.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::gathers {

using std::int64_t;

// Steps are in bytes. A gathered load's leave out its computed subscripts.
struct row_cursor {
  address start;
  int64_t line_step;
  int64_t tap_step;
};

struct row_frame {
  const call* context;
  int64_t lines;
  int64_t taps;
  int64_t length;
  int64_t
      lead;  // how many rows ahead it fetches; the buffers of subscripts can be read so far past their end
  const row_cursor* cursors[2];  // for each part, and each operand of its phase
};

// Evaluates one part at one vector of a row.
template <const plan& Plan, const phase& Phase, int Along,
          class = std::make_integer_sequence<int, Phase.operands.size()>>
class row_values;

template <const plan& Plan, const phase& Phase, int Along, int... Operand>
class row_values<Plan, Phase, Along, std::integer_sequence<int, Operand...>> : public kernel<Plan, Phase> {
 public:
  using kernel<Plan, Phase>::accumulate;
  using kernel<Plan, Phase>::set;

  LAMINA_INLINE row_values(const frame& loops, const row_cursor* cursors, int64_t lead)
      : kernel<Plan, Phase>(loops),
        values_(loops.context->values),
        cursors_{cursors[Operand]...},
        lead_(lead) {
    this->template evaluate_all<nodes_at<Plan, Phase, level::entry>, Phase.indices>();
  }

  LAMINA_INLINE void go_to(int64_t line, int64_t tap) {
    ((places_[Operand] =
          cursors_[Operand].start + line * cursors_[Operand].line_step + tap * cursors_[Operand].tap_step),
     ...);
    (find_row<Operand>(), ...);
  }

  // For `count` lanes from `lane` on. The reductions' results have been set.
  LAMINA_INLINE void evaluate_at(int64_t lane, int count) {
    (read<Operand>(lane, count), ...);
    this->template evaluate_all<nodes_after_leaves<Plan, Phase>, Phase.indices>();
    (write<Operand>(lane, count), ...);
  }

 private:
  template <int Which>
  static constexpr detail::node node_of = Plan.code.nodes[Phase.operands[Which].node];

  template <int Which>
  static constexpr bool is_row = Phase.operands[Which].kind == operand_kind::given &&
                                 node_of<Which>.code == op::load && has(node_of<Which>.indices, Along);

  template <int Which>
  LAMINA_INLINE void find_row() {
    constexpr operand each = Phase.operands[Which];
    if constexpr (is_per_row(Plan.code, each, Along)) {
      if constexpr (Phase.used.contains(each.node))
        this->template set<each.node>(
            simd::load_repeated(pointer_to<cpp_type<each.storage>>(places_[Which])));
    } else if constexpr (is_row<Which>) {
      later_[Which] = places_[Which];
      add_subscripts<Which>(
          std::make_integer_sequence<int, Plan.code.accesses[node_of<Which>.symbol].rank>{});
    }
  }

  template <int Which, int... Axis>
  LAMINA_INLINE void add_subscripts(std::integer_sequence<int, Axis...>) {
    (add_subscript<Which, Axis>(), ...);
  }

  template <int Which, int Axis>
  LAMINA_INLINE void add_subscript() {
    constexpr const access& place = Plan.code.accesses[node_of<Which>.symbol];
    if constexpr (place.evaluates(Axis)) {
      constexpr int source = Phase.source_of(place.axes[Axis].value);
      const tensor_argument& tensor = values_.tensors[place.tensor];
      const auto bytes_to = [&](int64_t ahead) {
        const int64_t position = simd::read<std::int32_t>(pointer_to(places_[source] + 4 * ahead));
        return greatest(0, least(position, tensor.extents[Axis] - 1)) * tensor.strides[Axis] *
               size_of(Plan.code.tensors[place.tensor].element);
      };
      places_[Which] += bytes_to(0);
      later_[Which] += bytes_to(lead_);
    }
  }

  template <int Which>
  LAMINA_INLINE void read(int64_t lane, int count) {
    if constexpr (is_row<Which>) {
      using element = cpp_type<element_of(Plan.code, node_of<Which>.symbol)>;
      constexpr int64_t size = sizeof(element);
      const element* const source = pointer_to<element>(places_[Which] + lane * size);
      this->template set<Phase.operands[Which].node>(count == simd::lanes ? simd::load(source)
                                                                          : simd::load(source, count));
      if constexpr (!is_affine(Plan.code.accesses[node_of<Which>.symbol])) {
        for (int64_t done = 0; done < simd::lanes * size; done += cache_line_bytes)
          __builtin_prefetch(pointer_to(later_[Which] + lane * size + done), 0,
                             tuning::gathered_row_locality);
      }
    }
  }

  template <int Which>
  LAMINA_INLINE void write(int64_t lane, int count) const {
    constexpr operand each = Phase.operands[Which];
    if constexpr (each.kind == operand_kind::store) {
      auto* const target = pointer_to<cpp_type<each.storage>>(places_[Which] + lane * each.size);
      const auto value = simd::convert<lane_type<each.storage>>(this->template get<each.node>());
      if (count == simd::lanes) return simd::store(target, value);
      simd::store(target, value, count);
    }
  }

  const arguments& values_;
  row_cursor cursors_[sizeof...(Operand)];
  int64_t lead_;
  address places_[sizeof...(Operand)];
  address later_[sizeof...(Operand)];
};

// `Result` numbers the reductions, which are the first operands of the terms' phase.
template <const plan& Plan, int Stage, int Along, int... Result>
class row_kernel {
 public:
  static void run(const row_frame& given) {
    // A copy, since as far as the compiler knows any store may change the frame.
    const row_frame job = given;
    const frame whole_vectors{job.context, 1, 1, simd::lanes, 0, nullptr};
    row_values<Plan, row_phase<Plan, Stage, part::outputs>, Along> outputs(whole_vectors, job.cursors[1],
                                                                           job.lead);
    for (int64_t line = 0; line < job.lines; ++line) {
      outputs.go_to(line, 0);
      if constexpr (sizeof...(Result) == 0) {
        int64_t lane = 0;
        for (; lane + simd::lanes <= job.length; lane += simd::lanes) outputs.evaluate_at(lane, simd::lanes);
        if (lane < job.length) outputs.evaluate_at(lane, static_cast<int>(job.length - lane));
      } else {
        for (int64_t lane = 0; lane < job.length;) {
          states sums[long_block];
          const int64_t left = (job.length - lane) / simd::lanes;
          const int vectors = left >= long_block ? long_block : left >= short_block ? short_block : 1;
          const auto count = static_cast<int>(least(job.length - lane, simd::lanes));
          if (vectors == long_block) {
            reduce<long_block>(job, whole_vectors, line, lane, simd::lanes, sums);
          } else if (vectors == short_block) {
            reduce<short_block>(job, whole_vectors, line, lane, simd::lanes, sums);
          } else {
            reduce<1>(job, whole_vectors, line, lane, count, sums);
          }
          for (int vector = 0; vector < vectors; ++vector, lane += simd::lanes) {
            (outputs.template set<result_node<Result>>(state_in<Result>(sums[vector]).result()), ...);
            outputs.evaluate_at(lane, count);
          }
        }
      }
    }
  }

 private:
  template <int Which>
  static constexpr int result_node = row_phase<Plan, Stage, part::terms>.operands[Which].node;

  template <int Which>
  struct state {
    reducer_for<Plan, result_node<Which>> value;
  };
  struct states : state<Result>... {};

  // In vectors. Each block finds every row again and fetches a part of it, so it is as long as registers
  // allow.
  static constexpr int short_block = 4;
  static constexpr int long_block = sizeof(states) <= simd::register_bytes ? 8 : short_block;

  template <int Which>
  LAMINA_INLINE static auto& state_in(state<Which>& one) {
    return one.value;
  }

  template <int Vectors>
  LAMINA_INLINE static void reduce(const row_frame& job, const frame& whole_vectors, int64_t line,
                                   int64_t lane, int count, states* results) {
    row_values<Plan, row_phase<Plan, Stage, part::terms>, Along> terms(whole_vectors, job.cursors[0],
                                                                       job.lead);
    states sums[Vectors];
#pragma GCC unroll 8
    for (states& each : sums) ((state_in<Result>(each) = state_in<Result>(each).empty()), ...);
    for (int64_t tap = 0; tap < job.taps; ++tap) {
      terms.go_to(line, tap);
#pragma GCC unroll 8
      for (int vector = 0; vector < Vectors; ++vector) {
        terms.evaluate_at(lane + vector * simd::lanes, count);
        ((state_in<Result>(sums[vector]) =
              terms.template accumulate<result_node<Result>>(state_in<Result>(sums[vector]))),
         ...);
      }
    }
#pragma GCC unroll 8
    for (int vector = 0; vector < Vectors; ++vector) results[vector] = sums[vector];
  }
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::gathers
