#pragma once

#include <cstddef>
#include <string>

#include <lamina/opencl/tiles/product/outputs.hpp>

namespace lamina::opencl::detail {

// The outputs of one work-item, or of a team whose lanes share their depth or their fold.
class team_tile {
 public:
  // Writes the opening of the kernel, in which a work-item finds its tile.
  LAMINA_COLD explicit team_tile(product_printer& out)
      : out_(out), shape_(out.shape()), teams_(shape_.group_size / shape_.lanes), slice_(out) {
    const product_sizes& sizes = slice_.sizes;
    const variable tiles[] = {sizes.count_tiles(out, 0), sizes.count_tiles(out, 1)};
    std::string count;
    for (const variable* each : {&sizes.parts, &sizes.batches, &tiles[0], &tiles[1]}) {
      if (each->exists()) append_item(count, " * ", each->text);
    }
    const variable tile = place_team(out.define("tiles", count));
    const variable column = out.define("column_tile", "{} % {}", tile, tiles[1]);
    const variable row = out.define("row_tile", "{} / {} % {}", tile, tiles[1], tiles[0]);
    slice_.place(out, format("{} / {} / {}", tile, tiles[1], tiles[0]));

    for (const int side : {0, 1}) {
      layout_.lines[side] = shape_.lines(side);
      // A tile's lines lie far apart, so that neighbouring tiles read and write neighbouring memory.
      layout_.line_of[side] = {
          format("{} + {} * {}", side == 0 ? row : column, position_map::argument, tiles[side])};
    }
    if (out.variant().runs_across)
      layout_.line_of[1] = {format("{} * {} + {}", column, shape_.columns, position_map::argument)};
    (sizes.folds.exists() ? layout_.fold_lanes : layout_.depth_lanes) = shape_.lanes;
  }

  [[nodiscard]] const product_slice& slice() const { return slice_; }
  [[nodiscard]] const sum_layout& layout() const { return layout_; }

  // This work-item's runs start at `first_run()`, and are `run_spacing()` values apart.
  [[nodiscard]] LAMINA_COLD std::string first_run() const {
    return format(layout_.depth_lanes == 1 ? "{}" : "{} + {} * {}", slice_.depth_begin, layout_.lane,
                  out_.variant().run);
  }
  [[nodiscard]] int run_spacing() const { return layout_.depth_lanes * out_.variant().run; }

  LAMINA_COLD counter each_run(int unrolling) const {
    out_.unroll_on_gpu(unrolling);
    return out_.count(out_.position_type(), "first", first_run(), slice_.depth_end, run_spacing());
  }

  // Every work-item of the group must get here, unless teams have one lane.
  LAMINA_COLD void store(const array_list& results) const {
    if (shape_.lanes == 1) {
      store_own(out_.file().target().is_cpu ? copy_out_of_registers(results) : results);
    } else {
      store_shared(merge_lanes(results));
    }
  }

 private:
  // Whether a team's lanes are neighbouring work-items.
  [[nodiscard]] bool lanes_adjoin() const { return out_.variant().follows_depth(1) || teams_ == 1; }

  // Returns the number of the team's tile. Teams past the last one repeat it, to reach the barriers.
  LAMINA_COLD variable place_team(const variable& tiles) {
    if (shape_.lanes == 1) {
      variable tile = out_.define("tile", dialect::item_in_grid);
      out_.line("if ({} >= {}) return;", tile, tiles);
      return tile;
    }
    item_ = out_.constant(type::u32, "item", dialect::item_in_group);
    const auto [lane, team] = out_.coordinates(
        "lane", format(lanes_adjoin() ? "{0} % {1}" : "{0} / {2}", item_, shape_.lanes, teams_), "team",
        format(lanes_adjoin() ? "{0} / {1}" : "{0} % {2}", item_, shape_.lanes, teams_));
    layout_.lane = lane;
    first_item_ = lanes_adjoin() ? format("{} - {}", item_, lane) : team.text;
    const variable own = out_.define("own_tile", "{} * {} + {}", dialect::group_across, teams_, team);
    has_tile_ = format("{} < {}", own, tiles);
    return out_.define("tile", "min({}, {} - 1)", own, tiles);
  }

