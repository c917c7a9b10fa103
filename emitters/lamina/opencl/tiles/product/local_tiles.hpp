#pragma once

// The tiles of the tiled form. A step goes from global memory into each work-item's registers, from there
// into local memory, and from there a word at a time into the registers of the work-items that multiply it.

#include <algorithm>
#include <string>

#include <lamina/opencl/tiles/product/group_tile.hpp>
#include <lamina/opencl/tiles/product/multiply.hpp>

namespace lamina::opencl::detail {

// Local memory is read in vectors of this many lines.
inline constexpr int quad = 4;

// The cells of one work-item within its group's tile: quads of lines, spread over the whole of it.
struct item_block {
  // How many work-items lie along each side, and which of them this one is.
  int items[2];
  variable position[2];
  sum_layout cells{};

  // 32 neighbouring work-items form a block 8 wide, which reads few distinct words of either tile.
  LAMINA_COLD item_block(product_printer& out, const group_tile& group)
      : items{out.shape().rows / out.shape().item_rows, out.shape().columns / out.shape().item_columns} {
    const bool narrow = items[1] <= 8;
    const auto declared = out.coordinates(
        "item_row", format(narrow ? "{0} / {2}" : "{0} / 8 % {1}", group.item(), items[0], items[1]),
        "item_column",
        format(narrow ? "{0} % {2}" : "{0} / {1} * 8 + {0} % 8", group.item(), 8 * items[0], items[1]));
    for (const int side : {0, 1}) {
      position[side] = side == 0 ? declared[0] : declared[1];
      cells.lines[side] = out.shape().lines(side) / items[side];
      cells.line_of[side] = {format("({1} + {0} / {3} * {2}) * {3} + {0} % {3}", position_map::argument,
                                    position[side], items[side], quad)};
    }
  }
};

// A work-item's share of one step, in registers.
struct step_runs {
  run_tile of[2];
};

LAMINA_COLD inline step_runs load_step(product_printer& out, const group_shares& shares, const piece& step) {
  const group_tile& group = shares.group;
  step_runs runs{{shares.of[0].registers(out, group, out.operands(0)),
                  shares.of[1].registers(out, group, out.operands(1))}};
  for (const run_tile& each : runs.of) each.declare();
  if (out.variant().follows_depth(0) == out.variant().follows_depth(1)) {
    load_runs(out, group.slice(), shares.of[0].place_run(out, group, step), {&runs.of[0], &runs.of[1]});
  } else {
    for (const int side : {0, 1}) {
      const scope apart = out.block();
      load_runs(out, group.slice(), shares.of[side].place_run(out, group, step), {&runs.of[side]});
    }
  }
  out.blank();
  return runs;
}

// Two buffers in local memory for each operand, by word and then by line. Steps take them in turn.
class local_tiles {
 public:
  // Writes the declaration.
  LAMINA_COLD explicit local_tiles(product_printer& out)
      : out_(out), word_(out.packed() ? type::u32 : out.product_type()) {
    out.line("{} struct {", dialect::local);
    for (const int side : {0, 1}) {
      for (const operand& each : out.operands(side)) {
        array_variable tile({word_, quad}, each.stem,
                            {2, out.shape().step_words, (out.shape().lines(side) + tile_padding) / quad});
        out.line("  {};", tile.declaration());
        tile.text = format("{}.{}", name, tile);
        tiles_[side].push_back(tile);
      }
    }
    out.line("} {};", name);
  }

  [[nodiscard]] static std::string address() { return format("&{}", name); }

  // Ends with a barrier. The words of the runs are interleaved, so that neighbouring work-items write to
  // different banks.
  LAMINA_COLD void store(const step_runs& runs, const group_shares& shares, const piece& step) const {
    const int run_words = out_.variant().run_words();
    for (const run_share& share : shares.of) {
      const counter word = out_.repeat("word", run_words);
      const counter line = out_.repeat("line", share.lines);
      const std::string place = format("{} * {} + {}", word, out_.shape().step_words / run_words, share.run);
      for (const held_runs& each : runs.of[share.side].operands()) {
        out_.line("(({}){})[{}] = {};", dialect::pointer(dialect::local, word_),
                  tiles_[share.side][each.source.position].at(format("{} & 1", step), place),
                  share.line_in_tile(line), each.word(line, word));
      }
    }
    out_.barrier();
  }

  // A loop over the words of the step before `next`. Zeros fill the last step up: products may take them in,
  // but other terms may not.
  LAMINA_COLD counter each_word(const group_tile& group, const counter& next) const {
    const int words = out_.shape().step_words, run_words = out_.variant().run_words();
    if (!out_.is_pairwise()) return out_.repeat("word", words);
    const variable terms = out_.constant(type::i32, "terms", "min({0} - ({1} - 1) * {2}, ({3}){2})",
                                         group.slice().depth_end, next, words, c_type(out_.position_type()));
    const auto is_costly = [&](const product& pair) { return has_costly_term(out_.code(), pair); };
    out_.unroll_on_gpu(std::ranges::any_of(out_.step().contraction.products, is_costly) ? 1 : run_words);
    counter taken = out_.count(type::i32, "taken", terms);
    taken.text =
        out_.constant(type::i32, "word", "{0} % {1} * {2} + {0} / {1}", taken, run_words, words / run_words)
            .text;
    return taken;
  }

  // One word of the step before `next`, for the work-item's lines. It also adds to the totals of `sums`.
  [[nodiscard]] LAMINA_COLD word_tile load(int side, const item_block& block, const counter& next,
                                           const counter& word, const sum_tile& sums) const {
    const int lines = block.cells.lines[side];
    word_tile loaded;
    for (const operand& each : out_.operands(side)) {
      const array_variable own = out_.declare({word_, "own_" + each.stem, {lines}});
      loaded.words.push_back(own);
      {
        const counter part = out_.repeat("quad", lines / quad);
        const std::string place = format("{} + {} * {}", block.position[side], part, block.items[side]);
        out_.line("{}({} + {} * {}, {});", spread_function(out_.file(), {word_, quad}), own, part, quad,
                  tiles_[side][each.position].at(format("~{} & 1", next), word, place));
      }
      if (!each.totalled) continue;
      const counter line = out_.repeat("line", lines);
      add_to_total(out_, each, own.at(line), sums.totals(side, each).at(line));
    }
    return loaded;
  }

 private:
  static constexpr const char* name = "tiles";

  product_printer& out_;
  type word_;
  array_list tiles_[2];
};

}  // namespace lamina::opencl::detail
