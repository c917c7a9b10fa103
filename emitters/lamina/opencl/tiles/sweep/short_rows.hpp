#pragma once

#include <string>
#include <vector>

#include <lamina/opencl/tiles/sweep/row_tile.hpp>

namespace lamina::opencl::detail {

// Tiles in local memory for accesses whose short rows lie end to end. The group moves them in the order of
// memory, and each work-item then finds its own row there.
class short_rows {
 public:
  // A row has at most `longest` elements.
  short_rows(kernel_printer& out, const stage& step, const row_place& place, int longest)
      : out_(out), step_(step), place_(place), longest_(longest) {}

  // Also makes room for those of the accesses that are written, and points `points` at the tiles.
  LAMINA_COLD void load(const access_set& accesses, const nest_shape& row, point_tile& points) {
    if (accesses.empty()) return;
    const int rows = place_.team.group_size;
    const std::string length = loop_extent(out_, row, 0);
    out_.blank();
    out_.line("// The group's rows lie end to end, and pass through local memory so that accesses coalesce.");
    start_ = out_.define("tile_start", "{} * {} * {}", dialect::group_across, rows, length);
    length_ = out_.constant(type::i32, "tile_length", "min({1} * {0} - {2}, ({3}){4} * {0})", length,
                            place_.row_count, start_, c_type(out_.position_type()), rows);
    const variable own_row = out_.constant(type::i32, "tile_row", "{} * {} - {}", place_.row, length, start_);
    for (const int each : accesses) {
      const array_variable tile = out_.declare_local(array_for(each, "tile", rows * longest_));
      points.redirect(each, tile, own_row);
      if (is_written(each)) written_.push_back({each, tile});
      if (is_written(each) && !is_added_to(out_.code(), out_.code().accesses[each].tensor)) continue;
      const array_variable fetched = out_.declare(array_for(each, "fetched", longest_));
      copy_elements(by_chunk(fetched), in_memory(each));
      copy_elements(by_place(tile), by_chunk(fetched));
    }
    out_.barrier(fence::both);
  }

  LAMINA_COLD void store() {
    if (!written_.empty()) out_.barrier(fence::both);
    for (const written_tile& each : written_) copy_elements(in_memory(each.access_id), by_place(each.tile));
  }

 private:
  struct written_tile {
    int access_id;
    array_variable tile;
  };

  // An element, by the count of the work-item's own elements or by its place in the tile.
  struct element_map {
    position_map element;
    bool counts_own;
  };

  static element_map by_chunk(const array_variable& array) {
    return {{array.at(position_map::argument)}, true};
  }
  static element_map by_place(const array_variable& array) {
    return {{array.at(position_map::argument)}, false};
  }

  LAMINA_COLD element_map in_memory(int access_id) {
    const std::string pointer = out_.buffer(out_.code().accesses[access_id].tensor);
    return {{format("{}[{} + {} + {}]", pointer, out_.offset(access_id), start_, position_map::argument)},
            false};
  }

  [[nodiscard]] bool is_written(int access_id) const {
    for (const auto& each : step_.stores) {
      if (each.target == access_id) return true;
    }
    return false;
  }

  LAMINA_COLD array_variable array_for(int access_id, const char* suffix, int length) {
    const std::string name = out_.names().fresh(format("{}_{}", out_.access_name(access_id), suffix));
    return {element_of(out_.code(), access_id), name, {length}};
  }

  LAMINA_COLD void copy_elements(const element_map& target, const element_map& source) {
    const counter chunk = out_.repeat("chunk", longest_);
    const variable place =
        out_.constant(type::i32, "place", "{} + {} * {}", place_.item, chunk, place_.team.group_size);
    const auto element = [&](const element_map& each) {
      return each.element(each.counts_own ? chunk.text : place.text);
    };
    out_.line("if ({} < {}) {} = {};", place, length_, element(target), element(source));
  }

  kernel_printer& out_;
  const stage& step_;
  const row_place& place_;
  int longest_;
  // The group's elements, counted from the first row's first.
  variable start_;
  variable length_;
  std::vector<written_tile> written_;
};

}  // namespace lamina::opencl::detail
