#pragma once

// A kernel counts through a contraction's batch, rows, columns, depth and fold as if each were one index.
// This file declares those sizes, and turns flat positions back into the layer's indices.

#include <string>
#include <string_view>

#include <lamina/opencl/tiles/product/printer.hpp>
#include <lamina/opencl/tiles/sorted_rows.hpp>

namespace lamina::opencl::detail {

// The name of a variable that belongs to an index.
LAMINA_COLD inline std::string name_beside(product_printer& out, std::string_view stem, int index) {
  return out.names().get(format("{} {}", stem, index), format("{}_{}", stem, out.index_stem(index)));
}

// The name of the reciprocal that `product_sizes` declares for an inner index. Empty where division is as
// good.
LAMINA_COLD inline std::string reciprocal_of(product_printer& out, int index) {
  const std::string size = out.extent(index);
  return !out.wide() && (size == "0" || !is_digit(size.front())) ? name_beside(out, "per", index) : "";
}

LAMINA_COLD inline std::string quotient_function(program_printer& file) {
  return file.helper("quotient", R"(
// Division without a divider. The estimate is at most 1 short.
static int quotient(int position, int extent, uint reciprocal) {
  const int estimate = (int)mul_hi((uint)position, reciprocal);
  return estimate + (position - estimate * extent >= extent);
})");
}

inline std::string part_depth(product_printer& out) { return out.number(part_depth_slot, "part_depth"); }

inline index_order without_innermost(index_order order) {
  order.pop_back();
  return order;
}

// Those that the contraction lacks do not exist.
struct product_sizes {
  variable batches;
  variable lines[2];
  // The pipelined form counts it in steps: so many `blocks` of the innermost index for each value of the
  // others.
  variable depth;
  variable blocks;
  variable folds;
  variable parts;

  // Writes the declarations.
  LAMINA_COLD explicit product_sizes(product_printer& out) {
    const contraction_variant& variant = out.variant();
    if (!variant.batch.empty()) batches = declare(out, "batches", variant.batch);
    lines[0] = declare(out, "rows", variant.lines_of(0));
    lines[1] = declare(out, "columns", variant.lines_of(1));
    if (variant.sorted_side != none) lines[variant.sorted_side] = {slot_count(out), out.position_type()};
    depth = variant.is_pipelined() ? declare_steps(out) : declare(out, "depth", variant.depth);
    if (out.step().contraction.fold != none) folds = declare(out, "folds", variant.fold);
    if (variant.split) parts = out.define("parts", "({} - 1) / {} + 1", depth, part_depth(out));
  }

  // How many tiles cover a side.
  LAMINA_COLD variable count_tiles(product_printer& out, int side) const {
    return out.define(format("{}_tiles", line_name(side)), "({} - 1) / {} + 1", lines[side],
                      out.shape().lines(side));
  }

 private:
  LAMINA_COLD variable declare_steps(product_printer& out) {
    const contraction_variant& variant = out.variant();
    const bool has_taps = variant.depth.size() > 1;
    blocks = out.define(has_taps ? "blocks" : "steps", "({} - 1) / {} + 1", out.extent(variant.run_index()),
                        variant.step_values());
    if (!has_taps) return blocks;
    return out.define("steps", "{} * {}", declare(out, "taps", without_innermost(variant.depth)), blocks);
  }

  LAMINA_COLD static variable declare(product_printer& out, std::string_view name, const index_order& order) {
    std::string product;
    for (const int index : order) append_item(product, " * ", out.extent(index));
    // Extents that are literals would be multiplied as ints.
    variable size = out.define(name, product.empty() ? "1" : format(out.wide() ? "(long){}" : "{}", product));
    for (int level = 1; level < order.size(); ++level) {
      const std::string reciprocal = reciprocal_of(out, order[level]);
      if (reciprocal.empty()) continue;
      quotient_function(out.file());
      out.constant(type::u32, reciprocal, "UINT_MAX / max({}, 1)", out.extent(order[level]));
    }
    return size;
  }
};

// Sets the indices from a position that counts through them. The innermost is a multiple of `multiple`.
LAMINA_COLD inline void place_indices(product_printer& out, const index_order& order, const piece& flat,
                                      int multiple = 1) {
  std::string rest = flat.str();
  for (int level = order.size() - 1; level >= 0; --level) {
    const int index = order[level];
    std::string here = rest;
    if (level > 0) {
      const std::string name = name_beside(out, "outside", index);
      const std::string reciprocal = reciprocal_of(out, index);
      const std::string extent = out.extent(index);
      rest = out.define(name, reciprocal.empty() ? format("{} / {}", here, extent)
                                                 : format("{}({}, {}, {})", quotient_function(out.file()),
                                                          here, extent, reciprocal))
                 .text;
      here = format("{} - {} * {}", here, rest, extent);
    }
    if (level == order.size() - 1 && multiple > 1 && !out.wide()) {
      here = format(level > 0 ? "({}) & (INT_MAX - {})" : "{} & (INT_MAX - {})", here, multiple - 1);
      out.line("// The mask changes nothing, but tells the compiler that this is a multiple of {}.",
               multiple);
    }
    out.set_index(index, out.define(out.index_name(index), here));
  }
}

// The product of the batch, and the part of its depth, that a work-item sums.
struct product_slice {
  product_sizes sizes;
  variable batch;
  variable part;
  variable depth_begin;
  variable depth_end;
  // The selector's value, where lines are sorted by one.
  variable picked;

  explicit product_slice(product_printer& out) : sizes(out) {}

  // `number` counts through the batch and then the parts. Also sets the batch's indices.
  LAMINA_COLD void place(product_printer& out, const piece& number) {
    const bool batched = sizes.batches.exists();
    const bool split = sizes.parts.exists();
    if (batched) {
      batch = out.define("batch", split ? "{} % {}" : "{}", number, sizes.batches);
      place_indices(out, out.variant().batch, batch);
    }
    if (split) part = out.define("part", batched ? "{} / {}" : "{}", number, sizes.batches);
    depth_begin = out.define("depth_begin", split ? format("{} * {}", part, part_depth(out)) : "0");
    depth_end =
        out.define("depth_end", split ? format("min({} + {}, {})", depth_begin, part_depth(out), sizes.depth)
                                      : sizes.depth.text);
  }

  // Sets a side's indices. A line past the end repeats the last one, and its sums are never stored.
  LAMINA_COLD void place_clamped_line(product_printer& out, int side, const piece& position) const {
    const index_order& order = out.variant().lines_of(side);
    if (order.empty()) return;
    if (side == out.variant().sorted_side)
      return place_indices(out, order, out.define(line_name(side), "max({}, 0)", row_in_slot(out, position)));
    pick_weights(out);
    place_indices(out, order, out.define(line_name(side), "min({}, {} - 1)", position, sizes.lines[side]));
  }

  LAMINA_COLD void pick_weights(product_printer& out) const {
    if (picked.exists()) out.set_value(out.variant().selector, picked);
  }
};

}  // namespace lamina::opencl::detail
