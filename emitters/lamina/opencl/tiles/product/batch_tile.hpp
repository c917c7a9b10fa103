#pragma once

// The outputs of a work-group that takes several small products of a batch.

#include <cstddef>
#include <string>
#include <vector>

#include <lamina/opencl/tiles/product/outputs.hpp>

namespace lamina::opencl::detail {

inline std::string matrices_in_group(product_printer& out) { return out.number(matrices_slot, "matrices"); }

// A factor's matrices for one work-group, copied into local memory as they lie in global memory. Memory then
// moves in whole chunks, whatever the size, the type and the order of the axes.
class matrix_copy {
 public:
  // Writes the declarations.
  LAMINA_COLD matrix_copy(product_printer& out, const product_sizes& sizes, int side, int access_id)
      : out_(out),
        side_(side),
        access_id_(access_id),
        element_(element_of(out.code(), access_id)),
        stem_(side == 0 ? "left" : "right") {
    chunks_ = out.declare_local({chunk_type, stem_ + "_chunks", {copied_chunks(out.shape())}});
    elements_ = out.local_pointer(element_, stem_ + "_copy", "({}){}",
                                  dialect::pointer(dialect::local, element_), chunks_);
    size_ = out.define(stem_ + "_size", "{} * {}", sizes.lines[side], sizes.depth);
    count_ = out.constant(type::i32, stem_ + "_count", "{} * {} / {}", matrices_in_group(out), size_,
                          chunk_bytes / size_of(element_));
  }

  // For a group that has all its matrices. The chunks stay in registers until `store`.
  [[nodiscard]] LAMINA_COLD array_variable fetch(const variable& first, const variable& item) const {
    array_variable held = out_.declare({chunk_type, stem_ + "_held", {out_.shape().step_words}});
    const counter turn = out_.repeat("turn", out_.shape().step_words);
    out_.line("{} = (({})&{})[min({} + {} * {}, {} - 1)];", held.at(turn),
              dialect::pointer(dialect::global_input, chunk_type), in_tensor(first, "0"), item, turn,
              out_.shape().group_size, count_);
    return held;
  }

  LAMINA_COLD void store(const array_variable& held, const variable& item) const {
    const counter turn = out_.repeat("turn", out_.shape().step_words);
    const variable chunk =
        out_.constant(type::u32, "chunk", "{} + {} * {}", item, turn, out_.shape().group_size);
    const scope exists = out_.when("(int){} < {}", chunk, count_);
    const std::string period = out_.number(gap_period_slot + side_, stem_ + "_gap_period");
    out_.assign(chunks_.at(format("{0} + {0} / (uint){1}", chunk, period)), held.at(turn));
  }

  // For the last group, whose matrices may end within a chunk.
  LAMINA_COLD void copy_elements(const variable& first, const variable& count, const variable& item) const {
    const counter at =
        out_.count(type::i32, "at", item, format("{} * {}", count, size_), out_.shape().group_size);
    out_.assign(elements_.at(format("{0} / {1} * {2} + {0} % {1}", at, size_, pitch())),
                in_tensor(first, at));
  }

  // From here on, the factor reads the copy of one matrix.
  LAMINA_COLD void stand_in(const variable& matrix) const {
    const contraction_variant& variant = out_.variant();
    if (variant.follows_depth(side_)) out_.assume_stride(access_id_, variant.run_index(), 1);
    std::string place = format("{} * {}", matrix, pitch());
    for (const index_order* order : {&variant.lines_of(side_), &variant.depth}) {
      for (const int index : *order) {
        const std::string stride = out_.stride(access_id_, index);
        place += format(stride == "1" ? " + {}" : " + {} * {}", out_.index_name(index), stride);
      }
    }
    out_.redirect(access_id_, elements_.at(place));
  }

 private:
  static constexpr data_type chunk_type{type::u32, chunk_bytes / 4};

