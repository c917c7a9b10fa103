#pragma once

// A reducer's state in variables. analysis/reducers.hpp says what the state is and by which rule two merge.

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include <lamina/analysis/reducers.hpp>
#include <lamina/opencl/print/kernel_writer.hpp>

namespace lamina::opencl::detail {

// A state, and for each of its values the reduction whose terms feed it.
struct reducer {
  reducer_state state;
  std::array<int, 2> reductions;

  static reducer of(const program& code, int id) { return {reducer_of(code, id), {id, id}}; }

  // A sum of exponentials, together with its rescaling_maximum.
  static reducer rescaled(const program& code, int sum) {
    return {rescaled_sum_of(code, sum), {rescaling_maximum(code, sum), sum}};
  }
};

// How one value of a state is called, and how it merges once the values before it agree.
struct state_value {
  const char* name;
  merge_rule rule;
};

constexpr state_value value_of_state(merge_rule rule, int value) {
  LAMINA_BEGIN_EXHAUSTIVE
  switch (rule) {
    case merge_rule::add: break;
    case merge_rule::multiply: return {"prod", rule};
    case merge_rule::greatest: return {"maximum", rule};
    case merge_rule::least: return {"minimum", rule};
    case merge_rule::first_greatest:
      return value == 0 ? state_value{"best", merge_rule::greatest}
                        : state_value{"best_position", merge_rule::least};
    case merge_rule::rescaled_sum:
      return value_of_state(value == 0 ? merge_rule::greatest : merge_rule::add, 0);
  }
  LAMINA_END_EXHAUSTIVE
  return {"sum", rule};
}

LAMINA_COLD inline std::string empty_literal(const reducer_state& state, int value) {
  const number empty = empty_value(state, value);
  return value > 0 && empty.integer == no_position ? "INT_MAX" : literal(state.values[value], empty);
}

// The first values of two states as one.
LAMINA_COLD inline std::string merged(program_printer& file, merge_rule rule, type held, const term& left,
                                      const term& right) {
  const op merge = merging_operation(rule);
  if (is_ring_operation(merge)) return arithmetic(file, merge, held, left, right).text;
  return format("{}({}, {})", extremum_function(file, merge == op::max, held), left, right);
}

// Takes a term into the two values of an argmax.
LAMINA_COLD inline void keep_best(kernel_writer& out, type held, const piece& best,
                                  const piece& best_position, const term& next, const piece& position) {
  const std::string function = typed_helper(out.file(), "keep_best", held, R"(
// NaN beats every number, and the least position settles a tie.
static void {0}({1}* best, int* best_position, {1} value, int position) {
  const bool tie = value == *best || (value != value && *best != *best);
  if (tie ? position < *best_position : value > *best || value != value) {
    *best = value;
    *best_position = position;
  }
})");
  out.line("{}(&{}, &{}, {}, {});", function, best, best_position, next, position);
}

// The variables in which one work-item gathers a reducer.
class accumulator {
 public:
  // Writes the declarations. Only a short reduction of one value may have several lanes.
  LAMINA_COLD accumulator(kernel_writer& out, const reducer& gathered, bool may_be_long, int lanes = 1)
      : out_(out), reducer_(gathered) {
    for (int value = 0; value < size(); ++value) {
      array_variable& held = values_[static_cast<std::size_t>(value)];
      held = {gathered.state.values[value], out.names().fresh(value_of_state(rule(), value).name), {}};
      if (lanes > 1) held.extents.push_back(lanes);
      std::string empty;
      for (int lane = 0; lane < lanes; ++lane) append_item(empty, ", ", empty_literal(gathered.state, value));
      out.declare(held, lanes > 1 ? "{" + empty + "}" : empty);
    }
    const int last = size() - 1;
    if (may_be_long && rule_of(last) == merge_rule::add && is_float(type_of(last)))
      block_ =
          out.declare(type_of(last), out.names().fresh("block_sum"), empty_literal(gathered.state, last));
  }

  [[nodiscard]] merge_rule rule() const { return reducer_.state.rule; }
  [[nodiscard]] int size() const { return reducer_.state.values.size(); }
  [[nodiscard]] merge_rule rule_of(int value) const { return value_of_state(rule(), value).rule; }
  [[nodiscard]] type type_of(int value) const { return reducer_.state.values[value]; }
  [[nodiscard]] int reduction(int value) const {
    return reducer_.reductions[static_cast<std::size_t>(value)];
  }
  [[nodiscard]] const array_variable& operator[](int value) const {
    return values_[static_cast<std::size_t>(value)];
  }

