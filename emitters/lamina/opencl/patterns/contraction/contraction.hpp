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

LAMINA_COLD inline void print_contraction(program_printer& file, const stage& step, const variant_key& key) {
  const auto variant = key.load<contraction_variant>();
  if (variant.is_pipelined()) print_preparations(file, step, variant);
  product_printer out(file, variant.split ? "parts" : "", step, variant);
  LAMINA_BEGIN_EXHAUSTIVE
  switch (variant.shape.form) {
    case contraction_form::direct: print_direct_form(out); break;
    case contraction_form::tiled: print_tiled_form(out); break;
    case contraction_form::warp_matrix: print_matrix_form(out, product_unit::warp); break;
    case contraction_form::group_matrix: print_matrix_form(out, product_unit::warp_group); break;
    case contraction_form::batched: print_batched_form(out); break;
    case contraction_form::pipelined: print_pipelined_form(out); break;
  }
  LAMINA_END_EXHAUSTIVE
  out.finish();
  if (!variant.split) return;
  product_printer second(file, "total", step, variant);
  print_sum_of_parts(second);
  second.finish();
}

}  // namespace lamina::opencl::detail
