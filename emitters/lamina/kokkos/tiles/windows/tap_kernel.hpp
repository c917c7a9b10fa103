// The loop body that reduces over a window's taps. It reads only patches, so it tests no subscript.
#pragma once

#include <cstdint>
#include <utility>

#include <lamina/kokkos/evaluator/kernel.hpp>
#include <lamina/kokkos/microkernels/prefetch.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::windows {

using std::int64_t;

// Steps are in bytes.
struct tap_cursor {
  address start;
  int64_t line_step;
  int64_t plane_step;
  int64_t tap_step;  // within a run
};

// In place of a moving operand's offset in a run.
inline constexpr std::int32_t reads_fill = INT32_MIN;

// The taps come in runs. Each tap of a run is one line further on than the last in every operand that moves,
// so a line can take over the values that its neighbour has loaded.
struct tap_frame {
  const call* context;
  int64_t lanes;
  int64_t lines;
  int64_t planes;
  const std::int32_t* runs;  // for each, its length and then the offset of each given operand
  const std::int32_t* runs_end;
  address fill;                   // a vector of it
  bool has_spare_lines;           // whether a whole block can be read wherever there is half of one
  bool repeats_fixed;             // whether an operand that does not move has one value for all lanes
  const tap_cursor* cursors;      // for each operand
  contraction::lookahead* ahead;  // takes a turn after each block or single line
};

// Whether an operand of the taps' phase can differ from one line to the next.
constexpr bool moves(const program& code, const operand& each, index_set sliding) {
  return each.kind == operand_kind::partial || (code.nodes[each.node].indices & sliding) != 0;
}

// As many lines as have their states and their moving values in registers together.
constexpr int lines_in_registers(const program& code, const phase& work, index_set sliding) {
  int registers = 0;
  for (const operand& each : work.operands) {
    if (!moves(code, each, sliding)) continue;
    const node& value = code.nodes[each.node];
    const bool is_argmax = each.kind == operand_kind::partial && value.code == op::argmax;
    registers +=
        size_of(is_argmax ? code.nodes[value.operands[0]].result : value.result) / 4 + (is_argmax ? 1 : 0);
  }
  if (work.cost > tuning::costly_tap) return 2;
  const int fitting = (simd::register_count - 4) / registers;
  return fitting < 2 ? 2 : fitting > tuning::most_window_lines ? tuning::most_window_lines : fitting;
}

// The phase is given every load and index, and then accumulates the reductions, whose results are written.
// It reads whole vectors, even of fewer lanes.
template <const plan& Plan, const phase& Phase, index_set Sliding,
          class = std::make_integer_sequence<int, Phase.operands.size()>>
class tap_kernel;

template <const plan& Plan, const phase& Phase, index_set Sliding, int... Operand>
class tap_kernel<Plan, Phase, Sliding, std::integer_sequence<int, Operand...>> : kernel<Plan, Phase> {
 public:
  static constexpr int block_lines = lines_in_registers(Plan.code, Phase, Sliding);

  static void run(const tap_frame& job) {
    const frame whole_vectors{job.context, 1, 1, simd::lanes, 0, nullptr};
    tap_kernel(whole_vectors).loop(job);
  }

 private:
  using base = kernel<Plan, Phase>;

  template <int Which>
  static constexpr bool is_result = Phase.operands[Which].kind == operand_kind::partial;
  static constexpr int given_count = ((is_result<Operand> ? 0 : 1) + ...);

  template <int Which, int Lines, bool = is_result<Which>>
  struct held {
    typename base::template value_of<Phase.operands[Which].node> values[Lines];
    address next;
    int64_t step;
  };
  template <int Which, int Lines>
  struct held<Which, Lines, true> {
    typename base::template state_of<Phase.operands[Which].node> states[Lines];
  };

  LAMINA_INLINE explicit tap_kernel(const frame& loops) : base(loops) {}

  LAMINA_INLINE void loop(const tap_frame& given) {
    // Copies, since as far as the compiler knows any store may change the frame.
    const tap_frame job = given;
    const tap_cursor cursors[] = {job.cursors[Operand]...};
    this->template evaluate_all<nodes_at<Plan, Phase, level::entry>, Phase.indices>();
    const auto lanes = static_cast<int>(least(job.lanes, simd::lanes));
    for (int64_t plane = 0; plane < job.planes; ++plane) {
      for (int64_t done = 0; done < job.lines;) {
        // The last block of lines, and the last vector, overlap the ones before them.
        const bool is_block =
            2 * (job.lines - done) >= block_lines && (job.has_spare_lines || job.lines >= block_lines);
        const int64_t count = is_block ? least(job.lines, block_lines) : 1;
        const int64_t line = least(done, job.lines - count);
        for (int64_t next = 0; next < job.lanes; next += simd::lanes) {
          const int64_t lane = least(next, job.lanes - lanes);
          const address places[] = {place_of<Operand>(cursors[Operand], job, plane, line, lane)...};
          if (is_block) {
            reduce<block_lines>(job, cursors, places, count, lanes);
          } else {
            reduce<1>(job, cursors, places, count, lanes);
          }
          job.ahead->take_turn();
        }
        done += count;
      }
    }
  }

