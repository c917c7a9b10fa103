#pragma once

// From a call to variants, and from variants to source. Nothing here needs a device or OpenCL's headers.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/opencl/contraction/contraction.hpp>
#include <lamina/opencl/map.hpp>
#include <lamina/opencl/row/row.hpp>
#include <lamina/program/formula.hpp>

namespace lamina::opencl::detail {

// A layer as it was written, and as it runs.
struct layer_programs {
  const program& written;
  const plan& planned;
};

struct scheduled_stage {
  // The pattern whose kernels run it, which is the stage's own unless the device is too small for that.
  pattern kind = pattern::map;
  stage_launch launch;
};

using schedule = std::vector<scheduled_stage>;

// Allocates nothing once `stages` has its size.
inline void choose_variants(const plan& planned, const arguments& given, const binding& bound,
                            const device& target, const tuning& tuned, schedule& stages) {
  stages.clear();
  for (const stage& step : planned.stages) {
    scheduled_stage& chosen = stages.emplace_back();
    if (bound.points(step.outer) == 0) continue;
    const stage_call call{planned, step, bound, target, tuned, given};
    if (step.kind == pattern::contraction) choose_contraction(call, chosen.launch);
    if (step.kind == pattern::row && step.row != 0) choose_row(call, chosen.launch);
    if (!chosen.launch.variant.empty()) {
      chosen.kind = step.kind;
    } else {
      choose_map(call, chosen.launch);
    }
  }
}

// Sets what the types and the strict nodes of the whole plan ask of the compiler.
LAMINA_COLD inline void apply_numeric_contract(program_printer& file) {
  const program& code = file.code();
  node_set roots{};
  for (const stage& step : file.layer_plan().stages) roots.insert(values_of(step.stores));
  for (const int id : reachable(code, roots)) {
    const node& each = code.nodes[id];
    if (each.result == type::f64) {
      if (!file.target().fp64) {
        throw error(format("{}: the layer computes in double, which the device \"{}\" does not have",
                           code.name, file.target().name));
      }
      file.enable("cl_khr_fp64");
    }
    if (!each.strict || !is_float(each.result)) continue;
    file.directive("#pragma OPENCL FP_CONTRACT OFF\n");
    const bool divides = each.code == op::divide || each.code == op::sqrt || each.code == op::rsqrt;
    if (divides && file.target().correctly_rounded_division)
      file.build_option("-cl-fp32-correctly-rounded-divide-sqrt");
  }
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
    text += format("// {} {}: {}, rank {}\n", each.use == role::input ? "input " : "output",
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

LAMINA_COLD inline program_source print_program(layer_programs layer, const device& target,
                                                const schedule& stages) {
  program_printer file(layer.planned, target);
  apply_numeric_contract(file);
  for (int position = 0; position < layer.planned.stages.size(); ++position) {
    const scheduled_stage& chosen = stages[static_cast<std::size_t>(position)];
    const stage& step = layer.planned.stages[position];
    if (chosen.launch.variant.empty()) continue;
    file.begin_stage(position);
    if (chosen.kind == pattern::map) print_map(file, step, chosen.launch.variant);
    if (chosen.kind == pattern::row) print_row(file, step, chosen.launch.variant);
    if (chosen.kind == pattern::contraction) print_contraction(file, step, chosen.launch.variant);
  }
  return file.finish(heading(layer.written, target));
}

// The value of a parameter that is an extent, offset, stride or number.
inline std::int64_t size_value(const parameter& wanted, const program& code, const arguments& given,
                               const binding& bound, const stage_launch& launch) {
  switch (wanted.kind) {
    case parameter_kind::index_extent: return bound.extents[wanted.id];
    case parameter_kind::axis_extent: return given.tensors[wanted.id].extents[wanted.part];
    case parameter_kind::axis_stride: return given.tensors[wanted.id].strides[wanted.part];
    case parameter_kind::access_stride: return bound.accesses[wanted.id].strides[wanted.part];
    case parameter_kind::access_offset: {
      const int tensor = code.accesses[wanted.id].tensor;
      const bool is_argument = code.tensors[tensor].use != role::temporary;
      return bound.accesses[wanted.id].offset + (is_argument ? given.tensors[tensor].offset : 0);
    }
    default: return launch.numbers[static_cast<std::size_t>(wanted.id)];
  }
}

// Scratch buffers are numbered: the workspaces, which stages share, then one for each tensor of the plan.
inline int scratch_slot(const parameter& wanted) {
  return wanted.kind == parameter_kind::workspace ? wanted.id : max_workspaces + wanted.id;
}

inline bool is_scratch(const parameter& wanted, const program& code) {
  return wanted.kind == parameter_kind::workspace ||
         (wanted.kind == parameter_kind::buffer && code.tensors[wanted.id].use == role::temporary);
}

inline std::int64_t scratch_size(const parameter& wanted, const program& code, const binding& bound,
                                 const stage_launch& launch) {
  if (wanted.kind == parameter_kind::workspace)
    return launch.workspace_bytes[static_cast<std::size_t>(wanted.id)];
  return bound.points(code.tensors[wanted.id].indices) * size_of(code.tensors[wanted.id].element);
}

inline const stage_launch& launch_of(const schedule& stages, const kernel_signature& kernel) {
  return stages[static_cast<std::size_t>(kernel.stage)].launch;
}

// In work-items. It holds a 0 if the kernel is to be skipped.
inline std::array<std::size_t, 3> global_size(const schedule& stages, const kernel_signature& kernel) {
  const auto& groups = launch_of(stages, kernel).groups[static_cast<std::size_t>(kernel.position)];
  return {static_cast<std::size_t>(groups[0] * kernel.group_size), static_cast<std::size_t>(groups[1]),
          static_cast<std::size_t>(groups[2])};
}

}  // namespace lamina::opencl::detail
