#pragma once

// NVIDIA's own erfc has branches, so that the values of one work-item cannot overlap. In the epilogue of a
// product, where few warps run, GELU then takes several times as long as the product.

#include <iterator>
#include <string>

#include <lamina/opencl/print/literals.hpp>
#include <lamina/opencl/print/program_printer.hpp>
#include <lamina/support/polynomials.hpp>

namespace lamina::opencl::detail {

// Within 2 ULP, and 0 in place of a denormal. Precondition: the device is NVIDIA's.
LAMINA_COLD inline std::string power_of_two_function(program_printer& file) {
  return file.helper("power_of_two", R"(
static float power_of_two(float value) {
  float result;
  __asm__("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value));
  return result;
})");
}

LAMINA_COLD inline std::string erfc_function(program_printer& file, type operand) {
  if (operand != type::f32 || file.target().nvidia_architecture == 0) return "erfc";
  std::string steps;
  for (auto each = std::rbegin(erfc_terms); each != std::rend(erfc_terms); ++each)
    steps +=
        format(steps.empty() ? "float rest = {};" : "\n  rest = fma(rest, ratio, {});", real_literal(*each));
  return file.helper("erfc_float", format(R"(
// (x + 2) exp(x^2) erfc(x) is 1 plus a polynomial in x / (x + 2).
static float erfc_float(float value) {
  const float size = fabs(value) > 10.1f ? 10.1f : fabs(value);
  float result;
  __asm__("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(size + 2.0f));
  const float ratio = size * result;
  {}
  const float square = size * size, power = square * -M_LOG2E_F;
  // What those two products have lost in rounding.
  const float lost = fma(power, 1.9046543e-9f, fma(power, -M_LN2_F, -square)) - fma(size, size, -square);
  result = fma(rest, result, result) * {}(power);
  result = fma(result, lost, result);
  return value < 0.0f ? 2.0f - result : result;
})",
                                          steps, power_of_two_function(file)));
}

}  // namespace lamina::opencl::detail
