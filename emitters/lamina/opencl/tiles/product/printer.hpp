#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/opencl/print/kernel_printer.hpp>
#include <lamina/opencl/tiles/variant.hpp>

namespace lamina::opencl::detail {

// A distinct factor, as the kernel multiplies it.
struct operand {
  int id;
  type storage;
  // What the names of its arrays start from.
  std::string stem;
  // Its place among the operands of its side, and so in every tile that holds them all.
  std::size_t position;
  // Whether the sum of each of its lines is needed, to correct for the other factor's offset.
  bool totalled = false;
  // A node that is constant along a run and multiplies it afterwards, or none.
  int scale = none;
};

// An array for each operand of a side, or for each product.
using array_list = std::vector<array_variable>;

constexpr const char* line_name(int side) { return side == 0 ? "row" : "column"; }

// Writes one kernel of a contraction, and knows its products and their operands.
class product_printer : public kernel_printer {
 public:
  LAMINA_COLD product_printer(program_printer& file, std::string_view suffix, const stage& step,
                              const contraction_variant& variant)
      : kernel_printer(file, suffix, variant.shape.group_size, variant.wide), step_(step), variant_(variant) {
    for (const int side : {0, 1}) {
      for (const product& pair : step.contraction.products) add_operand(pair, side);
    }
  }

  [[nodiscard]] const stage& step() const { return step_; }
  [[nodiscard]] const contraction_variant& variant() const { return variant_; }
  [[nodiscard]] const tile_shape& shape() const { return variant_.shape; }
  [[nodiscard]] bool packed() const { return variant_.packing != word_packing::single; }

  [[nodiscard]] std::size_t products() const { return uses_[0].size(); }
  [[nodiscard]] const product& product_at(std::size_t pair) const {
    return step_.contraction.products[static_cast<int>(pair)];
  }
  [[nodiscard]] const std::vector<operand>& operands(int side) const { return operands_[side]; }
  [[nodiscard]] const operand& operand_of(std::size_t pair, int side) const {
    return operands_[side][uses_[side][pair]];
  }

  [[nodiscard]] type product_type() const { return code().nodes[product_at(0).sum].result; }
  [[nodiscard]] bool is_pairwise() const { return step_.contraction.is_pairwise(); }
  [[nodiscard]] data_type sum_type() const {
    return is_pairwise() ? data_type{product_type()} : wrapping(product_type());
  }

  // Of one line in one buffer of local memory.
  [[nodiscard]] int line_bytes() const { return shape().step_words * size_of(product_type()); }

  // What the operands of a staged shape take of local memory, in all its buffers.
  [[nodiscard]] int staged_bytes() const {
    return tile_bytes(shape(), static_cast<int>(operands_[0].size()), static_cast<int>(operands_[1].size()),
                      size_of(product_type()));
  }

 private:
  LAMINA_COLD void add_operand(const product& pair, int side) {
    const factor& own = factor_of(pair, side, variant_.swapped);
    const int id = packed() ? own.core : own.value;
    std::vector<operand>& known = operands_[side];
    const auto position =
        static_cast<std::size_t>(std::ranges::find(known, id, &operand::id) - known.begin());
    if (position == known.size()) {
      known.push_back({id, packed() ? own.storage : code().nodes[id].result,
                       numbered(side == 0 ? "left" : "right", position), position});
    }
    if (variant_.corrects && factor_of(pair, 1 - side, variant_.swapped).offset != none)
      known[position].totalled = true;
    uses_[side].push_back(position);
  }

  const stage& step_;
  const contraction_variant& variant_;
  std::vector<operand> operands_[2];
  // For each product, the position of its operand.
  std::vector<std::size_t> uses_[2];
};

}  // namespace lamina::opencl::detail
