#pragma once

// Sorts lines, greatest first, and keeps the first few of each. The first kernel sorts short *runs* by
// counting what beats each value. Each further kernel merges 16 runs, in which a value finds its place by
// searching the others. A work-item has one value and shares nothing, so there is no barrier, and the order
// is always the same.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include <lamina/opencl/tiles/sweep/nest.hpp>

namespace lamina::opencl::detail {

class ranked_runs {
 public:
  static constexpr int first_run = 64, merged_runs = 16;
  static constexpr int length_number = first_free_number, kept_number = first_free_number + 1,
                       lines_number = first_free_number + 2;

  // How many kernels merge the runs of such a line.
  static int merges_for(std::int64_t length) {
    int merges = 0;
    while (span_after(merges) < length) ++merges;
    return merges;
  }

  // Sizes the kernels and their workspaces. With `stays`, the last kernel's results stay in a workspace too.
  static void launch(stage_launch& sized, std::int64_t lines, std::int64_t length, std::int64_t kept,
                     type compared, int group_size, bool stays) {
    number_at(sized, length_number) = length;
    number_at(sized, kept_number) = kept;
    number_at(sized, lines_number) = lines;
    const int merges = merges_for(length);
    for (int level = 0; level <= merges; ++level) {
      const std::int64_t taken = level == 0 ? length : slots_after(level - 1, length, kept);
      sized.groups[static_cast<std::size_t>(level)] = {divide_up(lines * taken, group_size), 1, 1};
      if (level == merges && !stays) continue;
      for (const bool of_values : {false, true}) {
        std::int64_t& bytes = sized.workspace_bytes[static_cast<std::size_t>(slot_of(level, of_values))];
        bytes = std::max(
            bytes, lines * slots_after(level, length, kept) * size_of(of_values ? compared : type::i32));
      }
    }
  }

  // Writes the opening of the kernel at `level`, in which a work-item finds its line.
  LAMINA_COLD ranked_runs(kernel_printer& out, type compared, int level)
      : out_(out),
        compared_(compared),
        level_(level),
        length_(out.number(length_number, "length")),
        kept_(out.number(kept_number, "kept")) {
    taken_ = level == 0 ? length_ : slots("taken", level - 1).text;
    line = out.define("line", "{} / {}", dialect::item_in_grid, taken_);
    out.line("if ({} >= {}) return;", line, out.number(lines_number, "lines"));
    own_ = out.define("own", "{} % {}", dialect::item_in_grid, taken_);
  }

  variable line;
  variable value, position, rank;  // The rank is within the run that this kernel makes.

  // Work-items whose value is not kept return. `value_at(position)` evaluates one of the line's, at level 0.
  template <class Value>
  void find_rank(const Value& value_at) {
    level_ == 0 ? count_in_run(value_at) : search_other_runs();
    out_.line("if ({} >= {}) return;", rank, kept_);
  }

  // Leaves the value and its position in the run for the next kernel.
  LAMINA_COLD void pass_on() const {
    const variable place =
        out_.define("place", "{} * {} + (long){} / {} * min((long){}, {}) + {}", line, slots("given", level_),
                    position, span_after(level_), kept_, format("{}L", span_after(level_)), rank);
    out_.assign(values(out_, level_, compared_).at(place), value);
    out_.assign(positions(out_, level_).at(place), position);
  }

  // What the kernel at `level` passed on.
  LAMINA_COLD static array_variable values(kernel_printer& out, int level, type compared) {
    return out.workspace(slot_of(level, true), level % 2 == 0 ? "values" : "merged_values", compared);
  }
  LAMINA_COLD static array_variable positions(kernel_printer& out, int level) {
    return out.workspace(slot_of(level, false), level % 2 == 0 ? "positions" : "merged_positions", type::i32);
  }

 private:
  static int slot_of(int level, bool of_values) { return level % 2 * 2 + (of_values ? 1 : 0); }
  // The positions of a line that one run covers.
  static std::int64_t span_after(int level) {
    return level == 0 ? first_run : merged_runs * span_after(level - 1);
  }
  // The values that the runs of a line keep together. Only the last run may be shorter than the others.
  static std::int64_t slots_after(int level, std::int64_t length, std::int64_t kept) {
    const std::int64_t span = span_after(level);
    return length / span * std::min(span, kept) + std::min(length % span, kept);
  }

