#pragma once

// The tensor copy engine finds each operand through a *map* in global memory. Every group writes its own maps
// from the kernel's arguments when it starts, so none can outlive or miss a buffer.

#include <string>

#include <lamina/opencl/tiles/product/boxed_tiles.hpp>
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
      for (const operand& each : out.operands(side)) {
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
    const std::string function = out_.file().helper("acquire_map", format(R"(
// The wait keeps NVIDIA's assembler from starting a copy before the fence is through.
static void acquire_map($global const uchar* map) {
  __asm__ volatile("{}fence.proxy.tensormap::generic.acquire.gpu [%0], 128; "
                   "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" :: "l"(map) : "memory");
})",
                                                                          hopper_only));
    for (const int side : {0, 1}) {
      for (const operand& each : out_.operands(side)) out_.line("{}({});", function, map_of(each));
    }
  }

  // Starts to fill a buffer with the step that the depth's indices are set to.
  LAMINA_COLD void start_copies(const boxed_tiles& tiles, const ring_buffer& buffer,
                                const array_variable& signal) const {
    for (const int side : {0, 1}) {
      for (const operand& each : out_.operands(side)) {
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
    const auto declare_list = [&](const char* name, auto entry) {
      std::string entries;
      for (int position = 0; position < copy.rank; ++position)
        append_item(entries, ", ", piece(entry(position)).str());
      out_.line("const int {}[] = {{}};", name, entries);
    };
    declare_list("extents", [&](int position) { return source.extent(position); });
    declare_list("strides", [&](int position) { return source.stride(position); });
    declare_list("box", [&](int position) { return span(copy, position); });
    declare_list("skips", [&](int position) { return copy.axis(position).step; });
    const std::string start = source.start();
    out_.line("{}({}, {}, {}, extents, strides, box, skips);", map_function(copy.rank, size_of(each.storage)),
              map_of(each), draft, start);
  }

  LAMINA_COLD std::string map_function(int rank, int element_bytes) const {
    out_.file().helper("SET_MAP", format(R"(
#define SET_MAP(field, width, operands, value) __asm__ volatile( \
    "{}tensormap.replace.tile." field ".shared::cta.b1024.b" #width " [%0], " operands ";" \
    :: "r"((uint)(size_t)draft), value : "memory"))",
                                         hopper_only));
    std::string axes;
    for (int axis = 0; axis < rank; ++axis) {
      axes += format(R"(    SET_MAP("global_dim", 32, "{0}, %1", "r"(extents[{0}]));
    SET_MAP("box_dim", 32, "{0}, %1", "r"(box[{0}]));
    SET_MAP("element_stride", 32, "{0}, %1", "r"(skips[{0}]));
)",
                     axis);
      if (axis == 0) continue;
      axes += format(
          R"(    SET_MAP("global_stride", 64, "{1}, %1", "l"(extents[{0}] > 1 ? {2}L * strides[{0}] : 0L));
)",
          axis, axis - 1, element_bytes);
    }
    const std::string name = format("write_map_{}d_b{}", rank, 8 * element_bytes);
    return out_.file().helper(name, format(R"(
// For a whole warp. Copies will be swizzled in lines of 128 bytes, and have zeros outside the tensor.
static __attribute__((always_inline)) void {0}(
    $global uchar* map, $local uchar* draft, $global const void* start,
    const int* extents, const int* strides, const int* box, const int* skips) {
  (($local uint*)draft)[$item % 32] = 0;
  __asm__ volatile("bar.warp.sync 0xffffffff;" ::: "memory");
  if ($item % 32 == 0) {
    SET_MAP("global_address", 64, "%1", "l"(start));
    SET_MAP("rank", 32, "%1", "n"({1}));
    SET_MAP("elemtype", 32, "%1", "n"({2}));
    SET_MAP("swizzle_mode", 32, "%1", "n"(3));
{3}  }
  __asm__ volatile("bar.warp.sync 0xffffffff;" ::: "memory");
  __asm__ volatile("{4}tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu"
                   ".sync.aligned [%0], [%1], 128;" :: "l"(map), "r"((uint)(size_t)draft) : "memory");
})",
                                           name, rank - 1, element_bytes - 1, axes, hopper_only));
  }

  LAMINA_COLD void start_copy(const copy_source& source, const operand& each, const piece& target,
                              const array_variable& signal) const {
    const int rank = source.copy().rank;
    std::string coordinates;
    std::string parameters;
    std::string registers;
    std::string operands;
    for (int position = 0; position < rank; ++position) {
      append_item(coordinates, ", ", source.coordinate(position));
      append_item(parameters, ", ", format("int at{}", position));
      append_item(registers, ", ", format("%{}", 3 + position));
      append_item(operands, ", ", format(R"("r"(at{}))", position));
    }
    const std::string name = format("start_copy_{}d", rank);
    out_.file().helper(name, format(R"(
// Copies a box in the background, and reports its bytes to the signal.
static void {}($local uchar* target, $global const uchar* map, $local long* signal,
                          {}) {
  __asm__ volatile("{}cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes "
                   "[%0], [%1, {{}}], [%2];"
                   :: "r"((uint)(size_t)target), "l"(map), "r"((uint)(size_t)signal),
                      {} : "memory");
})",
                                    name, parameters, hopper_only, rank, registers, operands));
    out_.line("{}({}, {}, {}, {});", name, target, map_of(each), signal, coordinates);
  }

  product_printer& out_;
};

}  // namespace lamina::opencl::detail
