#pragma once

// The life of a work-item's sums in any form: cleared, corrected for offsets, and folded.

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/opencl/tiles/product/space.hpp>

namespace lamina::opencl::detail {

// Which outputs a work-item sums. Those of one row and one column of its tile are a *cell*.
struct sum_layout {
  int lines[2];
  // The output's row for each row of the tile, and the same for columns.
  position_map line_of[2];
  // The work-items that share the depth, or the fold, of the same cells, and which of them this one is.
  int depth_lanes = 1;
  int fold_lanes = 1;
  variable lane = {};

  [[nodiscard]] LAMINA_COLD array_variable array(data_type element, const piece& name) const {
    return {element, name, {lines[0], lines[1]}};
  }
};

// An open pair of loops over a tile's cells.
struct [[nodiscard]] cell_loops {
  counter row;
  counter column;

  [[nodiscard]] const counter& line(int side) const { return side == 0 ? row : column; }
  [[nodiscard]] std::string of(const array_variable& tile) const { return tile.at(row, column); }
};

LAMINA_COLD inline cell_loops each_cell(product_printer& out, const sum_layout& layout) {
  return {out.repeat("u", layout.lines[0]), out.repeat("v", layout.lines[1])};
}

// From here on, `sum` is the value of a product's sum.
LAMINA_COLD inline void give_sum(product_printer& out, std::size_t pair, const std::string& sum) {
  const type result = out.product_type();
  out.set_value(out.product_at(pair).sum,
                is_float(result) || out.is_pairwise() ? sum : format(dialect::bit_cast, c_type(result), sum));
}

// The sums of all products, in registers.
class sum_tile {
 public:
  // Declares them as empty.
  LAMINA_COLD sum_tile(product_printer& out, const product_slice& slice, const sum_layout& layout)
      : out_(out), slice_(slice), layout_(layout) {
    for (std::size_t pair = 0; pair < out.products(); ++pair) sums_.push_back(declare_empty(pair));
    for (const int side : {0, 1}) {
      for (const operand& each : out.operands(side)) {
        totals_[side].push_back({type::u32, each.stem + "_totals", {layout.lines[side]}});
        if (each.totalled) out.declare_zeros(totals_[side].back());
      }
    }
  }

  [[nodiscard]] const sum_layout& layout() const { return layout_; }
  [[nodiscard]] const array_list& arrays() const { return sums_; }
  [[nodiscard]] const array_variable& operator[](std::size_t pair) const { return sums_[pair]; }
  // The sum of each line of an operand that is `totalled`. Whoever multiplies that operand has to add to it.
  [[nodiscard]] const array_variable& totals(int side, const operand& source) const {
    return totals_[side][source.position];
  }

  LAMINA_COLD void correct_for_offsets() const {
    out_.line(
        "// (a - p)(b - q) = ab - qa - pb + pq, where the offsets p and q stay the same along the depth.");
    std::string terms = format("({} - {})", slice_.depth_end, slice_.depth_begin);
    if (layout_.depth_lanes > 1) terms = format("({} == 0 ? {} : 0)", layout_.lane, terms);
    const cell_loops cell = each_placed_cell();
    for (std::size_t pair = 0; pair < sums_.size(); ++pair) {
      std::string both;
      int offsets = 0;
      for (const int side : {0, 1}) {
        const int offset = factor_of(out_.product_at(pair), side, out_.variant().swapped).offset;
        if (offset == none) continue;
        const std::string value = format("(uint){}", out_.value(offset));
        const array_variable& other = totals(1 - side, out_.operand_of(pair, 1 - side));
        out_.line("{} -= {} * {};", cell.of(sums_[pair]), value, other.at(cell.line(1 - side)));
        append_item(both, " * ", value);
        ++offsets;
      }
      if (offsets == 2) out_.line("{} += {} * (uint){};", cell.of(sums_[pair]), both, terms);
    }
  }