  LAMINA_COLD variable slots(const char* name, int level) const {
    return out_.define(name, "{0} / {1}L * min({1}L, (long){2}) + min({0} % {1}L, (long){2})", length_,
                       span_after(level), kept_);
  }

  [[nodiscard]] LAMINA_COLD std::string comes_before() const {
    return typed_helper(out_.file(), "comes_before", compared_,
                        is_float(compared_) ? R"(
// NaN beats every number. `is_earlier` settles a tie.
static bool {0}({1} value, {1} other, bool is_earlier) {
  return is_earlier ? other <= value || value != value : !(value <= other) && other == other;
})"
                                            : R"(
static bool {0}({1} value, {1} other, bool is_earlier) {
  return is_earlier ? value >= other : value > other;
})");
  }

  template <class Value>
  void count_in_run(const Value& value_at) {
    position = own_;
    value = out_.constant(compared_, "value", value_at(position));
    rank = out_.declare(type::i32, "rank", 0);
    const variable first = out_.define("first", "{0} / {1} * {1}", position, first_run);
    out_.unroll_on_gpu(8);
    const counter other = out_.count(out_.position_type(), "other", first,
                                     format("min({} + {}, {})", first, first_run, length_), 1);
    const std::string theirs = value_at(other);
    out_.line("{} += {}({}, {}, {} < {});", rank, comes_before(), theirs, value, other, position);
  }

  // The searches take their steps together, so that their loads overlap.
  LAMINA_COLD void search_other_runs() {
    const array_variable all = values(out_, level_ - 1, compared_);
    const variable start = out_.define("start", "{} * {}", line, taken_);
    value = out_.constant(compared_, "value", all.at(format("{} + {}", start, own_)));
    position = out_.define("position", positions(out_, level_ - 1).at(format("{} + {}", start, own_)));
    const variable width = out_.define("width", "min((long){}, {}L)", kept_, span_after(level_ - 1));
    const variable own_run = out_.define("own_run", "{} / {}", own_, width);
    const array_variable ahead = out_.declare_zeros({type::i32, "ahead", {merged_runs}});
    {
      const counter step =
          out_.loop_over("step", "int {0} = 1 << (31 - clz((int){1})); {0} > 0; {0} /= 2", width);
      const counter other = out_.repeat_on_gpu("other", merged_runs);
      const variable run = out_.define("run", "{0} / {1} * {1} + {2}", own_run, merged_runs, other);
      const variable tried =
          out_.constant(type::i64, "tried", "(long){} * {} + {} + {} - 1", run, width, ahead.at(other), step);
      const variable theirs = out_.constant(
          compared_, "theirs", all.at(format("{} + min({}, (long){} - 1)", start, tried, taken_)));
      out_.line("if ({0} <= {1} - {2} && {3} < {4} && {5}({6}, {7}, {8} < {9}))", step, width,
                ahead.at(other), tried, taken_, comes_before(), theirs, value, run, own_run);
      out_.line("  {} += {} == {} ? 0 : {};", ahead.at(other), run, own_run, step);
    }
    rank = out_.declare(type::i32, "rank", format("{} % {}", own_, width));
    const counter other = out_.repeat_on_gpu("other", merged_runs);
    out_.line("{} += {};", rank, ahead.at(other));
  }

  kernel_printer& out_;
  type compared_;
  int level_;
  std::string length_, kept_, taken_;
  variable own_;
};

// `print(out, runs, level)` writes each kernel after its opening.
template <class Print>
void print_ranking(program_printer& file, type compared, int merges, int group_size, bool wide,
                   const Print& print) {
  for (int level = 0; level <= merges; ++level) {
    kernel_printer out(file, level == 0 ? "rank" : format("merge{}", level), group_size, wide);
    out.describe(level == 0 ? format("Sorts runs of {} values.", ranked_runs::first_run)
                            : format("Merges {} runs at a time.", ranked_runs::merged_runs));
    ranked_runs runs(out, compared, level);
    print(out, runs, level);
    out.finish();
  }
}

}  // namespace lamina::opencl::detail
