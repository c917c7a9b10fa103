#pragma once

// Windows, maps that change layout, and sums of gathered rows, on a GPU. Each work-item takes a patch.

#include <string>

#include <lamina/opencl/patterns/patch/choose.hpp>
#include <lamina/opencl/tiles/patch/patch_tile.hpp>
#include <lamina/opencl/tiles/patch/turned_tile.hpp>

namespace lamina::opencl::detail {

// As in "4 x 8", outermost first.
LAMINA_COLD inline std::string patch_in_words(const patch_variant& variant) {
  std::string sizes;
  for (int level = 0; level < variant.nest.count; ++level) {
    const int size = variant.sizes[variant.nest.index(level)];
    if (size > 1) append_item(sizes, " x ", format("{}", size));
  }
  return sizes.empty() ? "1" : sizes;
}

LAMINA_COLD inline void print_patches(program_printer& file, const stage& step, const variant_key& key) {
  const auto variant = key.load<patch_variant>();
  kernel_printer out(file, "", variant.group_size, variant.wide);
  if (!variant.turned.empty()) {
    out.describe(format("Each group takes a patch of {} outputs, and turns what they read in local memory.",
                        patch_in_words(variant)));
    turned_tile tile(out, step, variant);
    tile.load();
    tile.store();
    return out.finish();
  }
  out.describe(format("Each work-item takes a patch of {} outputs, and holds what they read in registers.",
                      patch_in_words(variant)));
  patch_tile patch(out, step, variant);
  for (const int id : reachable(file.code(), values_of(step.stores))) {
    if (is_reduction(file.code().nodes[id].code)) patch.reduce(id);
  }
  patch.store();
  out.finish();
}

// The two halves are reached through this, so that a file compiles them only for a layer that may need them.
struct patch_pattern {
  bool (*choose)(const stage_call&, stage_launch&, pattern&);
  void (*print)(program_printer&, const stage&, const variant_key&);
};

inline constexpr patch_pattern patch_halves{choose_patches, print_patches};

}  // namespace lamina::opencl::detail