  // Whether the second value's terms depend on the first value, and so have to be taken in after it.
  [[nodiscard]] bool takes_terms_twice() const { return reduction(0) != reduction(1); }
  // Whether it is a long float sum, whose loop has to call `carry`.
  [[nodiscard]] bool sums_in_blocks() const { return block_.exists(); }

  // Takes in a term of `reduction(value)`. Only first_greatest looks at its `position`.
  LAMINA_COLD void add(int value, const term& next, const piece& position = "", const piece& lane = 0) const {
    if (rule() == merge_rule::first_greatest)
      return keep_best(out_, type_of(0), values_[0], values_[1], next, position);
    const array_variable& held = (*this)[value];
    std::string target = held.extents.empty() ? held.text : held.at(lane);
    if (sums_in_blocks() && value == size() - 1) target = block_.text;
    out_.assign(target, merged(out_.file(), rule_of(value), type_of(value), {target}, next));
  }

  // Ends a block if `steps` has reached a multiple of the block length.
  LAMINA_COLD void carry(const piece& steps) const {
    constexpr int block_length = 16;
    if (!sums_in_blocks()) return;
    const std::string function = typed_helper(out_.file(), "end_block", block_.held.element, R"(
// Keeps a long sum accurate: what the total cannot hold of a block starts the next one.
static void {0}({1}* total, {1}* block) {
  const {1} next = *total + *block;
  *block = isfinite(next) ? *block - (next - *total) : 0;
  *total = next;
})");
    out_.line("if ({} % {} == 0) {}(&{}, &{});", steps, block_length, function, (*this)[size() - 1], block_);
  }

  // After the loop.
  LAMINA_COLD void finish() const {
    if (sums_in_blocks()) out_.line("{} += {};", (*this)[size() - 1], block_);
  }

  // Within a loop, after the maximum of a rescaled_sum has moved on from `old_peak`. Returns what the coming
  // terms have to subtract.
  [[nodiscard]] LAMINA_COLD variable rescale(const variable& old_peak) const {
    out_.line("// The sum is kept relative to the maximum so far; while that is -inf, it must stay 0.");
    variable shift = out_.constant(type_of(0), "shift", "{0} == -INFINITY ? 0 : {0}", values_[0]);
    const variable decay = out_.constant(type_of(0), "decay", "exp({} - {})", old_peak, shift);
    out_.line("{1} *= {0};\n{2} *= {0};", decay, values_[1], block_);
    return shift;
  }

  // States of two values merge in three steps: the first values merge, `rebase` makes each second value
  // relative to the result, and then those merge. This keeps the first value for the middle step.
  [[nodiscard]] LAMINA_COLD variable keep_own_first() const {
    const char* name = rule() == merge_rule::rescaled_sum ? "own_peak" : "own_best";
    return out_.constant(type_of(0), out_.names().fresh(name), values_[0]);
  }

  // `is_part` says that more is to be merged later. A part of a row may be all -inf where the row is not, so
  // its sum must not become NaN.
  LAMINA_COLD void rebase(const variable& own_first, bool is_part) const {
    if (rule() == merge_rule::first_greatest) {
      out_.line("if ({0} < {1} || ({1} != {1} && {0} == {0})) {2} = {3};", own_first, values_[0], values_[1],
                empty_literal(reducer_.state, 1));
    } else {
      out_.line(is_part ? "if ({1} != -INFINITY) {2} *= exp({0} - {1});" : "{2} *= exp({0} - {1});",
                own_first, values_[0], values_[1]);
    }
  }

  // A primary expression for `reduction(value)`. There must be one lane.
  [[nodiscard]] LAMINA_COLD std::string result(int value) const {
    if (rule() != merge_rule::first_greatest) return (*this)[value].text;
    return format("({0} == {1} ? 0 : {0})", values_[1], empty_literal(reducer_.state, 1));
  }

 private:
  kernel_writer& out_;
  reducer reducer_;
  std::array<array_variable, 2> values_;
  // The terms since the last `carry`.
  variable block_;
};

}  // namespace lamina::opencl::detail