  [[nodiscard]] std::string pitch() const { return out_.number(pitch_slot + side_, stem_ + "_pitch"); }

  [[nodiscard]] LAMINA_COLD std::string in_tensor(const variable& first, const piece& position) const {
    return format(position.str() == "0" ? "{}[{} + {} * {}]" : "{}[{} + {} * {} + {}]",
                  out_.buffer(out_.code().accesses[access_id_].tensor), out_.offset(access_id_), first, size_,
                  position);
  }

  product_printer& out_;
  int side_;
  int access_id_;
  type element_;
  std::string stem_;
  array_variable chunks_;
  array_variable elements_;
  variable size_;   // of a matrix, in elements
  variable count_;  // of the chunks of a full group
};

class batch_tile {
 public:
  // Writes the opening of the kernel: the group copies its factors, and each work-item finds its outputs.
  LAMINA_COLD explicit batch_tile(product_printer& out) : out_(out), slice_(out) {
    const product_sizes& sizes = slice_.sizes;
    const std::string most = matrices_in_group(out);
    const variable first = out.define("first_matrix", "{} * {}", dialect::group_across, most);
    const variable count = out.define("own_matrices", "min({}, {} - {})", most, sizes.batches, first);
    const variable item = out.constant(type::i32, "item", dialect::item_in_group);
    std::vector<matrix_copy> copies;
    for (const int access_id : out.variant().aligned) {
      const bool is_left = has(out.code().accesses[access_id].indices, out.variant().lines_of(0)[0]);
      copies.emplace_back(out, sizes, is_left ? 0 : 1, access_id);
    }
    if (!copies.empty()) {
      copy_factors(copies, format("{} == {}", count, most), first, count, item);
      out.barrier();
    }
    out.blank();

    const variable tiles[] = {sizes.count_tiles(out, 0), sizes.count_tiles(out, 1)};
    const variable outer = out.define("outer", "(uint){} / (uint){}", item, tiles[1]);
    const variable matrix = out.define("matrix", "(uint){} / (uint){}", outer, tiles[0]);
    out.line("if ({} >= {}) return;", matrix, count);
    const variable own[] = {out.define("row_tile", "{} - {} * {}", outer, matrix, tiles[0]),
                            out.define("column_tile", "{} - {} * {}", item, outer, tiles[1])};
    slice_.place(out, format("{} + {}", first, matrix));
    for (const matrix_copy& each : copies) each.stand_in(matrix);
    for (const int side : {0, 1}) {
      layout_.lines[side] = out.shape().lines(side);
      layout_.line_of[side] = {format("{} + {} * {}", own[side], position_map::argument, tiles[side])};
    }
  }

  [[nodiscard]] const product_slice& slice() const { return slice_; }
  [[nodiscard]] const sum_layout& layout() const { return layout_; }

  LAMINA_COLD void store(const array_list& results) const {
    const counter down = out_.repeat("u", layout_.lines[0]);
    const counter row = if_line_exists(out_, slice_.sizes, 0, layout_.line_of[0](down));
    const counter across = out_.repeat("v", layout_.lines[1]);
    const counter column = if_line_exists(out_, slice_.sizes, 1, layout_.line_of[1](across));
    store_epilogue(out_, elements_at(results, down, across));
  }

 private:
  LAMINA_COLD void copy_factors(const std::vector<matrix_copy>& copies, const std::string& is_full,
                                const variable& first, const variable& count, const variable& item) const {
    const scope full = out_.when(is_full);
    array_list held;
    for (const matrix_copy& each : copies) held.push_back(each.fetch(first, item));
    for (std::size_t each = 0; each < copies.size(); ++each) copies[each].store(held[each], item);
    full.otherwise();
    for (const matrix_copy& each : copies) each.copy_elements(first, count, item);
  }

  product_printer& out_;
  product_slice slice_;
  sum_layout layout_{};
};

}  // namespace lamina::opencl::detail
