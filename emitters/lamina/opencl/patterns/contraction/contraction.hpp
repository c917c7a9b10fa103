#pragma once

// The contraction pattern: `choose_contraction` picks a variant for a call, and `print_contraction` writes
// it.

#include <lamina/opencl/patterns/contraction/choose.hpp>
#include <lamina/opencl/patterns/contraction/direct.hpp>
#include <lamina/opencl/patterns/contraction/matrix_units.hpp>
#include <lamina/opencl/patterns/contraction/parts.hpp>
#include <lamina/opencl/patterns/contraction/pipelined.hpp>
#include <lamina/opencl/patterns/contraction/prepared.hpp>
#include <lamina/opencl/patterns/contraction/tiled.hpp>

namespace lamina::opencl::detail {

LAMINA_COLD inline void print_form(product_printer& out) {
  LAMINA_BEGIN_EXHAUSTIVE
  switch (out.shape().form) {
    case contraction_form::direct: print_direct_form(out); break;
    case contraction_form::tiled: print_tiled_form(out); break;
    case contraction_form::warp_matrix: print_matrix_form(out, product_unit::warp); break;
    case contraction_form::group_matrix: print_matrix_form(out, product_unit::warp_group); break;
    case contraction_form::batched: print_batched_form(out); break;
    case contraction_form::pipelined: print_pipelined_form(out, load_in_pipeline); break;
  }
  LAMINA_END_EXHAUSTIVE
}

// The main kernel, whose body `print` writes, with those that come before and after it.
template <class Print>
LAMINA_COLD void print_with_parts(program_printer& file, const stage& step,
                                  const contraction_variant& variant, const Print& print) {
  if (variant.is_pipelined()) print_preparations(file, step, variant);
  product_printer out(file, variant.split ? "parts" : "", step, variant);
  print(out);
  out.finish();
  if (!variant.split) return;
  product_printer second(file, "total", step, variant);
  print_sum_of_parts(second);
  second.finish();
}

LAMINA_COLD inline void print_contraction(program_printer& file, const stage& step, const variant_key& key) {
  print_with_parts(file, step, key.load<contraction_variant>(), print_form);
}

}  // namespace lamina::opencl::detail
