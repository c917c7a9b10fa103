#pragma once

// One step of the weights of a group's columns, in local memory. Neighbouring work-items copy the bytes along
// each line, as they are.

#include <cstddef>
#include <string>
#include <vector>

#include <lamina/opencl/target/constants.hpp>
#include <lamina/opencl/tiles/blocks/group.hpp>
#include <lamina/opencl/tiles/blocks/variant.hpp>
#include <lamina/opencl/tiles/sorted_rows.hpp>

namespace lamina::opencl::detail {

// A work-group, and where its work-items are.
struct block_group {
  kernel_printer& out;
  const block_product& product;
  const block_variant& variant;
  variable item;
  variable column;  // of the group's
  variable lane;
  variable rows;
  variable first_row;
  variable first_column;
  std::string has_rows;  // a condition, where they are sorted

  // A row or a column past the end repeats the last, and is never stored.
  LAMINA_COLD void place_row(const piece& row) const {
    if (variant.rows.empty()) return;
    const std::string place = format("{} + {}", first_row, row);
    const std::string own = variant.sorts != 0 ? format("max({}, 0)", row_in_slot(out, place))
                                               : format("min({}, {} - 1)", place, rows);
    place_by_division(out, variant.rows, out.define("own_row", own).text);
  }
  LAMINA_COLD void place_column(const piece& own) const {
    out.set_index(product.column,
                  out.define(out.names().fresh(out.index_stem(product.column)), "min({} + {}, {} - 1)",
                             first_column, own, out.extent(product.column)));
  }
  LAMINA_COLD void place_depth(const variable& position) const {
    const depth_indices depth = product.depth;
    if (depth.outer == none) return out.set_index(depth.inner, position);
    out.set_index(depth.outer, out.define(out.index_name(depth.outer), "{} / {}", position, depth.span));
    out.set_index(depth.inner, out.define(out.index_name(depth.inner), "{} % {}", position, depth.span));
  }
};

// The part of one stream's line that a step takes.
class stream_tile {
 public:
  // Declares the tile. The column that this work-item copies must be set.
  LAMINA_COLD stream_tile(const block_group& group, int product, const block_stream& stream, int unit)
      : group_(group),
        out_(group.out),
        stream_(stream),
        unit_(unit),
        step_bytes_(group.variant.step_periods(product) * stream.bytes()),
        turns_(static_cast<int>(divide_up(step_bytes_ / unit, group.variant.lanes))),
        line_(point_at_line(out_, stream)),
        tile_(out_.declare_local({type::u32,
                                  named("_tile"),
                                  {group.variant.columns, group.variant.tile_words(product, stream)}})) {
    if (turns_ * greatest(unit, 4) <= constants::most_fetched_block_bytes)
      fetched_ = out_.declare({unit_type(unit), named("_fetched"), {turns_}});
  }

  // Starts to load a step into registers, if they have room. Past the line's end, it repeats the last unit.
  LAMINA_COLD void fetch(const piece& first_period, const variable& periods) const {
    if (!fetched_.exists()) return;
    const counter turn = out_.repeat("turn", turns_);
    out_.assign(fetched_.at(turn), source(first_period, periods, place_of(turn)));
  }

  LAMINA_COLD void store(const piece& first_period, const variable& periods) const {
    if (!fetched_.exists()) out_.unroll_on_gpu(8);
    const counter turn =
        fetched_.exists() ? out_.repeat("turn", turns_) : out_.count(type::i32, "turn", turns_);
    const variable at = place_of(turn);
    const bool is_whole = turns_ * group_.variant.lanes * unit_ == step_bytes_;
    const scope inside = out_.when(is_whole ? "" : "{} < {}", at, step_bytes_);
    const variable value =
        out_.constant(unit_type(unit_), "copied",
                      fetched_.exists() ? fetched_.at(turn) : source(first_period, periods, at));
    const std::string line = tile_.at(format("{} / {}", group_.item, group_.variant.lanes));
    if (unit_ < 4)
      return out_.line("(({}){})[{} / {}] = {};", dialect::pointer(dialect::local, unit_type(unit_)), line,
                       at, unit_, value);
    for (int word = 0; word < unit_ / 4; ++word)
      out_.line("{}[{} / 4 + {}] = {};", line, at, word,
                unit_ == 4 ? value.text : format(dialect::component, value, word));
  }

  // Of the step's `period`, in this work-item's own column.
  [[nodiscard]] LAMINA_COLD std::string pointer_to(const variable& period) const {
    return format("({}){} + {} * {}", dialect::pointer(dialect::local, type::u8), tile_.at(group_.column),
                  period, stream_.bytes());
  }

 private:
  [[nodiscard]] std::string named(const char* suffix) const {
    return out_.names().fresh(out_.access_name(stream_.access) + suffix);
  }

  [[nodiscard]] LAMINA_COLD variable place_of(const counter& turn) const {
    return out_.constant(type::i32, "at", "({0} % {1} + {2} * {1}) * {3}", group_.item, group_.variant.lanes,
                         turn, unit_);
  }

  [[nodiscard]] LAMINA_COLD std::string source(const piece& first_period, const variable& periods,
                                               const variable& at) const {
    const std::string byte = format("min({0} * {1} + min({2}, {5}), {3} * {1} - {4})", first_period,
                                    stream_.bytes(), at, periods, unit_, step_bytes_ - unit_);
    return dialect::reinterpret(dialect::global_input, unit_type(unit_), format("{}[{}]", line_, byte));
  }

  const block_group& group_;
  kernel_printer& out_;
  const block_stream& stream_;
  int unit_;
  int step_bytes_;
  int turns_;
  variable line_;
  array_variable tile_;
  array_variable fetched_;
};

}  // namespace lamina::opencl::detail
