#pragma once

// What the kernels of every form share: sizes, loops, and flat positions turned into the layer's indices.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/opencl/print/kernel_printer.hpp>
#include <lamina/opencl/tiles/run_motion.hpp>
#include <lamina/opencl/tiles/variant.hpp>

namespace lamina::opencl::detail {

// A distinct factor, as the kernel multiplies it.
struct operand {
  int id;
  type storage;
  std::string name;
  // Whether the sum of each of its lines is needed, to correct for the other factor's offset.
  bool totalled = false;
  // A node that is constant along a run and multiplies it afterwards, or none.
  int scale = none;
};

class product_printer : public kernel_printer {
 public:
  LAMINA_COLD product_printer(program_printer& file, std::string_view suffix, const stage& step,
                              const contraction_variant& variant)
      : kernel_printer(file, suffix, variant.shape.group_size, variant.wide), step_(step), variant_(variant) {
    for (const int side : {0, 1}) {
      for (const product& term : step.contraction.products) add_operand(term, side);
    }
  }

  [[nodiscard]] const stage& step() const { return step_; }
  [[nodiscard]] const contraction_variant& variant() const { return variant_; }
  [[nodiscard]] const tile_shape& shape() const { return variant_.shape; }
  [[nodiscard]] bool packed() const { return variant_.packing != word_packing::single; }

  static const char* line_name(int side) { return side == 0 ? "row" : "column"; }

  std::vector<operand>& operands(int side) { return side == 0 ? row_operands_ : column_operands_; }

  const operand& operand_of(int term, int side) {
    return operands(side)[(side == 0 ? row_uses_ : column_uses_)[static_cast<std::size_t>(term)]];
  }

  [[nodiscard]] type product_type() const { return code().nodes[step_.contraction.products[0].sum].result; }

  // Integer sums are unsigned, so that they wrap.
  [[nodiscard]] const char* sum_type() const {
    if (is_float(product_type())) return c_type(product_type());
    return product_type() == type::i64 ? "ulong" : "uint";
  }

  [[nodiscard]] std::string sums(int term) const { return numbered("sums", term); }

  static std::string numbered(std::string_view stem, std::int64_t position) {
    return position == 0 ? std::string(stem) : format("{}{}", stem, position + 1);
  }

  // A hint for GPUs. A CPU gains nothing from it, and its compiler is slow.
  LAMINA_COLD void unroll(std::string_view count) {
    if (!file().target().is_cpu) line("#pragma unroll {}", count);
  }

  // Opens a loop whose counter is a constant to the compiler, so that arrays stay in registers.
  LAMINA_COLD void repeat(std::string_view counter, int count) {
    if (count > 1) line("#pragma unroll");
    open("for (int {0} = 0; {0} < {1}; ++{0})", counter, count);
  }

  // For a long body, or one that is seldom run.
  LAMINA_COLD void repeat_on_gpu(std::string_view counter, int count) {
    if (!file().target().is_cpu) return repeat(counter, count);
    open("for (int {0} = 0; {0} < {1}; ++{0})", counter, count);
  }

  void close_blocks(int count) {
    for (; count > 0; --count) close();
  }

  void barrier() { line("barrier(CLK_LOCAL_MEM_FENCE);"); }

  LAMINA_COLD void define(std::string_view name, std::string_view text) {
    line("const {} {} = {};", address_type(), name, text);
  }

  LAMINA_COLD void declare_sizes() {
    if (!variant_.batch.empty()) declare_size("batches", variant_.batch);
    declare_size("rows", variant_.lines_of(0));
    declare_size("columns", variant_.lines_of(1));
    declare_size("depth", variant_.depth);
    if (step_.contraction.fold != none) declare_size("folds", variant_.fold);
    if (variant_.split) define("parts", format("(depth - 1) / {} + 1", part_depth()));
  }

  LAMINA_COLD void declare_sizes_and_tiles() {
    declare_sizes();
    define("row_tiles", format("(rows - 1) / {} + 1", shape().rows));
    define("column_tiles", format("(columns - 1) / {} + 1", shape().columns));
  }

  std::string part_depth() { return number(part_depth_slot, "part_depth"); }

