#pragma once

// Where a patch lies in the nest of loops.

#include <cstddef>
#include <string>
#include <vector>

#include <lamina/opencl/tiles/patch/variant.hpp>
#include <lamina/opencl/tiles/sweep/nest.hpp>

namespace lamina::opencl::detail {

// The index must have a loop.
LAMINA_COLD inline std::string patch_loop_extent(kernel_printer& out, const patch_variant& variant,
                                                 int index) {
  int level = 0;
  while (variant.nest.index(level) != index) ++level;
  const std::string extent = loop_extent(out, variant.nest, level);
  return has(variant.nest.fixed, index) && out.wide() ? extent + "L" : extent;
}

// The position, or the loop's last one if that comes first.
LAMINA_COLD inline std::string within_loop(kernel_printer& out, const patch_variant& variant, int index,
                                           const std::string& position) {
  if (!has(variant.ragged, index)) return position;
  return format("min({}, {} - 1)", position, patch_loop_extent(out, variant, index));
}

// Sets the outer indices to the first point of patch number `flat`, and returns the condition that there is
// no such patch. Neighbouring numbers first spread over a few indices, and then follow the whole nest.
LAMINA_COLD inline std::string locate_patch(kernel_printer& out, const stage& step,
                                            const patch_variant& variant, const piece& flat) {
  const nest_shape& nest = variant.nest;
  for (const int index : members{step.outer}) out.set_index(index, 0);
  const variable rest = out.declare(wrapping(out.position_type()), out.names().fresh("rest"), flat);
  std::vector<variable> neighbours(static_cast<std::size_t>(nest.count));
  int outermost = none;
  for (int level = nest.count - 1; level >= 0; --level) {
    const int index = nest.index(level);
    if (!has(variant.whole, index)) outermost = level;
    if (variant.spreads[index] == 1) continue;
    const std::string name = out.names().fresh(format("{}_item", out.index_stem(index)));
    neighbours[static_cast<std::size_t>(level)] = out.define(name, "{} % {}", rest, variant.spreads[index]);
    out.line("{} /= {};", rest, variant.spreads[index]);
  }
  std::string outside = outermost == none ? format("{} > 0", rest) : "";
  for (int level = nest.count - 1; level >= 0; --level) {
    const int index = nest.index(level);
    if (has(variant.whole, index)) continue;
    const variable& neighbour = neighbours[static_cast<std::size_t>(level)];
    const std::string extent = loop_extent(out, nest, level);
    const int span = variant.sizes[index] * variant.spreads[index];
    const std::string count = span == 1 ? extent : format("(({} + {}) / {})", extent, span - 1, span);
    std::string position = level == outermost ? rest.text : format("{} % {}", rest, count);
    if (neighbour.exists()) position = format("({} * {} + {})", position, variant.spreads[index], neighbour);
    if (variant.sizes[index] > 1) position += format(" * {}", variant.sizes[index]);
    out.set_index(index, out.define(out.index_name(index), position));
    if (level != outermost) out.line("{} /= {};", rest, count);
    if (level == outermost || neighbour.exists())
      append_item(outside, " || ", format("{} >= {}", out.position(index), extent));
  }
  return outside;
}

}  // namespace lamina::opencl::detail
