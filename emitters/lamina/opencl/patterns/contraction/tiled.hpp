#pragma once

// The tiled form: while a work-group multiplies one step of the depth from local memory, it loads the next.

#include <array>
#include <cstddef>
#include <initializer_list>
#include <string>

#include <lamina/opencl/tiles/group_tile.hpp>
#include <lamina/opencl/tiles/multiply.hpp>
#include <lamina/opencl/tiles/run_reader.hpp>

namespace lamina::opencl::detail {

class tiled_form {
 public:
  explicit tiled_form(product_printer& out)
      : out_(out), shape_(out.shape()), word_(out.packed() ? "uint" : c_type(out.product_type())) {}

  LAMINA_COLD void print() {
    out_.describe(format("Each work-group sums {} x {} outputs, and each work-item {} x {} of them.",
                         shape_.rows, shape_.columns, shape_.item_rows, shape_.item_columns));
    declare_tiles();
    place_group_tile(out_);
    place_item();
    const std::array shares = {run_share(out_, 0), run_share(out_, 1)};
    const std::string row = format("(item_row + u / 4 * {}) * 4 + u % 4", items(0));
    const std::string column = format("(item_column + v / 4 * {}) * 4 + v % 4", items(1));
    const register_tile tile{shape_.item_rows, shape_.item_columns, "first_row + " + row,
                             "first_column + " + column};
    begin_sums(out_, tile);
    sum_along_depth(shares);
    store_group_tile(out_, tile, end_sums(out_, tile), row, column, "&tiles");
  }

 private:
  [[nodiscard]] int item_lines(int side) const { return side == 0 ? shape_.item_rows : shape_.item_columns; }
  [[nodiscard]] int items(int side) const { return shape_.lines(side) / item_lines(side); }

  LAMINA_COLD void declare_tiles() {
    out_.line("local struct {");
    for (const int side : {0, 1}) {
      for (const operand& each : out_.operands(side)) {
        out_.line("  {}4 {}[2][{}][{}];", word_, each.name, shape_.step_words,
                  (shape_.lines(side) + tile_padding) / 4);
      }
    }
    out_.line("} tiles;");
  }

  // 32 neighbouring work-items form a block 8 wide, which reads few distinct words of either tile.
  LAMINA_COLD void place_item() {
    if (items(1) <= 8) {
      out_.line("const int item_row = item / {0}, item_column = item % {0};", items(1));
    } else {
      out_.line("const int item_row = item / 8 % {0}, item_column = item / {1} * 8 + item % 8;", items(0),
                8 * items(0));
    }
  }

  LAMINA_COLD void sum_along_depth(const std::array<run_share, 2>& shares) {
    declare_steps(out_);
    out_.open();
    out_.line("const int next = 0;");
    read(shares);
    put(shares);
    out_.close();
    out_.open("for ({} next = 1; next <= steps; ++next)", out_.address_type());
    read(shares);
    multiply();
    out_.blank();
    put(shares);
    out_.close();
  }

  LAMINA_COLD void read(const std::array<run_share, 2>& shares) {
    run_reader left(out_, 0, out_.operands(0), shares[0].lines, shares[0].line());
    run_reader right(out_, 1, out_.operands(1), shares[1].lines, shares[1].line());
    left.declare();
    right.declare();
    const auto read_share = [&](const run_share& share, std::initializer_list<run_reader*> readers) {
      out_.define("first", format("depth_begin + next * {} + {} * {}", out_.variant().step_values(),
                                  share.run, out_.variant().run));
      read_runs(out_, readers);
    };
    if (out_.variant().follows_depth(0) == out_.variant().follows_depth(1)) {
      read_share(shares[0], {&left, &right});
    } else {
      for (const std::size_t side : {0U, 1U}) {
        out_.open();
        read_share(shares[side], {side == 0 ? &left : &right});
        out_.close();
      }
    }
    out_.blank();
  }

  // The words of the runs are interleaved, so that neighbouring work-items write to different banks.
  LAMINA_COLD void put(const std::array<run_share, 2>& shares) {
    for (const int side : {0, 1}) {
      const run_share& share = shares[static_cast<std::size_t>(side)];
      out_.repeat("word", 4);
      out_.repeat("line", share.lines);
      for (const operand& each : out_.operands(side)) {
        out_.line("((local {}*)tiles.{}[next & 1][word * {} + {}])[{}] = {};", word_, each.name,
                  shape_.step_words / 4, share.run, share.line_in_tile(),
                  word_of(out_, each, "line", "word"));
      }
      out_.close_blocks(2);
    }
    out_.barrier();
  }

  LAMINA_COLD void multiply() {
    out_.repeat("word", shape_.step_words);
    for (const int side : {0, 1}) {
      for (const operand& each : out_.operands(side)) {
        out_.line("{} own_{}[{}];", word_, each.name, item_lines(side));
        out_.repeat("quad", item_lines(side) / 4);
        out_.line("{0}(own_{1} + quad * 4, tiles.{1}[~next & 1][word][item_{2} + quad * {3}]);",
                  spread_function(out_.file(), {out_.packed() ? type::u32 : out_.product_type(), 4}),
                  each.name, product_printer::line_name(side), items(side));
        out_.close();
        if (!each.totalled) continue;
        out_.repeat("line", item_lines(side));
        add_to_total(out_, each, format("own_{}[line]", each.name));
        out_.close();
      }
    }
    out_.repeat("u", shape_.item_rows);
    if (out_.file().target().nvidia_architecture > 0) {
      out_.repeat("turn", shape_.item_columns);
      out_.line("// Back and forth, so that each product shares a register with the one before.");
      out_.line("const int v = u % 2 == 0 ? turn : {} - turn;", shape_.item_columns - 1);
    } else {
      out_.repeat("v", shape_.item_columns);
    }
    for (int term = 0; term < out_.step().contraction.products.size(); ++term) {
      multiply_add(out_, term, format("own_{}[u]", out_.operand_of(term, 0).name),
                   format("own_{}[v]", out_.operand_of(term, 1).name), out_.sums(term) + "[u][v]");
    }
    out_.close_blocks(3);
  }

  product_printer& out_;
  const tile_shape& shape_;
  const char* word_;
};

}  // namespace lamina::opencl::detail
