#pragma once

// The sizes of a flattened nest of loops, and the way from a flat position back to its indices.

#include <string>

#include <lamina/opencl/print/kernel_printer.hpp>
#include <lamina/opencl/tiles/sweep/layout.hpp>

namespace lamina::opencl::detail {

LAMINA_COLD inline std::string loop_extent(kernel_printer& out, const nest_shape& nest, int level) {
  const int index = nest.index(level);
  if (has(nest.fixed, index)) return out.extent(index);
  return out.number(index, format("{}_count", out.index_stem(index)));
}

// How many chunks of `lanes` the innermost loop has.
LAMINA_COLD inline std::string inner_chunks(kernel_printer& out, const nest_shape& nest, int lanes) {
  const std::string extent = loop_extent(out, nest, nest.count - 1);
  return lanes == 1 ? extent : format("(({} + {}) / {})", extent, lanes - 1, lanes);
}

// How many chunks of `lanes` the whole nest has.
LAMINA_COLD inline std::string nest_chunks(kernel_printer& out, const nest_shape& nest, int lanes) {
  if (nest.count == 0) return "1";
  if (nest.count == 1 && lanes > 1)
    return format("({} + {}) / {}", loop_extent(out, nest, 0), lanes - 1, lanes);
  std::string product;
  for (int level = 0; level + 1 < nest.count; ++level)
    append_item(product, " * ", loop_extent(out, nest, level));
  append_item(product, " * ", inner_chunks(out, nest, lanes));
  return product;
}

// Declares and sets `indices` for chunk number `flat` of the nest.
LAMINA_COLD inline void locate(kernel_printer& out, const nest_shape& nest, index_set indices,
                               const piece& flat, int lanes) {
  for (const int index : members{indices}) out.set_index(index, 0);
  // Unsigned division is the cheaper.
  const std::string rest =
      nest.count > 1 ? out.declare(wrapping(out.position_type()), out.names().fresh("rest"), flat).text
                     : flat.str();
  for (int level = nest.count - 1; level >= 0; --level) {
    const int index = nest.index(level);
    const bool innermost = level == nest.count - 1;
    const std::string name = out.index_name(index);
    const std::string scale = innermost && lanes > 1 ? format(" * {}", lanes) : "";
    if (level == 0) {
      out.set_index(index, out.define(name, rest + scale));
    } else {
      const std::string count = innermost ? inner_chunks(out, nest, lanes) : loop_extent(out, nest, level);
      out.set_index(index, out.define(name, "{} % {}{}", rest, count, scale));
      out.line("{} /= {};", rest, count);
    }
  }
}

}  // namespace lamina::opencl::detail
