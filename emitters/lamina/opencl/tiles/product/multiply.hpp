#pragma once

// Products of tiles in one work-item's registers.

#include <cstddef>
#include <string>

#include <lamina/opencl/tiles/product/byte_dots.hpp>
#include <lamina/opencl/tiles/product/run_tile.hpp>
#include <lamina/opencl/tiles/product/sum_tile.hpp>

namespace lamina::opencl::detail {

// A word of four ones: its product with another word is the sum of that word's bytes.
inline constexpr const char* four_ones = "0x01010101u";

// Merges the term of a reduction over pairs into `held`. The two values are those of sides 0 and 1.
LAMINA_COLD inline void merge_pair(product_printer& out, std::size_t pair, const piece& left,
                                   const piece& right, const piece& held) {
  const int reduction = out.product_at(pair).sum;
  out.set_value(out.operand_of(pair, 0).id, left);
  out.set_value(out.operand_of(pair, 1).id, right);
  const term next = out.expression(out.code().nodes[reduction].operands[0]);
  out.assign(held, merged(out.file(), reducer_of(out.code(), reduction).rule, out.product_type(),
                          {held.str()}, next));
}

// Adds the product of two words to `sum`.
LAMINA_COLD inline void multiply_add(product_printer& out, std::size_t pair, const piece& left,
                                     const piece& right, const piece& sum) {
  if (out.is_pairwise()) {
    merge_pair(out, pair, left, right, sum);
  } else if (out.packed()) {
    const std::string dot =
        byte_dot_function(out.file(), out.operand_of(pair, 0).storage, out.operand_of(pair, 1).storage);
    out.line("{3} = {0}({1}, {2}, {3});", dot, left, right, sum);
  } else if (!is_float(out.product_type())) {
    out.line("{3} += ({0}){1} * ({0}){2};", c_type(out.sum_type()), left, right, sum);
  } else {
    out.add_product(sum, left, right);
  }
}

// Adds the bytes of one of an operand's words to `total`.
LAMINA_COLD inline void add_to_total(product_printer& out, const operand& source, const piece& word,
                                     const piece& total) {
  out.line("{0} = {1}({2}, {3}, {0});", total, byte_dot_function(out.file(), source.storage, source.storage),
           word, four_ones);
}

// The products of one run of a row and one of a column.
LAMINA_COLD inline void multiply_runs(product_printer& out, std::size_t pair, const held_runs& left,
                                      const held_runs& right, const counter& row, const counter& column,
                                      const piece& sum) {
  const counter word = out.variant().run > 1 ? out.repeat("word", out.variant().run_words()) : counter();
  multiply_add(out, pair, left.word(row, word), right.word(column, word), sum);
}

LAMINA_COLD inline void add_to_totals(product_printer& out, const sum_tile& sums, int side,
                                      const run_tile& tile) {
  for (const held_runs& each : tile.operands()) {
    if (!each.source.totalled) continue;
    const counter line = out.repeat("line", sums.layout().lines[side]);
    const counter word = out.repeat("word", out.variant().run_words());
    add_to_total(out, each.source, each.word(line, word), sums.totals(side, each.source).at(line));
  }
}

// Both tiles hold all the operands of their sides. Only those of `right` may have scales.
LAMINA_COLD inline void multiply(product_printer& out, const sum_tile& sums, const run_tile& left,
                                 const run_tile& right) {
  {
    const counter column = out.repeat("v", sums.layout().lines[1]);
    const counter row = out.repeat("u", sums.layout().lines[0]);
    for (std::size_t pair = 0; pair < out.products(); ++pair) {
      const held_runs& first = left.operands()[out.operand_of(pair, 0).position];
      const held_runs& second = right.operands()[out.operand_of(pair, 1).position];
      const std::string sum = sums[pair].at(row, column);
      if (second.source.scale == none) {
        multiply_runs(out, pair, first, second, row, column, sum);
      } else {
        const variable unscaled = out.declare(out.sum_type(), numbered("unscaled", pair), 0);
        multiply_runs(out, pair, first, second, row, column, unscaled);
        multiply_add(out, pair, unscaled, second.scales.at(column), sum);
      }
    }
  }
  add_to_totals(out, sums, 0, left);
  add_to_totals(out, sums, 1, right);
}

// One word of each of a work-item's lines of a side, for each operand.
struct word_tile {
  array_list words;
};

LAMINA_COLD inline counter each_column(product_printer& out, const counter& row, int columns) {
  if (out.file().target().nvidia_architecture == 0) return out.repeat("v", columns);
  counter turn = out.repeat("turn", columns);
  out.line("// Back and forth, so that each product shares a register with the one before.");
  turn.text = out.constant(type::i32, "v", "{0} % 2 == 0 ? {1} : {2} - {1}", row, turn, columns - 1).text;
  return turn;
}

LAMINA_COLD inline void multiply(product_printer& out, const sum_tile& sums, const word_tile& left,
                                 const word_tile& right) {
  const counter row = out.repeat("u", sums.layout().lines[0]);
  const counter column = each_column(out, row, sums.layout().lines[1]);
  for (std::size_t pair = 0; pair < out.products(); ++pair) {
    multiply_add(out, pair, left.words[out.operand_of(pair, 0).position].at(row),
                 right.words[out.operand_of(pair, 1).position].at(column), sums[pair].at(row, column));
  }
}

}  // namespace lamina::opencl::detail
