#pragma once

#include <limits>
#include <string>
#include <string_view>

#include <lamina/opencl/print/operations.hpp>
#include <lamina/opencl/print/source_writer.hpp>

namespace lamina::opencl::detail {

// What a reduction starts from.
LAMINA_COLD inline std::string identity(op code, type operand) {
  if (code == op::sum || code == op::prod) return small_literal(operand, code == op::prod ? 1 : 0);
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const range limits = range_of(operand);
  return literal(operand,
                 code == op::minimum ? number{limits.high, infinity} : number{limits.low, -infinity});
}

// Two partial results of a reduction as one. For argmax, these are the values and not their positions.
LAMINA_COLD inline std::string combine(program_printer& file, op code, type operand, const term& left,
                                       const term& right) {
  if (code == op::sum || code == op::prod) {
    return arithmetic(file, code == op::sum ? op::add : op::multiply, operand, left, right).text;
  }
  return format("{}({}, {})", extremum_function(file, code != op::minimum, operand), left.text, right.text);
}

// The variables in which one work-item gathers a reduction.
struct accumulator {
  // How often a loop calls `carry`; a power of two.
  static constexpr int block_length = 16;

  int id = none;
  op code = op::sum;
  type operand = type::f32;
  std::string variable;
  // The variable, or its element for the current `lane` if it has several.
  std::string total;
  // For a long float sum, the current block. Otherwise empty.
  std::string recent;
  // For argmax, where `total` was found; INT_MAX while nothing was.
  std::string position;

  // Writes the declarations. Only a short reduction that is no argmax may have several lanes.
  LAMINA_COLD accumulator(const program& layer_code, source_writer& out, name_table& names, int reduction,
                          bool may_be_long, int lanes = 1)
      : id(reduction),
        code(layer_code.nodes[id].code),
        operand(layer_code.nodes[layer_code.nodes[id].operands[0]].result),
        variable(names.fresh(code == op::argmax ? "best" : name_of(code))),
        total(lanes > 1 ? variable + "[lane]" : variable) {
    std::string start;
    for (int lane = 0; lane < lanes; ++lane) append_item(start, ", ", identity(code, operand));
    out.line(lanes > 1 ? "{0} {1}[{3}] = {{2}};" : "{0} {1} = {2};", c_type(operand), variable, start, lanes);
    if (code == op::argmax) {
      position = names.fresh("best_position");
      out.line("int {} = INT_MAX;", position);
    } else if (may_be_long && code == op::sum && is_float(operand)) {
      recent = names.fresh("block_sum");
      out.line("{} {} = {};", c_type(operand), recent, identity(code, operand));
    }
  }

  LAMINA_COLD void add(program_printer& file, source_writer& out, const term& value,
                       std::string_view at) const {
    if (code != op::argmax) {
      const std::string& target = recent.empty() ? total : recent;
      out.line("{} = {};", target, combine(file, code, operand, {target}, value));
      return;
    }
    const std::string offer = typed_helper(file, "keep_best", operand, R"(
// NaN beats every number, and the least position settles a tie.
static void {0}({1}* best, int* best_position, {1} value, int position) {
  const bool tie = value == *best || (value != value && *best != *best);
  if (tie ? position < *best_position : value > *best || value != value) {
    *best = value;
    *best_position = position;
  }
})");
    out.line("{}(&{}, &{}, {}, {});", offer, total, position, value.text, at);
  }

  // Ends a block if `steps` has reached a multiple of the block length.
  LAMINA_COLD void carry(program_printer& file, source_writer& out, std::string_view steps) const {
    if (recent.empty()) return;
    const std::string function = typed_helper(file, "end_block", operand, R"(
// Keeps a long sum accurate: what the total cannot hold of a block starts the next one.
static void {0}({1}* total, {1}* block) {
  const {1} next = *total + *block;
  *block = isfinite(next) ? *block - (next - *total) : 0;
  *total = next;
})");
    out.line("if ({} % {} == 0) {}(&{}, &{});", steps, block_length, function, total, recent);
  }

  // After the loop.
  void finish(source_writer& out) const {
    if (!recent.empty()) out.line("{} += {};", total, recent);
  }

  // A primary expression.
  [[nodiscard]] std::string result() const {
    return code == op::argmax ? format("({0} == INT_MAX ? 0 : {0})", position) : total;
  }
};

}  // namespace lamina::opencl::detail
