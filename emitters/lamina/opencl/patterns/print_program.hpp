#pragma once

// From the chosen variants to source.

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include <lamina/ir/formula.hpp>
#include <lamina/opencl/patterns/schedule.hpp>

namespace lamina::opencl::detail {

// A layer as it was written, and its plan, which may link to others.
struct layer_programs {
  const program& written;
  const plan& planned;
  rare_patterns rare{};
};

LAMINA_COLD inline node_set computed_nodes(const plan& planned) {
  node_set roots{};
  for (const stage& step : planned.stages) roots.insert(values_of(step.stores));
  return reachable(planned.code, roots);
}

LAMINA_COLD inline bool computes_in_double(const plan& planned) {
  for (const int id : computed_nodes(planned)) {
    if (planned.code.nodes[id].result == type::f64) return true;
  }
  return false;
}

// Sets what the types and the strict nodes of the whole plan ask of the compiler.
LAMINA_COLD inline status apply_numeric_contract(program_printer& file) {
  const program& code = file.code();
  if (computes_in_double(file.layer_plan())) {
    if (!file.target().fp64) {
      return failure(format("{}: the layer computes in double, which the device \"{}\" does not have",
                            code.name, file.target().name));
    }
    file.enable("cl_khr_fp64");
  }
  for (const int id : computed_nodes(file.layer_plan())) {
    const node& each = code.nodes[id];
    if (!each.strict || !is_float(each.result)) continue;
    file.directive(dialect::forbid_fused_products);
    const bool divides = each.code == op::divide || each.code == op::sqrt || each.code == op::rsqrt;
    if (divides && file.target().correctly_rounded_division)
      file.build_option("-cl-fp32-correctly-rounded-divide-sqrt");
  }
  return {};
}

// The formula and the arguments, as comments.
LAMINA_COLD inline std::string heading(const program& written, const device& target) {
  std::string text = format("// {}\n//\n", comment_from(written.name));
  const std::string equations = formula(written);
  for (std::string_view rest = equations; !rest.empty();) {
    const std::size_t length = std::min(rest.find('\n'), rest.size());
    text += format("//   {}\n", comment_from(rest.substr(0, length)));
    rest.remove_prefix(std::min(length + 1, rest.size()));
  }
  text += "//\n";
  for (const tensor_symbol& each : written.tensors) {
    text += format("// {} {}: {}, rank {}\n",
                   each.use == role::input  ? "input "
                   : each.use == role::kept ? "scratch"
                                            : "output",
                   comment_from(each.name), name_of(each.element), each.rank);
  }
  for (const scalar_symbol& each : written.scalars) {
    const std::string usual =
        each.has_default ? format(", by default {}", literal(compute_type(each.declared), each.default_value))
                         : "";
    text += format("// scalar {}: {}{}\n", comment_from(each.name), name_of(each.declared), usual);
  }
  return format(
      "{}//\n// Written by Lamina for the device \"{}\". Offsets and strides count elements.\n"
      "// An index's count includes the indices that continue it in memory.\n",
      text, comment_from(target.name));
}

LAMINA_COLD inline status_or<program_source> print_stages(const program& written, const scheduled_call& call,
                                                          const device& target, bool shares_strides) {
  program_printer file(call.planned(), target, shares_strides);
  LAMINA_TRY(apply_numeric_contract(file));
  for (int position = 0; position < call.planned().stages.size(); ++position) {
    const scheduled_stage& chosen = call.stages()[static_cast<std::size_t>(position)];
    const stage& step = call.planned().stages[position];
    if (chosen.launch.variant.empty()) continue;
    file.begin_stage(position);
    if (chosen.patches != nullptr) chosen.patches->print(file, step, chosen.launch.variant);
    if (chosen.kind == pattern::map && chosen.patches == nullptr)
      print_map(file, step, chosen.launch.variant);
    if (chosen.chains != nullptr) chosen.chains->print(file, step, chosen.launch.variant);
    if (chosen.ordered != nullptr) chosen.ordered->print(file, step, chosen.launch.variant);
    if (chosen.kind == pattern::row) print_row(file, step, chosen.launch.variant);
    if (chosen.blocks != nullptr) chosen.blocks->print(file, step, *chosen.decoded, chosen.launch.variant);
    if (chosen.kind == pattern::contraction && chosen.blocks == nullptr)
      print_contraction(file, step, chosen.launch.variant);
  }
  return file.finish(heading(written, target));
}

// Where arguments overflow into a table, sharing strides often saves the kernels that would fill it.
LAMINA_COLD inline status_or<program_source> print_program(const program& written, const scheduled_call& call,
                                                           const device& target) {
  status_or<program_source> printed = print_stages(written, call, target, false);
  if (!printed.ok() || std::ranges::none_of(printed->kernels, &kernel_signature::prepares)) return printed;
  return print_stages(written, call, target, true);
}

}  // namespace lamina::opencl::detail
