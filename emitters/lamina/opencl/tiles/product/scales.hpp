#pragma once

// A factor that is constant along a run, such as a group's scale, can be taken out of the run's sum.

#include <vector>

#include <lamina/analysis/factors.hpp>
#include <lamina/opencl/tiles/product/printer.hpp>
#include <lamina/opencl/tiles/run_motion.hpp>

namespace lamina::opencl::detail {

LAMINA_COLD inline bool is_constant_along_run(const program& code, const contraction_variant& variant,
                                              int id) {
  const node& value = code.nodes[id];
  if (!has(value.indices, variant.run_index())) return true;
  return value.code == op::load &&
         motion_along(code, code.accesses[value.symbol], variant.run_index(), variant.run).divisor >=
             variant.run;
}

// Every run must be whole.
LAMINA_COLD inline std::vector<operand> with_scales_apart(const product_printer& out, int side) {
  const program& code = out.code();
  std::vector<operand> operands = out.operands(side);
  for (operand& each : operands) {
    const node& value = code.nodes[each.id];
    if (out.packed() || value.code != op::multiply || !is_float(value.result)) continue;
    for (const int place : {0, 1}) {
      const int scale = value.operands[place];
      const int rest = value.operands[1 - place];
      if (!is_constant_along_run(code, out.variant(), scale) || !is_decoded_integer(code, rest)) continue;
      each.id = rest;
      each.scale = scale;
      break;
    }
  }
  return operands;
}

}  // namespace lamina::opencl::detail
