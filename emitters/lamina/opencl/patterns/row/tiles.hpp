#pragma once

#include <algorithm>
#include <string>

#include <lamina/opencl/patterns/row/variant.hpp>
#include <lamina/opencl/tiles/sweep/sweep.hpp>

namespace lamina::opencl::detail {

// Moves a group's short rows between global and local memory, and points the tiled accesses at the copies.
class tile_mover {
 public:
  tile_mover(kernel_printer& out, const stage& step, const row_variant& variant)
      : out_(out), code_(out.code()), step_(step), variant_(variant) {}

  LAMINA_COLD void read() {
    if (variant_.tiled.empty()) return;
    const std::string length = loop_extent(out_, variant_.row, 0);
    out_.blank();
    out_.line("// The group's rows lie end to end, and pass through local memory so that accesses coalesce.");
    out_.line("const {} tile_start = get_group_id(0) * {} * {};", out_.address_type(), variant_.group_size,
              length);
    out_.line("const int tile_length = min(row_count * {1} - tile_start, ({0}){2} * {1});",
              out_.address_type(), length, variant_.group_size);
    out_.line("const int tile_row = row * {} - tile_start;", length);
    for (const int each : variant_.tiled) {
      const char* element = c_type(element_of(code_, each));
      out_.line("local {} {}[{}];", element, tile_of(each), variant_.group_size * variant_.share.chunks);
      out_.redirect(each, format("{}[tile_row + place]", tile_of(each)));
      if (is_written(each) && !is_added_to(code_, code_.accesses[each].tensor)) continue;
      const std::string fetched = out_.names().fresh(format("{}_fetched", out_.access_name(each)));
      out_.line("{} {}[{}];", element, fetched, variant_.share.chunks);
      over_tile(format("{}[chunk] = {}", fetched, tile_origin(each)));
      over_tile(format("{}[place] = {}[chunk]", tile_of(each), fetched));
    }
    out_.line("barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);");
  }

  LAMINA_COLD void write() {
    bool waited = false;
    for (const int each : variant_.tiled) {
      if (!is_written(each)) continue;
      if (!waited) out_.line("barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);");
      waited = true;
      over_tile(format("{} = {}[place]", tile_origin(each), tile_of(each)));
    }
  }

 private:
  [[nodiscard]] bool is_written(int access_id) const {
    return std::ranges::any_of(step_.stores, [&](const store& each) { return each.target == access_id; });
  }

  [[nodiscard]] std::string tile_of(int access_id) {
    return out_.names().get(format("tile {}", access_id), format("{}_tile", out_.access_name(access_id)));
  }

  [[nodiscard]] std::string tile_origin(int access_id) {
    const std::string pointer = out_.buffer(code_.accesses[access_id].tensor);
    return format("{}[{} + tile_start + place]", pointer, out_.offset(access_id));
  }

  // Writes `statement` for each of this work-item's elements of a tile, in the order of memory.
  void over_tile(const std::string& statement) {
    out_.line("#pragma unroll");
    out_.open("for (int chunk = 0; chunk < {}; ++chunk)", variant_.share.chunks);
    out_.line("const int place = item + chunk * {};\nif (place < tile_length) {};", variant_.group_size,
              statement);
    out_.close();
  }

  kernel_printer& out_;
  const program& code_;
  const stage& step_;
  const row_variant& variant_;
};

}  // namespace lamina::opencl::detail