  // A loop that is not unrolled would keep the arrays themselves in memory throughout.
  [[nodiscard]] LAMINA_COLD array_list copy_out_of_registers(const array_list& results) const {
    array_list copies;
    for (const array_variable& each : results) {
      copies.push_back(out_.declare(layout_.array(each.held, "final_" + each.text)));
      const cell_loops cell = each_cell(out_, layout_);
      out_.assign(cell.of(copies.back()), cell.of(each));
    }
    return copies;
  }

  LAMINA_COLD counter if_exists(int side, const piece& tile_line) const {
    return if_line_exists(out_, slice_.sizes, side, layout_.line_of[side](tile_line));
  }

  LAMINA_COLD void store_own(const array_list& results) const {
    const counter across = out_.repeat_on_gpu("v", shape_.columns);
    const counter column = if_exists(1, across);
    const counter down = out_.repeat_on_gpu("u", shape_.rows);
    const counter row = if_exists(0, down);
    store_cell(out_, slice_, row, column, elements_at(results, down, across));
  }

  // Returns tiles in local memory, by cell and work-item. A team's results are at its first work-item.
  [[nodiscard]] LAMINA_COLD array_list merge_lanes(const array_list& results) const {
    const int cells = shape_.rows * shape_.columns;
    array_list shared;
    for (const array_variable& each : results)
      shared.push_back(out_.declare_local({each.held, "shared_" + each.text, {cells, shape_.group_size}}));
    {
      const counter cell = out_.repeat("cell", cells);
      const cell_results own = elements_at(results, format("{} / {}", cell, shape_.columns),
                                           format("{} % {}", cell, shape_.columns));
      for (std::size_t each = 0; each < own.size(); ++each)
        out_.assign(shared[each].at(cell, item_), own[each]);
    }
    out_.barrier();
    {
      const counter reach = out_.loop_over("reach", "int {0} = {1}; {0} > 0; {0} /= 2", shape_.lanes / 2);
      merge_pairs(shared, reach);
      out_.barrier();
    }
    out_.blank();
    return shared;
  }

  LAMINA_COLD void merge_pairs(const array_list& shared, const counter& reach) const {
    const int fold = out_.step().contraction.fold;
    const scope merges = out_.when("{} < {}", layout_.lane, reach);
    const counter cell = out_.repeat("cell", shape_.rows * shape_.columns);
    for (const array_variable& each : shared) {
      const term own{each.at(cell, item_)};
      const term other{
          each.at(cell, format(lanes_adjoin() ? "{} + {}" : "{} + {} * {}", item_, reach, teams_))};
      if (fold == none) {
        out_.line("{} += {};", own, other);
      } else {
        out_.assign(own,
                    merged(out_.file(), reducer_of(out_.code(), fold).rule, each.held.element, own, other));
      }
    }
  }

  LAMINA_COLD void store_shared(const array_list& shared) const {
    const counter cell = out_.loop_over("cell", "int {0} = {1}; {0} < {2} && {3}; {0} += {4}", layout_.lane,
                                        shape_.rows * shape_.columns, has_tile_, shape_.lanes);
    const counter row = if_exists(0, format("{} / {}", cell, shape_.columns));
    const counter column = if_exists(1, format("{} % {}", cell, shape_.columns));
    store_cell(out_, slice_, row, column, elements_at(shared, cell, first_item_));
  }

  product_printer& out_;
  const tile_shape& shape_;
  int teams_;
  product_slice slice_;
  sum_layout layout_{};
  // Where teams have several lanes: this work-item, the first of its team, and whether the tile is their own.
  variable item_;
  std::string first_item_;
  std::string has_tile_;
};

}  // namespace lamina::opencl::detail
