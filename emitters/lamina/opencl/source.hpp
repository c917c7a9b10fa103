#pragma once

// OpenCL C to read or to ship. This header needs no OpenCL headers, driver or device.

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <lamina/lamina.hpp>
#include <lamina/opencl/export/example_call.hpp>
#include <lamina/opencl/export/manifest.hpp>
#include <lamina/opencl/patterns/explain.hpp>
#include <lamina/opencl/patterns/print_program.hpp>
#include <lamina/support/float_mode.hpp>

namespace lamina::opencl {

// All that a program needs in order to run a layer without Lamina.
struct exported_layer {
  std::string source;
  // The buffers, and each kernel's arguments and launch sizes. docs/opencl.md has the format.
  std::string json;
};

namespace detail {

template <const auto& Layer>
constexpr layer_programs programs_of() {
  layer_programs layer{Layer.code, plan_of<Layer>, {nullptr, nullptr, nullptr, nullptr}};
  if constexpr (has_ordered_steps(Layer.code)) layer.rare.ordered = &ordered_kernels;
  if constexpr (may_have_patches(plan_of<Layer>)) layer.rare.patches = &patch_halves;
  if constexpr (plan_of<Layer>.has_chained) layer.rare.chains = &chain_kernels;
  if constexpr (may_have_blocks(plan_of<Layer>)) layer.rare.blocks = &block_kernels;
  return layer;
}

LAMINA_COLD inline status_or<exported_layer> print_example(layer_programs layer, const device& target,
                                                           const std::vector<setting>& settings,
                                                           allowed_plans allowed = {}) {
  const float_mode_scope mode;
  LAMINA_TRY(check_description(layer.written, target));
  const auto example = std::make_unique<const example_call>(layer.planned.code, settings);
  LAMINA_TRY(example->outcome());
  scheduled_call call(layer.planned, layer.rare, allowed);
  LAMINA_TRY(call.choose(example->given(), target, tuning{}));
  const status_or<program_source> printed = print_program(layer.written, call, target);
  LAMINA_TRY(printed);
  return exported_layer{printed->text, manifest_writer(call, example->given()).write(*printed, target)};
}

LAMINA_COLD inline status_or<exported_layer> export_example(layer_programs layer, device target,
                                                            const std::vector<setting>& settings) {
  // Such source runs only after its PTX has been edited.
  target.ptx_retargeting = false;
  const plan& written = layer.planned;
  return print_example(
      layer, target, settings,
      {keeps_scalars_free(written, written.canonical), keeps_scalars_free(written, written.chained)});
}

}  // namespace detail

// The source that `kernel<Layer>` would build on `target` for dense row-major tensors of these sizes.
template <const auto& Layer>
status_or<std::string> try_source(const device& target = devices::portable(),
                                  const std::vector<setting>& settings = {}) {
  status_or<exported_layer> printed = detail::print_example(detail::programs_of<Layer>(), target, settings);
  LAMINA_TRY(printed);
  return std::move(printed->source);
}

template <const auto& Layer>
LAMINA_RAISES std::string source(const device& target = devices::portable(),
                                 const std::vector<setting>& settings = {}) {
  return opencl::try_source<Layer>(target, settings).value();
}

// Self-contained source and its launch description, for dense row-major tensors of these sizes.
template <const auto& Layer>
status_or<exported_layer> try_export_layer(const device& target, const std::vector<setting>& settings) {
  return detail::export_example(detail::programs_of<Layer>(), target, settings);
}

template <const auto& Layer>
LAMINA_RAISES exported_layer export_layer(const device& target, const std::vector<setting>& settings) {
  return opencl::try_export_layer<Layer>(target, settings).value();
}

}  // namespace lamina::opencl