  // Evaluates a node at each cell, with the products' sums as they stand, and merges it into `target`.
  LAMINA_COLD void map(int id, merge_rule rule, const array_variable& target) const {
    const cell_loops cell = each_placed_cell();
    for (std::size_t pair = 0; pair < sums_.size(); ++pair) give_sum(out_, pair, cell.of(sums_[pair]));
    const term value = out_.expression(id);
    out_.assign(cell.of(target), merged(out_.file(), rule, target.held.element, {cell.of(target)}, value));
  }

 private:
  LAMINA_COLD array_variable declare_empty(std::size_t pair) const {
    const reducer_state state = reducer_of(out_.code(), out_.product_at(pair).sum);
    if (state.rule == merge_rule::add)
      return out_.declare_zeros(layout_.array(out_.sum_type(), numbered("sums", pair)));
    array_variable extremes = out_.declare(layout_.array(out_.sum_type(), numbered("extremes", pair)));
    const cell_loops cell = each_cell(out_, layout_);
    out_.assign(cell.of(extremes), empty_literal(state, 0));
    return extremes;
  }

  // Also sets the indices of both sides.
  LAMINA_COLD cell_loops each_placed_cell() const {
    counter row = out_.repeat("u", layout_.lines[0]);
    slice_.place_clamped_line(out_, 0, layout_.line_of[0](row));
    counter column = out_.repeat("v", layout_.lines[1]);
    slice_.place_clamped_line(out_, 1, layout_.line_of[1](column));
    return {std::move(row), std::move(column)};
  }

  product_printer& out_;
  const product_slice& slice_;
  const sum_layout& layout_;
  array_list sums_;
  array_list totals_[2];
};

// The reduction that surrounds the products' sums, if there is one, with a value for each cell.
class fold_tile {
 public:
  // Declares it as empty.
  LAMINA_COLD fold_tile(product_printer& out, const sum_layout& layout)
      : out_(out), layout_(layout), id_(out.step().contraction.fold) {
    if (id_ == none) return;
    const reducer_state state = reducer_of(out.code(), id_);
    folded_ = out.declare(layout.array(state.values[0], "folded"));
    const cell_loops cell = each_cell(out, layout);
    out.assign(cell.of(folded_), empty_literal(state, 0));
  }

  // Sets the fold's indices to each of this work-item's positions.
  LAMINA_COLD counter each_position(const product_sizes& sizes) const {
    if (id_ == none) return {};
    counter position =
        out_.count(out_.position_type(), "fold", layout_.fold_lanes > 1 ? layout_.lane.text : "0",
                   sizes.folds, layout_.fold_lanes);
    place_indices(out_, out_.variant().fold, position);
    return position;
  }

  // Takes in finished sums. Returns the arrays from which the outputs follow: its own, or else those sums.
  [[nodiscard]] LAMINA_COLD array_list take(const sum_tile& sums) const {
    out_.blank();
    if (out_.variant().corrects) sums.correct_for_offsets();
    if (id_ == none) return sums.arrays();
    sums.map(out_.code().nodes[id_].operands[0], reducer_of(out_.code(), id_).rule, folded_);
    return {folded_};
  }

 private:
  product_printer& out_;
  const sum_layout& layout_;
  int id_;
  array_variable folded_;
};

// Surrounds `sum_along_depth(const sum_tile&)` with all that is the same in every form. Returns the results.
template <class SumAlongDepth>
LAMINA_COLD array_list sum_products(product_printer& out, const product_slice& slice,
                                    const sum_layout& layout, SumAlongDepth sum_along_depth) {
  out.blank();
  const fold_tile fold(out, layout);
  array_list results;
  {
    const counter position = fold.each_position(slice.sizes);
    const sum_tile sums(out, slice, layout);
    sum_along_depth(sums);
    results = fold.take(sums);
  }
  if (slice.sizes.folds.exists()) out.blank();
  return results;
}

}  // namespace lamina::opencl::detail
