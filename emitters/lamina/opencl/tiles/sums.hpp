#pragma once

// The life of a work-item's sums in any form: cleared, corrected for offsets, folded, and stored.

#include <string>
#include <string_view>
#include <vector>

#include <lamina/opencl/tiles/product_printer.hpp>

namespace lamina::opencl::detail {

// A work-item holds `sums[u][v]`.
struct register_tile {
  int rows;
  int columns;
  // The row of `u` and the column of `v`.
  std::string row;
  std::string column;
  // The work-items that share the fold; this one is `lane`.
  int fold_lanes = 1;
  // For how many values of the depth this work-item answers in corrections.
  std::string terms = "(depth_end - depth_begin)";
};

// The arrays, shaped as the register tile, from which the outputs follow.
struct tile_results {
  std::vector<std::string> arrays;
  std::string element;
  int element_bytes;
};

LAMINA_COLD inline void open_each_sum(product_printer& out, const register_tile& tile) {
  out.repeat("u", tile.rows);
  out.place_clamped_line(0, tile.row);
  out.repeat("v", tile.columns);
  out.place_clamped_line(1, tile.column);
}

LAMINA_COLD inline void give_sum(product_printer& out, int term, std::string_view sum) {
  const type result = out.product_type();
  out.set_value(out.step().contraction.products[term].sum,
                is_float(result) ? std::string(sum) : format("as_{}({})", c_type(result), sum));
}

// Opens the fold's loop, if there is a fold, and clears the sums.
LAMINA_COLD inline void begin_sums(product_printer& out, const register_tile& tile) {
  out.blank();
  if (out.step().contraction.fold != none) {
    const node& fold = out.code().nodes[out.step().contraction.fold];
    out.line("{} folded[{}][{}];", c_type(fold.result), tile.rows, tile.columns);
    out.repeat("u", tile.rows);
    out.repeat("v", tile.columns);
    out.line("folded[u][v] = {};", empty_literal(reducer_of(out.code(), out.step().contraction.fold), 0));
    out.close_blocks(2);
    out.open("for ({} fold = {}; fold < folds; fold += {})", out.address_type(),
             tile.fold_lanes > 1 ? "lane" : "0", tile.fold_lanes);
    out.place(out.variant().fold, "fold");
  }
  for (int term = 0; term < out.step().contraction.products.size(); ++term) {
    out.line("{} {}[{}][{}] = {};", out.sum_type(), out.sums(term), tile.rows, tile.columns, "{{0}}");
  }
  for (const int side : {0, 1}) {
    for (const operand& each : out.operands(side)) {
      if (each.totalled)
        out.line("uint {}_totals[{}] = {};", each.name, side == 0 ? tile.rows : tile.columns, "{0}");
    }
  }
}

LAMINA_COLD inline void correct_for_offsets(product_printer& out, const register_tile& tile) {
  out.line("// (a - p)(b - q) = ab - qa - pb + pq, where the offsets p and q stay the same along the depth.");
  open_each_sum(out, tile);
  for (int term = 0; term < out.step().contraction.products.size(); ++term) {
    std::string both;
    int offsets = 0;
    for (const int side : {0, 1}) {
      const int offset = factor_of(out.step().contraction.products[term], side, out.variant().swapped).offset;
      if (offset == none) continue;
      const std::string value = format("(uint){}", out.value(offset));
      out.line("{}[u][v] -= {} * {}_totals[{}];", out.sums(term), value, out.operand_of(term, 1 - side).name,
               side == 0 ? "v" : "u");
      append_item(both, " * ", value);
      ++offsets;
    }
    if (offsets == 2) out.line("{}[u][v] += {} * (uint){};", out.sums(term), both, tile.terms);
  }
  out.close_blocks(2);
}

// To follow the loop over the depth.
LAMINA_COLD inline tile_results end_sums(product_printer& out, const register_tile& tile) {
  out.blank();
  if (out.variant().corrects) correct_for_offsets(out, tile);
  if (out.step().contraction.fold == none) {
    tile_results results{{}, out.sum_type(), size_of(out.product_type())};
    for (int term = 0; term < out.step().contraction.products.size(); ++term)
      results.arrays.push_back(out.sums(term));
    return results;
  }
  const node& fold = out.code().nodes[out.step().contraction.fold];
  open_each_sum(out, tile);
  for (int term = 0; term < out.step().contraction.products.size(); ++term)
    give_sum(out, term, out.sums(term) + "[u][v]");
  const term body = out.expression(fold.operands[0]);
  out.line("folded[u][v] = {};", merged(out.file(), reducer_of(out.code(), out.step().contraction.fold).rule,
                                        fold.result, {"folded[u][v]"}, body));
  out.close_blocks(3);
  out.blank();
  return {{"folded"}, c_type(fold.result), size_of(fold.result)};
}

inline std::string partial_sums(product_printer& out, int term) {
  return out.workspace(term, product_printer::numbered("partial_sums", term), wrapping(out.product_type()))
      .text;
}

// Stores the outputs at `row` and `column`, which are placed and inside, from one value of each result.
LAMINA_COLD inline void store_results(product_printer& out, const std::vector<std::string>& values,
                                      bool complete) {
  int term = 0;
  for (const std::string& value : values) {
    if (!complete) {
      out.line("{}[({} * rows + row) * columns + column] = {};", partial_sums(out, term),
               out.variant().batch.empty() ? "part" : "(part * batches + batch)", value);
    } else if (out.step().contraction.fold != none) {
      out.set_value(out.step().contraction.fold, value);
    } else {
      give_sum(out, term, value);
    }
    ++term;
  }
  if (complete) out.store_all(out.step().stores);
}

// Opens a block for the line at `position`, if that is inside.
LAMINA_COLD inline void open_line(product_printer& out, int side, std::string_view position) {
  const char* name = product_printer::line_name(side);
  out.define(name, position);
  out.open("if ({0} < {0}s)", name);
  if (!out.variant().split) out.place(out.variant().lines_of(side), name);
}

// Declares the sum of one product's parts at `output`, and returns its name.
LAMINA_COLD inline std::string add_up_parts(product_printer& out, int term) {
  const std::string part_sum = format("{}[part * outputs + output]", partial_sums(out, term));
  const std::string loop = format("for ({} part = 0; part < parts; ++part)", out.address_type());
  if (!out.variant().many_parts) {
    std::string total = product_printer::numbered("total", term);
    out.line("{} {} = 0;", out.sum_type(), total);
    out.unroll("8");
    out.line("{} {} += {};", loop, total, part_sum);
    return total;
  }
  const accumulator gathered(out, reducer::of(out.code(), out.step().contraction.products[term].sum), true);
  out.open("{}", loop);
  gathered.add(0, {part_sum});
  gathered.carry("(part + 1)");
  out.close();
  gathered.finish();
  return gathered.result(0);
}

// The kernel that follows a split one.
LAMINA_COLD inline void print_sum_of_parts(product_printer& out) {
  const contraction_variant& variant = out.variant();
  out.describe("Adds up the parts of the depth, always in the same order, and stores the outputs.");
  out.declare_sizes();
  out.define("outputs", variant.batch.empty() ? "rows * columns" : "batches * rows * columns");
  out.define("output", "get_global_id(0)");
  out.line("if (output >= outputs) return;");
  std::vector<std::string> totals;
  for (int term = 0; term < out.step().contraction.products.size(); ++term)
    totals.push_back(add_up_parts(out, term));
  if (!variant.batch.empty()) out.define("batch", "output / columns / rows");
  out.place(variant.batch, "batch");
  out.define("row", "output / columns % rows");
  out.place(variant.lines_of(0), "row");
  out.define("column", "output % columns");
  out.place(variant.lines_of(1), "column");
  store_results(out, totals, true);
}

}  // namespace lamina::opencl::detail