  // From `slice`, which counts through the batch and then the parts: the batch's indices and the range of
  // depth.
  LAMINA_COLD void place_slice(std::string_view slice) {
    const bool batched = !variant_.batch.empty();
    if (batched) {
      define("batch", variant_.split ? format("{} % batches", slice) : std::string(slice));
      place(variant_.batch, "batch");
    }
    if (variant_.split) define("part", batched ? format("{} / batches", slice) : std::string(slice));
    define("depth_begin", variant_.split ? format("part * {}", part_depth()) : "0");
    define("depth_end", variant_.split ? format("min(depth_begin + {}, depth)", part_depth()) : "depth");
  }

  // Sets the indices from the variable that counts through them. The innermost is a multiple of `multiple`.
  LAMINA_COLD void place(const index_order& order, std::string position, int multiple = 1) {
    for (int level = order.size() - 1; level >= 0; --level) {
      const int index = order[level];
      std::string here = position;
      if (level > 0) {
        position = helper_name("outside", index);
        define(position, has_reciprocal(index)
                             ? format("quotient({}, {}, {})", here, extent(index), helper_name("per", index))
                             : format("{} / {}", here, extent(index)));
        here = format("{} - {} * {}", here, position, extent(index));
      }
      if (level == order.size() - 1 && multiple > 1 && !wide()) {
        here = format(level > 0 ? "({}) & (INT_MAX - {})" : "{} & (INT_MAX - {})", here, multiple - 1);
        line("// The mask changes nothing, but tells the compiler that this is a multiple of {}.", multiple);
      }
      define(index_name(index), here);
      set_index(index, index_name(index));
    }
  }

  // A line past the end repeats the last one, and its sums are never stored.
  LAMINA_COLD void place_clamped_line(int side, std::string_view position) {
    if (variant_.lines_of(side).empty()) return;
    define(line_name(side), format("min({}, {}s - 1)", position, line_name(side)));
    place(variant_.lines_of(side), line_name(side));
  }

 private:
  LAMINA_COLD void add_operand(const product& term, int side) {
    const factor& own = factor_of(term, side, variant_.swapped);
    const int id = packed() ? own.core : own.value;
    std::vector<operand>& known = operands(side);
    const auto position =
        static_cast<std::size_t>(std::ranges::find(known, id, &operand::id) - known.begin());
    if (position == known.size()) {
      known.push_back({id, packed() ? own.storage : code().nodes[id].result,
                       numbered(side == 0 ? "left" : "right", static_cast<std::int64_t>(position))});
    }
    if (variant_.corrects && factor_of(term, 1 - side, variant_.swapped).offset != none)
      known[position].totalled = true;
    (side == 0 ? row_uses_ : column_uses_).push_back(position);
  }

  std::string helper_name(std::string_view stem, int index) {
    return names().get(format("{} {}", stem, index), format("{}_{}", stem, index_stem(index)));
  }

  bool has_reciprocal(int index) {
    const std::string size = extent(index);
    return !wide() && (size == "0" || !is_digit(size.front()));
  }

  LAMINA_COLD void declare_size(std::string_view name, const index_order& order) {
    std::string size;
    for (const int index : order) append_item(size, " * ", extent(index));
    // Extents that are literals would be multiplied as ints.
    define(name, size.empty() ? "1" : format("{}{}", wide() ? "(long)" : "", size));
    for (int level = 1; level < order.size(); ++level) {
      if (!has_reciprocal(order[level])) continue;
      file().helper("quotient", R"(
// Division without a divider. The estimate is at most 1 short.
static int quotient(int position, int extent, uint reciprocal) {
  const int estimate = (int)mul_hi((uint)position, reciprocal);
  return estimate + (position - estimate * extent >= extent);
})");
      line("const uint {} = UINT_MAX / max({}, 1);", helper_name("per", order[level]), extent(order[level]));
    }
  }

  const stage& step_;
  const contraction_variant& variant_;
  std::vector<operand> row_operands_;
  std::vector<operand> column_operands_;
  // For each product, the position of its operand.
  std::vector<std::size_t> row_uses_;
  std::vector<std::size_t> column_uses_;
};

}  // namespace lamina::opencl::detail