  template <int Which>
  LAMINA_INLINE static address place_of(const tap_cursor& at, const tap_frame& job, int64_t plane,
                                        int64_t line, int64_t lane) {
    constexpr operand each = Phase.operands[Which];
    constexpr int size = size_of(buffer_type(Plan.code.nodes[each.node]));
    constexpr bool is_fixed = !moves(Plan.code, each, Sliding);
    const address first = at.start + plane * at.plane_step;
    if constexpr (is_fixed) return first + (job.repeats_fixed ? 0 : lane * size);
    return first + line * at.line_step + lane * size;
  }

  template <int Lines>
  LAMINA_INLINE void reduce(const tap_frame& job, const tap_cursor* cursors, const address* places,
                            int64_t lines, int lanes) {
    struct : held<Operand, Lines>... {
    } all;
    (clear<Operand, Lines>(all), ...);
    for (const std::int32_t* run = job.runs; run != job.runs_end; run += given_count + 1) {
      (start_run<Operand, Lines>(all, places[Operand], run, cursors[Operand], job.fill), ...);
      // The commonest length is written out, so that passing values on takes no instructions.
      if (Lines > 2 && run[0] == 3) {
        add_tap<Lines>(all, job.repeats_fixed);
        (pass_on<Operand, Lines>(all), ...);
        add_tap<Lines>(all, job.repeats_fixed);
        (pass_on<Operand, Lines>(all), ...);
        add_tap<Lines>(all, job.repeats_fixed);
        continue;
      }
      for (std::int32_t left = run[0];;) {
        add_tap<Lines>(all, job.repeats_fixed);
        if (--left == 0) break;
        (pass_on<Operand, Lines>(all), ...);
      }
    }
    (write<Operand, Lines>(all, places[Operand], cursors[Operand].line_step, lines, lanes), ...);
  }

  template <int Lines, class Held>
  LAMINA_INLINE void add_tap(Held& all, bool repeats_fixed) {
    (load_tap<Operand, Lines>(all, repeats_fixed), ...);
#pragma GCC unroll 8
    for (int line = 0; line < Lines; ++line) {
      (take<Operand, Lines>(all, line), ...);
      this->template evaluate_all<nodes_after_leaves<Plan, Phase>, Phase.indices>();
      (add<Operand, Lines>(all, line), ...);
    }
  }

  template <int Which>
  static constexpr bool is_moving = !is_result<Which> && moves(Plan.code, Phase.operands[Which], Sliding);

  template <int Which>
  LAMINA_INLINE static auto* elements_at(address place) {
    return pointer_to<cpp_type<buffer_type(Plan.code.nodes[Phase.operands[Which].node])>>(place);
  }

  template <int Which, int Lines>
  LAMINA_INLINE static void clear(held<Which, Lines>& own) {
    if constexpr (is_result<Which>) {
#pragma GCC unroll 8
      for (auto& state : own.states) state = state.empty();
    }
  }

  template <int Which, int Lines>
  LAMINA_INLINE static void start_run(held<Which, Lines>& own, address place, const std::int32_t* run,
                                      const tap_cursor& at, address fill) {
    if constexpr (is_moving<Which>) {
      const bool is_outside = run[Which + 1] == reads_fill;
      own.next = is_outside ? fill : place + run[Which + 1];
      own.step = is_outside ? 0 : at.line_step;
#pragma GCC unroll 8
      for (int line = 0; line < Lines - 1; ++line, own.next += own.step)
        own.values[line] = simd::load(elements_at<Which>(own.next));
    } else if constexpr (!is_result<Which>) {
      own.next = place + run[Which + 1];
      own.step = at.tap_step;
    }
  }

  template <int Which, int Lines>
  LAMINA_INLINE static void load_tap(held<Which, Lines>& own, bool repeats_fixed) {
    if constexpr (!is_result<Which>) {
      const auto* const source = elements_at<Which>(own.next);
      own.values[Lines - 1] =
          !is_moving<Which> && repeats_fixed ? simd::load_repeated(source) : simd::load(source);
      own.next += own.step;
    }
  }

  template <int Which, int Lines>
  LAMINA_INLINE void take(const held<Which, Lines>& own, int line) {
    if constexpr (!is_result<Which>)
      this->template set<Phase.operands[Which].node>(own.values[is_moving<Which> ? line : Lines - 1]);
  }

  template <int Which, int Lines>
  LAMINA_INLINE void add(held<Which, Lines>& own, int line) const {
    if constexpr (is_result<Which>)
      own.states[line] = this->template accumulate<Phase.operands[Which].node>(own.states[line]);
  }

  template <int Which, int Lines>
  LAMINA_INLINE static void pass_on(held<Which, Lines>& own) {
    if constexpr (is_moving<Which>) {
#pragma GCC unroll 8
      for (int line = 0; line < Lines - 1; ++line) own.values[line] = own.values[line + 1];
    }
  }

  template <int Which, int Lines>
  LAMINA_INLINE static void write(const held<Which, Lines>& own, address place, int64_t line_step,
                                  int64_t lines, int lanes) {
    if constexpr (is_result<Which>) {
#pragma GCC unroll 8
      for (int line = 0; line < Lines; ++line, place += line_step) {
        if (line == lines) break;
        if (lanes == simd::lanes) {
          simd::store(elements_at<Which>(place), own.states[line].result());
        } else {
          simd::store(elements_at<Which>(place), own.states[line].result(), lanes);
        }
      }
    }
  }
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::windows
