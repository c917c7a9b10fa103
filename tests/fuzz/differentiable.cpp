#include "fuzz/differentiable.hpp"

#include <algorithm>

#include "fuzz/generate.hpp"

namespace lamina::fuzz {
namespace {

recipe in_double(recipe layer) {
  for (tensor_recipe& tensor : layer.tensors) {
    if (detail::is_float(tensor.element)) tensor.element = type::f64;
    tensor.is_finite = true;
  }
  for (scalar_recipe& scalar : layer.scalars) {
    if (detail::is_float(scalar.declared)) scalar.declared = type::f64;
  }
  for (term& each : layer.terms) {
    if (each.shape != form::operation) continue;
    if (each.code == op::convert && detail::is_float(each.element)) each.element = type::f64;
    // The low bits of a double jump at every step, however small.
    if (each.code == op::bit_cast && layer.terms[each.operands[0]].is_float) each.code = op::saturate;
  }
  return layer;
}

bool has_slope(const recipe& layer) {
  std::vector<bool> slopes;
  for (const term& each : layer.terms) {
    const bool is_input =
        each.shape == form::scalar || each.shape == form::load || each.shape == form::padded_load;
    const bool passes_on = !detail::is_rounding(each.code) &&
                           std::ranges::any_of(each.operands, [&](int operand) { return slopes[operand]; });
    slopes.push_back(each.is_float && (is_input || passes_on));
  }
  return std::ranges::any_of(layer.outputs, [&](const output_recipe& output) {
    return layer.terms[output.target].is_float && slopes[output.value];
  });
}

}  // namespace

recipe differentiable_layer(int seed) { return in_double(generate(seed, has_slope)); }

std::vector<recipe> differentiable_simplifications(const recipe& layer) {
  std::vector<recipe> found = simplifications(layer);
  std::erase_if(found, [](const recipe& simpler) { return !has_slope(simpler); });
  return found;
}

}  // namespace lamina::fuzz
