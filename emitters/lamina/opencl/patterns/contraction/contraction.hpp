#pragma once

// The contraction pattern: `choose_contraction` picks a variant for a call, and `print_contraction` writes
// it.

#include <lamina/opencl/patterns/contraction/choose.hpp>
#include <lamina/opencl/patterns/contraction/direct.hpp>
#include <lamina/opencl/patterns/contraction/matrix_units.hpp>
#include <lamina/opencl/patterns/contraction/tiled.hpp>

namespace lamina::opencl::detail {

LAMINA_COLD inline void print_contraction(program_printer& file, const stage& step, const variant_key& key) {
  const auto variant = key.load<contraction_variant>();
  product_printer out(file, variant.split ? "parts" : "", step, variant);
  if (variant.shape.on_matrix_units()) {
    matrix_form(out).print();
  } else if (variant.shape.form == contraction_form::tiled) {
    tiled_form(out).print();
  } else {
    direct_form(out).print();
  }
  out.finish();
  if (!variant.split) return;
  product_printer second(file, "total", step, variant);
  print_sum_of_parts(second);
  second.finish();
}

}  // namespace lamina::opencl::detail
