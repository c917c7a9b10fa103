#pragma once

// The maps of a contraction's operands, and the copies of their tiles.

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include <lamina/opencl/tiles/product/boxed_tiles.hpp>
#include <lamina/opencl/tiles/product/copy_engine.hpp>
#include <lamina/opencl/tiles/product/copy_source.hpp>
#include <lamina/opencl/tiles/product/ring_signals.hpp>

namespace lamina::opencl::detail {

class tensor_maps {
 public:
  // The loading warps write the maps side by side, by way of `drafts` in local memory, and then meet.
  // `loader` counts their work-items.
  LAMINA_COLD tensor_maps(product_printer& out, const array_variable& drafts, const variable& loader)
      : out_(out) {
    const array_variable all = out.workspace(tensor_maps_slot, "tensor_maps", type::u8);
    const auto count = static_cast<int>(out.operands(0).size() + out.operands(1).size());
    int number = 0;
    for (const int side : {0, 1}) {
      for (const operand& each : copied(side)) {
        out.line("{} const {} = {} + ({} * {} + {}) * {};", dialect::pointer(dialect::global, type::u8),
                 map_of(each), all, dialect::group_across, count, number, tensor_map_bytes);
        const scope one_warp =
            out.when("{} / {} == {}", loader, warp_size, number % (warp_group_size / warp_size));
        write(side, each, format("{} + {}", drafts, number++ * tensor_map_bytes));
      }
    }
    write_ptx(out, format("bar.sync 1, {}", warp_group_size));
  }

  // The work-item that starts the copies has to do this first.
  LAMINA_COLD void acquire() const {
    for (const int side : {0, 1}) {
      for (const operand& each : copied(side)) acquire_map(out_, map_of(each));
    }
  }

  // Starts to fill a buffer with the step that the depth's indices are set to.
  LAMINA_COLD void start_copies(const boxed_tiles& tiles, const ring_buffer& buffer,
                                const array_variable& signal) const {
    for (const int side : {0, 1}) {
      for (const operand& each : copied(side)) {
        const copy_source source(out_, side, each);
        if (source.copy().turned) {
          const counter block = out_.repeat("block", out_.shape().lines(side) / turned_block_lines);
          const variable line = out_.define("line", "{} * {}", block, turned_block_lines);
          tiles.place_line(side, line);
          start_copy(source, each, format("{} + {} * {}", buffer.tile(side, each), line, out_.line_bytes()),
                     signal);
        } else {
          tiles.place_first_line(side);
          start_copy(source, each, buffer.tile(side, each), signal);
        }
      }
    }
  }

 private:
  [[nodiscard]] std::span<const operand> copied(int side) const {
    return side == out_.variant().pipeline.decoded_side() ? std::span<const operand>() : out_.operands(side);
  }

  static std::string map_of(const operand& source) { return source.stem + "_map"; }

  // The elements that one copy spans along an axis, those that it skips included.
  [[nodiscard]] int span(const operand_copy& copy, int position) const {
    const contraction_variant& variant = out_.variant();
    const copy_axis& axis = copy.axis(position);
    if (axis.index == variant.run_index()) return variant.step_values() * axis.step;
    if (copy.turned) return position == 0 ? turned_block_lines : 1;
    return axis.index == none ? 1 : variant.pipeline.box_of(axis.index) * axis.step;
  }

  LAMINA_COLD void write(int side, const operand& each, const piece& draft) const {
    const copy_source source(out_, side, each);
    const operand_copy& copy = source.copy();
    std::vector<map_axis> axes(static_cast<std::size_t>(copy.rank));
    for (int position = 0; map_axis & axis : axes) {
      axis = {source.extent(position), source.stride(position), span(copy, position),
              copy.axis(position).step};
      ++position;
    }
    write_map(out_, map_of(each), draft, source.start(), axes, size_of(each.storage));
  }

  LAMINA_COLD void start_copy(const copy_source& source, const operand& each, const piece& target,
                              const array_variable& signal) const {
    std::vector<std::string> coordinates(static_cast<std::size_t>(source.copy().rank));
    for (int position = 0; std::string & along : coordinates) along = source.coordinate(position++);
    start_box_copy(out_, target, map_of(each), signal, coordinates);
  }

  product_printer& out_;
};

}  // namespace lamina::opencl::detail
