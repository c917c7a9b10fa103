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
// so neighbouring lines share the values that are loaded.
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

// The taps of a run that are taken together, so that each value which is loaded serves so many lines.
inline constexpr int taps_at_once = 3;

// As many lines as have their states in registers, beside the operands and the term.
constexpr int lines_in_registers(const program& code, const phase& work, index_set sliding) {
  int states = 0, spare = simd::register_count - 2;
  for (const operand& each : work.operands) {
    const node& value = code.nodes[each.node];
    if (each.kind != operand_kind::partial) {
      spare -= size_of(buffer_type(value)) / 4 * (moves(code, each, sliding) ? 1 : taps_at_once);
    } else {
      states += value.code == op::argmax ? size_of(code.nodes[value.operands[0]].result) / 4 + 1
                                         : size_of(value.result) / 4;
    }
  }
  const int fitting = work.cost > tuning::costly_tap ? 2 : spare / states;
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
    typename base::template value_of<Phase.operands[Which].node> values[taps_at_once];  // one, if it moves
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
        // A single line waits for each of its sums, and so takes nearly as long as a block.
        const bool is_block = job.lines >= block_lines ? job.lines - done > 1
                                                       : job.has_spare_lines && 2 * job.lines >= block_lines;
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
      std::int32_t left = run[0];
      if constexpr (Lines > 2) {
        for (; left >= taps_at_once; left -= taps_at_once)
          add_taps<Lines, taps_at_once>(all, job.repeats_fixed);
        if (left == 2) {
          add_taps<Lines, 2>(all, job.repeats_fixed);
          continue;
        }
      }
      for (; left > 0; --left) add_taps<Lines, 1>(all, job.repeats_fixed);
    }
    (write<Operand, Lines>(all, places[Operand], cursors[Operand].line_step, lines, lanes), ...);
  }

  // Goes down the moving operands once. What it loads there is each tap's for another line.
  template <int Lines, int Taps, class Held>
  LAMINA_INLINE void add_taps(Held& all, bool repeats_fixed) {
    (load_fixed<Operand, Lines, Taps>(all, repeats_fixed), ...);
#pragma GCC unroll 10
    for (int place = 0; place < Lines + Taps - 1; ++place) {
      (load_moving<Operand, Lines>(all), ...);
#pragma GCC unroll 3
      for (int tap = 0; tap < Taps; ++tap) {
        if (place < tap || place - tap >= Lines) continue;
        (take<Operand, Lines>(all, tap), ...);
        this->template evaluate_all<nodes_after_leaves<Plan, Phase>, Phase.indices>();
        (add<Operand, Lines>(all, place - tap), ...);
      }
    }
    (step_back<Operand, Lines>(all), ...);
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
    } else if constexpr (!is_result<Which>) {
      own.next = place + run[Which + 1];
      own.step = at.tap_step;
    }
  }

  template <int Which, int Lines, int Taps>
  LAMINA_INLINE static void load_fixed(held<Which, Lines>& own, bool repeats_fixed) {
    if constexpr (!is_result<Which> && !is_moving<Which>) {
#pragma GCC unroll 3
      for (int tap = 0; tap < Taps; ++tap, own.next += own.step) {
        const auto* const source = elements_at<Which>(own.next);
        own.values[tap] = repeats_fixed ? simd::load_repeated(source) : simd::load(source);
      }
    }
  }

  template <int Which, int Lines>
  LAMINA_INLINE static void load_moving(held<Which, Lines>& own) {
    if constexpr (is_moving<Which>) {
      own.values[0] = simd::load(elements_at<Which>(own.next));
      own.next += own.step;
    }
  }

  // From the last line's next tap to the first line's.
  template <int Which, int Lines>
  LAMINA_INLINE static void step_back(held<Which, Lines>& own) {
    if constexpr (is_moving<Which>) own.next -= (Lines - 1) * own.step;
  }

  template <int Which, int Lines>
  LAMINA_INLINE void take(const held<Which, Lines>& own, int tap) {
    if constexpr (!is_result<Which>)
      this->template set<Phase.operands[Which].node>(own.values[is_moving<Which> ? 0 : tap]);
  }

  template <int Which, int Lines>
  LAMINA_INLINE void add(held<Which, Lines>& own, int line) const {
    if constexpr (is_result<Which>)
      own.states[line] = this->template accumulate<Phase.operands[Which].node>(own.states[line]);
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
