#pragma once

// The tiles of the pipelined form, whose lines are a box of their indices. A group takes several in turn.

#include <array>
#include <string>

#include <lamina/opencl/tiles/product/group_tile.hpp>

namespace lamina::opencl::detail {

class boxed_tiles {
 public:
  // Declares the sizes, and how many tiles there are.
  LAMINA_COLD explicit boxed_tiles(product_printer& out) : out_(out), slice_(out) {
    for (const int side : {0, 1}) {
      std::string product;
      for (const int index : out.variant().lines_of(side)) {
        append_item(
            product, " * ",
            out.define(name_beside(out, "boxes", index), "({} - 1) / {} + 1", out.extent(index), box(index))
                .text);
      }
      along_[side] = out.define(format("{}_tiles", line_name(side)), product);
    }
    std::string all = format("{} * {}", along_[0], along_[1]);
    for (const variable* more : {&slice_.sizes.batches, &slice_.sizes.parts}) {
      if (more->exists()) append_item(all, " * ", more->text);
    }
    count_ = out.define("tiles", all);
  }

  [[nodiscard]] const product_slice& slice() const { return slice_; }

  // A loop over the group's tiles, which sets the batch's indices.
  LAMINA_COLD counter each_tile() {
    counter number = out_.count(type::i32, "number", dialect::group_across, count_, dialect::groups_across);
    slice_.place(out_, format("{} / ({} * {})", number, along_[0], along_[1]));
    return number;
  }

  // Declares where the tile's lines start.
  LAMINA_COLD void place_boxes(const counter& number) const {
    constexpr int band_rows = 2048;
    const auto places = place_in_bands(out_, number, along_[0], along_[1], band_rows / out_.shape().rows);
    place_box(0, places[0]);
    place_box(1, places[1]);
  }

  // Keeps the compiler from putting that work off.
  LAMINA_COLD void pin_boxes() const {
    std::string operands;
    for (const int side : {0, 1}) {
      for (const int index : out_.variant().lines_of(side))
        append_item(operands, ", ", format(R"("r"({}))", first_of(index)));
    }
    out_.line(R"(__asm__ volatile("" :: {});)", operands);
  }

  // A loop over the tile's steps, which counts up `turn` too.
  LAMINA_COLD counter each_step(const variable& turn) const {
    return out_.loop_over("step", "int {0} = {1}; {0} < {2}; ++{0}, ++{3}", slice_.depth_begin,
                          slice_.depth_end, turn);
  }

  // Sets the depth's indices to the start of a step.
  LAMINA_COLD void place_step(const counter& step) const {
    const contraction_variant& variant = out_.variant();
    std::string block = step.text;
    if (variant.depth.size() > 1) {
      const variable tap = out_.define("tap", "{} / {}", step, slice_.sizes.blocks);
      place_indices(out_, without_innermost(variant.depth), tap);
      block = format("({} - {} * {})", step, tap, slice_.sizes.blocks);
    }
    const int index = variant.run_index();
    out_.set_index(index, out_.define(out_.index_name(index), "{} * {}", block, variant.step_values()));
  }

  // Sets a side's indices to the tile's first line.
  LAMINA_COLD void place_first_line(int side) const {
    for (const int index : out_.variant().lines_of(side)) out_.set_index(index, first_of(index));
  }

  // Sets them to any of its lines. Returns the condition that the line exists. With `clamped_run`, a line
  // that does not is moved to one that does, as do so many neighbours from it on.
  LAMINA_COLD std::string place_line(int side, const variable& line, int clamped_run = 0) const {
    std::string exists;
    int period = out_.shape().lines(side);
    for (const int index : out_.variant().lines_of(side)) {
      const bool is_outermost = period == out_.shape().lines(side);
      period /= box(index);
      if (box(index) == 1) {
        out_.set_index(index, first_of(index));
        continue;
      }
      std::string within = format(period == 1 ? "{}" : "{} / {}", line, period);
      if (!is_outermost) within += format(" % {}", box(index));
      const variable at =
          out_.define(out_.index_name(index), clamped_run > 0 ? "min({} + {}, {} - {})" : "{} + {}",
                      first_of(index), within, out_.extent(index), period == 1 ? clamped_run : 1);
      out_.set_index(index, at);
      append_item(exists, " && ", format("{} < {}", at, out_.extent(index)));
    }
    return exists;
  }

  // The number, among all of a side's lines, of the one that its indices are set to.
  [[nodiscard]] LAMINA_COLD std::string flat_line(int side) const {
    std::string flat;
    for (const int index : out_.variant().lines_of(side)) {
      const std::string at = out_.position(index);
      flat = flat.empty() ? at : format("({} * {} + {})", flat, out_.extent(index), at);
    }
    return flat;
  }

 private:
  [[nodiscard]] int box(int index) const { return out_.variant().pipeline.box_of(index); }
  [[nodiscard]] std::string first_of(int index) const { return name_beside(out_, "first", index); }

  LAMINA_COLD void place_box(int side, std::string number) const {
    const index_order& order = out_.variant().lines_of(side);
    for (int level = order.size() - 1; level >= 0; --level) {
      const std::string boxes = name_beside(out_, "boxes", order[level]);
      out_.define(first_of(order[level]), level > 0 ? "{0} % {1} * {2}" : "{0} * {2}", number, boxes,
                  box(order[level]));
      number += format(" / {}", boxes);
    }
  }

  product_printer& out_;
  product_slice slice_;
  variable along_[2];
  variable count_;
};

}  // namespace lamina::opencl::detail
